package list

import (
	"bytes"
	"encoding/binary"

	"sluice/shardd/store/value"
)

// The stored format: an encoded chunk is a run of whole entries, from left to
// right, with no header. An entry is the element's length as a shortest
// uvarint, the element, and the bytes of that uvarint in reverse order.
//
// The last chunk may end with a trailer that has the runs of arrivals from left to right. Its
// marker is no shortest uvarint, its numbers are little-endian, and the last run's count is implied:
//
//	trailer = marker uint32(arrival) { uint32(count) uint32(arrival) }
const trailerMarker = "\x80\x00"

type encoder struct {
	list    *List
	chunks  []chunk // those still to encode
	trailer []byte
	inline  [16]byte // a short trailer's buffer
}

// Freeze copies the chunks' headers and shares their buffers.
func (l *List) Freeze() value.Encoder {
	l.extend().encoderCount++
	for i := range l.chunks.len() {
		l.chunks.at(i).shared = true
	}
	e := &encoder{list: l, chunks: l.chunks.flatten(l.chunks.len())}
	e.trailer = l.appendArrivals(e.inline[:0])
	return e
}

func (e *encoder) Next(dst []byte) ([]byte, bool) {
	for start := len(dst); len(e.chunks) > 0 && len(dst)-start < value.ChunkSize; {
		dst = append(dst, e.chunks[0].entries()...)
		e.chunks[0] = chunk{} // the list may have dropped the buffer
		e.chunks = e.chunks[1:]
	}
	if len(e.chunks) > 0 {
		return dst, false
	}
	return append(dst, e.trailer...), true
}

func (e *encoder) Close() {
	if l := e.list; l != nil {
		l.extension.encoderCount--
		l.setRuns(l.extension.runs)
	}
	*e = encoder{}
}

// Load appends the elements of an encoded chunk.
func (l *List) Load(encoded []byte) error {
	if len(l.getRuns()) > 0 {
		return value.ErrCorrupt // nothing follows the trailer
	}
	for len(encoded) > 0 {
		if trailer, found := bytes.CutPrefix(encoded, []byte(trailerMarker)); found {
			return l.loadArrivals(trailer)
		}
		size, count := 0, 0
		for size < len(encoded) {
			entry := checkEntry(encoded[size:])
			if entry == 0 && count == 0 {
				return value.ErrCorrupt
			}
			if entry == 0 || count > 0 && size+entry > chunkLimit(entry) {
				break
			}
			size, count = size+entry, count+1
		}
		l.appendChunk(encoded[:size], count)
		encoded = encoded[size:]
	}
	return nil
}

// checkEntry returns the size of the first entry, or 0 if it is malformed.
func checkEntry(entries []byte) int {
	n, width := binary.Uvarint(entries)
	if n > uint64(len(entries)) || width != lengthSize(int(n)) || int(n)+2*width > len(entries) {
		return 0
	}
	size := int(n) + 2*width
	for i := range width {
		if entries[size-1-i] != entries[i] {
			return 0
		}
	}
	return size
}
