package hyperloglog

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func buildSketch(t *testing.T, from, to int) Sketch {
	s := AppendEmpty(nil)
	for i := from; i < to; i++ {
		var ok bool
		if s, _, ok = s.Add([]byte(strconv.Itoa(i))); !ok {
			t.Fatalf("element %d corrupted the sketch", i)
		}
	}
	return s
}

func TestEstimateIsWithinThreeStandardErrors(t *testing.T) {
	for _, size := range []int{0, 1, 100, 1000, 5000, 200_000} {
		var union Union
		union.Add(buildSketch(t, 0, size*2/3))
		union.Add(buildSketch(t, size/3, size))
		count, _ := buildSketch(t, 0, size).Count()
		stored, _ := union.Store(AppendEmpty(nil)).Count()
		if math.Abs(float64(count)-float64(size)) > 3*0.0081*float64(size) || union.Count() != count || stored != count {
			t.Errorf("size %d: count %d, union %d, stored union %d", size, count, union.Count(), stored)
		}
	}
}

// Neighboring registers of equal rank make Store split and join many runs.
func TestResumedSearchGivesTheSameEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		expected, union := AppendEmpty(nil), Union{}
		for range r.IntN(60) {
			expected, _, _ = expected.raiseSparse(r.IntN(60), uint8(1+r.IntN(2)), new(sparseCursor))
		}
		union.Add(expected)
		for range r.IntN(60) {
			union.registers[r.IntN(60)] = 2
		}
		actual := union.Store(bytes.Clone(expected))
		for index, rank := range union.registers[:60] {
			expected, _, _ = expected.raiseSparse(index, rank, new(sparseCursor))
		}
		if expected.InvalidateCache(); !bytes.Equal(actual, expected) {
			t.Fatalf("got %x, expected %x", actual, expected)
		}
	}
}

func TestSkippedRunsEndBeforeTheIndex(t *testing.T) {
	for _, size := range []int{30, 300, 1200} {
		s, firstByOffset := buildSketch(t, 0, size), map[int]int{}
		for offset, first := HeaderSize, 0; offset < len(s); {
			_, length, opSize := s.decodeRun(offset)
			firstByOffset[offset-HeaderSize] = first
			offset, first = offset+opSize, first+length
		}
		for index := 0; index < registerCount; index += 7 {
			cursor := s.skipRuns(sparseCursor{}, index)
			_, length, _ := s.decodeRun(HeaderSize + cursor.offset)
			if cursor.first != firstByOffset[cursor.offset] || (cursor.offset > 0 && cursor.first+length > index) {
				t.Fatalf("size %d, index %d: cursor %+v", size, index, cursor)
			}
		}
	}
}

func FuzzSparseRegisters(f *testing.F) {
	f.Add([]byte("\x7f\xff"), []byte("a"))
	f.Add([]byte("\x80\x00\x7f"), []byte("b"))
	f.Fuzz(func(t *testing.T, registers, element []byte) {
		s := AppendEmpty(nil)[:HeaderSize]
		s = append(s, registers...)
		_, validBefore := s.Count()
		s, _, added := s.Add(element)
		if _, validAfter := s.Count(); validBefore && (!added || !validAfter) {
			t.Errorf("adding %q corrupted %x", element, registers)
		}
	})
}
