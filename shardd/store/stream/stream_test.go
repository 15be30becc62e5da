package stream

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/e2e/allocs"
	"sluice/shardd/store/value"
)

func compareIDs(a, b ID) int { return cmp.Or(cmp.Compare(a.Ms, b.Ms), cmp.Compare(a.Seq, b.Seq)) }

func textOf(e Entry) string {
	var fields [][]byte
	for range e.Fields {
		name, val := e.Next()
		fields = append(fields, name, val)
	}
	return string(bytes.Join(fields, []byte(" ")))
}

func drain(e value.Encoder) (chunks [][]byte) {
	defer e.Close()
	for last := false; !last; {
		var chunk []byte
		chunk, last = e.Next(nil)
		chunks = append(chunks, chunk)
	}
	return chunks
}

func encoded(v value.Value) []byte { return slices.Concat(drain(v.Freeze())...) }

type modelEntry struct {
	id   ID
	text string
}

type modelPending struct {
	owner       string
	time, count int64
}

// A machine makes random changes to a stream with one group, and to its model.
type machine struct {
	*rapid.T
	rand    *rand.Rand
	stream  *Stream
	entries []modelEntry
	pending map[ID]modelPending

	encoder value.Encoder
	frozen  []byte // what the encoder must yield
}

func (m *machine) group() *Group { return m.stream.Group([]byte("g")) }

func (m *machine) someID() ID {
	if len(m.entries) > 0 && m.rand.IntN(4) > 0 {
		return m.entries[m.rand.IntN(len(m.entries))].id
	}
	return ID{m.rand.Uint64N(m.stream.LastID.Ms + 2), m.rand.Uint64N(3)}
}

func (m *machine) add() {
	longest := []int{3, 200, 5000}[m.rand.IntN(3)]
	for range m.rand.IntN(min(250, 60000/longest)) {
		id, _ := m.stream.LastID.Next()
		if m.rand.IntN(2) == 0 {
			id = ID{id.Ms + 1 + m.rand.Uint64N(200), m.rand.Uint64N(2)}
		}
		text := []string{"a ", "a ", "b ", "a 1 b "}[m.rand.IntN(4)] + strings.Repeat("7", m.rand.IntN(longest))
		m.stream.Add(id, bytes.Split([]byte(text), []byte(" ")))
		m.entries = append(m.entries, modelEntry{id, text})
	}
}

func (m *machine) delete() {
	for range m.rand.IntN(100) {
		id, before := m.someID(), len(m.entries)
		m.entries = slices.DeleteFunc(m.entries, func(e modelEntry) bool { return e.id == id })
		if got := m.stream.Delete(id); got != (len(m.entries) < before) {
			m.Fatalf("Delete(%v) = %v", id, got)
		}
	}
}

func (m *machine) trim() {
	t := Trim{ByID: m.rand.IntN(2) == 0, MinID: m.someID(), MaxLen: m.rand.Int64N(400), WholeBlocks: m.rand.IntN(2) == 0}
	want := max(len(m.entries)-int(t.MaxLen), 0)
	if t.ByID {
		want, _ = slices.BinarySearchFunc(m.entries, t.MinID, func(e modelEntry, id ID) int { return compareIDs(e.id, id) })
	}
	got := m.stream.Trim(t)
	if got != want && (!t.WholeBlocks || got > want || got <= want-blockEntries) {
		m.Fatalf("Trim(%+v) = %d, want %d", t, got, want)
	}
	m.entries = m.entries[got:]
}

func (m *machine) deliver() {
	for range m.rand.IntN(200) {
		id, p := m.someID(), modelPending{fmt.Sprint(m.rand.IntN(4)), m.rand.Int64(), m.rand.Int64N(9)}
		if !id.IsZero() {
			m.group().SetPending(Pending{id, m.group().See([]byte(p.owner), p.time), p.time, p.count})
			m.pending[id] = p
		}
	}
}

func (m *machine) ack() {
	for range m.rand.IntN(200) {
		id := m.someID()
		if _, want := m.pending[id]; m.group().Ack(id) != want {
			m.Fatalf("Ack(%v) = %v", id, !want)
		}
		delete(m.pending, id)
	}
}

