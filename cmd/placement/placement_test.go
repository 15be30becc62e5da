package placement

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"sluice/router/slot"
)

// cluster returns spread shards, followed by empty ones.
func cluster(spread, empty int) []slot.Shard {
	shards := make([]slot.Shard, spread+empty)
	for i := range shards {
		shards[i] = slot.Shard{ID: strconv.Itoa(i + 1), Durability: "always"}
	}
	Spread(shards[:spread])
	return shards
}

func apply(t rapid.TB, shards []slot.Shard, moves []slot.Move) {
	m := slot.Map{Shards: shards}
	for _, move := range moves {
		from, to := m.Shard(move.From), m.Shard(move.To)
		if !MayMove(from, to) {
			t.Fatalf("a move from %s to %s", from.Durability, to.Durability)
		}
		for slot := range move.Slots.All() {
			if !from.Slots.Has(slot) {
				t.Fatalf("shard %s does not have slot %d to give", from.ID, slot)
			}
			from.Slots.Remove(slot)
			to.Slots.Add(slot)
		}
	}
}

func hashRanges(slots *slot.Set) int {
	return len(slices.DeleteFunc(slots.Ranges(), func(r [2]slot.ID) bool { return r[0] >= slot.HashCount }))
}

func TestSpread(t *testing.T) {
	m := slot.Map{Shards: []slot.Shard{{ID: "10"}, {ID: "2"}}}
	Spread(m.Shards)
	for slotID, want := range map[slot.ID]string{
		0: "2", 8191: "2", 8192: "10", 16383: "10",
		slot.ForDatabase(1): "2", slot.ForDatabase(2): "10", slot.ForDatabase(1023): "2",
	} {
		if got := m.Owner(slotID).ID; got != want {
			t.Errorf("slot %d is on %s, want %s", slotID, got, want)
		}
	}
}

func TestGrowingMovesAFairShareInFewRanges(t *testing.T) {
	for _, n := range []int{1, 2, 3, 16, 63} {
		shards := cluster(n, 1)
		moves := Balance(shards, new(Sizes))
		apply(t, shards, moves)
		for _, shard := range shards {
			if got, fair := shard.Slots.Len(), slot.Count/(n+1); got < fair*9/10 || got > fair*11/10 {
				t.Errorf("of %d+1 shards, %s has %d slots", n, shard.ID, got)
			}
		}
		if added := &shards[n].Slots; len(moves) > n || hashRanges(added) > n || !added.Has(slot.ForDatabase(n+1)) {
			t.Errorf("growing %d shards took %d moves, for %d ranges", n, len(moves), hashRanges(added))
		}
	}
}

func TestLargeDatabasesOutweighSlots(t *testing.T) {
	shards, sizes := cluster(2, 0), new(Sizes)
	one, three := slot.ForDatabase(1), slot.ForDatabase(3)
	sizes[one] = 1 << 30
	apply(t, shards, Balance(shards, sizes))
	if !shards[0].Slots.Has(one) || shards[0].Slots.Len() != 1 {
		t.Errorf("the large database shares its shard with %d slots", shards[0].Slots.Len()-1)
	}

	shards = cluster(2, 0)
	sizes[three] = 1 << 30
	apply(t, shards, Balance(shards, sizes))
	if shards[0].Slots.Has(one) == shards[0].Slots.Has(three) {
		t.Error("two large databases stayed together")
	}
}

func TestDrainNeedsADurableHeir(t *testing.T) {
	shards := cluster(2, 0)
	shards[1].Durability = "everysec"
	if _, err := Drain(shards, new(Sizes), []string{"1"}); err == nil {
		t.Error("a durable shard was drained into a less durable one")
	}
}

func TestPlansAreSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shards := cluster(rapid.IntRange(2, 6).Draw(t, "spread"), rapid.IntRange(0, 3).Draw(t, "empty"))
		sizes := new(Sizes)
		for _, slotID := range rapid.SliceOfN(rapid.IntRange(0, slot.Count-1), 0, 30).Draw(t, "slots") {
			sizes[slotID] = 1 << rapid.IntRange(10, 32).Draw(t, "size")
		}
		before := slices.Max(newPlanner(shards, sizes, nil).loads())
		apply(t, shards, Balance(shards, sizes))
		p := newPlanner(shards, sizes, nil)
		if after := slices.Max(p.loads()); after > before+heavyShare*p.fair || after > 1.1*p.fair+slices.Max(p.weight[:]) {
			t.Fatalf("the largest load went from %.0f to %.0f, where %.0f is fair", before, after, p.fair)
		}

		for i := 1; i < len(shards); i++ {
			shards[i].Durability = rapid.SampledFrom(Durabilities).Draw(t, "durability")
		}
		apply(t, shards, Balance(shards, sizes))
		moves, err := Drain(shards, sizes, []string{"2"})
		apply(t, shards, moves)
		if err != nil || shards[1].Slots.Len() > 0 || slices.ContainsFunc(moves, func(m slot.Move) bool { return m.From != "2" }) {
			t.Fatalf("the drain left %d slots, in %d moves: %v", shards[1].Slots.Len(), len(moves), err)
		}
	})
}
