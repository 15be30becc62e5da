package zset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/e2e/allocs"
	"sluice/shardd/store/value"
)

type pair struct {
	member string
	score  float64
}

func sorted(scores map[string]float64) (pairs []pair) {
	for member, score := range scores {
		pairs = append(pairs, pair{member, score})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Or(cmp.Compare(a.score, b.score), cmp.Compare(a.member, b.member)) })
	return pairs
}

func collect(s *Set, from, to int, reverse bool) (pairs []pair) {
	for member, score := range s.Range(from, to, reverse) {
		pairs = append(pairs, pair{string(member), score})
	}
	return pairs
}

// A model holds a set beside a map that must stay equal to it.
type model struct {
	set   *Set
	want  map[string]float64
	order []pair // as of the last check

	encoder value.Encoder
	frozen  []pair
	loaded  *Set

	cursor uint32
	unseen map[string]float64 // what the scan under way has yet to visit
}

// batch draws how many members to touch, and a source of them.
func batch(t *rapid.T) (int, *rand.Rand) {
	return rapid.SampledFrom([]int{1, 3, 20, 70, 400, 2000}).Draw(t, "n"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
}

func (m *model) Add(t *rapid.T) {
	n, random := batch(t)
	padding := strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 130, maxLeafBytes / 5, maxLeafBytes}).Draw(t, "padding")/max(1, n/20))
	spread, slope := rapid.SampledFrom([]int{1, 5, 10000}).Draw(t, "spread"), rapid.IntRange(-1, 1).Draw(t, "slope")
	for i := range n {
		member, score := fmt.Sprint(random.IntN(4*n), padding), float64(random.IntN(spread)+slope*i)
		if _, had := m.want[member]; m.set.Add([]byte(member), score) == had {
			t.Fatalf("Add(%q) = %v", member, had)
		}
		m.want[member] = score
	}
}

func (m *model) forget(member string) { delete(m.want, member); delete(m.unseen, member) }

func (m *model) Remove(t *rapid.T) {
	n, random := batch(t)
	for range min(n, 2*len(m.order)) {
		member := m.order[random.IntN(len(m.order))].member
		if _, had := m.want[member]; m.set.Remove([]byte(member)) != had {
			t.Fatalf("Remove(%q) = %v", member, !had)
		}
		m.forget(member)
	}
}

func (m *model) RemoveRange(t *rapid.T) {
	from := rapid.IntRange(0, len(m.order)).Draw(t, "from")
	to := len(m.order) - rapid.IntRange(0, len(m.order)-from).Draw(t, "kept")
	got := collect(m.set, from, to, true)
	if slices.Reverse(got); !slices.Equal(got, m.order[from:to]) {
		t.Fatal("the reversed range differs")
	}
	m.set.RemoveRange(from, to)
	for _, p := range got {
		m.forget(p.member)
	}
}

func (m *model) Search(t *rapid.T) {
	n, random := batch(t)
	for range min(n, len(m.order), 70) {
		rank := random.IntN(len(m.order))
		p := m.order[rank]
		if spot := m.set.Find([]byte(p.member)); !spot.Found() || spot.Rank() != rank || spot.Score() != p.score {
			t.Fatalf("%v is not found at rank %d", p, rank)
		}
		below := slices.IndexFunc(m.order, func(q pair) bool { return q.score == p.score })
		if m.set.CountScores(p.score, false) != below || m.set.CountScores(p.score-1, true) != below {
			t.Fatalf("the scores below %v are miscounted", p.score)
		}
		if m.order[0].score == m.order[len(m.order)-1].score &&
			(m.set.CountMembers([]byte(p.member), false) != rank || m.set.CountMembers([]byte(p.member), true) != rank+1) {
			t.Fatalf("the members below %q are miscounted", p.member)
		}
	}
}

func (m *model) Scan(t *rapid.T) {
	if m.cursor == 0 {
		m.unseen = maps.Clone(m.want)
	}
	n, _ := batch(t)
	m.cursor = m.set.Scan(m.cursor, n, func(member []byte, score float64) {
		if want, ok := m.want[string(member)]; !ok || want != score {
			t.Fatalf("the scan gave %q at %v", member, score)
		}
		delete(m.unseen, string(member))
	})
	if m.cursor == 0 && len(m.unseen) > 0 {
		t.Fatalf("the scan missed %d members", len(m.unseen))
	}
}

func (m *model) Clone(*rapid.T) {
	old := m.set
	m.set = old.Clone().(*Set)
	old.RemoveRange(0, old.Len())
	old.Release()
}

