// Package store holds a shard's keys, slot by slot, with their expiry, and
// takes point-in-time images of them. One goroutine owns a Keyspace.
//
// Every change goes through a Slot, which lets each open Capture save the key's
// old state first, and keeps the totals exact.
package store

import (
	"math/rand/v2"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/prefetch"
	"sluice/shardd/store/value"
)

// A Keyspace is all of a shard's slots.
type Keyspace struct {
	Now       int64 // Unix milliseconds
	Replaying bool  // nothing expires: the journal says when keys did
	// ExpiresPromptly trades the time spent on searches for a short delay; see NextExpiry.
	ExpiresPromptly bool
	// OnExpire is called for each key that expired, once it is gone.
	OnExpire func(slotID slot.ID, key []byte)
	// OnExpireFields is called for fields of a hash that expired, just before they are deleted.
	OnExpireFields func(slotID slot.ID, key []byte, fields [][]byte)
	// OnHashExpired is called once those fields are gone, and with the last of them the key.
	OnHashExpired func(slotID slot.ID, key []byte, isDeleted bool)
	// OnCreate is called just before a key is added.
	OnCreate func(slotID slot.ID, key []byte)
	// OnWake is called when the time that ScheduleWake set has passed.
	OnWake func(slotID slot.ID, key []byte)

	// SkipsSlot, if set, tells Load which slots' keys to pass over.
	SkipsSlot func(slot.ID) bool

	lastSlot *Slot    // where the last key was found, if nothing has moved since,
	lastPos  dict.Pos // which saves a handler's next step the lookup
	lastHash uint64

	isPaused bool // see SetPaused
	lastView hashView

	totalSize     int64
	keys          int // in owned slots
	listCount     int
	batch         dict.Prefetcher
	captures      []*Capture // the open ones
	due           dueSlots
	expired       []byte   // scratch for Expire
	expiredFields [][]byte // scratch for expireFields

	evictions       [slot.DatabaseCount]evictionState
	followDeadlines [slot.DatabaseCount]int64 // see SetFollowDeadlines

	// These count owned slots only.
	counts    [slot.DatabaseCount]struct{ keys, expiring, size int64 }
	slotKeys  [slot.Count]int64
	groupKeys [slot.Count/slotGroup + 1]int64
	groupSize [slot.Count/slotGroup + 1]int // in slots
	owned     slot.Set

	// A group is made when it is first used, because each collection has to trace it.
	slots [slot.Count/slotGroup + 1]*[slotGroup]Slot
}

// slotGroup is how many slots a search for keys steps over at once.
const slotGroup = 128

// New returns an empty keyspace that owns no slot.
func New() *Keyspace { return new(Keyspace) }

// Slot returns one slot's keys.
func (k *Keyspace) Slot(id slot.ID) *Slot {
	group := k.slots[id/slotGroup]
	if group == nil {
		group = k.makeGroup(id / slotGroup)
	}
	return &group[id%slotGroup]
}

func (k *Keyspace) makeGroup(at slot.ID) *[slotGroup]Slot {
	group := new([slotGroup]Slot)
	for i := range group {
		group[i].ID, group[i].keyspace = at*slotGroup+slot.ID(i), k
	}
	k.slots[at] = group
	return group
}

// Occupied reports whether a slot has keys. Unlike Slot, it takes no memory.
func (k *Keyspace) Occupied(id slot.ID) bool {
	return k.slots[id/slotGroup] != nil && k.Slot(id).Len() > 0
}

// owns reports whether a slot is owned. One that is not may hold keys, but they
// are not counted, scanned or actively expired.
func (k *Keyspace) owns(id slot.ID) bool { return k.owned.Has(id) }

// SetOwned takes or gives up a slot.
func (k *Keyspace) SetOwned(id slot.ID, owned bool) {
	if owned == k.owns(id) {
		return
	}
	k.lastView = hashView{}
	sign := 1
	if owned {
		k.owned.Add(id)
	} else {
		k.owned.Remove(id)
		sign = -1
	}
	if k.groupSize[id/slotGroup] += sign; k.slots[id/slotGroup] != nil {
		s := k.Slot(id)
		k.count(id, sign*s.keys.Len(), sign*s.keys.Expiring())
		k.counts[id.Database()].size += int64(sign) * s.Size()
		k.reschedule(s)
	}
}

func (k *Keyspace) count(id slot.ID, keys, expiring int) {
	k.keys += keys
	db := &k.counts[id.Database()]
	db.keys += int64(keys)
	db.expiring += int64(expiring)
	k.slotKeys[id] += int64(keys)
	k.groupKeys[id/slotGroup] += int64(keys)
}

