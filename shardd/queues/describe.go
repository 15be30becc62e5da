package queues

import (
	"time"

	"sluice/shardd/store/list"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/link"
)

const (
	maxGroupCount      = 1000 // reported for one stream
	maxRetrySampleSize = 128
	maxWalkedEntries   = 1024 // to count a group's lag, or to find the oldest of the overdue jobs

	// Scores and stream ids between these years, in Unix milliseconds, are taken for times: 2014 and 2096.
	minPlausibleTime, maxPlausibleTime = 1.4e12, 4e12
)

// A queue is a description under construction.
type queue struct {
	link.QueueStats
	page *page
	db   database
}

// describeKey describes a key that fits no layout by its name.
func (q *queue) describeKey(key []byte) {
	v := q.db.getValue(key)
	if v != nil {
		q.Type = v.Kind().String()
	}
	switch v := v.(type) {
	case *stream.Stream:
		q.describeStream(key, v)
		return
	case *zset.Set:
		if unit := guessScoreUnit(v); unit != 0 {
			q.Waiting = q.addDueMembers(v, unit)
			q.Scheduled = v.Len() - q.Waiting
		} else {
			q.addWaiting(v)
		}
	default:
		if q.isCelery(key) {
			q.describeLayout(&celeryQueue, key)
			return
		}
		q.addWaiting(v)
	}
	q.addActivity(key, true)
	q.page.add(&q.QueueStats)
}

func (q *queue) isCelery(key []byte) bool {
	if len(key) > maxLayoutKeySize {
		return false
	}
	for i := range celeryQueue.parts[1:] {
		sibling := celeryQueue.parts[1+i].makeKey(key)
		if q.db.getKind(sibling) == value.List || q.page.Monitor.activities.find(q.db.makeKeyID(sibling)) != nil {
			return true
		}
	}
	return isCeleryMessage(q.db.peekElement(key))
}

func (q *queue) describeLayout(l *layout, stem []byte) {
	q.Library, q.Type, q.IsPaused = l.library, l.parts[0].kind.String(), l.isPaused != nil && l.isPaused(q.db, stem)
	for i := range l.parts {
		p := &l.parts[i]
		key := p.makeKey(stem)
		v := q.db.getValue(key)
		if v != nil && v.Kind() != p.kind {
			continue
		}
		// A job that passes through several keys is counted where it waits.
		if isCounted := p.role == waiting || len(l.parts) == 1; isCounted || p.role == signal {
			q.addActivity(key, isCounted)
		}
		if v != nil {
			q.addPart(l, stem, p.role, v)
		}
	}
	q.page.add(&q.QueueStats)
}

func (q *queue) addPart(l *layout, stem []byte, r role, v value.Value) {
	switch r {
	case waiting:
		q.addWaiting(v)
	case active:
		q.Active += v.Len()
	case scheduled, retrying:
		z := v.(*zset.Set)
		dueCount := q.addDueMembers(z, l.scoresPerMillisecond)
		retryCount := z.Len() - dueCount
		if r == scheduled {
			retryCount = q.countRetries(l, stem, z, dueCount)
		}
		q.Overdue, q.Retrying, q.Scheduled = q.Overdue+dueCount, q.Retrying+retryCount, q.Scheduled+z.Len()-dueCount-retryCount
	case deferred:
		q.Deferred += v.Len()
	case dead:
		q.Dead += v.Len()
	case completed:
		q.Completed += v.Len()
	case signal:
	}
}

// addWaiting takes a list, a sorted set or nil.
func (q *queue) addWaiting(v value.Value) {
	switch v := v.(type) {
	case *list.List:
		q.Waiting += v.Len()
		q.noteReadyTime(q.convertArrival(v.FindOldestArrival()))
	case *zset.Set:
		q.Waiting += v.Len()
		q.page.budget -= v.Len() / 64
		q.noteReadyTime(q.convertArrival(v.FindOldestArrival()))
	}
}

func (q *queue) convertArrival(arrival value.Arrival) int64 {
	if arrival == 0 {
		return q.page.StartTime
	}
	return arrival.UnixMilli()
}

// noteReadyTime takes the time since which a job could have run.
func (q *queue) noteReadyTime(unixMilli int64) {
	q.OldestAge = max(q.OldestAge, time.Duration(q.page.now-unixMilli)*time.Millisecond)
}

// guessScoreUnit returns the scores per millisecond if all are Unix times in one unit, or else 0.
func guessScoreUnit(z *zset.Set) float64 {
	_, lowest := z.At(0)
	_, highest := z.At(z.Len() - 1)
	for _, unit := range [...]float64{secondScores, 1, 1e3, 1e6} {
		if lowest >= minPlausibleTime*unit && highest <= maxPlausibleTime*unit {
			return unit
		}
	}
	return 0
}

