package queues

import (
	"sluice/router/slot"
)

const (
	activitySetCount = 512
	activityWayCount = 8
	// activityTimeout is how many seconds after its last use an entry may be replaced by any other.
	// After a use with priority that is consumerTimeout.
	activityTimeout = 60
	// A rate is the mean over the last one to two windows.
	rateWindowMilliseconds = 5000
)

// An activityTable is a set-associative cache of the counters of the keys in use.
type activityTable struct {
	sets *[activitySetCount]activitySet // nil until it is needed
}

type activitySet struct {
	ids        [activityWayCount]KeyID
	lastUses   [activityWayCount]second
	lastSweep  second // when a replacement was last considered,
	isFull     bool   // and whether no entry had timed out then
	hasEvicted bool   // an entry in use was replaced in that second
	entries    [activityWayCount]*activity
}

type counters struct{ pushCount, popCount int64 }

func (c *counters) add(pushCount, popCount int) {
	c.pushCount += int64(pushCount)
	c.popCount += int64(popCount)
}

type sample struct {
	counters
	time int64
}

type activity struct {
	counters
	lastPriorityUse   second
	current, previous sample // at the start of a window
	slot              slot.ID
	hasKey            bool // false for a consumer group, or a key longer than maxLayoutKeySize
	key               []byte
}

func (t *activityTable) find(id KeyID) *activity {
	if t.sets != nil {
		set := &t.sets[id%activitySetCount]
		for way := range set.ids {
			if set.ids[way] == id {
				return set.entries[way]
			}
		}
	}
	return nil
}

// findOrAdd returns nil if the key's set is full. A key with priority may replace one in use.
func (t *activityTable) findOrAdd(access *Access, hasPriority bool) *activity {
	if t.sets == nil {
		t.sets = new([activitySetCount]activitySet)
	}
	set, now := &t.sets[access.ID%activitySetCount], toSecond(access.Now)
	for way := range set.ids {
		if set.ids[way] == access.ID {
			if set.lastUses[way] != now {
				set.lastUses[way] = now
				set.entries[way].advanceWindow(access.Now)
			}
			if hasPriority {
				set.entries[way].lastPriorityUse = now
			}
			return set.entries[way]
		}
	}
	// A flood of distinct keys gets this far, and no further.
	if set.lastSweep == now && set.isFull && (set.hasEvicted || !hasPriority) {
		return nil
	}
	return set.add(access, hasPriority)
}

func (set *activitySet) getExpiry(way int) second {
	return max(set.lastUses[way]+activityTimeout, set.entries[way].lastPriorityUse+consumerTimeout)
}

// add replaces the entry that expires first. Of those that have not expired it replaces one a second at most.
func (set *activitySet) add(access *Access, hasPriority bool) *activity {
	victim, now := 0, toSecond(access.Now)
	for way := range set.ids {
		if set.ids[way] == 0 {
			victim = way
			break
		}
		if set.getExpiry(way) < set.getExpiry(victim) {
			victim = way
		}
	}
	set.isFull = set.ids[victim] != 0 && now < set.getExpiry(victim)
	if set.lastSweep, set.hasEvicted = now, set.isFull && hasPriority; set.isFull && !hasPriority {
		return nil
	}
	if set.entries[victim] == nil {
		set.entries[victim] = new(activity)
	}
	a, start := set.entries[victim], sample{time: access.Now}
	*a = activity{current: start, previous: start, slot: access.Slot, key: a.key[:0]}
	if a.hasKey = access.Key != nil && len(access.Key) <= maxLayoutKeySize; a.hasKey {
		a.key = append(a.key, access.Key...)
	}
	if set.ids[victim], set.lastUses[victim] = access.ID, now; hasPriority {
		a.lastPriorityUse = now
	}
	return a
}

func (a *activity) advanceWindow(now int64) {
	switch start, elapsed := (sample{a.counters, now}), now-a.current.time; {
	case elapsed < 0 || elapsed >= 2*rateWindowMilliseconds:
		a.previous, a.current = start, start
	case elapsed >= rateWindowMilliseconds:
		a.previous, a.current = a.current, start
	}
}

// getRates returns pushes and pops per second.
func (a *activity) getRates(now int64) (pushRate, popRate float64) {
	advanced := *a
	advanced.advanceWindow(now)
	start := advanced.previous
	seconds := float64(max(now-start.time, 1000)) / 1000
	return float64(a.pushCount-start.pushCount) / seconds, float64(a.popCount-start.popCount) / seconds
}
