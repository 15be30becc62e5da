package zset

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/shardd/store/value"
)

func reload(t rapid.TB, s *Set) *Set {
	loaded, encoder := New(), s.Freeze()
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
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		maxInterval := rapid.SampledFrom([]int{2, 100, 100_000}).Draw(t, "maxInterval")
		padding := strings.Repeat("x", rapid.SampledFrom([]int{0, 0, 900, 12_000}).Draw(t, "padding"))
		s, expected, now := New(), map[string]value.Arrival{}, value.Arrival(1_800_000_000)
		check := func(actual, exact value.Arrival) {
			if actual > exact || exact-actual > (now-exact)/250 {
				t.Fatalf("the age is %d s, expected %d s", now-actual, now-exact)
			}
		}
		for range 300 {
			now += value.Arrival(random.IntN(maxInterval))
			number := random.IntN(400)
			member := strconv.Itoa(number) + padding[:len(padding)*(number%5)/4]
			switch operation := random.IntN(400); {
			case operation == 0:
				s = reload(t, s)
			case operation == 1:
				s = s.Clone().(*Set)
			case operation < 40 && s.Len() > 0:
				check(s.FindOldestArrival(), slices.Min(slices.Collect(maps.Values(expected))))
			case operation < 100:
				s.Remove([]byte(member))
				delete(expected, member)
			default:
				if s.PutWithArrival(s.Find([]byte(member)), []byte(member), random.Float64(), now); expected[member] == 0 {
					expected[member] = now
				}
			}
		}
		for s.Len() > 0 {
			rank := random.IntN(s.Len())
			member, _ := s.At(rank)
			check(s.FindOldestArrivalIn(rank, rank+1), expected[string(member)])
			delete(expected, string(member))
			if s.RemoveRange(rank, rank+1); s.Len()%16 == 1 {
				check(s.FindOldestArrival(), slices.Min(slices.Collect(maps.Values(expected))))
			}
		}
	})
}

func TestChunkWithoutArrivalsLoads(t *testing.T) {
	s := New()
	if err := s.Load([]byte("\x01" + "\x00\x00\x00\x00\x00\x00\xf0\x3f" + "\x03job")); err != nil {
		t.Fatal(err)
	}
	if score, _ := s.Score([]byte("job")); score != 1 || !s.Wide() || s.FindOldestArrival() != 0 {
		t.Errorf("the score is %v and the arrival %d, expected 1 and 0", score, s.FindOldestArrival())
	}
}

func TestArrivalsTakeNoMemory(t *testing.T) {
	for structure, expected := range map[reflect.Type]uintptr{
		reflect.TypeFor[Set](): setOverhead, reflect.TypeFor[node](): nodeSize, reflect.TypeFor[entry](): entrySize,
	} {
		if structure.Size() != expected {
			t.Errorf("%v takes %d bytes, expected %d", structure, structure.Size(), expected)
		}
	}
}
