package client

import (
	"maps"
	"slices"
	"time"

	"sluice/proxy/pubsub"
	"sluice/proxy/upstream"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	// flushTimeout is how long the parts of a flush on several shards are awaited, to make one invalidation of them.
	flushTimeout = time.Second
	// outageInterval is how often caches that other connections may fill are invalidated while a shard is absent.
	outageInterval = time.Second
)

// An invalidationRouter takes the shards' invalidations to a worker's trackers. A shard
// keeps none for a lost connection, so each loss invalidates everything.
type invalidationRouter struct {
	worker       *Worker
	trackers     map[uint64]*tracker // by client id
	flushes      []partialFlush      // oldest first
	lastOutageAt time.Duration
	redirects    redirectQueue
}

// A partialFlush is a FLUSHALL, or a FLUSHDB of database 0, that some shards have yet to report.
type partialFlush struct {
	author       int64
	slot         uint16
	missingCount int
	startTime    time.Duration
}

func (r *invalidationRouter) listTrackers() (trackers []*tracker) {
	for _, id := range slices.Sorted(maps.Keys(r.trackers)) {
		trackers = append(trackers, r.trackers[id])
	}
	return trackers
}

// countClients counts those that have tracking on.
func (r *invalidationRouter) countClients() (count int) {
	for _, t := range r.trackers {
		if t.isOn {
			count++
		}
	}
	return count
}

// handleInvalidate takes a KindInvalidate.
func (r *invalidationRouter) handleInvalidate(l *upstream.Link, f *link.Frame) {
	key := append([]byte{}, f.Body...)
	isExcluded := func(t *tracker) bool {
		return t.isNoLoop && uint64(f.Author) == t.client.getID() || !t.canSeeSlot(f.Slot)
	}
	if f.Client != 0 {
		if t := r.trackers[f.Client]; t != nil && !t.isBroadcast && !isExcluded(t) {
			t.enqueue(invalidation{keys: [][]byte{key}})
		}
		return
	}
	r.worker.subscriptions.VisitSinks(link.Prefixes, key, func(prefix []byte, sink pubsub.Sink) {
		if t := sink.(*tracker); !isExcluded(t) {
			// After a move, the former owner's reply to a read may still be on its way.
			t.addMatch(prefix, key, t.client.pipeline.FindLastReply(slot.ID(f.Slot), l))
		}
	})
}

// handleFlushed takes a KindFlushed.
func (r *invalidationRouter) handleFlushed(f *link.Frame) {
	if f.Author == 0 {
		r.invalidateFlushed(f.Slot)
		return
	}
	index := slices.IndexFunc(r.flushes, func(p partialFlush) bool { return p.author == f.Author && p.slot == f.Slot })
	if index < 0 {
		index = len(r.flushes)
		r.flushes = append(r.flushes, partialFlush{f.Author, f.Slot, len(r.worker.listSlotOwners()), r.worker.pool.Now()})
	}
	if r.flushes[index].missingCount--; r.flushes[index].missingCount <= 0 {
		r.flushes = slices.Delete(r.flushes, index, index+1)
		r.invalidateFlushed(f.Slot)
	}
}

// invalidateFlushed takes a slot of the flushed database, or link.NoSlot for all.
func (r *invalidationRouter) invalidateFlushed(id uint16) {
	for _, t := range r.listTrackers() {
		if id == link.NoSlot || t.canSeeSlot(id) {
			t.invalidateAll()
		}
	}
}

// canSeeSlot keeps the keys and flushes of one tenant from the others.
func (t *tracker) canSeeSlot(id uint16) bool {
	return t.client.login.User.CanSeeDatabase(slot.ID(id).Database())
}

// handleLinkLoss is for a link on which invalidations may have been lost, or may be from now on.
func (r *invalidationRouter) handleLinkLoss() {
	r.invalidateCaches(func(*tracker) bool { return true })
}

// handleResumed covers the replies that the shard has repeated, and its changes until it has the prefixes again.
func (r *invalidationRouter) handleResumed(l *upstream.Link, hadSession bool) {
	if hadSession {
		r.handleLinkLoss()
	}
	if slices.ContainsFunc(r.listTrackers(), (*tracker).coversOtherConnections) {
		l.AwaitHandled(func() { r.invalidateCaches((*tracker).coversOtherConnections) })
	}
}

// coversOtherConnections reports whether the client may cache what was read through another worker.
func (t *tracker) coversOtherConnections() bool { return t.isBroadcast || t.isRedirectTarget }

func (r *invalidationRouter) invalidateCaches(isAffected func(*tracker) bool) {
	r.lastOutageAt = r.worker.pool.Now()
	for _, t := range r.listTrackers() {
		if isAffected(t) {
			if t.invalidateAll(); t.isRedirectTarget {
				t.enqueue(invalidation{isRedirected: true})
			}
		}
	}
}

func (r *invalidationRouter) tick() {
	pool := r.worker.pool
	for len(r.flushes) > 0 && pool.Now()-r.flushes[0].startTime > flushTimeout {
		r.invalidateFlushed(r.flushes[0].slot)
		r.flushes = r.flushes[1:]
	}
	if pool.HasAbsentShard() && pool.Now()-r.lastOutageAt >= outageInterval {
		r.invalidateCaches((*tracker).coversOtherConnections)
	}
}
