// Package hash is Redis's hash type. A hash keeps its fields in the order of
// their arrival at least for as long as Redis does.
package hash

import (
	"sluice/shardd/store/dict"
	"sluice/shardd/store/fields"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// Redis gives up the order at the first long field or value. A job's hash
// usually has one, and is far smaller packed, so it stays packed within limits.
const (
	maxShort      = 64
	maxWithLong   = 64       // fields
	maxBytesMoved = 16 << 10 // by a change to a packed hash that has long ones
)

// A Hash is a value.Value. Its table is flagged once it has had a long field or value.
type Hash struct {
	fields.Table
	expiries *zset.Set // the fields that have an expiry, scored by it; nil if none has
}

var unused spare.Pool[*Hash]

// New returns an empty hash.
func New() *Hash {
	if h, ok := unused.Get(); ok {
		return h
	}
	return new(Hash)
}

// Kind returns value.Hash.
func (h *Hash) Kind() value.Kind { return value.Hash }

// Encoding returns the name of the form that Redis would give the hash.
func (h *Hash) Encoding() string {
	switch {
	case !h.Packed() || h.IsFlagged():
		return "hashtable"
	case h.expiries != nil:
		return "listpackex"
	}
	return "listpack"
}

// Size estimates the memory held.
func (h *Hash) Size() int {
	if h.expiries != nil {
		return h.Table.Size() + h.expiries.Size()
	}
	return h.Table.Size()
}

// Delete removes a field with its expiry, and reports whether it was there.
func (h *Hash) Delete(field []byte) bool {
	h.ClearExpiry(field)
	return h.Table.Delete(field)
}

// Set stores a field, and reports whether it is new. The field keeps its expiry.
func (h *Hash) Set(field, val []byte) (added bool) {
	if len(field) > maxShort || len(val) > maxShort {
		h.SetFlagged(true)
	}
	added = h.Table.Set(field, val)
	if h.IsFlagged() && (h.Len() > maxWithLong || h.PackedBytes() > maxBytesMoved) {
		h.Spread()
	}
	return added
}

// SetAll stores fields and values in turn, and returns how many are new.
func (h *Hash) SetAll(pairs [][]byte) (added int) {
	before := h.Len()
	fill := func() {
		for i := 0; i < len(pairs); i += 2 {
			h.Set(pairs[i], pairs[i+1])
		}
	}
	if h.Packed() && len(pairs)/2 > fields.MaxPacked {
		var plan dict.Plan
		for i := 0; i < len(pairs); i += 2 {
			plan.Add(pairs[i], pairs[i+1])
		}
		h.SpreadFor(plan, fill)
	} else {
		fill()
	}
	return h.Len() - before
}

// Clone returns an independent copy.
func (h *Hash) Clone() value.Value {
	clone := &Hash{Table: h.Copy()}
	if h.expiries != nil {
		clone.expiries = h.expiries.Clone().(*zset.Set)
	}
	return clone
}

// Freeze encodes the hash as a fields.Table, and then any expiries.
func (h *Hash) Freeze() value.Encoder {
	if h.expiries != nil {
		return &expiringEncoder{table: h.Encode(h.IsFlagged()), expiries: h.expiries.Freeze()}
	}
	return h.Encode(h.IsFlagged())
}

// Load adds an encoder's next chunk.
func (h *Hash) Load(chunk []byte) error {
	if expiries, isExpiries := CutExpiries(chunk); isExpiries {
		return h.loadExpiries(expiries)
	}
	flagged, err := h.Decode(chunk)
	h.SetFlagged(flagged)
	return err
}

// Release recycles the hash.
func (h *Hash) Release() {
	h.Reset()
	h.releaseExpiries()
	unused.Put(h)
}
