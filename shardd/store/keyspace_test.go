package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"sluice/e2e/allocs"
	"sluice/router/slot"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
)

func keyOf(n int) []byte { return fmt.Appendf(nil, "key:%012d", n) }

func everySlot() *slot.Set {
	slots := new(slot.Set)
	slots.AddRange(0, slot.Count-1)
	return slots
}

func newOwner() *Keyspace {
	k := New()
	k.Now = 1000
	for id := range everySlot().All() {
		k.SetOwned(id, true)
	}
	return k
}

func slotOf(db int, key []byte) slot.ID {
	if db == 0 {
		return slot.ForKey(key)
	}
	return slot.ForDatabase(db)
}

func (k *Keyspace) fill(db, n int) *Keyspace {
	for i := range n {
		key := keyOf(i)
		k.Slot(slotOf(db, key)).SetString(key, key, 0)
	}
	return k
}

func listOf(n int) *list.List {
	l := list.New()
	for range n {
		l.Push(list.Right, []byte("job"))
	}
	return l
}

func TestKeysExpireAfterTheirTimeEvenIfNeverRead(t *testing.T) {
	k := newOwner()
	s, gone := k.Slot(7), 0
	k.OnExpire = func(_ slot.ID, key []byte) {
		if _, found := s.Get(key); !found {
			gone++
		}
	}
	for i := range 1000 {
		s.SetString(keyOf(i), nil, 2000)
	}
	if k.Now = 2000; k.Expire(10) || gone != 0 || k.NextExpiry() != 2001 {
		t.Fatalf("at their time: %d gone, next at %d", gone, k.NextExpiry())
	}
	k.Now, k.Replaying = 2001, true
	if _, found := s.Get(keyOf(0)); !found || k.Expire(10) {
		t.Fatal("a key expired during replay")
	}
	if k.Replaying = false; !k.Expire(10) || gone != 10 {
		t.Fatalf("a limit of 10 freed %d", gone)
	}
	for k.Expire(100) {
	}
	if gone != 1000 || k.Size() != 0 || k.NextExpiry() != 0 {
		t.Fatalf("%d gone, %d bytes left, next at %d", gone, k.Size(), k.NextExpiry())
	}
}

func TestSlotThatIsNotOwnedIsLeftAlone(t *testing.T) {
	k := newOwner()
	k.Slot(7).SetString([]byte("hidden"), nil, 2000)
	k.Slot(7).SetValue([]byte("queue"), listOf(1), 0)
	k.SetOwned(7, false)
	k.Now = 3000
	k.Expire(10)
	k.Keys(0, func(key []byte) { t.Errorf("Keys gave %q", key) })
	cursor := k.Scan(0, 0, 10, func(key []byte, _ value.Kind) { t.Errorf("Scan gave %q", key) })
	if keys, _ := k.Counts(0); keys != 0 || cursor != 7<<32 || k.Slot(7).Len() != 2 {
		t.Fatalf("%d keys counted, cursor %#x, %d keys held", keys, cursor, k.Slot(7).Len())
	}
	k.SetOwned(7, true)
	k.Expire(10)
	if keys, expiring := k.Counts(0); keys != 1 || expiring != 0 {
		t.Fatalf("once owned: %d keys, %d expiring", keys, expiring)
	}
}

func TestScanAndKeysCoverEverySlot(t *testing.T) {
	const n = 3000
	k := newOwner().fill(0, n).fill(1, n)
	for db := range 2 {
		visits := map[string]int{}
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			cursor = k.Scan(db, cursor, 10, func(key []byte, _ value.Kind) { visits[string(key)]++ })
		}
		k.Keys(db, func(key []byte) { visits[string(key)]++ })
		for i := range n {
			if got := visits[string(keyOf(i))]; got != 2 {
				t.Fatalf("database %d: key %d was visited %d times", db, i, got)
			}
		}
	}
}

