package command

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice/router/command"
	"sluice/shardd/queues"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"xread": xread, "xreadgroup": xreadgroup})
}

// xreadArgs are the arguments of XREAD or XREADGROUP.
type xreadArgs struct {
	keys, ids       [][]byte
	count           int64
	blocks          bool
	timeout         time.Duration
	grouped, noAck  bool
	group, consumer []byte
	claims          bool
	minIdle         int64 // of CLAIM, in milliseconds
}

func (a *xreadArgs) parse(c *Context, forGroup bool) (err error) {
	a.count = math.MaxInt64
	for args := c.Args[1:]; len(args) > 0 && err == nil; {
		n := 2
		switch option, more := args[0], len(args)-1; {
		case more > 0 && resp.Is(option, "streams"):
			return a.parseStreams(args[1:], forGroup)
		case more > 0 && resp.Is(option, "count"):
			a.count, err = parseStreamCount(args[1])
		case more > 0 && resp.Is(option, "block"):
			a.blocks = true
			a.timeout, err = command.ParseTimeoutMillis(args[1], c.Now)
		case more > 1 && resp.Is(option, "group"):
			a.grouped, a.group, a.consumer, n = true, args[1], args[2], 3
			err = onlyForGroups("GROUP", forGroup)
		case more > 0 && resp.Is(option, "claim"):
			err = cmp.Or(onlyForGroups("CLAIM", forGroup), a.parseClaim(args[1]))
		case resp.Is(option, "noack"):
			a.noAck, n = true, 1
			err = onlyForGroups("NOACK", forGroup)
		default:
			return resp.ErrSyntax
		}
		args = args[n:]
	}
	if err != nil {
		return err
	}
	return resp.ErrSyntax
}

