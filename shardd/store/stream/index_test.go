package stream

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func checkIndex(t *rapid.T, x *index[int], want map[uint64]int) {
	keys := slices.Sorted(maps.Keys(want))
	from := rapid.Uint64Range(0, 2100).Draw(t, "from")
	at, found := slices.BinarySearch(keys, from)
	var got []uint64
	collect := func(r *row[int]) bool {
		if r.val != want[r.id.Seq] {
			t.Fatalf("%v holds %d, want %d", r.id, r.val, want[r.id.Seq])
		}
		got = append(got, r.id.Seq)
		return true
	}
	x.descendFrom(ID{0, from}, collect)
	slices.Reverse(got)
	if found {
		got = got[:at]
	}
	x.ascendFrom(ID{0, from}, collect)
	if !slices.Equal(got, keys) || x.len != len(keys) {
		t.Fatalf("the index has %d: %v, want %v", x.len, got, keys)
	}
}

func TestIndexAndItsSnapshotsMatchMaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var x, other index[int]
		want, otherWant := map[uint64]int{}, map[uint64]int{}
		for range 12 {
			next, stride := r.Uint64N(2000), []uint64{1, 1999, 7, 613}[r.IntN(4)]
			deletes := r.Float64() * 1.5
			for range r.IntN(600) {
				next = (next + stride) % 2000
				switch p, i, found := x.find(ID{0, next}); {
				case r.Float64()+0.5 < deletes:
					x.delete(ID{0, next})
					delete(want, next)
				case found:
					x.edit(p, i).val++
					want[next]++
				default:
					x.add(ID{0, next}, 1)
					want[next] = 1
				}
			}
			checkIndex(t, &x, want)
			checkIndex(t, &other, otherWant)
			switch r.IntN(4) {
			case 0:
				other, otherWant = x.snapshot(), maps.Clone(want)
			case 1:
				x, other, want, otherWant = other, x, otherWant, want
			}
		}
	})
}

func TestStragglersShareTheirPages(t *testing.T) {
	var x index[int]
	const rows = 100 * pageRows
	for i := range uint64(rows) {
		x.add(ID{i, 0}, 0)
	}
	for i := range uint64(rows) {
		if i%pageRows != 0 {
			x.delete(ID{i, 0})
		}
	}
	if x.len != 100 || x.pages.len > 4 {
		t.Errorf("%d rows lie in %d pages", x.len, x.pages.len)
	}
}

func TestAnIndexOfManyShelves(t *testing.T) {
	const n = 3 * shelfPages * pageRows
	var x index[int]
	has, random := make([]bool, n), rand.New(rand.NewPCG(1, 2))
	toggle := func(i int) {
		if has[i] = !has[i]; has[i] {
			x.add(ID{Ms: uint64(i)}, i)
		} else if val, found := x.delete(ID{Ms: uint64(i)}); !found || val != i {
			t.Fatalf("deleting %d gave %d, %v", i, val, found)
		}
	}
	check := func(x *index[int], has []bool) {
		var want, up, down []int
		for i := range has {
			if has[i] {
				want = append(want, i)
			}
		}
		x.ascendFrom(ID{}, func(r *row[int]) bool { up = append(up, r.val); return true })
		x.descendFrom(MaxID, func(r *row[int]) bool { down = append(down, r.val); return true })
		if slices.Reverse(down); !slices.Equal(up, want) || !slices.Equal(down, want) {
			t.Fatalf("%d rows ascend and %d descend, want %d", len(up), len(down), len(want))
		}
	}
	for i := 0; i < n; i += 2 {
		toggle(i)
	}
	frozen, had := x.snapshot(), slices.Clone(has)
	for _, i := range random.Perm(n / 2) {
		toggle(2*i + 1)
	}
	check(&x, has)
	for i := n / 8; i < n-n/8; i++ {
		toggle(i)
	}
	check(&x, has)
	for _, i := range random.Perm(n) {
		toggle(i)
	}
	check(&x, has)
	check(&frozen, had)
}
