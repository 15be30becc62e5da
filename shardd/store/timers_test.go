package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"sluice/router/slot"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/stream"
)

// A fieldModel maps keys to their fields' expiry times, 0 being never.
type fieldModel map[string]map[string]int64

func readFields(s *Slot) fieldModel {
	model := fieldModel{}
	for key, r := range s.keys.Records {
		if h, isHash := r.Object.(*hash.Hash); isHash {
			model[string(key)] = map[string]int64{}
			for field := range h.Keys {
				model[string(key)][string(field)] = h.GetExpiry(field)
			}
		}
	}
	return model
}

// changeRandomKey applies one random write to both the slot and the model.
func (model fieldModel) changeRandomKey(r *rand.Rand, s *Slot) {
	key, other := fmt.Append(nil, r.IntN(8)), fmt.Append(nil, r.IntN(8))
	item, found := s.Edit(key)
	h, isHash := item.Value.(*hash.Hash)
	switch choice := r.IntN(100); {
	case choice == 0:
		s.Clear()
		clear(model)
	case choice < 8:
		s.SetString(key, other, 0)
		delete(model, string(key))
	case choice < 16:
		s.Delete(key)
		delete(model, string(key))
	case choice < 30 && found && isHash && string(key) != string(other):
		s.Rename(key, other)
		model[string(other)] = model[string(key)]
		delete(model, string(key))
	default:
		if !isHash {
			h, model[string(key)] = hash.New(), map[string]int64{}
			s.SetValue(key, h, 0)
		}
		for range []int{1, 3, 700}[r.IntN(21)/10] {
			field, expires := fmt.Append(nil, r.IntN(2000)), int64(0)
			if h.Delete(field); r.IntN(50) > 0 {
				expires = s.keyspace.Now + r.Int64N(60)
				h.SetExpiry(field, expires)
			}
			h.Set(field, slices.Repeat(other, 50))
			model[string(key)][string(field)] = expires
		}
		s.Changed(key)
	}
}

func (model fieldModel) isEqual(other fieldModel) bool {
	return maps.EqualFunc(model, other, maps.Equal)
}

// The model loses fields only through OnExpireFields, as a replay of the journal does.
func TestFieldExpiryMatchesItsReports(t *testing.T) {
	r, k, model := rand.New(rand.NewPCG(1, 1)), New(), fieldModel{}
	k.Now = 1000
	k.SetOwned(0, true)
	k.OnExpireFields = func(_ slot.ID, key []byte, fields [][]byte) {
		for _, field := range fields {
			if expires := model[string(key)][string(field)]; expires == 0 || expires >= k.Now {
				t.Fatalf("field %s expired at %d instead of after %d", field, k.Now, expires)
			}
			delete(model[string(key)], string(field))
		}
		if len(model[string(key)]) == 0 {
			delete(model, string(key))
		}
	}
	for range 100 {
		expected, capture := readFields(k.Slot(0)), k.Capture(&k.owned)
		for range 15 {
			model.changeRandomKey(r, k.Slot(0))
			if k.Now += r.Int64N(5); r.IntN(3) == 0 {
				k.Expire(r.IntN(300))
			}
		}
		loaded := New()
		loaded.SetOwned(0, true)
		for done := false; !done; {
			var chunk []byte
			if chunk, done = capture.Next(nil, 1000); loaded.Load(chunk) != nil {
				t.Fatal("cannot load the capture")
			}
		}
		capture.Close()
		if !model.isEqual(readFields(k.Slot(0))) || !expected.isEqual(readFields(loaded.Slot(0))) || k.Size() != k.Slot(0).Size() {
			t.Fatalf("the keyspace, its capture or its size is wrong at time %d", k.Now)
		}
		var hashCount int64
		for _, fields := range model {
			hashCount += min(slices.Max(slices.Collect(maps.Values(fields))), 1)
		}
		if byDatabase, _ := k.DescribeExpiries(); byDatabase[0].HashCount != hashCount {
			t.Fatalf("%d hashes have a field that expires, expected %d", byDatabase[0].HashCount, hashCount)
		}
		expectOnlyPersistentFields(t, loaded)
	}
	expectOnlyPersistentFields(t, k)
}

// expectOnlyPersistentFields lets active expiry run past every field's time.
func expectOnlyPersistentFields(t *testing.T, k *Keyspace) {
	for k.Now = 1 << 40; k.Expire(100); {
	}
	for key, fields := range readFields(k.Slot(0)) {
		if len(fields) == 0 || slices.Max(slices.Collect(maps.Values(fields))) != 0 {
			t.Fatalf("key %s keeps the fields %v", key, fields)
		}
	}
	if k.NextExpiry() != 0 || k.Slot(0).timers != nil {
		t.Fatalf("a timer remains for %d", k.NextExpiry())
	}
}

func TestEarliestWakeFiresOnce(t *testing.T) {
	k, wakeTimes := New(), []int64{}
	k.SetOwned(0, true)
	k.OnWake = func(slot.ID, []byte) { wakeTimes = append(wakeTimes, k.Now) }
	for _, key := range []string{"kept", "deleted"} {
		k.Slot(0).SetValue([]byte(key), stream.New(), 0)
		for _, due := range []int64{7, 5, 9} {
			k.Slot(0).ScheduleWake([]byte(key), due)
		}
	}
	k.Slot(0).Delete([]byte("deleted"))
	for ; k.Now < 12; k.Now++ {
		k.Expire(10)
		if byDatabase, _ := k.DescribeExpiries(); byDatabase[0].HashCount != 0 {
			t.Fatalf("a stream's timer counts as %d hashes", byDatabase[0].HashCount)
		}
	}
	if !slices.Equal(wakeTimes, []int64{6}) {
		t.Errorf("woken at %v", wakeTimes)
	}
}
