package simulation

import (
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/wire/link"
)

// caches are counters that some clients increment, and others cache with CLIENT TRACKING.
type caches struct {
	scenario *scenario
	database int
	keys     []string
	slots    map[string]slot.ID
	writes   map[string][]*call
	caches   []*cache
}

// A cache lasts as long as its connections.
type cache struct {
	source, target *connection // the same, unless REDIRECT is used
	reads          []*call
	invalidations  []receivedInvalidation
}

type receivedInvalidation struct {
	keys       []string // nil stands for all
	receivedAt time.Duration
	offset     int // in the proxy's output
}

func (s *scenario) startCaches() workload {
	c := &caches{scenario: s, database: s.drawDatabase(), slots: map[string]slot.ID{}, writes: map[string][]*call{}}
	for range 2 + s.plan.Rand.IntN(2) {
		key, id := s.drawKey(c.database, "cached")
		c.keys, c.slots[key] = append(c.keys, key), id
	}
	for range 2 {
		s.startActor("writer", c.database, c.write)
		s.startActor("cache", c.database, c.read)
	}
	return c
}

func (c *caches) write(a *actor) {
	for a.awaitStep() {
		key := c.scenario.world.Choose(c.keys...)
		write := newCall("INCR", key)
		c.writes[key] = append(c.writes[key], write)
		a.execute(write)
	}
}

func (c *caches) read(a *actor) {
	w := c.scenario.world
	var current *cache
	for a.awaitStep() {
		if current == nil || !current.source.isOpen() || !current.target.isOpen() {
			current = c.reopen(a, current)
			continue
		}
		// Reading a cached key again would track it again, and so hide a lost invalidation.
		missing := slices.DeleteFunc(slices.Clone(c.keys), current.holds)
		var pipeline []*call
		for _, key := range missing {
			pipeline = append(pipeline, newCall("GET", key))
		}
		if len(missing) > 1 && w.Chance(0.5) {
			pipeline = []*call{newCall(append([]string{"MGET"}, missing...)...)}
		}
		current.reads = append(current.reads, pipeline...)
		if len(pipeline) > 0 {
			a.execute(pipeline...)
		}
	}
}

// reopen closes a cache, if there is one, and returns the next, or nil if tracking could not be turned on.
func (c *caches) reopen(a *actor, previous *cache) *cache {
	w := c.scenario.world
	if previous != nil {
		previous.source.close("by the client", (*virtual.Conn).Close)
		previous.target.close("by the client", (*virtual.Conn).Close)
	}
	next, enable := &cache{target: a.connect()}, newCall("CLIENT", "TRACKING", "ON")
	next.target.onPush = next.handlePush
	if !a.execute(newCall("HELLO", "3")) {
		return nil
	}
	if w.Chance(0.4) {
		enable.args = append(enable.args, "BCAST")
	}
	if w.Chance(0.3) {
		a.connection, enable.expectedError = nil, "ERR" // a proxy that is cut off does not answer for the target
		enable.args = append(enable.args, "REDIRECT", next.target.clientID)
	}
	next.source = a.connect()
	next.source.onPush = next.handlePush
	if !a.execute(enable) || !enable.hasSucceeded() {
		return nil
	}
	c.caches = append(c.caches, next)
	return next
}

func (c *cache) handlePush(on *connection, push reply) {
	v := receivedInvalidation{receivedAt: on.actor.scenario.world.Now(), offset: on.readCount}
	if len(push.items[1].items) > 0 {
		v.keys = push.items[1].listTexts()
	}
	c.invalidations = append(c.invalidations, v)
}

// holds reports whether the last value that was read for key is still cached.
func (c *cache) holds(key string) bool {
	for _, read := range slices.Backward(c.reads) {
		if slices.Contains(read.args, key) {
			return c.findInvalidation(read, key) == never
		}
	}
	return false
}

// getWaitingTime returns for how long within a period the source has waited for a reply.
func (c *cache) getWaitingTime(within period) (longest time.Duration) {
	for _, read := range c.reads {
		longest = max(longest, min(read.getEndTime(), within.end)-max(read.sentAt, within.start))
	}
	return longest
}

// findInvalidation returns when the value of key in the reply to read left the cache.
func (c *cache) findInvalidation(read *call, key string) time.Duration {
	closedAt := min(c.source.closedAt, c.target.closedAt)
	for _, v := range c.invalidations {
		// Two connections have no common order, so a client of REDIRECT must not store a reply that an invalidation has overtaken.
		isLater := v.offset > read.replyEnd && c.source == c.target || v.receivedAt >= read.sentAt && c.source != c.target
		if isLater && (v.keys == nil || slices.Contains(v.keys, key)) {
			return min(v.receivedAt, closedAt)
		}
	}
	return closedAt
}

func (c *caches) audit(*actor) {}

func (c *caches) check() {
	for _, checked := range c.caches {
		for _, read := range checked.reads {
			for i := 0; read.isAnswered() && i < len(read.args)-1; i++ {
				c.checkValue(checked, read, read.args[1+i], getValue(&call{reply: reply{text: read.reply.listTexts()[i]}}))
			}
		}
	}
}

func (c *caches) checkValue(checked *cache, read *call, key string, value int) {
	s, invalidatedAt := c.scenario, checked.findInvalidation(read, key)
	for _, write := range c.writes[key] {
		if !write.hasSucceeded() || getValue(write) <= value {
			continue
		}
		stale := period{max(write.answeredAt, read.answeredAt), min(invalidatedAt, s.auditedAt)}
		whole := period{min(write.sentAt, read.sentAt), max(stale.start, stale.end)}
		limit := time.Second
		if !s.isCalm(whole) { // a reply of an absent shard may hold the invalidation back
			limit += link.FenceTimeout + checked.getWaitingTime(stale)
		}
		switch {
		case s.hasLoss(c.slots[key], whole) && write.sentAt < read.answeredAt: // the counter may have started over
		case stale.end-stale.start <= limit:
			s.cover("cache invalidated")
		case invalidatedAt == never && s.isCalm(period{s.auditedAt, s.auditedAt}) && checked.source.isOpen(),
			!s.hasFault(delaysClients|breaksClients|keepsShardBusy, whole):
			s.failf("stale cache", "%s got %d for %s, which was still cached at %v, after %s", read, value, key, stale.end, write)
		}
	}
}
