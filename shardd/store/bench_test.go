package store

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"sluice/shardd/store/value"
)

const benchKeys = 1_000_000

// inBothLayouts runs a benchmark with the keys spread over the hash slots, and all in one slot.
func inBothLayouts(b *testing.B, run func(b *testing.B, db int)) {
	b.Helper()
	b.Run("spread", func(b *testing.B) { run(b, 0) })
	b.Run("together", func(b *testing.B) { run(b, 1) })
}

func randomKey(key []byte, n int) []byte {
	key = strconv.AppendInt(key[:3], int64(1e12+rand.IntN(n)), 10)
	key[3] = ':'
	return key
}

func perKey(b *testing.B) {
	b.Helper()
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/benchKeys, "ns/key")
}

func BenchmarkGet(b *testing.B) {
	inBothLayouts(b, func(b *testing.B, db int) {
		k, key := newOwner().fill(db, benchKeys), keyOf(0)
		for b.Loop() {
			key = randomKey(key, benchKeys)
			k.Slot(slotOf(db, key)).Get(key)
		}
	})
}

func BenchmarkGetPrefetched(b *testing.B) {
	inBothLayouts(b, func(b *testing.B, db int) {
		k := newOwner().fill(db, benchKeys)
		var keys [16][]byte
		for i := range keys {
			keys[i] = keyOf(0)
		}
		for i := 0; b.Loop(); i = (i + 1) % len(keys) {
			if i == 0 {
				for _, key := range keys {
					k.Prefetch(slotOf(db, randomKey(key, benchKeys)), key)
				}
				k.Warm()
			}
			k.Slot(slotOf(db, keys[i])).Get(keys[i])
		}
	})
}

func BenchmarkSetOrDelete(b *testing.B) {
	inBothLayouts(b, func(b *testing.B, db int) {
		k, key := newOwner().fill(db, benchKeys/2), keyOf(0)
		for b.Loop() {
			key = randomKey(key, benchKeys)
			if s := k.Slot(slotOf(db, key)); !s.Delete(key) {
				s.SetString(key, key, 0)
			}
		}
	})
}

func BenchmarkCapture(b *testing.B) {
	inBothLayouts(b, func(b *testing.B, db int) {
		k := newOwner().fill(db, benchKeys)
		var chunk []byte
		for b.Loop() {
			c := k.Capture(everySlot())
			for done := false; !done; {
				chunk, done = c.Next(chunk[:0], value.ChunkSize)
			}
			c.Close()
		}
		perKey(b)
	})
}

func BenchmarkLoad(b *testing.B) {
	inBothLayouts(b, func(b *testing.B, db int) {
		image, _ := newOwner().fill(db, benchKeys).Capture(everySlot()).Next(nil, 1<<30)
		for b.Loop() {
			if err := New().Load(image); err != nil {
				b.Fatal(err)
			}
		}
		perKey(b)
	})
}
