package command

import (
	"math"
	"slices"

	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"xack": xack, "xpending": xpending, "xclaim": xclaim, "xautoclaim": xautoclaim})
}

func xack(c *Context) error {
	s, err := editAsRead[*stream.Stream](c, c.Args[1])
	g := s.Group(c.Args[2])
	if g == nil {
		c.Int(0)
		return err
	}
	acked, err := countStreamIDs(c.Args[3:], g.Ack)
	if acked > 0 {
		c.changedQuietly(c.Args[1])
	}
	c.Len(acked)
	return err
}

// openGroup returns the stream and the group that a command's first two arguments name.
func openGroup(c *Context, open func(*Context, []byte) (*stream.Stream, error)) (*stream.Stream, *stream.Group, error) {
	s, err := open(c, c.Args[1])
	g := s.Group(c.Args[2])
	if g == nil && err == nil {
		err = errNoStreamOrGroup(c.Args[1], c.Args[2], "")
	}
	return s, g, err
}

// idleFor reports whether a pending entry has waited long enough. 0 admits even one from the future, and a released one always has.
func idleFor(p stream.Pending, minIdle, now int64) bool {
	return p.Owner == nil || minIdle == 0 || now-p.Time >= minIdle
}

type xpendingArgs struct {
	minIdle, count int64
	start, end     stream.ID
	consumer       [][]byte // none, or its name first
}

func (a *xpendingArgs) parse(args [][]byte) (err error) {
	if len(args) < 3 || len(args) > 6 {
		return resp.ErrSyntax
	}
	if resp.Is(args[0], "idle") {
		if a.minIdle, err = parseInt(args[1]); err != nil {
			return err
		}
		if args = args[2:]; len(args) < 3 {
			return resp.ErrSyntax
		}
	}
	if a.count, err = parseInt(args[2]); err != nil {
		return err
	}
	a.consumer = args[3:]
	a.start, a.end, err = parseStreamRange(args[0], args[1])
	return err
}

func xpending(c *Context) error {
	if len(c.Args) == 3 {
		return xpendingSummary(c)
	}
	var a xpendingArgs
	if err := a.parse(c.Args[3:]); err != nil {
		return err
	}
	_, g, err := openGroup(c, read[*stream.Stream])
	if err != nil {
		return err
	}
	var owner *stream.Consumer
	if len(a.consumer) > 0 {
		if owner = g.Consumer(a.consumer[0]); owner == nil {
			a.count = 0
		}
	}
	mark, n := c.Mark(), 0
	g.AscendPending(owner, a.start, func(p stream.Pending) bool {
		if int64(n) >= a.count || a.end.Less(p.ID) {
			return false
		}
		if idleFor(p, a.minIdle, c.Now) {
			c.Array(4)
			c.streamID(p.ID)
			if c.writeOwner(p); p.Owner == nil {
				c.Int(stream.Unknown)
			} else {
				c.Int(max(c.Now-p.Time, 0))
			}
			c.Int(p.Count)
			n++
		}
		return true
	})
	c.ArrayAt(mark, n)
	return nil
}

// writeOwner writes the consumer's name, which is empty for a released entry.
func (c *Context) writeOwner(p stream.Pending) {
	if p.Owner == nil {
		c.BulkString("")
	} else {
		c.BulkString(p.Owner.Name)
	}
}

func xpendingSummary(c *Context) error {
	_, g, err := openGroup(c, read[*stream.Stream])
	if err != nil {
		return err
	}
	c.Array(4)
	c.Len(g.PendingCount())
	if g.PendingCount() == 0 {
		c.Null()
		c.Null()
		c.NullArray()
		return nil
	}
	first, last := g.PendingSpan()
	c.streamID(first)
	c.streamID(last)
	mark, n := c.Mark(), 0
	for _, consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			c.Array(2)
			c.BulkString(consumer.Name)
			c.BulkInt(int64(consumer.PendingCount()))
			n++
		}
	}
	c.ArrayAt(mark, n)
	return nil
}

// A claim hands pending entries to a consumer.
type claim struct {
	group    *stream.Group
	consumer *stream.Consumer
	minIdle  int64
	time     int64 // counts as the time of delivery
	count    int64 // replaces the count of deliveries, unless negative
	justID   bool
	force    bool
	lastID   stream.ID
}

func newClaim(c *Context, command string) (claim, error) {
	minIdle, err := parseClaimNumber(c.Args[4], "min-idle-time", command)
	return claim{minIdle: max(minIdle, 0), time: c.Now, count: -1}, err
}

func parseClaimNumber(arg []byte, what, command string) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, resp.Error("ERR Invalid " + what + " argument for " + command)
	}
	return n, nil
}

// take claims an entry and writes it, unless its owner has had it for too short a time.
func (cl *claim) take(c *Context, p stream.Pending, e stream.Entry) bool {
	if !idleFor(p, cl.minIdle, c.Now) {
		return false
	}
	p.Owner, p.Time = cl.consumer, cl.time
	if cl.count >= 0 {
		p.Count = cl.count
	} else if !cl.justID {
		p.Count = countDelivery(p.Count)
	}
	cl.group.SetPending(p)
	cl.consumer.Active = c.Now
	if cl.justID {
		c.streamID(p.ID)
	} else {
		c.streamEntry(e)
	}
	return true
}

