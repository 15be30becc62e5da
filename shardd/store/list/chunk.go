package list

import (
	"encoding/binary"
	"math/bits"
)

// A chunk is a run of entries in buf[lo:hi]. An entry is an element's length as
// a uvarint, the element, and the length's bytes again in reverse order, so
// that a chunk can be read from either end.
type chunk struct {
	buf    []byte
	lo, hi int32
	count  int32
	shared bool // with the list's Encoders, if any is still open
	cloned bool // another list may have the buffer too
}

const (
	minChunk = 8 << 10
	maxChunk = 64 << 10
	// A chunk has room for at least so many entries, up to maxChunk.
	minEntries = 256
	// An entry above this size gets a chunk to itself, and is never moved.
	maxPacked = 8 << 10
)

// chunkLimit returns how large a chunk may get by taking an entry of the given
// size. Larger entries get larger chunks, so that the unused tail stays a small share.
func chunkLimit(entry int) int {
	switch {
	case entry > maxPacked:
		return 0
	case entry <= minChunk/minEntries:
		return minChunk
	}
	return min(maxChunk, 1<<bits.Len(uint(minEntries*entry-1)))
}

func (c *chunk) used() int       { return int(c.hi - c.lo) }
func (c *chunk) entries() []byte { return c.buf[c.lo:c.hi] }

// takes reports whether the chunk may grow by an entry of the given size.
func (c *chunk) takes(entry int) bool { return c.used()+entry <= chunkLimit(entry) }

// room returns the free bytes at one end.
func (c *chunk) room(end End) int {
	if end == Left {
		return int(c.lo)
	}
	return len(c.buf) - int(c.hi)
}

// push adds an entry of the given size at an end that has room for it.
func (c *chunk) push(end End, elem []byte, entry int) {
	if end == Left {
		c.lo -= int32(entry)
		putEntry(c.buf[c.lo:], elem)
	} else {
		putEntry(c.buf[c.hi:], elem)
		c.hi += int32(entry)
	}
	c.count++
}

// drop forgets n entries at one end. It does not write to the buffer.
func (c *chunk) drop(end End, n int) {
	rest := c.entries()
	for range n {
		_, rest = cut(rest, end)
	}
	if end == Left {
		c.lo = c.hi - int32(len(rest))
	} else {
		c.hi = c.lo + int32(len(rest))
	}
	c.count -= int32(n)
}

// offset returns where in entries() the i'th one starts.
func (c *chunk) offset(i int) int {
	view := *c
	if i <= int(c.count)/2 {
		view.drop(Left, i)
		return c.used() - view.used()
	}
	view.drop(Right, int(c.count)-i)
	return view.used()
}

func lengthSize(n int) int      { return (bits.Len(uint(n)|1) + 6) / 7 }
func entrySize(elem []byte) int { return len(elem) + 2*lengthSize(len(elem)) }

func putEntry(dst, elem []byte) {
	width := binary.PutUvarint(dst, uint64(len(elem)))
	last := 2*width + copy(dst[width:], elem) - 1
	for i := range width {
		dst[last-i] = dst[i]
	}
}

// cut splits the element at one end off a run of entries.
func cut(entries []byte, end End) (elem, rest []byte) {
	if end == Left {
		return cutFirst(entries)
	}
	return cutLast(entries)
}

func cutFirst(entries []byte) (elem, rest []byte) {
	n, width := int(entries[0]), 1
	for more := n >= 0x80; more; width++ {
		n = n&^(1<<(7*width)) | int(entries[width])<<(7*width)
		more = entries[width] >= 0x80
	}
	return entries[width : width+n], entries[2*width+n:]
}

func cutLast(entries []byte) (elem, rest []byte) {
	at := len(entries) - 1
	n, width := int(entries[at]), 1
	for ; entries[at] >= 0x80; width++ {
		at--
		n = n&^(1<<(7*width)) | int(entries[at])<<(7*width)
	}
	return entries[at-n : at], entries[:at-n-width]
}
