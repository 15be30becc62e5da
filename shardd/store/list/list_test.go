package list

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/e2e/allocs"
	"sluice/shardd/store/value"
)

func elements(l *List) (all [][]byte) {
	for elem := range l.From(0) {
		all = append(all, elem)
	}
	return all
}

// A model holds a list beside a slice that must stay equal to it.
type model struct {
	list *List
	want [][]byte

	encoder value.Encoder
	frozen  [][]byte
	loaded  *List
}

var (
	anyEnd  = rapid.SampledFrom([]End{Left, Right})
	anyElem = rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.SampledFrom([]int{1, 0, 100, 127, 128, 700, 3000, maxPacked - 4, maxPacked, 17000}).Draw(t, "size")
		return bytes.Repeat([]byte{rapid.ByteRange(0x7f, 0x81).Draw(t, "fill")}, size)
	})
)

func (m *model) index(t *rapid.T) int {
	if len(m.want) == 0 {
		t.Skip()
	}
	return rapid.IntRange(0, len(m.want)-1).Draw(t, "index")
}

func (m *model) push(end End, elem []byte) {
	m.want = slices.Insert(m.want, int(end)*len(m.want), elem)
}

func (m *model) drop(end End, n int) {
	at := int(end) * (len(m.want) - n)
	m.want = slices.Delete(m.want, at, at+n)
}

func (m *model) Push(t *rapid.T) {
	end, elems := anyEnd.Draw(t, "end"), rapid.SliceOfN(anyElem, 1, 3).Draw(t, "elems")
	for i := range rapid.IntRange(1, 100).Draw(t, "times") {
		m.list.Push(end, elems[i%len(elems)])
		m.push(end, elems[i%len(elems)])
	}
}

func (m *model) Drop(t *rapid.T) {
	end, n := anyEnd.Draw(t, "end"), m.index(t)+1
	m.list.Drop(end, n)
	m.drop(end, n)
}

func (m *model) Rotate(t *rapid.T) {
	from, to := anyEnd.Draw(t, "from"), anyEnd.Draw(t, "to")
	other := New()
	for i := range m.index(t) + 1 {
		elem := m.want[int(from)*(len(m.want)-1)]
		if i%2 == 0 {
			m.list.Move(from, m.list, to)
		} else {
			m.list.Move(from, other, to)
			other.Move(from, m.list, to)
		}
		m.drop(from, 1)
		m.push(to, elem)
	}
	other.Release()
}

func (m *model) Insert(t *rapid.T) {
	index, elem := rapid.IntRange(0, len(m.want)).Draw(t, "index"), anyElem.Draw(t, "elem")
	m.list.Insert(index, elem)
	m.want = slices.Insert(m.want, index, elem)
}

func (m *model) Set(t *rapid.T) {
	index, elem := m.index(t), anyElem.Draw(t, "elem")
	m.list.Set(index, elem)
	if m.want[index] = elem; !bytes.Equal(m.list.At(index), elem) {
		t.Fatal("At does not return what was set")
	}
}

func (m *model) Remove(t *rapid.T) {
	elem, from, limit := m.want[m.index(t)], anyEnd.Draw(t, "from"), rapid.IntRange(1, 300).Draw(t, "limit")
	var matches []int
	for i := range m.want {
		if bytes.Equal(m.want[i], elem) {
			matches = append(matches, i)
		}
	}
	if from == Right {
		slices.Reverse(matches)
	}
	if got := slices.Collect(m.list.Find(elem, from, m.list.Len())); !slices.Equal(got, matches) {
		t.Fatalf("Find = %v, want %v", got, matches)
	}
	matches = matches[:min(limit, len(matches))]
	slices.Sort(matches)
	m.list.RemoveAt(matches)
	for _, i := range slices.Backward(matches) {
		m.want = slices.Delete(m.want, i, i+1)
	}
}

func (m *model) Clone(*rapid.T) {
	old := m.list
	m.list = old.Clone().(*List)
	old.Release()
}

// Encode starts an encoding, or takes the open one a step further.
func (m *model) Encode(t *rapid.T) {
	if m.encoder == nil {
		m.encoder, m.frozen, m.loaded = m.list.Freeze(), slices.Clone(m.want), New()
		return
	}
	encoded, last := m.encoder.Next(nil)
	if err := m.loaded.Load(encoded); err != nil {
		t.Fatal(err)
	}
	if last {
		m.encoder.Close()
		m.encoder = nil
		checkList(t, m.loaded, m.frozen)
	}
}

func (m *model) Check(t *rapid.T) { checkList(t, m.list, m.want) }

func checkList(t *rapid.T, l *List, want [][]byte) {
	if l.Len() != len(want) || !slices.EqualFunc(elements(l), want, bytes.Equal) {
		t.Fatalf("the list of %d elements differs from the model's %d", l.Len(), len(want))
	}
	held, count := 0, 0
	for i := range l.chunks.len() {
		c := l.chunks.at(i)
		if held, count = held+len(c.buf), count+int(c.count); c.count == 0 {
			t.Fatalf("chunk %d is empty", i)
		}
	}
	if held != l.bytes || count != l.Len() {
		t.Fatalf("chunks hold %d elements in %d bytes, the list says %d in %d", count, held, l.Len(), l.bytes)
	}
}

func TestAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{list: New()}
		t.Repeat(rapid.StateMachineActions(m))
		for m.encoder != nil {
			m.Encode(t)
		}
	})
}

func filled(n, size int) *List {
	l, elem := New(), make([]byte, size)
	for range n {
		l.Push(Right, elem)
	}
	return l
}

func TestSteadyQueueDoesNotAllocate(t *testing.T) {
	for _, size := range []int{3, 100, 20000} {
		for _, depth := range []int{0, 5, 500} {
			l, elem := filled(depth, size), make([]byte, size)
			allocations := allocs.PerRun(t, 1, func() {
				for range 2000 {
					l.Push(Left, elem)
					if l.Drop(Right, 1); l.Len() == 0 {
						l.Release()
						l = New()
					}
				}
			})
			if allocations > 0 {
				t.Errorf("%d elements of %d bytes: %v allocations", depth, size, allocations)
			}
		}
	}
}

func TestMemory(t *testing.T) {
	for size, limit := range map[int]int{16: 19, 100: 104, 1000: 1040, 5000: 5200} {
		n := 10_000_000 / size
		l := filled(n, size)
		if l.Size() > n*limit {
			t.Errorf("an element of %d bytes takes %d", size, l.Size()/n)
		}
		l.Drop(Left, n-1)
		for range 1000 {
			l.Move(Left, l, Right)
			l.Push(Right, l.Clone().(*List).Peek(Left))
			l.Drop(Left, 1)
		}
		if l.Size() > 1000+4*size {
			t.Errorf("a drained queue of %d-byte elements holds %d bytes", size, l.Size())
		}
	}
}

func TestLongCloneIsIndependent(t *testing.T) {
	const n, size = 2000, 1000
	l, other := filled(n, size), bytes.Repeat([]byte("x"), size)
	clone := l.Clone().(*List)
	for i := range n / 100 {
		l.Set(100*i, other)
		l.Insert(100*i+50, other)
		l.Drop(Right, 1)
		l.Push(Right, other)
	}
	for range n { // reuses whatever buffers the list gives up
		l.Drop(Left, 1)
		l.Push(Right, other)
	}
	if clone.Len() != n {
		t.Fatalf("the clone has %d elements", clone.Len())
	}
	for elem := range clone.From(0) {
		if !bytes.Equal(elem, make([]byte, size)) {
			t.Fatal("the clone has changed")
		}
	}
}

func TestInsertsAtOnePlaceStayPacked(t *testing.T) {
	l := filled(1000, 100)
	for range 5000 {
		l.Insert(int(l.chunks.at(0).count), make([]byte, 100))
	}
	if l.Size() > 6000*150 {
		t.Errorf("6,000 elements take %d bytes in %d chunks", l.Size(), l.chunks.len())
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte("\x01a\x01\x00\x00"))
	f.Add([]byte("\x81\x00a\x00\x81"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Add([]byte("\x01a\x01\x00\x00" + trailerMarker + "\x07\x00\x00\x00\x01\x00\x00\x00\x09\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		l := New()
		if err := l.Load(encoded); err != nil {
			if !errors.Is(err, value.ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		if bytes.Contains(encoded, []byte(trailerMarker)) { // Move takes no arrival along
			if again := reload(t, l); again.Len() != l.Len() || again.FindOldestArrival() != l.FindOldestArrival() {
				t.Fatalf("%q does not survive another encoding", encoded)
			}
			return
		}
		rebuilt := New()
		for l.Len() > 0 {
			l.Move(Right, rebuilt, Left)
		}
		var again []byte
		for encoder, last := rebuilt.Freeze(), false; !last; {
			again, last = encoder.Next(again)
		}
		if !bytes.Equal(again, encoded) {
			t.Fatalf("loaded %q, encoded %q", encoded, again)
		}
	})
}

func BenchmarkQueue(b *testing.B) {
	l, elem := filled(1000, 100), make([]byte, 100)
	for b.Loop() {
		l.Push(Left, elem)
		l.Peek(Right)
		l.Drop(Right, 1)
	}
}

func BenchmarkHandOff(b *testing.B) {
	elem := make([]byte, 100)
	for b.Loop() {
		l := New()
		l.Push(Left, elem)
		l.Drop(Right, 1)
		l.Release()
	}
}

func BenchmarkIndexOfMillion(b *testing.B) {
	l := filled(1e6, 16)
	for i := 0; b.Loop(); i += 7919 {
		l.At(i % l.Len())
	}
}

func BenchmarkFreezeFiveMillion(b *testing.B) {
	l := filled(5e6, 100)
	for b.Loop() {
		l.Freeze().Close()
	}
}