// Encode starts an encoding, or takes the open one a step further.
func (m *model) Encode(t *rapid.T) {
	if m.encoder == nil {
		m.encoder, m.frozen, m.loaded = m.set.Freeze(), m.order, New()
		return
	}
	encoded, last := m.encoder.Next(nil)
	if err := m.loaded.Load(encoded); err != nil {
		t.Fatal(err)
	}
	if last {
		m.encoder.Close()
		m.encoder = nil
		checkSet(t, m.loaded, m.frozen)
	}
}

func (m *model) Check(t *rapid.T) {
	m.order = sorted(m.want)
	checkSet(t, m.set, m.order)
}

func checkSet(t rapid.TB, s *Set, want []pair) {
	if s.Len() != len(want) || !slices.Equal(collect(s, 0, s.Len(), false), want) {
		t.Fatalf("the set of %d members differs from the model's %d", s.Len(), len(want))
	}
	if count, bytes := checkNode(t, s.root); count != s.Len() || bytes != s.bytes {
		t.Fatalf("nodes hold %d members in %d bytes, the set says %d in %d", count, bytes, s.Len(), s.bytes)
	}
}

func checkNode(t rapid.TB, n *node) (count, bytes int) {
	count, bytes = len(n.entries), nodeSize+entrySize*cap(n.entries)+cap(n.data)+childrenSize/maxWidth*cap(n.children)
	if int(n.live) != n.recordBytes(0, count) {
		t.Fatal("a leaf miscounts its bytes")
	}
	for i, c := range n.children {
		members, held := checkNode(t, c.node)
		if members == 0 || members != c.count || c.node.parent != n || int(c.node.slot) != i {
			t.Fatalf("child %d is out of step with its branch", i)
		}
		if first := c.node.first(); i > 0 {
			before := first.neighbor(backward).entries
			if c.bound > first.entries[0].score || c.bound < before[len(before)-1].score {
				t.Fatalf("child %d has a wrong bound", i)
			}
		}
		count, bytes = count+members, bytes+held
	}
	return count, bytes
}

func TestAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{set: New(), want: map[string]float64{}}
		t.Repeat(rapid.StateMachineActions(m))
		for m.encoder != nil {
			m.Encode(t)
		}
	})
}

func TestBoundsHoldWhenALeafSplitsItsBranch(t *testing.T) {
	for slot := range maxWidth {
		for _, place := range []float64{0.5, maxWidth - 1.5} {
			s, want := New(), map[string]float64{}
			add := func(score float64) {
				want[fmt.Sprint(score)] = score
				s.Add(fmt.Append(nil, score), score)
			}
			for i := range maxWidth * maxWidth { // a full branch of full leaves
				add(float64(i))
			}
			first := float64(slot * maxWidth)
			s.Remove(fmt.Append(nil, first)) // leaves room between the leaf's bound and its first score
			delete(want, fmt.Sprint(first))
			add(first + 1.5)
			add(first + place)
			checkSet(t, s, sorted(want))
		}
	}
}

// name fills buf with a 16-byte member.
func name(buf *[16]byte, i int) []byte {
	for at := range buf {
		buf[at], i = 'a'+byte(i%16), i/16
	}
	return buf[:]
}

var orders = map[string]func(i int) float64{
	"rising":  func(i int) float64 { return float64(i) },
	"falling": func(i int) float64 { return float64(-i) },
	"random":  func(i int) float64 { return float64(uint32(i*i) * 2654435761) },
	"cycling": func(i int) float64 { return float64(i % 100) },
	"equal":   func(int) float64 { return 1 },
}

func filled(n int, score func(int) float64) *Set {
	s := New()
	var buf [16]byte
	for i := range n {
		s.Add(name(&buf, i), score(i))
	}
	return s
}

func TestDeepTreeGrowsAndShrinks(t *testing.T) {
	const n = 140_000
	for order, score := range orders {
		s, want := filled(n, score), map[string]float64{}
		if s.Size() > 76*n {
			t.Errorf("%s: a member takes %d bytes", order, s.Size()/n)
		}
		var buf [16]byte
		for i := range n {
			if j := i * 7919 % n; i%100 == 0 {
				want[string(name(&buf, j))] = score(j)
			} else if !s.Remove(name(&buf, j)) {
				t.Fatalf("%s: member %d is missing", order, j)
			}
		}
		checkSet(t, s, sorted(want))
		if s.Size() > 300*s.Len() {
			t.Errorf("%s: a member that is left takes %d bytes", order, s.Size()/s.Len())
		}
	}
}