func (cl *claim) parseOptions(args [][]byte, now int64) (err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch option, more := args[0], len(args) > 1; {
		case resp.Is(option, "force"):
			cl.force = true
			continue
		case resp.Is(option, "justid"):
			cl.justID = true
			continue
		case more && resp.Is(option, "idle"):
			cl.time, err = parseClaimNumber(args[1], "IDLE option", "XCLAIM")
			cl.time = now - cl.time
		case more && resp.Is(option, "time"):
			cl.time, err = parseClaimNumber(args[1], "TIME option", "XCLAIM")
		case more && resp.Is(option, "retrycount"):
			cl.count, err = parseClaimNumber(args[1], "RETRYCOUNT option", "XCLAIM")
		case more && resp.Is(option, "lastid"):
			cl.lastID, err = parseStreamID(args[1])
		default:
			return resp.Error("ERR Unrecognized XCLAIM option '" + string(resp.BeforeNUL(option)) + "'")
		}
		args = args[1:]
	}
	if cl.time < 0 || cl.time > now { // the client's clock may differ from ours
		cl.time = now
	}
	return err
}

func xclaim(c *Context) error {
	s, g, err := openGroup(c, editAsRead[*stream.Stream])
	if err != nil {
		return err
	}
	cl, err := newClaim(c, "XCLAIM")
	if err != nil {
		return err
	}
	ids, _ := parseStreamIDs(make([]stream.ID, 0, fewStreamIDs), c.Args[5:]) // options follow the last ID
	if err := cl.parseOptions(c.Args[5+len(ids):], c.Now); err != nil {
		return err
	}
	if g.LastID.Less(cl.lastID) {
		g.LastID = cl.lastID
	}
	cl.group, cl.consumer = g, c.seeConsumer(c.Args[1], g, c.Args[3])
	mark, n := c.Mark(), 0
	for _, id := range ids {
		p, pending := g.Pending(id)
		if !pending {
			p.Count = 1
		}
		if e, found := s.Get(id); !found {
			g.Ack(id)
		} else if (pending || cl.force) && cl.take(c, p, e) {
			n++
		}
	}
	c.ArrayAt(mark, n)
	c.changedQuietly(c.Args[1])
	if cl.force || cl.time < c.Now {
		c.wake(c.Args[1]) // a waiter with CLAIM may be due sooner
	}
	return nil
}

// parseAutoOptions parses XAUTOCLAIM's options, and returns its COUNT.
func (cl *claim) parseAutoOptions(args [][]byte) (count int64, err error) {
	const errCount resp.Error = "ERR COUNT must be > 0"
	for count = 100; len(args) > 0; args = args[1:] {
		switch {
		case resp.Is(args[0], "justid"):
			cl.justID = true
		case len(args) > 1 && resp.Is(args[0], "count"):
			args = args[1:]
			if count, err = parseAtLeast(args[0], 1, errCount); err != nil || count > math.MaxInt64/16 {
				return 0, errCount
			}
		default:
			return 0, resp.ErrSyntax
		}
	}
	return count, nil
}

func xautoclaim(c *Context) error {
	s, g, groupErr := openGroup(c, editAsRead[*stream.Stream]) // as in Redis, a miss counts even if the syntax is wrong
	cl, err := newClaim(c, "XAUTOCLAIM")
	if err != nil {
		return err
	}
	start, err := parseStreamStart(c.Args[5])
	if err != nil {
		return err
	}
	count, err := cl.parseAutoOptions(c.Args[6:])
	if err != nil {
		return err
	}
	if groupErr != nil {
		return groupErr
	}
	cl.group, cl.consumer = g, c.seeConsumer(c.Args[1], g, c.Args[3])
	c.Array(3)
	mark := c.Mark()
	next, deleted := cl.sweep(c, s, start, count)
	end := c.Mark()
	c.streamID(next)
	var cursor [stream.MaxIDText + 8]byte // is known last, but comes first
	c.Buf = slices.Insert(c.Buf[:end], mark, cursor[:copy(cursor[:], c.Buf[end:])]...)
	c.Array(len(deleted))
	for _, id := range deleted {
		c.streamID(id)
	}
	c.changedQuietly(c.Args[1])
	return nil
}

// sweep writes the array of entries that it claims from start on. It returns where
// to go on, or zero, and the pending entries that it dropped because they were deleted.
func (cl *claim) sweep(c *Context, s *stream.Stream, start stream.ID, count int64) (next stream.ID, deleted []stream.ID) {
	mark, claimed := c.Mark(), 0
	p, more := cl.group.NextPending(start)
	for looks := 10 * count; more && looks > 0 && int64(claimed+len(deleted)) < count; looks-- {
		if e, found := s.Get(p.ID); !found {
			cl.group.Ack(p.ID)
			deleted = append(deleted, p.ID)
		} else if cl.take(c, p, e) {
			claimed++
		}
		if start, more = p.ID.Next(); more {
			p, more = cl.group.NextPending(start)
		}
	}
	c.ArrayAt(mark, claimed)
	if more {
		next = p.ID
	}
	return next, deleted
}
