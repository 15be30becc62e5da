package client

import (
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/wire/link"
)

// A redirectedInvalidation is on its way to the target of a REDIRECT on another worker.
type redirectedInvalidation struct {
	Target uint64
	Tenant string   // of the source
	Keys   [][]byte // nil stands for all
	source *tracker
}

// A redirectQueue has one broadcast in flight, which keeps the order, and gathers the next meanwhile.
type redirectQueue struct {
	pending   []redirectedInvalidation
	size      int
	isSending bool
}

// redirect passes an invalidation of source on to its target.
func (r *invalidationRouter) redirect(source *tracker, keys [][]byte) {
	q, v := &r.redirects, redirectedInvalidation{Target: source.redirectID, Tenant: source.client.login.User.Tenant, Keys: keys, source: source}
	switch {
	case r.deliverRedirected(&v):
	case q.size > maxMessageBacklog:
		source.client.evict("closing a tracking client: the invalidations for other proxies exceed the limit", "limit", maxMessageBacklog)
	default:
		q.pending, q.size = append(q.pending, v), q.size+(&invalidation{keys: keys}).getSize()
		if !q.isSending {
			q.isSending = true
			r.worker.pool.RunAfter(0, r.sendPending) // with the rest of this round's
		}
	}
}

// deliverRedirected reports whether the target is a client of this worker.
func (r *invalidationRouter) deliverRedirected(v *redirectedInvalidation) bool {
	target := r.worker.clients[v.Target]
	if target == nil || !target.connState.isWritable() || !target.login.User.CanSeeTenant(v.Tenant) {
		return false
	}
	target.editTracker().enqueue(invalidation{keys: v.Keys, isRedirected: true})
	return true
}

// answerRedirects delivers another worker's invalidations, and returns the targets that are here.
func (r *invalidationRouter) answerRedirects(batch []redirectedInvalidation) (targets []uint64) {
	for i := range batch {
		if r.deliverRedirected(&batch[i]) {
			targets = append(targets, batch[i].Target)
		}
	}
	slices.Sort(targets)
	return slices.Compact(targets)
}

func (r *invalidationRouter) sendPending() {
	batch := r.redirects.pending
	if r.redirects = (redirectQueue{isSending: len(batch) > 0}); len(batch) > 0 {
		r.sendBatch(batch, r.worker.pool.Now())
	}
}

// sendBatch tries again while no shard can relay. After link.IdleTimeout it closes the sources, whose targets cannot be told.
func (r *invalidationRouter) sendBatch(batch []redirectedInvalidation, startTime time.Duration) {
	pool := r.worker.pool
	r.worker.tryBroadcast(query{Action: actionInvalidate, Invalidations: batch}, func(answers []answer, relayed bool) {
		isFound := map[uint64]bool{}
		for _, a := range answers {
			for _, target := range a.Targets {
				isFound[target] = true
			}
		}
		batch = slices.DeleteFunc(batch, func(v redirectedInvalidation) bool { return isFound[v.Target] })
		if len(batch) > 0 && !relayed && pool.Now()-startTime < link.IdleTimeout {
			pool.RunAfter(upstream.MaxRetryDelay, func() { r.sendBatch(batch, startTime) })
			return
		}
		for _, v := range batch {
			switch t := v.source; {
			case t.redirectID != v.Target:
			case relayed:
				t.isRedirectBroken = true
				t.enqueue(invalidation{isBroken: true})
			default:
				t.client.evict("closing a tracking client: no shard can relay its invalidations to the target of REDIRECT")
			}
		}
		r.sendPending()
	})
}
