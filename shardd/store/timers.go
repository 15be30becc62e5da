package store

import (
	"math"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// A key has a timer while its hash has fields with an expiry, or while a waiter needs its stream at a
// given time. Timers are derived from the data and the waiters, so they are not stored.

// fieldsPerBatch bounds the fields in one call of OnExpireFields.
const fieldsPerBatch = 128

// ScheduleWake has OnWake called for a stream's key once Now is past due, unless an earlier call is
// scheduled. Replacing or deleting the key cancels it.
func (s *Slot) ScheduleWake(key []byte, due int64) {
	var earlier float64
	found := false
	if s.timers != nil {
		earlier, found = s.timers.Score(key)
	}
	if !found {
		s.wakeCount++
	} else if earlier <= float64(due) {
		return
	}
	s.setTimer(key, min(due, hash.MaxExpiry))
}

// resetTimer must precede each replacement of a key's object, and takes nil for none.
func (s *Slot) resetTimer(p dict.Pos, key []byte, object value.Value) {
	if s.hasWakeTimer(p, key) {
		s.wakeCount--
	}
	if h, isHash := object.(*hash.Hash); isHash {
		s.setTimer(key, h.NextExpiry())
	} else if s.timers != nil && p.Object() != nil {
		s.setTimer(key, 0)
	}
}

// setTimer cancels the key's timer if due is 0.
func (s *Slot) setTimer(key []byte, due int64) {
	if due != 0 || s.timers != nil {
		s.updateTimers(key, due)
	}
}

func (s *Slot) updateTimers(key []byte, due int64) {
	before := s.measureTimers()
	if s.timers == nil {
		s.timers = zset.New()
	}
	if due != 0 {
		s.timers.Add(key, float64(due))
	} else if s.timers.Remove(key) && s.timers.Len() == 0 {
		s.timers.Release()
		s.timers = nil
	}
	s.addSize(s.measureTimers() - before)
	s.keyspace.reschedule(s)
}

func (s *Slot) clearTimers() {
	if s.timers != nil {
		s.addSize(-s.measureTimers())
		s.timers, s.wakeCount = nil, 0
		s.keyspace.reschedule(s)
	}
}

// measureTimers returns the bytes of memory that the timers hold.
func (s *Slot) measureTimers() int64 {
	if s.timers == nil {
		return 0
	}
	return int64(s.timers.Size())
}

// getNextTimer returns the earliest timer, whose due is 0 if there is none.
func (s *Slot) getNextTimer() (key []byte, due int64) {
	if s.timers == nil {
		return nil, 0
	}
	key, score := s.timers.At(0)
	return key, int64(score)
}

// fireTimer handles a timer that is due, and returns its cost in units of Expire's limit.
func (s *Slot) fireTimer(timerKey []byte, limit int) (cost int) {
	k := s.keyspace
	key := k.expired[:0]
	key = append(key, timerKey...)
	if cap(key) <= maxKeptBuffer {
		k.expired = key
	}
	p := s.keys.Find(key)
	if _, isHash := p.Object().(*hash.Hash); isHash {
		return s.expireFields(p, key, limit)
	}
	s.wakeCount--
	if s.setTimer(key, 0); k.OnWake != nil {
		k.OnWake(s.ID, key)
	}
	return 1
}

// expireAllFields keeps handlers from seeing an expired field, and reports whether there was any.
func (s *Slot) expireAllFields(p dict.Pos, key []byte) bool {
	return s.expireFields(p, key, math.MaxInt) > 0
}

// expireFields deletes up to limit expired fields if the key holds a hash, and the key with the last field. It returns their number.
func (s *Slot) expireFields(p dict.Pos, key []byte, limit int) (count int) {
	k := s.keyspace
	h, isHash := p.Object().(*hash.Hash)
	if !isHash || !k.hasExpired(h.NextExpiry()) || s.IsFollowing() {
		return 0
	}
	s.keys.Preserve(p)
	for count < limit && k.hasExpired(h.NextExpiry()) {
		fields := h.AppendExpired(k.expiredFields[:0], k.Now, min(limit-count, fieldsPerBatch))
		if k.OnExpireFields != nil {
			k.OnExpireFields(s.ID, key, fields)
		}
		h.DeleteExpired(fields)
		clear(fields)
		count, k.expiredFields = count+len(fields), fields
	}
	if isDeleted := s.Changed(key); k.OnHashExpired != nil {
		k.OnHashExpired(s.ID, key, isDeleted)
	}
	return count
}