// Size returns the bytes of memory that the keys of all slots hold.
func (k *Keyspace) Size() int64 { return k.totalSize }

// GetDatabaseSize returns the bytes of memory that a database's keys in owned slots hold.
func (k *Keyspace) GetDatabaseSize(db int) int64 { return k.counts[db].size }

// Counts returns how many keys a database has in owned slots, and how many of them have an expiry.
func (k *Keyspace) Counts(db int) (keys, expiring int64) {
	return k.counts[db].keys, k.counts[db].expiring
}

// Cold reports whether there are more keys than stay in the processor's cache, so that Prefetch pays.
func (k *Keyspace) Cold() bool { return k.keys > 256 }

// Prefetch notes a key that is about to be used, and reports whether there is room for another before Warm.
func (k *Keyspace) Prefetch(id slot.ID, key []byte) (more bool) {
	s := k.Slot(id)
	prefetch.Value(s)
	return k.batch.Add(&s.keys, key)
}

// Warm brings the noted keys into the cache together, which is several times faster than one by one.
func (k *Keyspace) Warm() { k.batch.Run() }

// Scan visits about count keys of a database from a cursor on, and returns the
// cursor to go on from, or 0 at the end. A cursor is a hash slot in its upper 32
// bits and a position in it below. Scan stops before a slot that is not owned.
// The visitor must change nothing.
func (k *Keyspace) Scan(db int, cursor uint64, count int, visit func(key []byte, kind value.Kind)) uint64 {
	each := func(key []byte, r dict.Record) {
		if count--; !k.hasExpired(r.Expires) || k.isFollowing(db) {
			visit(key, kindOf(r))
		}
	}
	if db != 0 {
		return uint64(k.Slot(slot.ForDatabase(db)).keys.ScanRecords(uint32(cursor), count, each))
	}
	for id, at := cursor>>32, uint32(cursor); id < slot.HashCount; id, at = id+1, 0 {
		if count <= 0 || !k.owns(slot.ID(id)) {
			return id<<32 | uint64(at)
		}
		if group := id / slotGroup; k.groupKeys[group] == 0 && k.groupSize[group] == slotGroup {
			id |= slotGroup - 1
		} else if k.slotKeys[id] > 0 {
			if at = k.Slot(slot.ID(id)).keys.ScanRecords(at, count, each); at != 0 {
				return id<<32 | uint64(at)
			}
		}
	}
	return 0
}

// Keys visits every key that a database has in owned slots. The visitor must change nothing.
func (k *Keyspace) Keys(db int, visit func(key []byte)) {
	first, end := slot.ID(0), slot.ID(slot.HashCount)
	if db != 0 {
		first = slot.ForDatabase(db)
		end = first + 1
	}
	for id := first; id < end; id++ {
		if k.groupKeys[id/slotGroup] == 0 {
			id |= slotGroup - 1
		} else if k.slotKeys[id] > 0 {
			for key, r := range k.Slot(id).keys.Records {
				if !k.hasExpired(r.Expires) || k.isFollowing(db) {
					visit(key)
				}
			}
		}
	}
}

// RandomKey returns any key that a database has in owned slots, each with the same chance.
func (k *Keyspace) RandomKey(db int, r *rand.Rand) (key []byte, ok bool) {
	const maxPausedAttempts = 100 // all keys may have expired
	for attempt := 0; k.counts[db].keys > 0; attempt++ {
		s := k.pickSlot(db, r)
		key, _ = s.keys.Random(r)
		if _, ok := s.Get(key); ok || k.isPaused && attempt >= maxPausedAttempts {
			return key, true
		}
	}
	return nil, false
}

// pickSlot returns the slot of a random key of a database, which must have one in an owned slot.
func (k *Keyspace) pickSlot(db int, r *rand.Rand) *Slot {
	if db != 0 {
		return k.Slot(slot.ForDatabase(db))
	}
	group, nth := locate(k.groupKeys[:], r.Int64N(k.counts[0].keys))
	within, _ := locate(k.slotKeys[group*slotGroup:], nth)
	return k.Slot(slot.ID(group*slotGroup + within))
}

// locate finds which of the counts covers the nth item, and the item's place in it.
func locate(counts []int64, nth int64) (i int, rest int64) {
	for ; nth >= counts[i]; i++ {
		nth -= counts[i]
	}
	return i, nth
}
