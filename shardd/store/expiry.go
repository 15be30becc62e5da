package store

import (
	"container/heap"
	"math"

	"sluice/shardd/store/dict"
)

// searchedPerKey is how many keys can be searched in the time it takes to free one.
const searchedPerKey = 16

func (k *Keyspace) hasExpired(expires int64) bool {
	return expires != 0 && k.Now > expires && !k.Replaying
}

func (s *Slot) expire(p dict.Pos, key []byte) {
	object := p.Object()
	s.remove(p)
	release(object)
	if k := s.keyspace; k.OnExpire != nil {
		k.OnExpire(s.ID, key)
	}
}

// NextExpiry returns the first Now at which Expire has work to do, or 0 for never.
// That may be early. In a large table it is up to 250 ms late, or 16 ms with ExpiresPromptly.
func (k *Keyspace) NextExpiry() int64 {
	if len(k.due) == 0 || k.due[0].due == math.MaxInt64 {
		return 0
	}
	return k.due[0].due + 1
}

// Expire frees up to limit expired keys or hash fields of owned slots, and reports whether it has more work to do now.
func (k *Keyspace) Expire(limit int) (more bool) {
	for len(k.due) > 0 && k.hasExpired(k.due[0].due) {
		if limit <= 0 {
			return true
		}
		s, keys := k.due[0], k.expired[:0]
		if key, due := s.getNextTimer(); due != 0 && due <= s.due {
			limit -= s.fireTimer(key, limit)
			continue
		}
		searched := s.keys.Sweep(k.Now, k.getSweepRate(), func(key []byte) bool {
			keys = dict.AppendField(keys, key)
			limit--
			return limit > 0
		})
		limit -= 1 + searched/searchedPerKey
		k.reschedule(s)
		if cap(keys) <= maxKeptBuffer {
			k.expired = keys
		}
		for len(keys) > 0 {
			var key []byte
			key, keys, _ = dict.CutField(keys)
			s.locate(key) // which removes it
		}
	}
	return false
}

// getSweepRate returns how many entries of one segment may be searched per millisecond.
func (k *Keyspace) getSweepRate() int64 {
	if k.ExpiresPromptly {
		return 32
	}
	return 2
}

// reschedule gives a slot its place among those that are due.
func (k *Keyspace) reschedule(s *Slot) {
	before := s.due
	if s.due = 0; k.owns(s.ID) {
		s.due = s.keys.Due()
		if _, due := s.getNextTimer(); due != 0 && (s.due == 0 || due < s.due) {
			s.due = due
		}
		if s.due != 0 {
			s.due = max(s.due, k.followDeadlines[s.ID.Database()])
		}
	}
	switch {
	case s.due == before:
	case before == 0:
		heap.Push(&k.due, s)
	case s.due == 0:
		heap.Remove(&k.due, int(s.rank))
	default:
		heap.Fix(&k.due, int(s.rank))
	}
}

// dueSlots is a heap of the owned slots that have keys with an expiry or a timer.
type dueSlots []*Slot

func (h dueSlots) Len() int           { return len(h) }
func (h dueSlots) Less(i, j int) bool { return h[i].due < h[j].due }

func (h dueSlots) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].rank, h[j].rank = int32(i), int32(j)
}

func (h *dueSlots) Push(x any) {
	s := x.(*Slot)
	s.rank = int32(len(*h))
	*h = append(*h, s)
}

func (h *dueSlots) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
