package dict

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/e2e/allocs"
	"sluice/shardd/store/value"
)

func keyOf(n int) []byte { return fmt.Appendf(nil, "key:%012d", n) }

func filled(n int) *Dict {
	d := new(Dict)
	for i := range n {
		d.Set(keyOf(i), keyOf(i))
	}
	return d
}

func contents(d *Dict) map[string]string {
	all := map[string]string{}
	for key, val := range d.All() {
		all[string(key)] = string(val)
	}
	return all
}

// verify checks the order of the entries and every running total.
func verify(t rapid.TB, d *Dict, want map[string]string) {
	t.Helper()
	var last uint64
	count := 0
	for key, val := range d.All() {
		got, found := d.Get(key)
		if w, ok := want[string(key)]; !ok || !found || w != string(val) || w != string(got) || hashOf(key) < last {
			t.Fatalf("key %q is wrong, stray or out of order", key)
		}
		last = hashOf(key)
		count++
	}
	if count != len(want) || d.Len() != count {
		t.Fatalf("%d entries, Len %d, want %d", count, d.Len(), len(want))
	}
	size := 0
	if d.dir != nil {
		size = d.dir.overhead()
	}
	for s := range d.segments {
		size += s.overhead()
		for _, r := range s.refs {
			size += cap(r.bytes)
		}
	}
	if d.size != size {
		t.Fatalf("size is %d, counted %d", d.size, size)
	}
}

// A model runs a Dict beside a map, with a scan and an encoding under way.
type model struct {
	rand   *rand.Rand
	dict   *Dict
	want   map[string]string
	keys   int
	valLen int

	cursor  uint32
	visited map[string]bool
	owed    map[string]string // there since the scan began

	encoder value.Encoder
	frozen  map[string]string
	loaded  *Dict
}

func (m *model) key() string {
	n := m.rand.IntN(m.keys)
	if n%16 == 1 {
		return strings.Repeat("k", maxInlineKey-2) + fmt.Sprint(n)
	}
	return fmt.Sprint(n)[min(n, 1)^1:] // the empty key too
}

func (m *model) write(t *rapid.T, deletions int) {
	key := m.key()
	_, had := m.want[key]
	switch roll := m.rand.IntN(100); {
	case roll < deletions:
		if m.dict.Delete([]byte(key)) != had {
			t.Fatalf("Delete(%q) is not %v", key, had)
		}
		delete(m.want, key)
		delete(m.owed, key)
	case roll%8 == 0:
		if val, _ := m.dict.Edit([]byte(key)); len(val) > 0 {
			val[0]++
			m.want[key] = string(val)
		}
	case roll%8 == 1: // a value in the table's own memory
		_, val := m.dict.Random(m.rand)
		m.want[key] = string(val)
		m.dict.Set([]byte(key), val)
	default:
		val := bytes.Repeat([]byte{byte(m.rand.Uint32())}, m.rand.IntN(m.valLen))
		if m.dict.Set([]byte(key), val) == had {
			t.Fatalf("Set(%q) is %v", key, had)
		}
		m.want[key] = string(val)
	}
}

func (m *model) scan(t *rapid.T) {
	if m.cursor == 0 {
		m.visited, m.owed = map[string]bool{}, maps.Clone(m.want)
	}
	m.cursor = m.dict.Scan(m.cursor, 1+m.rand.IntN(m.keys), func(key, val []byte) {
		if m.visited[string(key)] || m.want[string(key)] != string(val) {
			t.Fatalf("scan gave %q twice, or a wrong value", key)
		}
		m.visited[string(key)] = true
	})
	for key := range m.owed {
		if m.cursor == 0 && !m.visited[key] {
			t.Fatalf("scan missed %q", key)
		}
	}
}

func (m *model) encode(t *rapid.T) {
	if m.encoder == nil {
		m.encoder, m.frozen, m.loaded = m.dict.Freeze(), maps.Clone(m.want), new(Dict)
		return
	}
	chunk, last := m.encoder.Next(nil)
	if err := m.loaded.Load(chunk); err != nil {
		t.Fatal(err)
	}
	if last {
		verify(t, m.loaded, m.frozen)
	}
	if last || m.rand.IntN(10) == 0 {
		m.encoder.Close()
		m.encoder = nil
	}
}

func TestAgainstAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{
			rand:   rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			dict:   new(Dict),
			want:   map[string]string{},
			keys:   rapid.SampledFrom([]int{1500, 4, 60}).Draw(t, "keys"),
			valLen: rapid.SampledFrom([]int{300, 4, 2000}).Draw(t, "value length"),
		}
		for range 10 {
			deletions := []int{0, 30, 100, 100}[m.rand.IntN(4)]
			for range 3 {
				for range m.rand.IntN(m.keys * 3 / 2) {
					m.write(t, deletions)
				}
				m.scan(t)
				m.encode(t)
			}
			verify(t, m.dict, m.want)
		}
		clone, want := m.dict.Clone(), maps.Clone(m.want)
		for range m.keys {
			m.write(t, 20)
		}
		verify(t, clone, want)
	})
}

func TestHashOrderGrowsAndShrinksLikeAnyOther(t *testing.T) {
	source, d := filled(50_000), new(Dict)
	for key, val := range source.All() {
		d.Set(key, val)
	}
	verify(t, d, contents(source))
	if d.Size() > source.Size()*5/4 {
		t.Errorf("%d bytes, but %d in another order", d.Size(), source.Size())
	}
	for key := range source.All() {
		if d.Delete(key); d.Size() > 200*d.Len()+16<<10 {
			t.Fatalf("%d bytes for %d entries", d.Size(), d.Len())
		}
	}
	verify(t, d, nil)
}

func TestMemoryFollowsTheEntries(t *testing.T) {
	const n = 50_000
	d := filled(n)
	if d.Size() > 50*n {
		t.Errorf("%d bytes an entry", d.Size()/n)
	}
	for i := range n {
		if d.Delete(keyOf(i)); d.Size() > 120*d.Len()+1<<10 {
			t.Fatalf("%d bytes for %d entries", d.Size(), d.Len())
		}
	}
}

func TestChurnAllocatesNothing(t *testing.T) {
	for _, n := range []int{0, 5, 5000} {
		d := filled(n)
		allocations := allocs.PerRun(t, 1000, func() {
			key, val := [4]byte{1}, [8]byte{2}
			d.Set(key[:], val[:])
			d.Get(key[:])
			d.Delete(key[:])
		})
		if allocations != 0 {
			t.Errorf("beside %d entries: %v allocations", n, allocations)
		}
	}
}

func TestRandomIsFairBetweenUnevenSegments(t *testing.T) {
	d := filled(300)
	filled(20_000).Scan(0, 700, func(key, val []byte) { d.Set(key, val) })
	const each = 200
	r, drawn := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range each * d.Len() {
		key, _ := d.Random(r)
		drawn[string(key)]++
	}
	counts := slices.Sorted(maps.Values(drawn))
	if len(counts) != d.Len() || counts[0] < each*2/3 || counts[len(counts)-1] > each*4/3 {
		t.Errorf("%d of %d keys drawn, %d to %d times", len(counts), d.Len(), counts[0], counts[len(counts)-1])
	}
}

func TestCursorWorksInAnotherTable(t *testing.T) {
	tables, visited := []*Dict{filled(1000), filled(9000)}, map[string]int{}
	for cursor, turn := uint32(0), 0; turn == 0 || cursor != 0; turn++ {
		cursor = tables[turn%2].Scan(cursor, 7, func(key, _ []byte) { visited[string(key)]++ })
	}
	for key := range tables[0].All() {
		if n := visited[string(key)]; n != 1 {
			t.Fatalf("%q was visited %d times", key, n)
		}
	}
}

func FuzzLoad(f *testing.F) {
	chunk, _ := filled(5).Freeze().Next(nil)
	f.Add(chunk)
	f.Add(append(Plan{1 << 60, 1 << 60}.Append(nil), 1, 'k', 0))
	f.Fuzz(func(t *testing.T, chunk []byte) {
		var d Dict
		_ = d.Load(chunk) // whatever it took must be sound
		verify(t, &d, contents(&d))
	})
}
