package store

import (
	"bytes"
	"math"
	"math/rand/v2"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
)

const (
	stampUnitMillis = 10 // so a stamp's time wraps after 497 days
	// maxClockStep is how far, in stamp units, the clock may go back without making new stamps look old.
	maxClockStep = 24 * 60 * 60 * 1000 / stampUnitMillis

	// InitialFrequency is the counter of a new key. It and the next two are Redis's defaults.
	InitialFrequency     = 5
	frequencyLogFactor   = 10
	frequencyDecayMillis = 60_000

	// The best of sampleRunCount × sampleRunLength keys is evicted.
	sampleRunCount  = 4
	sampleRunLength = 4
)

type evictionState struct {
	policy    slot.EvictionPolicy
	startTime uint32 // stands for the last use of the keys without a stamp
}

// An Access says how a key has been used.
type Access struct {
	IdleMillis int64
	Frequency  uint8 // logarithmic, and decaying with IdleMillis
}

// SetEvictionPolicy sets a database's policy. Its keys that have not been touched count as last used now.
func (k *Keyspace) SetEvictionPolicy(db int, policy slot.EvictionPolicy) {
	k.evictions[db] = evictionState{policy, k.getStampTime()}
}

// GetEvictionPolicy returns what SetEvictionPolicy has set.
func (k *Keyspace) GetEvictionPolicy(db int) slot.EvictionPolicy { return k.evictions[db].policy }

func (k *Keyspace) getStampTime() uint32 { return uint32(k.Now / stampUnitMillis) }

func (k *Keyspace) readAccess(db int, p dict.Pos) (access Access, isStamped bool) {
	stamp, isStamped := p.GetStamp()
	if !isStamped {
		stamp = dict.Stamp{Time: k.evictions[db].startTime, Frequency: InitialFrequency}
	}
	if age := k.getStampTime() - stamp.Time; age <= math.MaxUint32-maxClockStep {
		access.IdleMillis = int64(age) * stampUnitMillis
	}
	// The minutes are counted by the clock, so the counter also decays while the key is in use.
	minutes := k.Now/frequencyDecayMillis - (k.Now-k.Now%stampUnitMillis-access.IdleMillis)/frequencyDecayMillis
	access.Frequency = uint8(max(0, int64(stamp.Frequency)-minutes))
	return access, isStamped
}

func (s *Slot) writeAccess(p dict.Pos, access Access) {
	const maxAge = math.MaxUint32 - maxClockStep
	before := s.totals()
	s.keys.SetStamp(p, dict.Stamp{Time: s.keyspace.getStampTime() - uint32(min(access.IdleMillis/stampUnitMillis, maxAge)), Frequency: access.Frequency})
	s.settle(before)
}

// GetAccess returns how a key has been used, which is known only under an eviction policy.
func (s *Slot) GetAccess(key []byte) (access Access, found bool) {
	p := s.locate(key)
	if p.Found() {
		access, _ = s.keyspace.readAccess(s.ID.Database(), p)
	}
	return access, p.Found()
}

// SetAccess replaces what is known of a key's use, if its database has an eviction policy. It counts as a write to the slot.
func (s *Slot) SetAccess(key []byte, access Access) {
	if s.keyspace.GetEvictionPolicy(s.ID.Database()) != slot.NoEviction {
		if p := s.keys.Find(key); p.Found() {
			s.writeAccess(p, access)
		}
	}
}

// Touch notes a use of a key, if it exists. It counts as a write to the slot.
func (s *Slot) Touch(key []byte, r *rand.Rand) {
	k, db := s.keyspace, s.ID.Database()
	p := k.lastPos
	if k.lastSlot != s || !bytes.Equal(p.Key(), key) {
		if p = s.keys.Find(key); !p.Found() {
			return
		}
	}
	access, isStamped := k.readAccess(db, p)
	if !isStamped {
		access.Frequency = InitialFrequency
	} else if k.GetEvictionPolicy(db).IsLFU() && access.Frequency < math.MaxUint8 &&
		r.IntN(max(0, int(access.Frequency)-InitialFrequency)*frequencyLogFactor+1) == 0 {
		access.Frequency++
	}
	s.writeAccess(p, Access{Frequency: access.Frequency})
}

// CanEvict reports whether a database's policy allows the eviction of any key in an owned slot.
func (k *Keyspace) CanEvict(db int) bool {
	policy := k.GetEvictionPolicy(db)
	return policy != slot.NoEviction && !k.isFollowing(db) && k.counts[db].keys > 0 && (!policy.IsVolatile() || k.counts[db].expiring > 0)
}

// Evict deletes the key that a database's policy selects, and returns its slot and its name in buffer.
// CanEvict must hold.
func (k *Keyspace) Evict(db int, r *rand.Rand, buffer []byte) (slot.ID, []byte) {
	policy, runCount, runLength := k.GetEvictionPolicy(db), sampleRunCount, sampleRunLength
	if policy == slot.AllKeysRandom || policy == slot.VolatileRandom {
		runCount, runLength = 1, 1
	}
	var victimSlot *Slot
	var victim dict.Pos
	var highestScore int64
	for run := 0; run < runCount || victimSlot == nil; run++ {
		s := k.pickEvictionSlot(db, r)
		s.keys.Sample(r, runLength, policy.IsVolatile(), func(p dict.Pos) {
			if score := k.scoreForEviction(db, p); victimSlot == nil || score > highestScore {
				victimSlot, victim, highestScore = s, p, score
			}
		})
	}
	key := buffer[:0]
	key = append(key, victim.Key()...)
	object := victim.Object()
	victimSlot.remove(victimSlot.keys.Find(key))
	release(object)
	return victimSlot.ID, key
}

// pickEvictionSlot returns a slot that has a key which the database's policy may evict.
func (k *Keyspace) pickEvictionSlot(db int, r *rand.Rand) *Slot {
	const maxWeightedAttempts = 8
	for range maxWeightedAttempts {
		if s := k.pickSlot(db, r); !k.GetEvictionPolicy(db).IsVolatile() || s.keys.Expiring() > 0 {
			return s
		}
	}
	for { // few slots have keys with an expiry, and they are all in the heap
		if s := k.due[r.IntN(len(k.due))]; s.ID.Database() == db && s.keys.Expiring() > 0 {
			return s
		}
	}
}

// scoreForEviction is highest for the key to be evicted first.
func (k *Keyspace) scoreForEviction(db int, p dict.Pos) int64 {
	const idleBits = 40
	policy := k.GetEvictionPolicy(db)
	if policy == slot.VolatileTTL {
		return -p.Expires()
	}
	access, isStamped := k.readAccess(db, p)
	if !isStamped {
		access.IdleMillis++ // it was last used before any key with a stamp
	}
	if policy.IsLFU() {
		return access.IdleMillis - int64(access.Frequency)<<idleBits
	}
	return access.IdleMillis
}