func TestEqualHashes(t *testing.T) {
	var a, b [16]byte
	for i, seen := 1, map[uint32]int{}; ; i++ {
		hash := hashOf(name(&a, i))
		if j := seen[hash]; j > 0 {
			name(&b, j)
			break
		}
		seen[hash] = i
	}
	for _, apart := range []float64{0, 500} {
		s := filled(1000, orders["rising"])
		s.Add(a[:], 10.5)
		s.Add(b[:], 10.5+apart)
		visited := 0
		if s.Scan(0, math.MaxInt, func([]byte, float64) { visited++ }); visited != s.Len() {
			t.Errorf("the scan visited %d of %d members", visited, s.Len())
		}
		s.Remove(a[:])
		if score, _ := s.Score(b[:]); s.Find(a[:]).Found() || score != 10.5+apart {
			t.Error("members with one hash were mixed up")
		}
	}
}

func TestOnlyAWideSetKeepsNegativeZero(t *testing.T) {
	negative := func(s *Set) bool { score, _ := s.Score(nil); return math.Signbit(score) }
	s := New()
	if s.Add(nil, math.Copysign(0, -1)); negative(s) {
		t.Error("a narrow set kept the sign")
	}
	s.Widen()
	s.Add(nil, math.Copysign(0, -1))
	encoded, _ := s.Freeze().Next(nil)
	if s = New(); s.Load(encoded) != nil || !s.Wide() || !negative(s) {
		t.Error("a wide set lost the sign")
	}
	if s.Narrow(); negative(s) {
		t.Error("a narrowed set kept the sign")
	}
}

func TestSteadyQueueDoesNotAllocate(t *testing.T) {
	for _, depth := range []int{0, 5, maxWidth, 10000} {
		s, next := filled(depth, orders["rising"]), depth
		var buf [16]byte
		allocations := allocs.PerRun(t, 1, func() {
			for range 20000 {
				s.Add(name(&buf, next), float64(next))
				next++
				if s.RemoveRange(0, 1); s.Len() == 0 {
					s.Release()
					s = New()
				}
			}
		})
		if allocations > 0 {
			t.Errorf("%d members: %v allocations", depth, allocations)
		}
	}
}

func FuzzLoad(f *testing.F) {
	valid, _ := filled(3, orders["random"]).Freeze().Next(nil)
	f.Add(valid)
	f.Add(valid[:20])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		s, want := New(), map[string]float64{}
		if err := s.Load(encoded); err != nil && !errors.Is(err, value.ErrCorrupt) {
			t.Fatal(err)
		}
		for member, score := range s.All() {
			want[string(member)] = score
		}
		checkSet(t, s, sorted(want))
	})
}

func BenchmarkAddAndPop(b *testing.B) {
	for order, score := range orders {
		for _, n := range []int{10, 1e6} {
			b.Run(fmt.Sprint(order, "/", n), func(b *testing.B) {
				s := filled(n, score)
				var buf [16]byte
				for i := n; b.Loop(); i++ {
					s.Add(name(&buf, i), score(i))
					s.RemoveRange(0, 1)
				}
			})
		}
	}
}

func BenchmarkLoadMillion(b *testing.B) {
	s := filled(1e6, orders["random"])
	var encoded []byte
	for b.Loop() {
		encoder, loaded := s.Freeze(), New()
		for last := false; !last; {
			encoded, last = encoder.Next(encoded[:0])
			if err := loaded.Load(encoded); err != nil {
				b.Fatal(err)
			}
		}
		encoder.Close()
	}
}

func TestAMemberTakesTheGapThatAnotherLeft(t *testing.T) {
	s := filled(maxWidth/2, orders["random"])
	var buf [16]byte
	used := len(s.root.data)
	for i := range 10 * maxWidth {
		s.Remove(name(&buf, i))
		s.Remove(name(&buf, i+1))
		s.Add(name(&buf, i+1), float64(i%7))
		if s.Add(name(&buf, i+maxWidth/2), float64(i%5)); len(s.root.data) != used {
			t.Fatalf("after %d rounds the leaf uses %d bytes, not %d", i, len(s.root.data), used)
		}
	}
}

func TestTiesInADeepTree(t *testing.T) {
	s, want := New(), map[string]float64{}
	var buf [16]byte
	for i := range 40_000 {
		want[string(name(&buf, i))] = float64(i % 3)
		s.Add(name(&buf, i), float64(i%3))
	}
	checkSet(t, s, sorted(want))
}
