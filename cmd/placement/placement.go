// Package placement decides which shard should own which slots. It only plans: a
// map and the slots' sizes go in, and moves come out, none to a less durable shard.
package placement

import (
	"cmp"
	"slices"
	"strings"

	"sluice/router/slot"
)

// Durabilities lists the modes, from the least durable.
var Durabilities = []string{"none", "everysec", "always"}

// MayMove reports whether data on one shard would be at least as safe on another.
func MayMove(from, to *slot.Shard) bool {
	return slices.Index(Durabilities, to.Durability) >= slices.Index(Durabilities, from.Durability)
}

// CompareIDs orders shards as people count them: 2 comes before 10.
func CompareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

// Sort orders shards by their ids.
func Sort(shards []slot.Shard) {
	slices.SortFunc(shards, func(a, b slot.Shard) int { return CompareIDs(a.ID, b.ID) })
}

// Spread gives shards without slots equal ranges of hash slots, and the databases in turn.
func Spread(shards []slot.Shard) {
	Sort(shards)
	for slotID := range slot.ID(slot.HashCount) {
		shards[int(slotID)*len(shards)/slot.HashCount].Slots.Add(slotID)
	}
	for db := 1; db < slot.DatabaseCount; db++ {
		shards[home(db, len(shards))].Slots.Add(slot.ForDatabase(db))
	}
}

// home deals out the databases, so that the low numbers that people pick are on different shards.
func home(db, shards int) int { return (db - 1) % shards }

// Gather returns the moves that bring slots to one shard.
func Gather(m *slot.Map, slots *slot.Set, to string) (moves []slot.Move) {
	for _, shard := range m.Shards {
		move := slot.Move{From: shard.ID, To: to}
		for slot := range slots.All() {
			if shard.Slots.Has(slot) {
				move.Slots.Add(slot)
			}
		}
		if shard.ID != to && move.Slots.Len() > 0 {
			moves = append(moves, move)
		}
	}
	return moves
}

// Sizes holds the bytes of data in each slot.
type Sizes [slot.Count]int64

// Of adds up the sizes of some slots.
func (s *Sizes) Of(slots *slot.Set) (bytes int64) {
	for slot := range slots.All() {
		bytes += s[slot]
	}
	return bytes
}
