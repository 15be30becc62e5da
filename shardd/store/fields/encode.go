package fields

import (
	"sluice/shardd/store/dict"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// The stored format. A packed table is one chunk, with its pairs in their order,
// and a spread one is any number:
//
//	chunk = (0 | 1) { field(key) field(value) }
//	      | 2 (a chunk of a dict.Dict)
//	field = uvarint(length) bytes
//
// A packed table starts with 1 if its owner flagged it: see Hash.Freeze and Set.Freeze.
const (
	formPacked byte = iota
	formFlagged
	formSpread
)

// Encode starts to encode the table as it is now.
func (t *Table) Encode(flagged bool) value.Encoder {
	if t.spread != nil {
		return spreadEncoder{t.spread.Freeze()}
	}
	chunk := spare.Bytes(1 + t.PackedBytes())[:1]
	chunk[0] = formPacked
	if flagged {
		chunk[0] = formFlagged
	}
	for key, val := range t.Pairs {
		chunk = dict.AppendField(dict.AppendField(chunk, key), val)
	}
	return &packedEncoder{chunk}
}

type packedEncoder struct{ chunk []byte }

func (e *packedEncoder) Next(dst []byte) (out []byte, last bool) {
	return append(dst, e.chunk...), true
}

func (e *packedEncoder) Close() {
	spare.Free(e.chunk)
	e.chunk = nil
}

type spreadEncoder struct{ value.Encoder }

func (e spreadEncoder) Next(dst []byte) (out []byte, last bool) {
	return e.Encoder.Next(append(dst, formSpread))
}

// Decode adds an encoder's next chunk, and reports whether it is that of a flagged packed table.
func (t *Table) Decode(chunk []byte) (flagged bool, err error) {
	switch {
	case len(chunk) == 0 || t.packed.count > 0:
	case chunk[0] == formSpread:
		t.Spread()
		return false, t.spread.Load(chunk[1:])
	case chunk[0] <= formFlagged && t.spread == nil:
		return chunk[0] == formFlagged, t.decodePacked(chunk[1:])
	}
	return false, value.ErrCorrupt
}

// VisitChunk passes on the pairs of an encoder's chunk, without building a table.
func VisitChunk(chunk []byte, visit func(key, val []byte)) error {
	if len(chunk) == 0 || chunk[0] > formSpread {
		return value.ErrCorrupt
	}
	pairs, ok := chunk[1:], true
	if chunk[0] == formSpread {
		_, pairs, ok = dict.CutPlan(pairs)
	}
	for ok && len(pairs) > 0 {
		var val []byte
		key, rest, _ := dict.CutField(pairs)
		if val, pairs, ok = dict.CutField(rest); ok {
			visit(key, val)
		}
	}
	if !ok {
		return value.ErrCorrupt
	}
	return nil
}

func (t *Table) decodePacked(pairs []byte) error {
	t.packed.grow(min(len(pairs), maxPackedBytes))
	for len(pairs) > 0 {
		key, rest, _ := dict.CutField(pairs)
		val, rest, ok := dict.CutField(rest)
		if _, repeated := t.Get(key); !ok || repeated || !t.takes(key, val) {
			return value.ErrCorrupt
		}
		t.packed.insert(t.Len(), key, val)
		pairs = rest
	}
	return nil
}
