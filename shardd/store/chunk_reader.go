package store

import (
	"encoding/binary"
	"fmt"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/value"
)

// A ChunkRecord is a key in a chunk, or one part of a key. Its slices are part of the chunk.
type ChunkRecord struct {
	Destination
	Kind    value.Kind
	Key     []byte
	Expires int64
	// Data is what the kind's Value.Load takes, or the string itself unless isObject is set.
	Data                  []byte
	isObject, isContinued bool
}

// A ChunkReader decodes the records of a chunk.
type ChunkReader struct {
	chunk, rest []byte
	destination Destination
	hasSlot     bool
	hasFailed   bool
}

// NewChunkReader returns a reader at the start of chunk.
func NewChunkReader(chunk []byte) ChunkReader { return ChunkReader{chunk: chunk, rest: chunk} }

// Err returns an error that wraps value.ErrCorrupt if Next has failed.
func (r *ChunkReader) Err() error {
	if !r.hasFailed {
		return nil
	}
	return fmt.Errorf("%w, at byte %d of a chunk of keys", value.ErrCorrupt, len(r.chunk)-len(r.rest))
}

// Next decodes a record, and returns false at the end or at a malformed one.
func (r *ChunkReader) Next(record *ChunkRecord) bool {
	for len(r.rest) > 0 && !r.hasFailed {
		if r.rest[0] == slotTag {
			r.hasFailed = !r.readSlot(r.rest[1:])
			continue
		}
		r.hasFailed = !r.hasSlot || !r.readKey(record, r.rest[0], r.rest[1:])
		return !r.hasFailed
	}
	return false
}

func (r *ChunkReader) readSlot(b []byte) bool {
	if len(b) < 2 || binary.LittleEndian.Uint16(b) >= slot.Count {
		return false
	}
	plan, rest, ok := dict.CutPlan(b[2:])
	if ok {
		r.rest, r.hasSlot, r.destination = rest, true, Destination{slot.ID(binary.LittleEndian.Uint16(b)), plan}
	}
	return ok
}

func (r *ChunkReader) readKey(record *ChunkRecord, tag byte, b []byte) (ok bool) {
	record.Destination, record.Kind, record.Expires = r.destination, value.Kind(tag&kindMask), 0
	record.isObject, record.isContinued = tag&flagObject != 0, tag&flagContinued != 0
	if record.Key, b, ok = dict.CutField(b); tag&flagExpires != 0 && len(b) >= 8 {
		record.Expires, tag, b = int64(binary.LittleEndian.Uint64(b)), tag&^flagExpires, b[8:]
	}
	switch {
	case !ok:
	case tag == byte(value.String):
		record.Data, b, ok = dict.CutField(b)
	case tag&^(kindMask|flagContinued) != flagObject || len(b) < 4 || uint64(binary.LittleEndian.Uint32(b)) > uint64(len(b)-4):
		ok = false
	default:
		end := 4 + int(binary.LittleEndian.Uint32(b))
		record.Data, b = b[4:end], b[end:]
	}
	if ok {
		r.rest = b
	}
	return ok
}

// decodeValue returns the value that an object's first record holds, or nil if it is malformed.
func (record *ChunkRecord) decodeValue() value.Value {
	v := NewValue(record.Kind)
	if v == nil || v.Load(record.Data) != nil {
		return nil
	}
	return v
}

// VisitKeys decodes a piece of the kind PieceKeys. The key and the item are valid during the call.
func VisitKeys(piece []byte, visit func(id slot.ID, key []byte, item *Item)) error {
	var record, first ChunkRecord
	var item Item
	r := NewChunkReader(piece)
	for hasRecord := r.Next(&record); hasRecord; {
		first, item = record, Item{Kind: record.Kind, Str: record.Data, Expires: record.Expires}
		var object value.Value
		if first.isObject {
			if object = first.decodeValue(); object == nil {
				return value.ErrCorrupt
			}
		}
		for hasRecord = r.Next(&record); hasRecord && record.isContinued; hasRecord = r.Next(&record) {
			if object == nil || object.Load(record.Data) != nil {
				return value.ErrCorrupt
			}
		}
		if t, isText := object.(*text); isText {
			item.Str = t.bytes
		} else if object != nil {
			item.Str, item.Value = nil, object
		}
		visit(first.Slot, first.Key, &item)
		release(object)
	}
	return r.Err()
}

// GetStringPart returns the bytes in the Data of a long string's record.
func GetStringPart(data []byte) []byte {
	_, size := binary.Uvarint(data)
	return data[max(size, 0):]
}
