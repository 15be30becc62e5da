package command

import (
	"sluice/shardd/store/stream"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"xinfo|stream":    xinfo(xinfoStream),
		"xinfo|groups":    xinfo(xinfoGroups),
		"xinfo|consumers": xinfo(xinfoConsumers),
	})
}

// xinfo makes a handler that describes a stream, which must exist.
func xinfo(describe func(*Context, *stream.Stream) error) Handler {
	return func(c *Context) error {
		s, err := read[*stream.Stream](c, c.Args[2])
		if err != nil {
			return err
		}
		if s == nil {
			return ErrNoSuchKey
		}
		return describe(c, s)
	}
}

func xinfoStream(c *Context, s *stream.Stream) error {
	if len(c.Args) > 3 {
		return xinfoFull(c, s)
	}
	c.Map(10 + countIdempotencyFields(s))
	xinfoCounters(c, s)
	c.named("groups").Len(s.GroupCount())
	xinfoEntry(c.named("first-entry"), s, s.FirstID())
	xinfoEntry(c.named("last-entry"), s, s.TopID())
	return nil
}

// named writes the key of a map, whose value comes next.
func (c *Context) named(key string) *Context {
	c.BulkString(key)
	return c
}

func xinfoCounters(c *Context, s *stream.Stream) {
	blocks, nodes := s.Shape()
	c.named("length").Len(s.Len())
	c.named("radix-tree-keys").Len(blocks)
	c.named("radix-tree-nodes").Len(nodes)
	c.named("last-generated-id").streamID(s.LastID)
	c.named("max-deleted-entry-id").streamID(s.MaxDeleted)
	c.named("entries-added").Int(s.Added)
	c.named("recorded-first-entry-id").streamID(s.FirstID())
	if x := s.Idempotency(); x != nil {
		producerCount, receiptCount := x.CountReceipts(c.Now)
		c.named("idmp-duration").Int(x.Settings.Seconds)
		c.named("idmp-maxsize").Int(x.Settings.Size)
		c.named("pids-tracked").Len(producerCount)
		c.named("iids-tracked").Len(receiptCount)
		c.named("iids-added").Int(x.AddedCount)
		c.named("iids-duplicates").Int(x.DuplicateCount)
	}
}

// countIdempotencyFields counts the fields of Redis 8. Only a stream that has used its options has
// them, since some clients of Redis 7.4 fail on a field that they do not know.
func countIdempotencyFields(s *stream.Stream) int {
	if s.Idempotency() == nil {
		return 0
	}
	return 6
}

func xinfoEntry(c *Context, s *stream.Stream, id stream.ID) {
	if e, found := s.Get(id); found {
		c.streamEntry(e)
	} else {
		c.Null()
	}
}

// parseFullLimit parses "FULL [COUNT n]", and returns how long each list may be.
func parseFullLimit(c *Context) (int64, error) {
	const usual = 10
	switch args := c.Args[3:]; {
	case len(args) == 1 && resp.Is(args[0], "full"):
		return usual, nil
	case len(args) == 3 && resp.Is(args[0], "full") && resp.Is(args[1], "count"):
		if n, _ := parseInt(args[2]); n < 0 {
			return usual, nil
		}
		return parseStreamCount(args[2])
	}
	return 0, resp.SubcommandError(c.Args)
}

func xinfoFull(c *Context, s *stream.Stream) error {
	limit, err := parseFullLimit(c)
	if err != nil {
		return err
	}
	c.Map(9 + countIdempotencyFields(s))
	xinfoCounters(c, s)
	c.named("entries").streamEntries(s, stream.ID{}, stream.MaxID, limit, false)
	c.named("groups").Array(s.GroupCount())
	for _, g := range s.Groups() {
		releasedCount := g.CountReleased()
		showsReleased := releasedCount > 0 || s.Idempotency() != nil
		if showsReleased {
			c.Map(8)
		} else {
			c.Map(7)
		}
		c.named("name").BulkString(g.Name)
		xinfoProgress(c, g)
		if c.named("pel-count").Len(g.PendingCount()); showsReleased {
			c.named("nacked-count").Len(releasedCount)
		}
		xinfoPending(c, g, nil, g.PendingCount(), limit)
		c.named("consumers").Array(g.ConsumerCount())
		for _, consumer := range g.Consumers() {
			c.Map(5)
			c.named("name").BulkString(consumer.Name)
			c.named("seen-time").Int(consumer.Seen)
			c.named("active-time").Int(consumer.Active)
			c.named("pel-count").Len(consumer.PendingCount())
			xinfoPending(c, g, consumer, consumer.PendingCount(), limit)
		}
	}
	return nil
}

func xinfoProgress(c *Context, g *stream.Group) {
	c.named("last-delivered-id").streamID(g.LastID)
	c.named("entries-read").intIfKnown(g.Read, g.Read != stream.Unknown)
	c.named("lag").intIfKnown(g.Lag())
}

func (c *Context) intIfKnown(n int64, known bool) {
	if known {
		c.Int(n)
	} else {
		c.Null()
	}
}

// xinfoPending describes the pending entries of a consumer, or of the group if that is nil.
func xinfoPending(c *Context, g *stream.Group, owner *stream.Consumer, total int, limit int64) {
	left := int(min(int64(total), limit))
	c.named("pending").Array(left)
	g.AscendPending(owner, stream.ID{}, func(p stream.Pending) bool {
		if owner == nil {
			c.Array(4)
			c.streamID(p.ID)
			c.writeOwner(p)
		} else {
			c.Array(3)
			c.streamID(p.ID)
		}
		c.Int(p.Time)
		c.Int(p.Count)
		left--
		return left > 0
	})
}

func xinfoGroups(c *Context, s *stream.Stream) error {
	c.Array(s.GroupCount())
	for _, g := range s.Groups() {
		c.Map(6)
		c.named("name").BulkString(g.Name)
		c.named("consumers").Len(g.ConsumerCount())
		c.named("pending").Len(g.PendingCount())
		xinfoProgress(c, g)
	}
	return nil
}

func xinfoConsumers(c *Context, s *stream.Stream) error {
	g := s.Group(c.Args[3])
	if g == nil {
		return errNoGroup(c.Args[2], c.Args[3])
	}
	c.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		inactive := int64(stream.Unknown)
		if consumer.Active != stream.Unknown {
			inactive = max(c.Now-consumer.Active, 0)
		}
		c.Map(4)
		c.named("name").BulkString(consumer.Name)
		c.named("pending").Len(consumer.PendingCount())
		c.named("idle").Int(max(c.Now-consumer.Seen, 0))
		c.named("inactive").Int(inactive)
	}
	return nil
}