func (a *xreadArgs) parseStreams(args [][]byte, forGroup bool) error {
	switch {
	case len(args)%2 != 0 && forGroup:
		return resp.Error("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	case len(args)%2 != 0:
		return resp.Error("ERR Unbalanced 'xread' list of streams: for each stream key an ID or '$' must be specified.")
	case forGroup && !a.grouped:
		return resp.Error("ERR Missing GROUP option for XREADGROUP")
	}
	a.keys, a.ids = args[:len(args)/2], args[len(args)/2:]
	return nil
}

func onlyForGroups(option string, forGroup bool) error {
	if forGroup {
		return nil
	}
	return resp.Error("ERR The " + option + " option is only supported by XREADGROUP. You called XREAD instead.")
}

// A streamSource is one stream of a read, and where the read starts.
type streamSource struct {
	stream    *stream.Stream // nil if there is none
	group     *stream.Group
	after     stream.ID // for a group, newEntries or a place in the consumer's history
	claimTime int64     // see findClaimTime
	groupID   queues.KeyID
}

// newEntries is what ">" stands for.
var newEntries = stream.MaxID

// fewStreams is how many streams a read may name without an allocation.
const fewStreams = 8

func xread(c *Context) error {
	var a xreadArgs
	if err := a.parse(c, false); err != nil {
		return err
	}
	sources := make([]streamSource, 0, fewStreams)
	for i, key := range a.keys {
		s, err := read[*stream.Stream](c, key)
		if err != nil && !c.Woken {
			return err
		}
		after, err := parseReadPosition(a.ids[i], s)
		if err != nil {
			return err
		}
		c.recordConsumer(c.getLastKeyID(), key, 0)
		sources = append(sources, streamSource{stream: s, after: after})
	}
	header, served := c.GuessHeader(1), 0
	for i, src := range sources {
		if src.stream == nil {
			c.notify(command.KeyMissEvents, "keymiss", a.keys[i]) // Redis looks each key up twice
		} else if src.after.Less(src.stream.TopID()) {
			start, _ := src.after.Next()
			c.streamName(a.keys[i])
			c.streamEntries(src.stream, start, stream.MaxID, a.count, false)
			if served++; served > 1 && c.Mark()-header.from > resp.MaxGathered {
				return resp.ErrHugeGather
			}
		}
	}
	if served == 0 && a.blocks && c.MayBlock {
		c.Buf = c.Buf[:header.from]
		return c.block(Wait{Kind: value.Stream, Keys: a.keys, Timeout: a.timeout, Resolved: resolveXread(c, a.ids, sources)})
	}
	c.endStreams(header, served)
	return nil
}

// parseReadPosition returns the ID after which XREAD reads a stream, which may be nil.
func parseReadPosition(arg []byte, s *stream.Stream) (stream.ID, error) {
	switch {
	case string(arg) == ">":
		return stream.ID{}, resp.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case !isRelativePosition(arg):
		return parseStreamID(arg)
	case s == nil:
		return stream.ID{}, nil
	case arg[0] == '+' && s.Len() > 0:
		id, _ := s.TopID().Prev()
		return id, nil
	}
	return s.LastID, nil
}

func isRelativePosition(arg []byte) bool { return string(arg) == "$" || string(arg) == "+" }

// resolveXread returns the command with IDs in place of "$" and "+", or nothing if it
// has neither. The result is valid until the next command blocks.
func resolveXread(c *Context, ids [][]byte, sources []streamSource) []byte {
	if !slices.ContainsFunc(ids, isRelativePosition) {
		return nil
	}
	w := resp.Writer{Buf: c.resolved[:0]}
	w.Array(len(c.Args))
	for _, arg := range c.Args[:len(c.Args)-len(ids)] {
		w.Bulk(arg)
	}
	for _, src := range sources {
		var text [stream.MaxIDText]byte
		w.Bulk(src.after.Append(text[:0]))
	}
	c.resolved = w.Buf
	return w.Buf
}

func xreadgroup(c *Context) error {
	var a xreadArgs
	if err := a.parse(c, true); err != nil {
		return err
	}
	sources := make([]streamSource, 0, fewStreams)
	idle := true
	for i, key := range a.keys {
		src, err := findGroupSource(c, key, a.group, a.ids[i])
		if err != nil {
			return err
		}
		src.groupID, src.claimTime = c.getLastKeyID().WithGroup(a.group), a.findClaimTime(src)
		c.recordConsumer(src.groupID, nil, 0)
		sources = append(sources, src)
		idle = idle && !src.servesGroup(c.Now) && src.group.Consumer(a.consumer) != nil
	}
	header, served := c.GuessHeader(1), 0
	// A waiter that lost the race changes nothing, not even its seen-time, so it costs no sync.
	if !idle || !c.Woken {
		for i, src := range sources {
			if i > 0 {
				src.claimTime = a.findClaimTime(src) // the same key may have come before
			}
			if a.serveGroup(c, a.keys[i], src) {
				served++
			}
			a.claims = a.claims && src.after == newEntries // in Redis, a history ID cancels CLAIM for the later keys
		}
	}
	if served == 0 && a.blocks && c.MayBlock {
		c.Buf = c.Buf[:header.from]
		queue := a.group
		if a.claims {
			queue = a.prepareClaimWait(c, sources)
		}
		return c.block(Wait{Kind: value.Stream, Keys: a.keys, Timeout: a.timeout, Grouped: true, Group: queue})
	}
	c.endStreams(header, served)
	return nil
}

func findGroupSource(c *Context, key, group, position []byte) (src streamSource, err error) {
	if src.stream, err = editAsRead[*stream.Stream](c, key); err != nil {
		return src, err
	}
	switch src.group = src.stream.Group(group); {
	case src.group == nil && c.Woken:
		err = errNoGroup(key, group)
	case src.group == nil:
		err = errNoStreamOrGroup(key, group, " in XREADGROUP with GROUP option")
	case string(position) == ">":
		src.after = newEntries
	case isRelativePosition(position):
		id := string(position)
		err = resp.Error("ERR The " + id + " ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer " +
			"by specifying a proper ID, or use the > ID to get new messages. The " + id + " ID would just return an empty result set.")
	default:
		src.after, err = parseStreamID(position)
	}
	return src, err
}

// servesGroup reports whether the stream is part of the reply. A history always is, even if empty.
func (src streamSource) servesGroup(now int64) bool {
	return src.after != newEntries || src.group.HasNew() || src.claimTime <= now
}

func (a *xreadArgs) serveGroup(c *Context, key []byte, src streamSource) bool {
	consumer := c.seeConsumer(key, src.group, a.consumer)
	serves := src.servesGroup(c.Now)
	if serves {
		c.streamName(key)
		if header := c.GuessHeader(1); src.after == newEntries {
			count := a.deliverNew(c, src, consumer)
			c.CorrectArray(header, count)
			c.recordConsumer(src.groupID, nil, count)
		} else {
			c.CorrectArray(header, a.deliverAgain(c, src, consumer))
		}
	}
	c.changedQuietly(key)
	return serves
}

// deliverNew writes the entries that CLAIM takes, then those that the group has not seen, and returns how many.
func (a *xreadArgs) deliverNew(c *Context, src streamSource, consumer *stream.Consumer) (n int) {
	if src.claimTime <= c.Now {
		if n = a.deliverIdle(c, src, consumer); int64(n) == a.count || !src.group.HasNew() {
			return n
		}
	}
	start, _ := src.group.LastID.Next()
	src.stream.Ascend(start, stream.MaxID, func(e stream.Entry) bool {
		src.group.Advance(e.ID)
		if !a.noAck {
			src.group.SetPending(stream.Pending{ID: e.ID, Owner: consumer, Time: c.Now, Count: 1})
			consumer.Active = c.Now
		}
		if a.claims {
			c.writeClaimedEntry(e, 0, 0)
		} else {
			c.streamEntry(e)
		}
		n++
		return int64(n) < a.count
	})
	return n
}

// deliverAgain writes the consumer's pending entries, and returns how many.
func (a *xreadArgs) deliverAgain(c *Context, src streamSource, consumer *stream.Consumer) (n int) {
	start, _ := src.after.Next()
	src.group.AscendPending(consumer, start, func(p stream.Pending) bool {
		if e, found := src.stream.Get(p.ID); found {
			p.Time, p.Count = c.Now, countDelivery(p.Count)
			src.group.SetPending(p)
			c.streamEntry(e)
		} else {
			c.Array(2)
			c.streamID(p.ID)
			c.NullArray()
		}
		n++
		return int64(n) < a.count
	})
	return n
}

// streamName starts one stream's part of a read's reply.
func (c *Context) streamName(key []byte) {
	if c.Proto != resp.RESP3 {
		c.Array(2)
	}
	c.Bulk(key)
}

// endStreams ends the reply to a read of n streams.
func (c *Context) endStreams(header Guess, n int) {
	switch {
	case n == 0:
		c.correct(header, c.NullArray)
	case c.Proto == resp.RESP3:
		c.correct(header, func() { c.Map(n) })
	default:
		c.CorrectArray(header, n)
	}
}
