// Package fields is what hashes and sets have in common: a table from bytes to
// bytes that is packed in one buffer, in an order of its owner's choosing, until
// its owner spreads it into a hash table. It never goes back.
package fields

import (
	"math/rand/v2"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/spare"
)

// The most that a packed table takes: a pair that would go beyond spreads it.
const (
	MaxPacked      = 512
	maxPackedBytes = 68 << 10
)

// tableCost estimates the memory of a Table itself, and dictCost that of an empty Dict.
const (
	tableCost = 48
	dictCost  = 160
)

// A Table maps keys to values. Its zero value is empty.
// What it returns is valid until it next changes,
// and may be passed to Delete but not to Set or Insert.
type Table struct {
	packed packed
	spread *dict.Dict // nil while packed
}

// Fields gives the types that embed a table a common way to it.
func (t *Table) Fields() *Table { return t }

// Packed reports whether the table has its small form.
func (t *Table) Packed() bool { return t.spread == nil }

// IsFlagged returns a bit that the owner keeps with a packed table. Spreading clears it.
func (t *Table) IsFlagged() bool { return t.packed.flagged }

// SetFlagged sets the bit that IsFlagged returns.
func (t *Table) SetFlagged(flagged bool) { t.packed.flagged = flagged }

// PackedBytes is how much a change to a packed table may have to move.
func (t *Table) PackedBytes() int { return int(t.packed.used) }

// Len counts the pairs.
func (t *Table) Len() int {
	if t.spread != nil {
		return t.spread.Len()
	}
	return int(t.packed.count)
}

// Size estimates the memory held.
func (t *Table) Size() int {
	if t.spread != nil {
		return tableCost + dictCost + t.spread.Size()
	}
	return tableCost + len(t.packed.buf)
}

// Get returns a key's value.
func (t *Table) Get(key []byte) (val []byte, ok bool) {
	if t.spread != nil {
		return t.spread.Get(key)
	}
	i, val := t.packed.find(key)
	return val, i >= 0
}

// Set stores a pair, last if its key is new, and reports whether it was.
func (t *Table) Set(key, val []byte) (added bool) {
	if t.spread == nil {
		i, old := t.packed.find(key)
		if i < 0 {
			t.Insert(t.Len(), key, val)
			return true
		}
		if t.PackedBytes()+len(val)-len(old) <= maxPackedBytes {
			t.packed.replace(i, val)
			return false
		}
		t.Spread()
	}
	return t.spread.Set(key, val)
}

// Insert makes a new key the i-th of a packed table.
func (t *Table) Insert(i int, key, val []byte) {
	if t.takes(key, val) {
		t.packed.insert(i, key, val)
		return
	}
	t.Spread()
	t.spread.Set(key, val)
}

func (t *Table) takes(key, val []byte) bool {
	return t.packed.count < MaxPacked && t.PackedBytes()+sizeOfField(key)+sizeOfField(val) <= maxPackedBytes
}

// KeyAt returns the i-th key of a packed table.
func (t *Table) KeyAt(i int) []byte {
	key, _ := cutField(t.packed.buf[t.packed.offset(i):])
	return key
}

// Delete removes a key, and reports whether it was there.
func (t *Table) Delete(key []byte) bool {
	if t.spread != nil {
		return t.spread.Delete(key)
	}
	i, _ := t.packed.find(key)
	if i >= 0 {
		t.packed.remove(i)
	}
	return i >= 0
}

// Spread gives the table its large form.
func (t *Table) Spread() {
	if t.spread == nil {
		t.rebuild(dict.Plan{})
	}
}

// SpreadFor spreads a packed table with room for the pairs that fill then sets, which spares it
// growing in many small steps.
func (t *Table) SpreadFor(more dict.Plan, fill func()) {
	t.rebuild(more)
	if fill(); t.Len() < int(more.Entries-more.Entries/8) { // keys came twice
		t.rebuild(dict.Plan{})
	}
}

// Reserve spreads a table that is not empty, with room for about count pairs like those that it has.
func (t *Table) Reserve(count int) {
	var sample dict.Plan
	for key, val := range t.Pairs {
		sample.Add(key, val)
	}
	more := uint64(max(count-t.Len(), 0))
	t.rebuild(dict.Plan{Entries: more, Bytes: more * sample.Bytes / sample.Entries})
}

func (t *Table) rebuild(plan dict.Plan) {
	for key, val := range t.Pairs {
		plan.Add(key, val)
	}
	d := new(dict.Dict)
	d.Reserve(plan)
	for key, val := range t.Pairs {
		d.Set(key, val)
	}
	t.Reset()
	t.spread = d
}

// Pairs yields the keys and values. The table must not change meanwhile.
func (t *Table) Pairs(yield func(key, val []byte) bool) {
	if t.spread != nil {
		t.spread.All()(yield)
		return
	}
	for i := range int(t.packed.count) {
		if !yield(t.packed.at(i)) {
			return
		}
	}
}

// Keys is Pairs without the values.
func (t *Table) Keys(yield func(key []byte) bool) {
	if t.spread != nil {
		t.spread.All()(func(key, _ []byte) bool { return yield(key) })
		return
	}
	for i := 0; i < int(t.packed.count) && yield(t.KeyAt(i)); {
		i++
	}
}

// Scan is dict.Dict's Scan. A packed table is visited whole, whatever the cursor.
func (t *Table) Scan(cursor uint32, count int, visit func(key, val []byte)) uint32 {
	if t.spread != nil {
		return t.spread.Scan(cursor, count, visit)
	}
	for key, val := range t.Pairs {
		visit(key, val)
	}
	return 0
}

// Random returns any pair, with equal chances. There must be one.
func (t *Table) Random(r *rand.Rand) (key, val []byte) {
	if t.spread != nil {
		return t.spread.Random(r)
	}
	return t.packed.at(r.IntN(t.Len()))
}

// Copy returns an independent table.
func (t *Table) Copy() Table {
	if t.spread != nil {
		return Table{spread: t.spread.Clone()}
	}
	return Table{packed: t.packed.copyTo(spare.Bytes(len(t.packed.buf)))}
}

// Reset empties the table and recycles its buffer. An open encoder stays valid.
func (t *Table) Reset() {
	spare.Free(t.packed.buf)
	*t = Table{}
}
