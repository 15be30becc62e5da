package store

import (
	"maps"
	"math/rand/v2"
	"testing"

	"sluice/router/slot"
	"sluice/shardd/store/value"
)

// scanQueues returns the length of each queue, and the largest and total budget that its steps used.
func scanQueues(k *Keyspace, minDepth int) (lengths map[string]int, maxCost, totalCost int) {
	const stepBudget = 100
	lengths = map[string]int{}
	for cursor, isFirst := uint64(0), true; isFirst || cursor != 0; isFirst = false {
		budget := stepBudget
		cursor = k.ScanQueues(cursor, minDepth, &budget, func(_ slot.ID, key []byte, v value.Value) { lengths[string(key)] = v.Len() })
		maxCost, totalCost = max(maxCost, stepBudget-budget), totalCost+stepBudget-budget
	}
	return lengths, maxCost, totalCost
}

func TestScanQueuesFollowsChanges(t *testing.T) {
	k, random, expected := newOwner(), rand.New(rand.NewPCG(1, 0)), map[string]int{}
	s := k.Slot(slot.ForDatabase(1))
	for round := range 40 {
		for range 1000 {
			key := keyOf(random.IntN(8000))
			switch delete(expected, string(key)); {
			case round >= 20 && random.IntN(20) > 0: // the table shrinks
				s.Delete(key)
			case random.IntN(100) == 0:
				expected[string(key)] = 1 + random.IntN(5)
				s.SetValue(key, listOf(expected[string(key)]), 0)
			default:
				s.SetString(key, nil, 0)
			}
		}
		minDepth, deepEnough := round%4, maps.Clone(expected)
		maps.DeleteFunc(deepEnough, func(_ string, length int) bool { return length < minDepth })
		if actual, maxCost, _ := scanQueues(k, minDepth); !maps.Equal(actual, deepEnough) || maxCost > 600 || k.listCount != len(expected) {
			t.Fatalf("round %d: found %v in steps of up to %d keys and counted %d lists, expected %v", round, actual, maxCost, k.listCount, deepEnough)
		}
	}
	if s.Clear(); k.listCount != 0 {
		t.Errorf("an empty keyspace counts %d lists", k.listCount)
	}
}

func TestScanQueuesSkipsOtherKeys(t *testing.T) {
	k := newOwner().fill(1, 200_000)
	k.Slot(slot.ForDatabase(1)).SetValue([]byte("jobs"), listOf(3), 0)
	if lengths, _, totalCost := scanQueues(k, 0); lengths["jobs"] != 3 || totalCost > 500 {
		t.Errorf("found %v by reading %d keys", lengths, totalCost)
	}
}
