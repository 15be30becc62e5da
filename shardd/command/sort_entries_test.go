package command

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortFirstAgreesWithAPlainSort(t *testing.T) {
	compare := func(a, b sortEntry) int { return cmp.Or(cmp.Compare(a.rank, b.rank), b.at-a.at) }
	random := rand.New(rand.NewPCG(1, 2))
	for _, varying := range []uint64{0, 1, 0x1ff << 20, 1<<63 | 3, 1<<64 - 1} {
		for _, n := range []int{5, 300, 1000} {
			entries := make([]sortEntry, 1000)
			for i := range entries {
				entries[i] = sortEntry{rank: random.Uint64() & varying, at: i}
			}
			want := slices.SortedFunc(slices.Values(entries), compare)
			if sortFirst(entries, n, compare); !slices.Equal(entries[:n], want[:n]) {
				t.Errorf("the first %d are wrong where the bits %#x vary", n, varying)
			}
		}
	}
}
