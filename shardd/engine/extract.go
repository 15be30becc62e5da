package engine

import (
	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/store"
)

// SelectDatabase has Replay pass over the keys of all other databases. The engine is then only for reading that one.
func (e *Engine) SelectDatabase(db int) {
	e.keys.SkipsSlot = func(id slot.ID) bool { return id.Database() != db }
}

// skipsRecord reports whether a record changes a database that SelectDatabase has left out.
func (e *Engine) skipsRecord(r *record.Record) bool {
	if e.keys.SkipsSlot == nil || !e.keys.SkipsSlot(r.Slot) {
		return false
	}
	// Records that are about no slot have slot 0 too.
	return r.Slot != 0 || r.Type == record.Command || r.Type == record.Requeue
}

// RankSlot says how recent the shard's copy of a slot is: 0 if it has none, and the
// highest for the last owner. A frozen copy is whole, and older than any that is owned.
func (e *Engine) RankSlot(id slot.ID) uint64 {
	switch e.slots.state[id] {
	case owned:
		return 2 + e.slots.epoch[id]
	case frozen:
		return 1
	default:
		return 0
	}
}

// VisitSlot calls visit with each key of a slot, expired or not, until it fails.
func (e *Engine) VisitSlot(id slot.ID, visit func(key []byte, item *store.Item) error) error {
	if !e.keys.Occupied(id) {
		return nil
	}
	return e.keys.Slot(id).Visit(visit)
}
