package store

import (
	"encoding/binary"
	"fmt"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/value"
)

// Snapshots and slot moves carry a Capture's chunks, so this is a stored format.
// Fixed-width numbers are little-endian.
//
//	chunk  = { slot { plain | object } }
//	slot   = 0x00 uint16(slot) uvarint(keys) uvarint(bytes)
//	plain  = head uvarint(length) string
//	object = head uint32(length) chunk-of-its-Encoder
//	head   = tag uvarint(length) key [ int64(expiry) ]
//
// A slot's keys and bytes are a hint of its final size. A tag is a value.Kind and
// the flags below. The later chunks of an object are flagged as continued, and
// other keys may come between them. Keys come in no particular order.
const (
	slotTag = 0x00

	kindMask      = 0x0f
	flagObject    = 0x10
	flagContinued = 0x20
	flagExpires   = 0x40
)

// A head says which key a record is for.
type head struct {
	kind      value.Kind
	key       []byte
	expires   int64
	continued bool
}

func appendSlot(dst []byte, id slot.ID, plan dict.Plan) []byte {
	return plan.Append(binary.LittleEndian.AppendUint16(append(dst, slotTag), uint16(id)))
}

func appendHead(dst []byte, tag byte, key []byte, expires int64) []byte {
	if expires == 0 {
		return dict.AppendField(append(dst, tag), key)
	}
	return binary.LittleEndian.AppendUint64(dict.AppendField(append(dst, tag|flagExpires), key), uint64(expires))
}

func appendPlain(dst, key, str []byte, expires int64) []byte {
	return dict.AppendField(appendHead(dst, byte(value.String), key, expires), str)
}

func appendObject(dst []byte, h head, encoder value.Encoder) (out []byte, last bool) {
	tag := byte(h.kind) | flagObject
	if h.continued {
		tag |= flagContinued
	}
	dst = append(appendHead(dst, tag, h.key, h.expires), 0, 0, 0, 0)
	start := len(dst)
	dst, last = encoder.Next(dst)
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, last
}

// Load adds the keys of a Capture's next chunk, and keeps no reference to it.
// After an error, which wraps value.ErrCorrupt, some of them may have been added.
func (k *Keyspace) Load(chunk []byte) error {
	var record ChunkRecord
	r := NewChunkReader(chunk)
	for r.Next(&record) {
		if err := k.Slot(record.Slot).loadRecord(&record); err != nil {
			return err
		}
	}
	return r.Err()
}

// loadUnordered is Load for keys that are not in the order of their hashes, so that each misses the cache.
func (k *Keyspace) loadUnordered(chunk []byte) error {
	var records [dict.MaxLookups]ChunkRecord
	r := NewChunkReader(chunk)
	for count := len(records); count == len(records); {
		for count = 0; count < len(records) && r.Next(&records[count]); count++ {
			k.Prefetch(records[count].Slot, records[count].Key)
		}
		k.batch.RunForInsertion()
		for i := range count {
			if err := k.Slot(records[i].Slot).loadRecord(&records[i]); err != nil {
				return err
			}
		}
	}
	return r.Err()
}

func (s *Slot) loadRecord(r *ChunkRecord) error {
	if skips := s.keyspace.SkipsSlot; skips != nil && skips(s.ID) {
		return nil
	}
	str, object, isValid := r.Data, value.Value(nil), true
	switch {
	case r.isContinued:
		isValid = s.extend(r.Key, r.Kind, r.Data)
	case r.isObject:
		str, object = nil, r.decodeValue()
		isValid = object != nil
	}
	if !isValid {
		return fmt.Errorf("%w, in key %.200q", value.ErrCorrupt, r.Key)
	}
	if !r.isContinued {
		s.add(r, str, object)
	}
	return nil
}

func (s *Slot) add(r *ChunkRecord, str []byte, object value.Value) {
	before := s.totals() // FindPlanned may allocate
	p := s.keys.FindPlanned(r.Key, r.Plan)
	if s.timers != nil {
		s.resetTimer(p, r.Key, object)
	}
	if object != nil || s.listCount > 0 {
		s.countLists(p, object)
	}
	s.keys.Put(p, r.Key, str, object, r.Expires)
	s.settle(before)
}

// extend gives an object its next chunk.
func (s *Slot) extend(key []byte, kind value.Kind, chunk []byte) bool {
	p := s.keys.Find(key)
	if !p.Found() {
		return false
	}
	v := p.Object()
	if v == nil || v.Kind() != kind {
		return false
	}
	s.keys.Preserve(p)
	if v.Load(chunk) != nil {
		s.remove(p)
		return false
	}
	s.addSize(int64(s.keys.Recount(p)))
	s.resetTimer(p, key, v)
	return true
}

// AppendKey appends one collection without an expiry, as the records of a chunk that Slot.LoadKey reads.
func AppendKey(dst, key []byte, v value.Value) []byte {
	return appendWholeObject(dst, head{kind: v.Kind(), key: key}, v)
}

// LoadKey stores the collection that AppendKey encoded, whatever its key held.
func (s *Slot) LoadKey(encoded []byte) error {
	var record ChunkRecord
	r := NewChunkReader(encoded)
	for r.hasSlot = true; r.Next(&record); {
		if err := s.loadRecord(&record); err != nil {
			return err
		}
	}
	return r.Err()
}

func appendWholeObject(dst []byte, h head, v value.Value) []byte {
	encoder := v.Freeze()
	defer encoder.Close()
	for last := false; !last; h.continued = true {
		dst, last = appendObject(dst, h, encoder)
	}
	return dst
}
