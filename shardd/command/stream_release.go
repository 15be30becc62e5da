package command

import (
	"math"
	"strconv"

	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"xnack": xnack})
}

// xnackArgs are the arguments after XNACK's group.
type xnackArgs struct {
	ids            [][]byte
	undoesDelivery bool  // SILENT
	count          int64 // replaces the count of deliveries, unless negative
	force          bool
}

func (a *xnackArgs) parse(args [][]byte) (err error) {
	switch a.count = -1; {
	case resp.Is(args[0], "silent"):
		a.undoesDelivery = true
	case resp.Is(args[0], "fatal"):
		a.count = math.MaxInt64
	case !resp.Is(args[0], "fail"):
		return resp.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for args = args[1:]; len(args) > 0 && err == nil; args = args[1:] {
		switch option, more := args[0], len(args) > 1; {
		case resp.Is(option, "force"):
			a.force = true
		case more && resp.Is(option, "retrycount"):
			args = args[1:]
			a.count, err = parseNonNegative(args[0], resp.Error("ERR Invalid RETRYCOUNT value, must be >= 0"))
		case more && resp.Is(option, "ids"):
			count, err := parseAtLeast(args[1], 1, resp.Error("ERR numids must be a positive integer"))
			if err != nil {
				return err
			}
			if count > int64(len(args)-2) {
				return resp.Error("ERR number of IDs doesn't match numids")
			}
			a.ids, args = args[2:][:count], args[1+count:]
		default:
			return resp.Error("ERR Unrecognized XNACK option '" + string(resp.BeforeNUL(option)) + "'")
		}
	}
	if err == nil && a.ids == nil {
		return resp.Error("ERR syntax error, expected IDS keyword")
	}
	return err
}

func xnack(c *Context) error {
	s, g, err := openGroup(c, edit[*stream.Stream])
	if err != nil {
		return err
	}
	var a xnackArgs
	if err := a.parse(c.Args[3:]); err != nil {
		return err
	}
	releasedCount, err := countStreamIDs(a.ids, func(id stream.ID) bool {
		p, isPending := g.Pending(id)
		if !isPending && (!a.force || !s.Contains(id)) {
			return false
		}
		if a.count >= 0 {
			p.Count = a.count
		} else if a.undoesDelivery {
			p.Count = max(p.Count-1, 0)
		}
		g.SetPending(stream.Pending{ID: id, Count: p.Count})
		return true
	})
	if releasedCount > 0 {
		c.changedQuietly(c.Args[1])
		c.wake(c.Args[1])
	}
	c.Len(releasedCount)
	return err
}

// countDelivery adds one to a count of deliveries. XNACK FATAL sets the maximum, which stays.
func countDelivery(count int64) int64 { return min(count, math.MaxInt64-1) + 1 }

// The rest of this file is XREADGROUP's CLAIM option.

func (a *xreadArgs) parseClaim(arg []byte) error {
	var ok bool
	switch a.minIdle, ok = resp.ParseInt(arg); {
	case !ok:
		return resp.Error("ERR min-idle-time is not an integer or out of range")
	case a.minIdle < 0:
		return resp.Error("ERR min-idle-time must be a positive integer")
	}
	a.claims = true
	return nil
}

// findClaimTime returns when the source first has a pending entry to claim, or math.MaxInt64 for never.
func (a *xreadArgs) findClaimTime(src streamSource) int64 {
	claimTime := int64(math.MaxInt64)
	if a.claims && src.after == newEntries {
		src.group.AscendIdle(func(p stream.Pending) bool {
			isDeleted := !src.stream.Contains(p.ID)
			if !isDeleted && p.Time <= math.MaxInt64-a.minIdle {
				claimTime = p.Time + a.minIdle
			}
			return isDeleted
		})
	}
	return claimTime
}

// deliverIdle claims and writes the pending entries that have been idle for minIdle, and returns how many.
func (a *xreadArgs) deliverIdle(c *Context, src streamSource, consumer *stream.Consumer) int {
	claimed := make([]stream.Pending, 0, fewStreamIDs)
	src.group.AscendIdle(func(p stream.Pending) bool {
		if p.Time > c.Now-a.minIdle {
			return false
		}
		if e, found := src.stream.Get(p.ID); found {
			c.writeClaimedEntry(e, c.Now-p.Time, p.Count)
			claimed = append(claimed, p)
		}
		return int64(len(claimed)) < a.count
	})
	for _, p := range claimed {
		src.group.SetPending(stream.Pending{ID: p.ID, Owner: consumer, Time: c.Now, Count: countDelivery(p.Count)})
		consumer.Active = c.Now
	}
	return len(claimed)
}

func (c *Context) writeClaimedEntry(e stream.Entry, idleMillis, deliveryCount int64) {
	c.Array(4)
	c.writeIDAndFields(e)
	c.Int(idleMillis)
	c.Int(deliveryCount)
}

// prepareClaimWait has each key woken when its oldest pending entry can be claimed, and returns the
// name of the queue to wait in. Only a queue's first waiter is retried, so each minIdle has its own.
func (a *xreadArgs) prepareClaimWait(c *Context, sources []streamSource) (queue []byte) {
	for i, src := range sources {
		if src.claimTime != math.MaxInt64 {
			c.Slot.ScheduleWake(a.keys[i], src.claimTime-1)
		}
	}
	c.resolved = strconv.AppendInt(append(append(c.resolved[:0], a.group...), "\x00CLAIM "...), a.minIdle, 10)
	return c.resolved
}
