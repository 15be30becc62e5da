package dict

import (
	"encoding/binary"
	"slices"

	"sluice/shardd/store/value"
)

// An entry is the bytes of a segment from the start of one entry on:
//
//	flags, key length, value length, key, value, [expiry], [stamp]
//
// A long key, a long value or an object is stored apart, and the number of its
// ref stands in its place.
type entry []byte

const (
	keyApart = 1 << iota
	valApart
	expiring
	firstWalked

	// walked holds one flag for each open Walk, which is set once that is done with the entry.
	walked = 0xff &^ (firstWalked - 1)
)

const (
	// MaxInline is the longest value that needs no allocation of its own.
	MaxInline    = 240
	maxInlineKey = 127
	stamped      = 0x80 // in the key length's byte

	headerBytes = 3
	refBytes    = 2
	expiryBytes = 8
	stampBytes  = 5
)

// A shape is an entry's header.
type shape struct{ flags, keyLen, valLen uint8 }

func shapeOf(key, val []byte, isObject, expires bool) shape {
	h := shape{0, uint8(len(key)), uint8(len(val))}
	if len(key) > maxInlineKey {
		h.flags, h.keyLen = keyApart, refBytes
	}
	if isObject || len(val) > MaxInline {
		h.flags, h.valLen = h.flags|valApart, refBytes
	}
	if expires {
		h.flags |= expiring
	}
	return h
}

func (h shape) size() int {
	return headerBytes + int(h.keyLen&^stamped) + int(h.valLen) + int(h.flags&expiring)*(expiryBytes/expiring) + int(h.keyLen/stamped)*stampBytes
}

// getUsage returns the entry's share of its segment's buffers, with their usual spare capacity.
func (h shape) getUsage() int {
	const indexShare = 6
	size := h.size()
	return indexShare + size + size/8 + int(h.flags&keyApart+h.flags&valApart/valApart)*refOverhead
}

func (e entry) flags() uint8 { return e[0] }

func (e entry) shape() shape { return shape{e[0] &^ walked, e[1], e[2]} }

func (e entry) keyEnd() int { return headerBytes + int(e[1]&^stamped) }

func (e entry) keyField() []byte {
	end := e.keyEnd()
	return e[headerBytes:end:end]
}

func (e entry) valField() []byte {
	start := e.keyEnd()
	end := start + int(e[2])
	return e[start:end:end]
}

func (e entry) expiryField() []byte { return e[e.keyEnd()+int(e[2]):] }

func (e entry) expires() int64 {
	if e.flags()&expiring == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e.expiryField()))
}

// A ref holds what is stored apart from an entry.
type ref struct {
	bytes    []byte
	object   value.Value
	size     int    // as last counted
	nextFree uint16 // see segment.freeRef
}

const refOverhead = 56

// set stores an object or a copy of b, and returns the change in size.
func (r *ref) set(b []byte, object value.Value) int {
	before := r.size
	if r.object = object; object != nil {
		r.bytes, r.size = nil, object.Size()
		return r.size - before
	}
	if len(b) > cap(r.bytes) || len(b) < cap(r.bytes)/2 {
		r.bytes = nil
	}
	r.bytes = append(r.bytes[:0], b...)
	r.size = cap(r.bytes)
	return r.size - before
}

func (s *segment) ref(field []byte) *ref { return &s.refs[binary.LittleEndian.Uint16(field)] }

// newRef takes an unused ref, and writes its number to a field.
func (s *segment) newRef(field []byte) *ref {
	if s.freeRef == 0 {
		s.refs = append(s.refs, ref{})
		s.freeRef = uint16(len(s.refs))
	}
	binary.LittleEndian.PutUint16(field, s.freeRef-1)
	r := s.ref(field)
	s.freeRef = r.nextFree
	return r
}

// dropRef frees the ref that a field names, and returns its size.
func (s *segment) dropRef(field []byte) int {
	r := s.ref(field)
	size := r.size
	*r = ref{nextFree: s.freeRef}
	s.freeRef = binary.LittleEndian.Uint16(field) + 1
	return size
}

func (s *segment) key(e entry) []byte {
	if e.flags()&keyApart != 0 {
		return s.ref(e[headerBytes:]).bytes
	}
	return e.keyField()
}

func (s *segment) val(e entry) []byte {
	if e.flags()&valApart != 0 {
		return slices.Clip(s.ref(e.valField()).bytes)
	}
	return e.valField()
}

func (s *segment) record(e entry) Record {
	if e.flags()&valApart != 0 {
		r := s.ref(e.valField())
		return Record{slices.Clip(r.bytes), r.object, e.expires()}
	}
	return Record{e.valField(), nil, e.expires()}
}

// overwrite stores what fits the entry's shape, and returns the change in size.
func (s *segment) overwrite(e entry, val []byte, object value.Value, expires int64) (grown int) {
	if e.flags()&valApart != 0 {
		grown = s.ref(e.valField()).set(val, object)
	} else {
		copy(e.valField(), val)
	}
	if expires != 0 {
		binary.LittleEndian.PutUint64(e.expiryField(), uint64(expires))
	}
	if object != nil {
		s.noteDepth(object)
	}
	return grown
}
