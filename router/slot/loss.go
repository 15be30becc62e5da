package slot

import "slices"

// AcceptLoss records that a shard is to serve slots with whatever data it has of
// them. The record is a committed move without a source, so it lasts until the shard
// has journaled its ownership. m must have the epoch that it will be published with.
func (m *Map) AcceptLoss(shardID string, slots *Set) {
	shard := m.Shard(shardID)
	for id := range slots.All() {
		shard.Slots.Add(id)
	}
	// A move's id is unique, and never above the epoch.
	if m.Move(m.Epoch) != nil {
		m.Epoch++
	}
	m.Moves = append(m.Moves, Move{ID: m.Epoch, To: shardID, Slots: *slots, Committed: true})
}

// AcceptsLoss reports whether the move was added by AcceptLoss.
func (move *Move) AcceptsLoss() bool { return move.From == "" }

// FindAcceptedLoss returns the slots that a shard may lack, and whether AcceptLoss is in force for it.
func (m *Map) FindAcceptedLoss(shardID string) (slots Set, found bool) {
	for i := range m.Moves {
		if move := &m.Moves[i]; move.AcceptsLoss() && move.To == shardID {
			found = true
			for id := range move.Slots.All() {
				slots.Add(id)
			}
		}
	}
	return slots, found
}

// AbortMoves removes the moves from or to a shard that are not committed.
func (m *Map) AbortMoves(shardID string) {
	m.Moves = slices.DeleteFunc(m.Moves, func(move Move) bool {
		return !move.Committed && (move.From == shardID || move.To == shardID)
	})
}
