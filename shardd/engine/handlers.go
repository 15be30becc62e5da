package engine

import (
	"maps"
	"time"

	"sluice/router/command"
	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// listOwnHandlers returns the handlers that need more than one slot's keys.
func (e *Engine) listOwnHandlers() map[string]handler.Handler {
	x, p, slow := &e.executor, &e.publisher, &e.stats.slowlog
	handlers := map[string]handler.Handler{
		"ping":                 ping,
		"echo":                 func(c *handler.Context) error { c.Bulk(c.Args[1]); return nil },
		"time":                 e.clock.time,
		"info":                 e.stats.info,
		"unwatch":              func(c *handler.Context) error { c.OK(); return nil }, // only inside EXEC, which unwatches
		"flushdb":              x.flushDatabase,
		"flushall":             func(c *handler.Context) error { return x.flush(c, 0, slot.Count-1) },
		"publish":              p.publish(link.Channels),
		"spublish":             p.publish(link.ShardChannels),
		"pubsub|channels":      p.listChannels(link.Channels),
		"pubsub|shardchannels": p.listChannels(link.ShardChannels),
		"pubsub|numsub":        p.countSubscribers(link.Channels),
		"pubsub|shardnumsub":   p.countSubscribers(link.ShardChannels),
		"pubsub|numpat":        p.countPatterns,
		"config|resetstat":     func(c *handler.Context) error { e.stats.reset(); c.OK(); return nil },
		"slowlog|get":          slow.get,
		"slowlog|len":          slow.len,
		"slowlog|reset":        slow.reset,
	}
	maps.Copy(handlers, e.scripts.listHandlers())
	maps.Copy(handlers, e.functions.listHandlers())
	maps.Copy(handlers, e.listServerHandlers())
	return handlers
}

func ping(c *handler.Context) error {
	switch len(c.Args) {
	case 1:
		c.Status("PONG")
	case 2:
		c.Bulk(c.Args[1])
	default:
		return resp.ArityError("ping")
	}
	return nil
}

func (t *clock) time(c *handler.Context) error {
	now := time.Unix(0, t.unixNano())
	c.Array(2)
	c.BulkInt(now.Unix())
	c.BulkInt(int64(now.Nanosecond() / 1000))
	return nil
}

// isFlush reports whether cmd is FLUSHDB or FLUSHALL.
func isFlush(cmd *command.Command) bool {
	return cmd.Route == command.AllSlots && cmd.Is(command.Write)
}

func (x *executor) flushDatabase(c *handler.Context) error {
	if x.slotID < slot.HashCount {
		return x.flush(c, 0, slot.HashCount-1)
	}
	return x.flush(c, x.slotID, x.slotID)
}

// flush empties the owned slots of a range. It is recorded slot by slot,
// because a move carries only some of them.
func (x *executor) flush(c *handler.Context, first, last slot.ID) error {
	if len(c.Args) > 2 || (len(c.Args) == 2 && !resp.Is(c.Args[1], "sync") && !resp.Is(c.Args[1], "async")) {
		return resp.ErrSyntax
	}
	e := x.engine
	e.watches.tripAll(func(id slot.ID, key []byte) (exists bool) {
		if first <= id && id <= last {
			_, exists = e.keys.Slot(id).Get(key)
		}
		return exists
	})
	for id := first; id <= last; id++ {
		if e.slots.state[id] == owned && e.keys.Occupied(id) {
			e.keys.Slot(id).Clear()
			x.recordData(&record.Record{Type: record.Clear, Slot: id})
		}
	}
	author := x.client
	if first == last { // only this shard runs it
		author = 0
	}
	e.tracking.invalidateDatabases(first, last, author)
	x.changed = true
	e.waiters.MarkAllReady()
	c.OK()
	return nil
}