// addDueMembers counts the members whose time has passed. Each is ready since that time or its arrival, whichever is later.
func (q *queue) addDueMembers(z *zset.Set, scoresPerMillisecond float64) (dueCount int) {
	if dueCount = z.CountScores(float64(q.page.now)*scoresPerMillisecond, true); dueCount == 0 {
		return 0
	}
	_, lowest := z.At(0)
	var arrival value.Arrival
	if dueCount <= maxWalkedEntries {
		arrival = z.FindOldestArrivalIn(0, dueCount)
	} else {
		arrival = z.FindOldestArrival()
	}
	q.page.budget -= z.Len() / 64
	q.noteReadyTime(max(int64(max(lowest/scoresPerMillisecond, 0)), arrival.UnixMilli()))
	return dueCount
}

// countRetries counts the jobs from a rank on that have run before, or estimates that from an even sample.
func (q *queue) countRetries(l *layout, stem []byte, z *zset.Set, firstRank int) int {
	total := z.Len() - firstRank
	sampleSize, retryCount := min(total, maxRetrySampleSize), 0
	if l.isRetry == nil || total == 0 {
		return 0
	}
	for i := range sampleSize {
		if jobID, _ := z.At(firstRank + i*total/sampleSize); len(jobID) <= maxLayoutKeySize && l.isRetry(q.db, stem, jobID) {
			retryCount++
		}
	}
	q.page.budget -= lookupCost * sampleSize
	return retryCount * total / sampleSize
}

// addActivity takes the most consumers of any of the queue's keys, because one worker uses several.
func (q *queue) addActivity(key []byte, isCounted bool) {
	id, monitor := q.db.makeKeyID(key), q.page.Monitor
	q.Blocked = max(q.Blocked, q.page.CountWaiters(q.db.findSlot(key), key))
	q.Consumers = max(q.Consumers, q.Blocked, int(monitor.consumers.countByKey[id]))
	if a := monitor.activities.find(id); a != nil && isCounted {
		pushRate, popRate := a.getRates(q.page.now)
		q.PushCount, q.PopCount = q.PushCount+a.pushCount, q.PopCount+a.popCount
		q.PushRate, q.PopRate = q.PushRate+pushRate, q.PopRate+popRate
	}
}

// describeStream adds a queue for each consumer group, or one for a stream that has none.
func (q *queue) describeStream(key []byte, s *stream.Stream) {
	if q.addActivity(key, true); s.GroupCount() == 0 {
		if q.Consumers > 0 {
			q.Completed = s.Len() // XREAD removes nothing, and its position is known only to the reader
		} else if q.Waiting = s.Len(); q.Waiting > 0 {
			q.noteEntryID(s.FirstID())
		}
		q.page.add(&q.QueueStats)
		return
	}
	streamID, monitor := q.db.makeKeyID(key), q.page.Monitor
	for _, g := range s.Groups()[:min(s.GroupCount(), maxGroupCount)] {
		group, id := *q, streamID.WithGroup([]byte(g.Name))
		group.Group, group.GroupDigest = link.ShortenName([]byte(g.Name))
		group.Active, group.Consumers = g.PendingCount(), int(monitor.consumers.countByKey[id])
		if s.GroupCount() > 1 { // the waiters of all groups are counted together
			group.Blocked = min(group.Blocked, group.Consumers)
		}
		group.Consumers, group.PopCount, group.PopRate = max(group.Consumers, group.Blocked), 0, 0
		if a := monitor.activities.find(id); a != nil {
			group.PopCount = a.popCount
			_, group.PopRate = a.getRates(q.page.now)
		}
		group.addUnreadEntries(s, g)
		q.page.budget -= describeCost
		q.page.add(&group.QueueStats)
	}
}

func (q *queue) addUnreadEntries(s *stream.Stream, g *stream.Group) {
	if !g.HasNew() {
		return
	}
	lag, isKnown := g.Lag()
	start, _ := g.LastID.Next()
	s.Ascend(start, stream.MaxID, func(e stream.Entry) bool {
		if q.Waiting++; q.Waiting == 1 {
			q.noteEntryID(e.ID)
		}
		return q.Waiting < maxWalkedEntries && !isKnown
	})
	q.page.budget -= q.Waiting
	switch {
	case isKnown:
		q.Waiting = min(max(int(lag), q.Waiting), s.Len())
	case q.Waiting == maxWalkedEntries: // deletions have spoilt the group's count, so this is an upper bound
		q.Waiting = min(max(int(s.Added-max(g.Read, 0)), q.Waiting), s.Len())
	}
}

// noteEntryID takes an entry's age from its id, which the shard's clock has set unless the client chose it.
func (q *queue) noteEntryID(id stream.ID) {
	if minPlausibleTime <= id.Ms && id.Ms <= maxPlausibleTime {
		q.noteReadyTime(int64(id.Ms))
	}
}
