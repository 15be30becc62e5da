package simulation

import (
	"errors"
	"slices"
	"time"

	"sluice/cmd/placement"
	"sluice/router/slot"
)

var errMoveRefused = errors.New("the map cannot take the move")

// A submittedMove is a move that the operator has tried to add to the map. It counts as a fault until it has left the map.
type submittedMove struct {
	fault   *fault
	move    slot.Move
	arrived bool // in the map
}

// submitMove adds a move of some of the workloads' slots, as `sluice move` does, and may withdraw it.
func (s *scenario) submitMove(f *fault) {
	const submitTimeout = 30 * time.Second // past any late compare-and-swap
	w, current := s.world, s.cluster.store.Current()
	slots := slices.Concat(s.slots, s.reservedSlots)
	if len(slots) == 0 {
		s.cancelFault(f)
		return
	}
	first := w.Choose(slots...)
	from, to := current.Owner(first), current.Shard(f.node.shard.id)
	if from == to {
		to = &current.Shards[(slices.IndexFunc(current.Shards, func(other slot.Shard) bool { return other.ID == to.ID })+1)%len(current.Shards)]
	}
	if !placement.MayMove(from, to) {
		s.cancelFault(f)
		return
	}
	submitted := &submittedMove{fault: f, move: slot.Move{From: from.ID, To: to.ID}}
	move := &submitted.move
	for _, id := range slots {
		if id == first || from.Slots.Has(id) && w.Chance(0.5) {
			move.Slots.Add(id)
		}
	}
	w.Tracef("operator", "moves slots %v from shard %s to shard %s", move.Slots.Ranges(), from.ID, to.ID)
	s.moves = append(s.moves, submitted)
	s.cluster.updateMap(func(m *slot.Map) error {
		move.ID = 0
		isBusy := slices.ContainsFunc(m.Moves, func(other slot.Move) bool { return other.Slots.Overlaps(&move.Slots) })
		for id := range move.Slots.All() {
			if isBusy || !m.Shard(move.From).Slots.Has(id) {
				return errMoveRefused
			}
		}
		move.ID = m.Epoch
		m.Moves = append(m.Moves, *move)
		return nil
	})
	w.After(submitTimeout, func() {
		if !submitted.arrived {
			s.cancelFault(f)
		}
	})
	if w.Chance(0.15) {
		w.After(s.drawRoundTrips(12), func() { s.withdrawMove(submitted) })
	}
}

// withdrawMove aborts a move unless it is committed.
func (s *scenario) withdrawMove(submitted *submittedMove) {
	s.cluster.updateMap(func(m *slot.Map) error {
		m.Moves = slices.DeleteFunc(m.Moves, func(other slot.Move) bool { return other == submitted.move })
		return nil
	})
}

func (s *scenario) noteMapChange() {
	current := s.cluster.store.Current()
	for _, submitted := range s.moves {
		move := &submitted.move
		found := current.Move(move.ID)
		switch isPresent := found != nil && found.To == move.To && found.Slots == move.Slots; {
		case isPresent:
			submitted.arrived = true
		case submitted.arrived && submitted.fault.end == never:
			if current.Shard(move.To).Slots.Overlaps(&move.Slots) {
				s.cover("move committed")
			} else {
				s.cover("move aborted")
			}
			s.endFault(submitted.fault)
		}
	}
	s.fireTrigger(onMapChange, target{})
	s.wakeActors()
}
