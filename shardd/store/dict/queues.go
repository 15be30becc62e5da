package dict

import (
	"math"
	"math/bits"

	"sluice/shardd/store/value"
)

// noteDepth keeps the segment's bound on the length of its lists, sorted sets and streams.
// It returns that length, but at least 1, or 0 for another kind of object.
func (s *segment) noteDepth(object value.Value) int {
	if kind := object.Kind(); kind != value.List && kind != value.SortedSet && kind != value.Stream {
		return 0
	}
	depth := max(object.Len(), 1)
	s.deepest = max(s.deepest, uint32(min(depth, math.MaxUint32)))
	return depth
}

// noteObject must follow the storing of an object, which may be nil.
func (d *Dict) noteObject(hash uint64, object value.Value) {
	if object != nil && d.dir != nil {
		d.dir.markQueues(d.dir.place(hash))
	}
}

// markQueues sets a bit of the segment at an index of the table, if that may hold a queue.
func (dir *directory) markQueues(index uint64) {
	if dir.table[index].deepest == 0 {
		return
	}
	if dir.queueBits == nil {
		dir.queueBits = make([]uint64, (len(dir.table)+63)/64)
	}
	dir.queueBits[index/64] |= 1 << (index % 64)
}

// findMarked returns the first index from one on whose bit is set.
func (dir *directory) findMarked(index uint64) (_ uint64, found bool) {
	for ; index/64 < uint64(len(dir.queueBits)); index = index&^63 + 64 {
		if word := dir.queueBits[index/64] >> (index % 64); word != 0 {
			return index + uint64(bits.TrailingZeros64(word)), true
		}
	}
	return 0, false
}

// ScanQueues visits the lists, sorted sets and streams of at least minDepth elements in the next segment that
// has any queue. An empty stream counts as one element. The visitor must not change the table.
// It returns a cursor as ScanRecords does, and how many entries it has read.
func (d *Dict) ScanQueues(cursor uint32, minDepth int, visit func(key []byte, r Record)) (next uint32, readCount int) {
	s, hash, index := &d.root, uint64(cursor)<<32, uint64(0)
	if d.dir != nil {
		var found bool
		if index, found = d.dir.findMarked(d.dir.place(hash)); !found {
			return 0, 0
		}
		s, hash = d.dir.table[index], index<<(64-d.dir.depth)
	}
	if minDepth = max(minDepth, 1); int(s.deepest) >= minDepth {
		s.deepest, readCount = 0, int(s.count)
		for word := range s.words {
			e := s.entry(word)
			if r := s.record(e); r.Object != nil && s.noteDepth(r.Object) >= minDepth {
				visit(s.key(e), r)
			}
		}
	}
	if d.dir != nil && s.deepest == 0 {
		d.dir.queueBits[index/64] &^= 1 << (index % 64)
	}
	return uint32(s.end(hash) >> 32), readCount
}
