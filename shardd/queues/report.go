package queues

import (
	"bytes"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store"
	"sluice/shardd/store/value"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A page is about a millisecond of work, counted in keys read.
const (
	pageBudget   = 16384
	classifyCost = 8
	describeCost = 128
	lookupCost   = 4
)

// A cursor below activityCursors is a set of the activity table, which also has keys that are
// empty now. Any other is activityCursors plus a cursor of Keyspace.ScanQueues.
const activityCursors = activitySetCount

// A Reporter describes the queues of a shard.
type Reporter struct {
	Monitor  *Monitor
	Keyspace *store.Keyspace
	// CountWaiters returns the number of clients blocked on a key.
	CountWaiters func(id slot.ID, key []byte) int
	// StartTime, in Unix milliseconds, is the arrival of elements that were stored without one.
	StartTime int64
}

// A page is one step of a scan.
type page struct {
	*Reporter
	query     *link.QueueQuery
	now       int64
	budget    int
	described map[KeyID]bool
	queues    []link.QueueStats
}

// ReadPage returns the next queues of a scan. One that is there throughout is returned at least once.
func (r *Reporter) ReadPage(query *link.QueueQuery) link.QueuePage {
	p := page{Reporter: r, query: query, now: r.Keyspace.Now, budget: pageBudget, described: map[KeyID]bool{}}
	r.Monitor.consumers.prune(toSecond(p.now))
	cursor := query.Cursor
	for ; cursor < activityCursors && p.budget > 0; cursor++ {
		if sets := r.Monitor.activities.sets; sets != nil && query.MinDepth == 0 {
			p.visitEmptyKeys(&sets[cursor])
		}
	}
	if p.budget > 0 {
		cursor = r.Keyspace.ScanQueues(cursor-activityCursors, query.MinDepth, &p.budget, func(id slot.ID, key []byte, v value.Value) {
			p.visitKey(id, key, v.Kind())
		})
		if cursor != 0 {
			cursor += activityCursors
		}
	}
	return link.QueuePage{Queues: p.queues, Cursor: cursor}
}

// visitEmptyKeys visits the keys that do not exist, but were used lately or have consumers.
func (p *page) visitEmptyKeys(set *activitySet) {
	for way, a := range set.entries {
		if a == nil || !a.hasKey || !p.Keyspace.IsOwned(a.slot) {
			continue
		}
		p.budget -= lookupCost
		if _, exists := p.Keyspace.Peek(a.slot, a.key); exists {
			continue
		}
		if toSecond(p.now).since(set.lastUses[way]) < activityTimeout || p.Monitor.HasConsumers(set.ids[way]) || p.CountWaiters(a.slot, a.key) > 0 {
			p.visitKey(a.slot, a.key, value.None)
		}
	}
}

func (p *page) visitKey(id slot.ID, key []byte, kind value.Kind) {
	db := database{p.Keyspace, id.Database()}
	if p.budget -= classifyCost; isAuxiliary(db, key) {
		return
	}
	name := key
	l, stem := findLayout(db, key, kind)
	if l != nil {
		name = l.parts[0].makeKey(stem)
	}
	if !matchesAny(p.query.Patterns, name) || p.described[db.makeKeyID(name)] {
		return
	}
	p.described[db.makeKeyID(name)] = true
	p.budget -= describeCost
	q := queue{page: p, db: db}
	q.Database = db.number
	q.Key, q.KeyDigest = link.ShortenName(name)
	if l != nil {
		q.describeLayout(l, stem)
	} else {
		q.describeKey(key)
	}
}

func (p *page) add(stats *link.QueueStats) {
	if stats.GetDepth() >= p.query.MinDepth {
		p.queues = append(p.queues, *stats)
	}
}

func matchesAny(patterns [][]byte, name []byte) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern []byte) bool {
		return bytes.Equal(pattern, []byte("*")) || resp.Match(pattern, name)
	})
}