func (m *machine) deleteConsumer() {
	if c := m.group().Consumer(fmt.Append(nil, m.rand.IntN(4))); c != nil {
		m.group().DeleteConsumer(c)
		maps.DeleteFunc(m.pending, func(_ ID, p modelPending) bool { return p.owner == c.Name })
	}
}

// freeze opens an encoder that stays open during the steps to come, or ends it.
func (m *machine) freeze() {
	if m.encoder == nil {
		m.frozen = encoded(m.stream)
		m.encoder = m.stream.Freeze()
		return
	}
	if !bytes.Equal(slices.Concat(drain(m.encoder)...), m.frozen) {
		m.Fatal("changes leaked into a frozen stream")
	}
	m.encoder = nil
}

func (m *machine) reload() {
	loaded := New()
	for _, chunk := range drain(m.stream.Clone().Freeze()) {
		if err := loaded.Load(chunk); err != nil {
			m.Fatal(err)
		}
		clear(chunk)
	}
	if !bytes.Equal(encoded(loaded), encoded(m.stream.Clone())) {
		m.Fatal("the loaded stream differs")
	}
	m.stream = loaded
}

func (m *machine) checkEntries(start, end ID) {
	want := slices.DeleteFunc(slices.Clone(m.entries), func(e modelEntry) bool { return e.id.Less(start) || end.Less(e.id) })
	for _, walk := range []func(ID, ID, func(Entry) bool){m.stream.Ascend, m.stream.Descend} {
		var got []modelEntry
		walk(start, end, func(e Entry) bool {
			got = append(got, modelEntry{e.ID, textOf(e)})
			return true
		})
		if !slices.Equal(got, want) {
			m.Fatalf("from %v to %v: got %d entries, want %d", start, end, len(got), len(want))
		}
		slices.Reverse(want)
	}
}

func (m *machine) check() {
	m.checkEntries(m.someID(), m.someID())
	var first, top ID
	if n := len(m.entries); n > 0 {
		first, top = m.entries[0].id, m.entries[n-1].id
	}
	if s := m.stream; s.Len() != len(m.entries) || s.FirstID() != first || s.TopID() != top {
		m.Fatalf("%d entries from %v to %v, want %d from %v to %v", s.Len(), s.FirstID(), s.TopID(), len(m.entries), first, top)
	}
	got := map[ID]modelPending{}
	for _, c := range m.group().Consumers() {
		m.group().AscendPending(c, ID{}, func(p Pending) bool {
			got[p.ID] = modelPending{c.Name, p.Time, p.Count}
			return p.Owner == c
		})
	}
	if !maps.Equal(got, m.pending) || m.group().PendingCount() != len(got) {
		m.Fatalf("pending: got %v, want %v", got, m.pending)
	}
}

func TestStreamMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{T: t, rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), stream: New(), pending: map[ID]modelPending{}}
		m.stream.AddGroup("g", ID{}, Unknown)
		steps := []func(){m.add, m.add, m.delete, m.trim, m.deliver, m.ack, m.deleteConsumer, m.freeze, m.reload}
		for range 30 {
			steps[m.rand.IntN(len(steps))]()
			m.check()
		}
		m.checkEntries(ID{}, MaxID)
		m.stream.Trim(Trim{ByID: true, MinID: MaxID})
		m.stream.DeleteGroup(m.group())
		if m.stream.size != streamCost {
			t.Fatalf("an emptied stream accounts for %d bytes", m.stream.size)
		}
	})
}

var job = [][]byte{[]byte("job"), bytes.Repeat([]byte("x"), 100)}

func addJob(s *Stream) ID {
	id := ID{1_800_000_000_000 + uint64(s.Added/50), uint64(s.Added % 50)}
	s.Add(id, job)
	return id
}

// busyStream returns a stream whose group has its first entries pending.
func busyStream(entries, pending int) (*Stream, *Group, *Consumer) {
	s := New()
	g := s.AddGroup("g", ID{}, 0)
	c := g.See([]byte("c"), 1)
	for i := range entries {
		if id := addJob(s); i < pending {
			g.SetPending(Pending{id, c, 1, 1})
		}
	}
	return s, g, c
}

