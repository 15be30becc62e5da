package dict

import (
	"encoding/binary"

	"sluice/shardd/store/value"
)

// A chunk is a Plan and then any number of entries. This is a stored format:
//
//	chunk = plan { field(key) field(value) }
//	plan  = uvarint(entries) uvarint(bytes)
//	field = uvarint(length) bytes

// Append appends the plan's encoding.
func (p Plan) Append(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(dst, p.Entries), p.Bytes)
}

// CutPlan decodes the plan that b starts with.
func CutPlan(b []byte) (p Plan, rest []byte, ok bool) {
	for _, number := range []*uint64{&p.Entries, &p.Bytes} {
		var n int
		if *number, n = binary.Uvarint(b); n <= 0 {
			return Plan{}, nil, false
		}
		b = b[n:]
	}
	return p, b, true
}

// AppendField appends bytes after their length.
func AppendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// CutField decodes the field that b starts with.
func CutField(b []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(b)
	if n <= 0 || length > uint64(len(b)-n) {
		return nil, nil, false
	}
	return b[n:][:length], b[n:][length:], true
}

// Freeze starts to encode the keys and values as they are now. The table may
// change while the Encoder is open, but must not be moved or overwritten.
func (d *Dict) Freeze() value.Encoder {
	e := &encoder{dict: d, plan: d.Plan()}
	e.walk.Saver = e
	d.Begin(&e.walk)
	return e
}

type encoder struct {
	dict  *Dict
	walk  Walk
	plan  Plan
	full  [][]byte // runs of saved entries, a chunk's worth each
	saved []byte
}

func (e *encoder) Save(key []byte, r Record) bool {
	if len(e.saved) >= value.ChunkSize {
		e.full, e.saved = append(e.full, e.saved), nil
	}
	e.saved = AppendField(AppendField(e.saved, key), r.Val)
	return len(e.saved) < value.ChunkSize
}

func (e *encoder) Next(dst []byte) (out []byte, last bool) {
	dst = e.plan.Append(dst)
	if n := len(e.full) - 1; n >= 0 {
		dst = append(dst, e.full[n]...)
		e.full[n], e.full = nil, e.full[:n]
		return dst, false
	}
	for e.walk.isOpen() && len(e.saved) < value.ChunkSize {
		e.dict.Step(&e.walk)
	}
	dst = append(dst, e.saved...)
	e.saved = e.saved[:0]
	return dst, !e.walk.isOpen()
}

func (e *encoder) Close() { e.dict.End(&e.walk) }

// Load adds the entries of an Encoder's chunk. A key that is there already makes the chunk malformed.
func (d *Dict) Load(chunk []byte) error {
	plan, chunk, ok := CutPlan(chunk)
	if !ok {
		return value.ErrCorrupt
	}
	for len(chunk) > 0 {
		key, rest, _ := CutField(chunk)
		val, rest, ok := CutField(rest)
		if !ok {
			return value.ErrCorrupt
		}
		p := d.FindPlanned(key, plan)
		if p.Found() {
			return value.ErrCorrupt
		}
		d.Put(p, key, val, nil, 0)
		chunk = rest
	}
	return nil
}
