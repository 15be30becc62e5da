package stream

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestRosterStaysInOrder(t *testing.T) {
	var r roster[string]
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		for range random.IntN(2 * followedChanges) {
			if name := strconv.Itoa(random.IntN(20)); r.byName[name] == nil {
				r.add(name, &name)
			} else {
				r.remove(name)
			}
		}
		if want := slices.Sorted(maps.Keys(r.byName)); !slices.EqualFunc(r.inOrder(), want, func(a *string, b string) bool { return *a == b }) {
			t.Fatalf("the order is not %v", want)
		}
	}
}