// turnOver adds and delivers a job, and acknowledges and trims the oldest.
func turnOver(s *Stream, g *Group, c *Consumer) {
	g.SetPending(Pending{addJob(s), c, 1, 1})
	oldest, _ := g.PendingSpan()
	g.Ack(oldest)
	s.Trim(Trim{MaxLen: int64(s.Len() - 1)})
}

func TestSteadyStreamNeitherAllocatesNorGrows(t *testing.T) {
	for _, depth := range []int{0, 10, 1000, 20000} {
		s, g, c := busyStream(depth, depth)
		allocations := allocs.PerRun(t, 1, func() {
			for range 50000 {
				turnOver(s, g, c)
			}
		})
		if allocations > 4 || s.Size() > 200*depth+4*blockWeight {
			t.Errorf("at depth %d: %v allocations, and %d bytes held", depth, allocations, s.Size())
		}
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools too
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestEntriesHoldLittleMoreThanTheirBytes(t *testing.T) {
	const entries = 100000
	before := liveBytes()
	s, _, _ := busyStream(entries, 0)
	if each, claimed := (liveBytes()-before)/entries, s.Size()/entries; each > 120 || claimed < each-3 || claimed > each+3 {
		t.Errorf("a 100-byte entry holds %d bytes, and accounts for %d", each, claimed)
	}
}

func FuzzLoad(f *testing.F) {
	s, _, _ := busyStream(3, 2)
	s.Delete(s.TopID())
	s.Add(MaxID, [][]byte{{'a'}, {}, {'b'}, {'1'}})
	f.Add(encoded(s))
	f.Fuzz(func(t *testing.T, chunk []byte) {
		s := New()
		if s.Load(chunk) != nil {
			return
		}
		if id, ok := s.LastID.Next(); ok {
			s.Add(id, job)
		}
		var ids []ID
		s.Descend(ID{}, MaxID, func(e Entry) bool {
			ids = append(ids, e.ID)
			return textOf(e) != "" || e.Fields == 0
		})
		if err := New().Load(encoded(s)); err != nil || len(ids) != s.Len() {
			t.Fatalf("%d of %d entries are seen, and loading them again gives %v", len(ids), s.Len(), err)
		}
		for _, id := range ids {
			if !s.Delete(id) {
				t.Fatalf("%v is not found", id)
			}
		}
	})
}

func BenchmarkStream(b *testing.B) {
	for _, entries := range []int{10, 2_000_000} {
		s, g, c := busyStream(entries, entries/2)
		r := rand.New(rand.NewPCG(1, 1))
		run := func(name string, op func()) {
			b.Run(fmt.Sprint(name, "/", entries), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					op()
				}
			})
		}
		first := s.FirstID()
		anyID := func(n int) ID { i := r.Uint64N(uint64(n)); return ID{first.Ms + i/50, i % 50} }
		run("get", func() { s.Get(anyID(entries)) })
		run("ack", func() { id := anyID(entries / 2); g.Ack(id); g.SetPending(Pending{id, c, 1, 1}) })
		run("freeze", func() { s.Freeze().Close() })
		run("turnover", func() { turnOver(s, g, c) })
	}
}

func TestUnevenEntriesLeaveLittleSlack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, longest := range []int{10, 50, 200, 1000, 3000} {
		s, used := New(), 0
		for i := range uint64(4_000_000 / (longest + 100)) {
			size := r.IntN(longest)
			s.Add(ID{i + 1, 0}, [][]byte{job[0], make([]byte, size)})
			used += size + 5
		}
		if s.Size() > used*5/4 {
			t.Errorf("entries of up to %d bytes take %d bytes for %d", longest, s.Size(), used)
		}
	}
}

func TestACappedStreamReusesTheDataOfLargeEntries(t *testing.T) {
	s, buffers := New(), map[*byte]bool{}
	for i := range 20 {
		payload := bytes.Repeat([]byte{byte(i)}, 1<<20)
		s.Add(ID{uint64(i + 1), 0}, [][]byte{[]byte("f"), payload})
		s.Trim(Trim{MaxLen: 1})
		entry, _ := s.Get(s.LastID)
		if _, val := entry.Next(); !bytes.Equal(val, payload) {
			t.Fatalf("entry %d is damaged", i)
		}
		buffers[&s.blocks.last().val.data[0]] = true
	}
	if len(buffers) > 2 {
		t.Errorf("%d buffers were used", len(buffers))
	}
}
