package store

import (
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
)

// A Stage holds the keys of a bulk load, which no command sees before Commit.
// They do not expire, and their memory counts toward the keyspace's Size.
type Stage struct {
	parent, keys *Keyspace
}

// NewStage returns an empty stage, which must be ended by Discard.
func (k *Keyspace) NewStage() *Stage {
	s := &Stage{parent: k, keys: New()}
	s.keys.Replaying, s.keys.SkipsSlot = true, k.SkipsSlot
	return s
}

// Load is Keyspace.Load for the stage.
func (s *Stage) Load(chunk []byte) error {
	before := s.keys.totalSize
	err := s.keys.loadUnordered(chunk)
	s.parent.totalSize += s.keys.totalSize - before
	return err
}

// MeasureSlot returns the bytes of memory that a slot's staged keys hold.
func (s *Stage) MeasureSlot(id slot.ID) int64 {
	if !s.keys.Occupied(id) {
		return 0
	}
	return s.keys.Slot(id).Size()
}

// Capture is Keyspace.Capture for the stage. It stays valid after Commit and Discard.
func (s *Stage) Capture(slots *slot.Set) *Capture { return s.keys.Capture(slots) }

// Commit replaces the keys of some slots with the staged ones, in constant time for each slot.
// Only Discard may follow.
func (s *Stage) Commit(slots *slot.Set) {
	for id := range slots.All() {
		if s.parent.Occupied(id) {
			s.parent.Slot(id).Clear()
		}
		if s.keys.Occupied(id) {
			s.moveSlot(s.keys.Slot(id), s.parent.Slot(id))
		}
	}
	for _, c := range s.keys.captures {
		c.keyspace = s.parent
	}
	s.parent.captures, s.keys.captures = slices.Concat(s.parent.captures, s.keys.captures), nil
}

func (s *Stage) moveSlot(from, to *Slot) {
	to.Clear() // a capture may still refer to its empty table
	s.keys.totalSize -= from.Size()
	s.parent.totalSize -= from.Size() // added again below, to the database too
	to.keys, to.timers, from.keys, from.timers = from.keys, from.timers, dict.Dict{}, nil
	to.listCount, s.parent.listCount = from.listCount, s.parent.listCount+from.listCount
	for _, c := range s.keys.captures {
		c.adopt(from, &to.keys)
	}
	to.settle(totals{})
	to.addSize(to.measureTimers())
	s.parent.reschedule(to)
}

// Discard drops the keys that were not committed.
func (s *Stage) Discard() {
	s.parent.totalSize -= s.keys.totalSize
	s.keys = nil
}
