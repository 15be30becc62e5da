package list

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/shardd/store/value"
)

// An arrivalModel holds a list beside the exact arrival of each element.
type arrivalModel struct {
	*rand.Rand
	list     *List
	expected []value.Arrival
	now      value.Arrival
	runLimit int
}

func (m *arrivalModel) recordAddition(index, count int, arrival value.Arrival) {
	m.list.SetArrival(index, count, arrival, m.runLimit)
	m.expected = slices.Insert(m.expected, index, slices.Repeat([]value.Arrival{arrival}, count)...)
}

func (m *arrivalModel) recordDrop(end End, count int) {
	index := int(end) * (len(m.expected) - count)
	m.expected = slices.Delete(m.expected, index, index+count)
}

func (m *arrivalModel) step(t *rapid.T) {
	l, end, length := m.list, End(m.IntN(2)), len(m.expected)
	element := make([]byte, []int{1, 1, 300, maxPacked + 1}[m.IntN(4)])
	switch operation := m.IntN(16); {
	case operation < 9 || length == 0:
		count := 1 + m.IntN(3)
		for range count {
			l.Push(end, element)
		}
		m.recordAddition(int(end)*length, count, m.now)
	case operation == 9:
		count := 1 + m.IntN(min(length, 9))
		l.Drop(end, count)
		m.recordDrop(end, count)
	case operation == 10:
		to := End(m.IntN(2))
		l.Move(end, l, to)
		m.recordDrop(end, 1)
		m.recordAddition(int(to)*(length-1), 1, m.now)
	case operation == 11:
		index := m.IntN(length + 1)
		l.Insert(index, element)
		m.recordAddition(index, 1, m.now)
	case operation == 12:
		indexes := slices.Compact(slices.Sorted(slices.Values([]int{m.IntN(length), m.IntN(length), m.IntN(length)})))
		l.RemoveAt(indexes)
		for _, index := range slices.Backward(indexes) {
			m.expected = slices.Delete(m.expected, index, index+1)
		}
	case operation == 13:
		l.Set(m.IntN(length), element)
	case m.IntN(30) == 0:
		m.list = l.Clone().(*List)
		l.Release()
	case m.IntN(29) == 0:
		m.list = reload(t, l)
	}
}

func reload(t rapid.TB, l *List) *List {
	loaded, encoder := New(), l.Freeze()
	defer encoder.Close()
	for last := false; !last; {
		var encoded []byte
		encoded, last = encoder.Next(nil)
		if err := loaded.Load(encoded); err != nil {
			t.Fatal(err)
		}
	}
	return loaded
}

func TestArrivalsAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &arrivalModel{Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), list: New(), now: 1_800_000_000}
		m.runLimit = rapid.SampledFrom([]int{MaxRunCount, MaxRunCount, 0, 4, 20}).Draw(t, "runLimit")
		maxInterval := rapid.SampledFrom([]int{2, 20, 5000}).Draw(t, "maxInterval")
		for range 400 {
			m.now += value.Arrival(m.IntN(maxInterval))
			m.step(t)
		}
		for len(m.expected) > 0 {
			actual, expected := m.list.FindOldestArrival(), slices.Min(m.expected)
			if actual > expected || m.runLimit == MaxRunCount && expected-actual > (m.now-expected)/120 {
				t.Fatalf("the oldest of %d elements is %d s old, expected %d s", len(m.expected), m.now-actual, m.now-expected)
			}
			if runCount := len(m.list.getRuns()); runCount > m.runLimit {
				t.Fatalf("%d runs exceed the limit of %d", runCount, m.runLimit)
			}
			end := End(m.IntN(2))
			m.list.Drop(end, 1)
			m.recordDrop(end, 1)
		}
		if m.list.extension != nil {
			t.Fatal("an empty list keeps its extension")
		}
	})
}

func TestRunCountGrowsLogarithmically(t *testing.T) {
	const start, duration = 1_800_000_000, 200_000
	l := New()
	for second := range duration {
		l.Push(Left, nil)
		l.SetArrival(0, 1, value.Arrival(start+second), MaxRunCount)
	}
	if runCount := len(l.getRuns()); runCount > 1600 {
		t.Errorf("%d s of pushes take %d runs", duration, runCount)
	}
	for age := duration; age > 0; age-- {
		if actual := start + duration - int(l.GetArrival(Right)); actual < age || actual > age+age/120 {
			t.Fatalf("the age is %d s, expected %d s", actual, age)
		}
		l.Drop(Right, 1)
	}
}

func TestArrivalKeepsListInItsSizeClass(t *testing.T) {
	if size := reflect.TypeFor[List]().Size(); size != listOverhead {
		t.Errorf("a List takes %d bytes, expected %d", size, listOverhead)
	}
}
