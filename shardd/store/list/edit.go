package list

import "slices"

// Insert adds an element before an index, which may be Len.
func (l *List) Insert(index int, elem []byte) {
	switch index {
	case 0:
		l.Push(Left, elem)
	case l.length:
		l.Push(Right, elem)
	default:
		if runs := l.getRuns(); len(runs) > 0 {
			i, _ := findRun(runs, l.length, index)
			runs[i].count++
		}
		i, within := l.locate(index)
		l.insert(i, within, elem)
	}
}

// insert adds an element before a position in the i'th chunk, or after its last one.
func (l *List) insert(i, within int, elem []byte) {
	entry := entrySize(elem)
	l.length++
	if c := l.chunks.at(i); c.takes(entry) {
		l.splice(c, c.offset(within), elem)
		return
	}
	if within > 0 {
		l.split(i, within)
		i++
	}
	// The place is now just before the i'th chunk.
	switch {
	case i > 0 && l.chunks.at(i-1).takes(entry):
		l.splice(l.chunks.at(i-1), l.chunks.at(i-1).used(), elem)
	case i < l.chunks.len() && l.chunks.at(i).takes(entry):
		l.splice(l.chunks.at(i), 0, elem)
	default:
		l.addChunk(i, entry, Right).push(Right, elem, entry)
	}
}

// splice adds an element at an offset into a chunk's entries.
func (l *List) splice(c *chunk, offset int, elem []byte) {
	entry := entrySize(elem)
	if l.shares(c) || max(c.room(Left), c.room(Right)) < entry {
		l.relocate(c, c.used()+entry, Right, entry)
	}
	at := int(c.lo) + offset
	if c.room(Right) >= entry {
		copy(c.buf[at+entry:], c.buf[at:c.hi])
		c.hi += int32(entry)
	} else {
		copy(c.buf[int(c.lo)-entry:], c.buf[c.lo:at])
		c.lo -= int32(entry)
		at -= entry
	}
	putEntry(c.buf[at:], elem)
	c.count++
}

// split moves what follows the first n entries of the i'th chunk, if anything, to a new chunk.
func (l *List) split(i, n int) {
	c := l.chunks.at(i)
	moved := int(c.count) - n
	if moved == 0 {
		return
	}
	tail := c.entries()[c.offset(n):]
	c.hi, c.count = c.hi-int32(len(tail)), int32(n)
	l.insertChunk(i+1, tail, moved)
	l.shrink(l.chunks.at(i))
}

// shrink moves a chunk that fills little of its buffer to a smaller one.
func (l *List) shrink(c *chunk) {
	if c.used() < len(c.buf)/4 {
		l.relocate(c, c.used(), Right, 0)
	}
}

// own makes a chunk's buffer writable.
func (l *List) own(c *chunk) {
	if l.shares(c) {
		l.relocate(c, c.used(), Right, 0)
	}
}

// Set replaces the element at an index below Len.
func (l *List) Set(index int, elem []byte) {
	i, within := l.locate(index)
	c := l.chunks.at(i)
	if c.count == 1 {
		l.free(c)
		l.chunks.remove(i, 1)
		l.addChunk(i, entrySize(elem), Right).push(Right, elem, entrySize(elem))
		return
	}
	l.own(c)
	from := c.entries()[c.offset(within):]
	old, rest := cutFirst(from)
	if len(old) == len(elem) {
		copy(old, elem)
		return
	}
	copy(from, rest)
	c.hi, c.count = c.hi-int32(entrySize(old)), c.count-1
	l.length--
	l.insert(i, within, elem)
}

// RemoveAt deletes the elements at ascending indexes below Len.
func (l *List) RemoveAt(indexes []int) {
	if len(indexes) == 0 {
		return
	}
	first, within := l.locate(indexes[0])
	l.removeFromRuns(indexes)
	l.length -= len(indexes)
	next := first
	for base := indexes[0] - within; len(indexes) > 0; next++ {
		c := l.chunks.at(next)
		end := base + int(c.count)
		if indexes[0] < end {
			n, _ := slices.BinarySearch(indexes, end)
			l.filter(c, base, indexes[:n])
			indexes = indexes[n:]
		}
		base = end
	}
	l.compact(max(first-1, 0), min(next+1, l.chunks.len()))
}

// filter deletes entries of a chunk whose first has index base. It may leave the chunk empty.
func (l *List) filter(c *chunk, base int, indexes []int) {
	read := c.offset(indexes[0] - base)
	kept, write := read, read // entries()[kept:read] has yet to move to write
	for index, removed := indexes[0], 0; removed < len(indexes); index++ {
		next, _ := cutFirst(c.entries()[read:])
		entry := entrySize(next)
		if index == indexes[removed] {
			write += l.moveBack(c, write, kept, read)
			kept = read + entry
			removed++
		}
		read += entry
	}
	if write == 0 {
		c.lo += int32(kept)
	} else {
		write += l.moveBack(c, write, kept, c.used())
		c.hi = c.lo + int32(write)
	}
	c.count -= int32(len(indexes))
}

// moveBack moves entries()[from:end] to an offset that is no higher, and returns their size.
func (l *List) moveBack(c *chunk, to, from, end int) int {
	if to != from && from != end {
		l.own(c)
		copy(c.entries()[to:], c.entries()[from:end])
	}
	return end - from
}

// compact drops the empty chunks from first up to end, and joins the sparse ones.
func (l *List) compact(first, end int) {
	next := first
	for i := first; i < end; i++ {
		c := *l.chunks.at(i)
		switch {
		case c.count == 0:
			l.free(&c)
		case next > first && l.chunks.at(next-1).used()+c.used() <= minChunk/2:
			l.join(l.chunks.at(next-1), &c)
		default:
			l.shrink(&c)
			*l.chunks.at(next) = c
			next++
		}
	}
	l.chunks.remove(next, end-next)
}

// join appends the entries of src to dst, and frees src.
func (l *List) join(dst, src *chunk) {
	if l.shares(dst) || dst.room(Right) < src.used() {
		l.relocate(dst, dst.used()+src.used(), Right, src.used())
	}
	dst.hi += int32(copy(dst.buf[dst.hi:], src.entries()))
	dst.count += src.count
	l.free(src)
}