func TestRandomKeyIsFairAndSkipsExpiredKeys(t *testing.T) {
	k := newOwner()
	for i, id := range []slot.ID{0, 200, 200, 200, 200, 200, 201, slot.HashCount - 1} {
		k.Slot(id).SetString(keyOf(i), nil, 0)
		k.Slot(id).SetString(keyOf(-1-i), nil, 1)
	}
	r, drawn := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range 8000 {
		key, _ := k.RandomKey(0, r)
		drawn[string(key)]++
	}
	for i := range 8 {
		if n := drawn[string(keyOf(i))]; n < 850 || n > 1150 || len(drawn) != 8 {
			t.Fatalf("drawn: %v", drawn)
		}
	}
}

func TestQueueThatComesAndGoesAllocatesNothing(t *testing.T) {
	k, key := newOwner(), []byte("queue")
	s := k.Slot(1)
	allocations := allocs.PerRun(t, 100, func() {
		s.SetValue(key, listOf(1), 5000)
		s.Changed(key)
		item, _ := s.Edit(key)
		item.Value.(*list.List).Drop(list.Left, 1)
		s.Changed(key)
	})
	if allocations != 0 || s.Len() != 0 {
		t.Fatalf("%v allocations, %d keys left", allocations, s.Len())
	}
}

func TestLargeValuesAreNotCopiedForACapture(t *testing.T) {
	k, from, to := newOwner(), []byte("from"), []byte("to")
	s := k.Slot(1)
	s.SetString(from, make([]byte, 1<<20), 0)
	before, _ := s.Get(from)
	c := k.Capture(everySlot())
	defer c.Close()
	s.Rename(from, to)
	if after := s.EditString(to, 5, 6); &after[0] != &before.Str[0] || c.Pending() != 0 {
		t.Fatalf("the string was copied; %d bytes are pending", c.Pending())
	}
}

// storedChunk must stay readable: snapshots hold the like.
const storedChunk = "\x00\x07\x00\x03\x20" +
	"\x41\x01s\xd0\x07\x00\x00\x00\x00\x00\x00\x02hi" +
	"\x11\x01t\x03\x00\x00\x00\x03ab" +
	"\x12\x01l\x05\x00\x00\x00\x03job\x03" +
	"\x31\x01t\x02\x00\x00\x00\x03c"

func TestStoredFormat(t *testing.T) {
	k := newOwner()
	if err := k.Load([]byte(storedChunk)); err != nil {
		t.Fatal(err)
	}
	expect(t, k, world{{7, "s"}: {str: "hi", expires: 2000}, {7, "t"}: {str: "abc"}, {7, "l"}: {list: []string{"job"}}})
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(storedChunk))
	for kind := range value.Stream + 2 {
		f.Add([]byte{0, 1, 0, 1, 1, flagObject | byte(kind), 1, 'k', 3, 0, 0, 0, 0, 0, 0})
	}
	k, copied := newOwner(), newOwner()
	f.Fuzz(func(t *testing.T, chunk []byte) {
		_ = k.Load(chunk) // whatever it took must be sound
		c := k.Capture(everySlot())
		image, _ := c.Next(nil, 1<<40)
		c.Close()
		if err := copied.Load(image); err != nil || !slices.Equal(k.slotKeys[:], copied.slotKeys[:]) {
			t.Errorf("the keys do not survive a capture: %v", err)
		}
		for id := range everySlot().All() {
			if k.Slot(id).Len() > 0 {
				k.Slot(id).Clear()
				copied.Slot(id).Clear()
			}
		}
		if k.Size() != 0 {
			t.Errorf("%d bytes are left", k.Size())
		}
	})
}

func TestScanStopsAtAForeignSlotAmongEmptyOnes(t *testing.T) {
	k := New()
	for id := range slot.ID(slot.HashCount) {
		k.SetOwned(id, true)
	}
	k.SetOwned(1000, false)
	visit := func(key []byte, _ value.Kind) { t.Errorf("Scan gave %q", key) }
	if stop, end := k.Scan(0, 0, 10, visit), k.Scan(0, 1001<<32, 10, visit); stop != 1000<<32 || end != 0 {
		t.Fatalf("the scans ended at slots %d and %d", stop>>32, end>>32)
	}
}
