// Package list is the list type: a ring of chunks, each a pointer-free buffer
// of packed elements. No chunk is empty, and a buffer that an open Encoder
// or a clone shares is neither written to nor recycled.
//
// An element that a method returns is valid until the list next changes.
package list

import (
	"iter"

	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// An End is one end of a list.
type End uint8

// The ends. Index 0 is on the left.
const (
	Left End = iota
	Right
)

// A List is a sequence of byte strings.
type List struct {
	chunks    ring
	length    int
	bytes     int        // of all chunks' buffers
	extension *extension // nil unless it has several arrivals or an open Encoder
}

// Bytes of memory, for Size.
const (
	listOverhead = 96
	slotOverhead = 40
)

var spareLists spare.Pool[*List]

// New returns an empty list.
func New() *List {
	l, ok := spareLists.Get()
	if !ok {
		l = new(List)
		l.chunks.slots = l.chunks.inline[:0]
	}
	return l
}

// Kind returns value.List.
func (l *List) Kind() value.Kind { return value.List }

// Len counts the elements.
func (l *List) Len() int { return l.length }

// Size estimates the bytes of memory held.
func (l *List) Size() int {
	slotCount := cap(l.chunks.slots)
	if slotCount <= smallRing {
		slotCount = l.chunks.len() // a recycled ring's size depends on other lists
	}
	return listOverhead + slotOverhead*slotCount + l.bytes + l.measureRuns()
}

// Encoding returns the name that Redis's OBJECT ENCODING has for a list like this one.
func (l *List) Encoding() string {
	if l.bytes > minChunk {
		return "quicklist"
	}
	return "listpack"
}

// Clone returns an independent copy. A long list's buffers are copied only as they change.
func (l *List) Clone() value.Value {
	clone := New()
	for i := range l.chunks.len() {
		c := l.chunks.at(i)
		if l.chunks.len() <= smallRing {
			clone.appendChunk(c.entries(), int(c.count))
			continue
		}
		c.cloned = true
		clone.chunks.insert(i, *c)
		clone.length, clone.bytes = clone.length+int(c.count), clone.bytes+len(c.buf)
	}
	clone.copyArrivals(l)
	return clone
}

// Release recycles a short list, and leaves a long one to the collector.
func (l *List) Release() {
	if !l.isFrozen() && cap(l.chunks.slots) <= smallRing {
		l.Drop(Left, l.length)
		l.chunks.arrival = 0
		spareLists.Put(l)
	}
}

// Push adds an element at one end. The element must not be part of this list.
func (l *List) Push(end End, elem []byte) {
	entry := entrySize(elem)
	l.roomAt(end, entry).push(end, elem, entry)
	l.growRun(end)
	l.length++
}

// roomAt returns the chunk at one end, once it has room there for an entry.
func (l *List) roomAt(end End, entry int) *chunk {
	if l.length == 0 {
		return l.addChunk(0, entry, end)
	}
	c := l.chunks.at(l.chunks.edge(end))
	if c.room(end) >= entry && !l.shares(c) {
		return c
	}
	// Moving a nearly full chunk would gain too little room to pay for itself.
	limit, total := chunkLimit(entry), c.used()+entry
	if total <= limit-limit/8 {
		l.relocate(c, min(total+total/2, limit), end, entry)
		return c
	}
	size := entry
	if c.count > 1 {
		size = max(entry, limit)
	}
	return l.addChunk(int(end)*l.chunks.len(), size, end)
}

// Peek returns the element at one end of a list that is not empty.
func (l *List) Peek(end End) []byte {
	elem, _ := cut(l.chunks.at(l.chunks.edge(end)).entries(), end)
	return elem
}

// Drop removes n elements, at most Len, from one end.
func (l *List) Drop(end End, n int) {
	if l.length -= n; l.extension != nil {
		l.dropFromRuns(end, n)
	}
	for n > 0 {
		i := l.chunks.edge(end)
		c := l.chunks.at(i)
		if n < int(c.count) {
			c.drop(end, n)
			return
		}
		n -= int(c.count)
		l.free(c)
		l.chunks.remove(i, 1)
	}
}

// Move takes the element at one end to an end of dst, which may be the same list.
func (l *List) Move(from End, dst *List, to End) {
	i := l.chunks.edge(from)
	switch c := *l.chunks.at(i); {
	case l == dst && (from == to || l.length == 1):
	case c.count == 1 && c.used() > maxPacked && !l.shares(&c):
		l.chunks.remove(i, 1)
		if l.length, l.bytes = l.length-1, l.bytes-len(c.buf); l.extension != nil {
			l.dropFromRuns(from, 1)
		}
		dst.growRun(to)
		c.shared = false
		dst.chunks.insert(int(to)*dst.chunks.len(), c)
		dst.length, dst.bytes = dst.length+1, dst.bytes+len(c.buf)
	default:
		entry := entrySize(l.Peek(from))
		target := dst.roomAt(to, entry)
		target.push(to, l.Peek(from), entry) // making room may have moved the element
		dst.growRun(to)
		dst.length++
		l.Drop(from, 1)
	}
}

// At returns the element at an index below Len.
func (l *List) At(index int) []byte {
	i, within := l.locate(index)
	c := l.chunks.at(i)
	elem, _ := cutFirst(c.entries()[c.offset(within):])
	return elem
}

// From yields the elements from an index below Len to the right end.
func (l *List) From(index int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { l.walk(index, yield) }
}

func (l *List) walk(index int, yield func([]byte) bool) {
	for i, within := l.locate(index); i < l.chunks.len(); i, within = i+1, 0 {
		c := l.chunks.at(i)
		for rest := c.entries()[c.offset(within):]; len(rest) > 0; {
			var elem []byte
			if elem, rest = cutFirst(rest); !yield(elem) {
				return
			}
		}
	}
}

// Find yields the index of each element equal to elem among the first limit from one end.
func (l *List) Find(elem []byte, from End, limit int) iter.Seq[int] {
	return func(yield func(int) bool) { l.find(elem, from, min(limit, l.length), yield) }
}

func (l *List) find(elem []byte, from End, limit int, yield func(int) bool) {
	step := 1 - 2*int(from)
	index := int(from) * (l.length - 1)
	for i := l.chunks.edge(from); limit > 0; i += step {
		for rest := l.chunks.at(i).entries(); len(rest) > 0 && limit > 0; limit-- {
			var next []byte
			if from == Left {
				next, rest = cutFirst(rest)
			} else {
				next, rest = cutLast(rest)
			}
			if string(next) == string(elem) && !yield(index) {
				return
			}
			index += step
		}
	}
}

// locate returns the chunk that holds an index, and the position in that chunk.
func (l *List) locate(index int) (i, within int) {
	if index < l.length/2 {
		for ; index >= int(l.chunks.at(i).count); i++ {
			index -= int(l.chunks.at(i).count)
		}
		return i, index
	}
	for i, index = l.chunks.len(), index-l.length; index < 0; index += int(l.chunks.at(i).count) {
		i--
	}
	return i, index
}

func (l *List) isFrozen() bool { return l.extension != nil && l.extension.encoderCount > 0 }

func (l *List) shares(c *chunk) bool { return c.cloned || (c.shared && l.isFrozen()) }

// addChunk inserts an empty i'th chunk, whose room is all at one end.
func (l *List) addChunk(i, size int, end End) *chunk {
	c := chunk{buf: spare.Bytes(size)}
	if end == Left {
		c.lo, c.hi = int32(len(c.buf)), int32(len(c.buf))
	}
	l.bytes += len(c.buf)
	l.chunks.insert(i, c)
	return l.chunks.at(i)
}

// insertChunk makes a copy of count entries the i'th chunk.
func (l *List) insertChunk(i int, entries []byte, count int) {
	c := l.addChunk(i, len(entries), Right)
	c.hi, c.count = int32(copy(c.buf, entries)), int32(count)
}

func (l *List) appendChunk(entries []byte, count int) {
	l.insertChunk(l.chunks.len(), entries, count)
	l.length += count
}

// relocate moves a chunk to a buffer of its own, with at least the given room at one end.
func (l *List) relocate(c *chunk, size int, end End, room int) {
	buf := spare.Bytes(size)
	lo := 0
	if l.chunks.len() == 1 { // pushes may come at the other end too
		lo = (len(buf) - c.used() - room) / 4
	}
	if end == Left {
		lo = len(buf) - c.used() - lo
	}
	hi := lo + copy(buf[lo:], c.entries())
	l.free(c)
	l.bytes += len(buf)
	*c = chunk{buf: buf, lo: int32(lo), hi: int32(hi), count: c.count}
}

// free gives up a chunk's buffer.
func (l *List) free(c *chunk) {
	l.bytes -= len(c.buf)
	if !l.shares(c) {
		spare.Free(c.buf)
	}
}
