package rdb

import (
	"encoding/binary"
	"io"
	"math"

	"sluice/shardd/store"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/set"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

const flushSize = 256 << 10

// A Writer encodes primitives and values, uncompressed. Flush returns its first error.
type Writer struct {
	// Version is that of the output. Before VersionRedis88, a stream loses its
	// idempotency state, and its released entries go to a consumer with an empty name.
	Version Version

	sink     io.Writer // nil if buffer takes the whole output
	buffer   []byte
	checksum uint64 // of the output before buffer
	err      error
	node     nodeBuilder
}

// NewWriter returns a writer to sink.
func NewWriter(sink io.Writer, version Version) *Writer { return &Writer{Version: version, sink: sink} }

// Checksum returns the CRC-64 of the bytes written.
func (w *Writer) Checksum() uint64 { return updateChecksum(w.checksum, w.buffer) }

// Flush passes the buffered bytes to the sink.
func (w *Writer) Flush() error {
	if w.err == nil {
		_, w.err = w.sink.Write(w.buffer)
	}
	w.checksum, w.buffer = w.Checksum(), w.buffer[:0]
	return w.err
}

// WriteBytes writes data as it is.
func (w *Writer) WriteBytes(data []byte) {
	w.buffer = append(w.buffer, data...)
	w.flushIfFull()
}

func (w *Writer) flushIfFull() {
	if w.sink != nil && len(w.buffer) >= flushSize {
		w.err = w.Flush()
	}
}

// WriteUint8 writes one byte, such as a Type or an opcode.
func (w *Writer) WriteUint8(b uint8) { w.buffer = append(w.buffer, b) }

// WriteUint64 writes a little-endian number, such as a time in milliseconds.
func (w *Writer) WriteUint64(n uint64) { w.buffer = binary.LittleEndian.AppendUint64(w.buffer, n) }

// WriteLength writes a number in the variable-length encoding.
func (w *Writer) WriteLength(n uint64) {
	switch {
	case n <= lengthMask:
		w.buffer = append(w.buffer, length6Bit|byte(n))
	case n < 1<<14:
		w.buffer = append(w.buffer, length14Bit|byte(n>>8), byte(n))
	case n <= math.MaxUint32:
		w.buffer = binary.BigEndian.AppendUint32(append(w.buffer, length32Bit), uint32(n))
	default:
		w.buffer = binary.BigEndian.AppendUint64(append(w.buffer, length64Bit), n)
	}
}

func (w *Writer) writeCount(n int) { w.WriteLength(uint64(n)) }

// WriteString writes a string, as an integer if it is one of 32 bits.
func (w *Writer) WriteString(str []byte) {
	switch n, isInteger := resp.ParseInt(str); {
	case !isInteger || n != int64(int32(n)):
		w.writeCount(len(str))
		w.buffer = append(w.buffer, str...)
	case n == int64(int8(n)):
		w.buffer = append(w.buffer, encodedInt8, byte(n))
	case n == int64(int16(n)):
		w.buffer = binary.LittleEndian.AppendUint16(append(w.buffer, encodedInt16), uint16(n))
	default:
		w.buffer = binary.LittleEndian.AppendUint32(append(w.buffer, encodedInt32), uint32(n))
	}
	w.flushIfFull()
}

// SelectType returns the Type in which WriteValue encodes an item.
func (w *Writer) SelectType(item store.Item) Type {
	switch v := item.Value.(type) {
	case *list.List:
		return typeList
	case *set.Set:
		return typeSet
	case *zset.Set:
		return typeSortedSet
	case *hash.Hash:
		if v.NextExpiry() != 0 {
			return typeHashExpiry
		}
		return typeHash
	case *stream.Stream:
		if w.Version >= VersionRedis88 && hasRedis8State(v) {
			return typeStreamReleased
		}
		return typeStreamActiveTime
	}
	return typeString
}

// WriteValue writes an item's value, without its Type or its expiry.
func (w *Writer) WriteValue(item store.Item) {
	switch v := item.Value.(type) {
	case *list.List:
		w.writeCount(v.Len())
		w.writeListElements(v)
	case *set.Set:
		w.writeCount(v.Len())
		for member := range v.Keys {
			w.WriteString(member)
		}
	case *zset.Set:
		w.writeCount(v.Len())
		w.writeScoredMembers(v)
	case *hash.Hash:
		w.writeHash(v)
	case *stream.Stream:
		w.writeStream(v, w.SelectType(item) == typeStreamReleased)
	default:
		w.WriteString(item.Str)
	}
}

func (w *Writer) writeListElements(l *list.List) {
	for element := range l.From(0) {
		w.WriteString(element)
	}
}

func (w *Writer) writeScoredMembers(s *zset.Set) {
	for member, score := range s.Range(0, s.Len(), true) { // Redis's skiplist loads fastest in descending order
		w.WriteString(member)
		w.WriteUint64(math.Float64bits(score))
	}
}

// writeFieldExpiry takes 0 for no expiry, which is also its encoding.
func (w *Writer) writeFieldExpiry(expires, earliest int64) {
	w.WriteLength(uint64(max(expires-earliest+1, 0)))
}

func (w *Writer) writeHash(h *hash.Hash) {
	earliest := h.NextExpiry()
	if earliest != 0 {
		w.WriteUint64(uint64(earliest))
	}
	w.writeCount(h.Len())
	for field, val := range h.Pairs {
		if earliest != 0 {
			w.writeFieldExpiry(h.GetExpiry(field), earliest)
		}
		w.WriteString(field)
		w.WriteString(val)
	}
}
