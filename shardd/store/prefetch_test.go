package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// Each value grows through all of its layouts, and shrinks to nothing again.
func TestPrefetchEndsOnEveryLayout(t *testing.T) {
	const maxLength, maxSteps = 6000, 6
	l, z, h, random := list.New(), zset.New(), hash.New(), rand.New(rand.NewPCG(1, 1))
	k := newOwner().fill(1, 1000)
	s := k.Slot(slotOf(1, nil))
	values := []value.Value{l, z, h}
	for i, v := range values {
		s.SetValue(keyOf(i), v, 0)
	}
	for turn := range 2 * maxLength {
		if element := fmt.Appendf(nil, "%d", turn%maxLength); turn < maxLength {
			l.Push(list.End(turn%2), element)
			z.Add(element, random.Float64())
			h.Set(element, element)
		} else {
			l.Drop(list.End(turn%2), 1)
			z.RemoveRange(0, 1)
			h.Delete(element)
		}
		for i, v := range values {
			for step := 0; v.(value.Prefetcher).Prefetch(step); step++ {
				if step == maxSteps {
					t.Fatalf("a %s of %d elements takes over %d steps", v.Kind(), v.Len(), maxSteps)
				}
			}
			k.Prefetch(s.ID, keyOf(i))
		}
		k.Prefetch(s.ID, keyOf(random.IntN(2000)))
		k.Warm()
	}
}
