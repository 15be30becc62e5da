package record

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

const (
	// PositionSize is the size of an encoded position: its term and index, little-endian.
	PositionSize = 16
	// maxTermCount bounds a history. A node whose log ends in an older term needs a snapshot.
	maxTermCount = 1024
)

// Append appends the encoded position.
func (p Position) Append(dst []byte) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, p.Term), p.Index)
}

// DecodePosition reads the position at the start of data.
func DecodePosition(data []byte) Position {
	return Position{Term: binary.LittleEndian.Uint64(data), Index: binary.LittleEndian.Uint64(data[8:])}
}

// Compare orders positions by term, and then by index.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

// A History gives the term of each batch of a log, including those that a snapshot
// has replaced, so that a node can tell whether another's log is a prefix of its
// own. A copy is not changed by changes to the original.
type History struct {
	last       Position
	termStarts []Position // the first batch of each term, ascending
}

// Last returns the position of the last batch.
func (h *History) Last() Position { return h.last }

// Advance adds a batch, or fails if at cannot follow the last position.
func (h *History) Advance(at Position) error {
	if at.Index != h.last.Index+1 || at.Term < h.last.Term {
		return fmt.Errorf("batch %d of term %d cannot follow batch %d of term %d", at.Index, at.Term, h.last.Index, h.last.Term)
	}
	if count := len(h.termStarts); at.Term > h.last.Term || count == 0 {
		h.termStarts = append(slices.Clip(h.termStarts[max(count+1-maxTermCount, 0):]), at)
	}
	h.last = at
	return nil
}

// HasPrefix reports whether a log that ends at end is known to be a prefix of this
// one. Batches of term 0 were numbered when they were read, so they identify no log.
func (h *History) HasPrefix(end Position) bool {
	if end.Index == 0 {
		return true
	}
	for _, start := range slices.Backward(h.termStarts) {
		if start.Index <= end.Index {
			return end.Term == start.Term && end.Term > 0 && end.Index <= h.last.Index
		}
	}
	return false
}

// Encode returns the last position, followed by the start of each term. This is a stored format.
func (h *History) Encode() []byte {
	data := h.last.Append(nil)
	for _, start := range h.termStarts {
		data = start.Append(data)
	}
	return data
}

// Decode replaces the history with one that Encode has made.
func (h *History) Decode(data []byte) error {
	if len(data) == 0 || len(data)%PositionSize != 0 {
		return fmt.Errorf("the history's size of %d bytes is not a positive multiple of %d", len(data), PositionSize)
	}
	*h = History{last: DecodePosition(data)}
	for start := range slices.Chunk(data[PositionSize:], PositionSize) {
		h.termStarts = append(h.termStarts, DecodePosition(start))
	}
	return nil
}
