// Package stream is a log of entries with rising IDs, and the consumer groups
// that read it. Entries lie in pointer-free blocks that are only appended to,
// and the indexes over blocks and pending entries are copied on write, so a
// frozen stream shares nearly all its memory with the live one.
package stream

import (
	"bytes"
	"slices"
	"sync/atomic"

	"sluice/shardd/store/value"
)

// Estimates of the memory that each part holds, besides its bytes.
const (
	streamCost   = 256
	blockCost    = 80
	groupCost    = 320
	consumerCost = 256
	pendingCost  = 56
)

// A Stream is a value.Value.
type Stream struct {
	LastID     ID    // entries are added after it
	MaxDeleted ID    // the greatest ID that Delete removed
	Added      int64 // how many entries there have ever been

	blocks index[block]
	len    int
	first  ID // caches FirstID, unless zero
	groups roster[Group]

	idempotency *Idempotency

	size     int
	spare    []byte // the data of the block last dropped
	encoders int    // while any is open, data is not reused
	loading  *Group // the group that Load is filling
}

// New returns an empty stream.
func New() *Stream { return &Stream{size: streamCost} }

// Kind returns value.Stream.
func (s *Stream) Kind() value.Kind { return value.Stream }

// Len counts the entries.
func (s *Stream) Len() int { return s.len }

// Size estimates the memory held.
func (s *Stream) Size() int { return s.size + cap(s.spare) }

// Release leaves the stream to the collector.
func (s *Stream) Release() {}

// Shape counts the blocks, and the nodes of the tree over them.
func (s *Stream) Shape() (blocks, nodes int) { return s.blocks.len, s.blocks.pages.len + 1 }

// BlockLengths yields the number of entries in each block that has any, in order.
func (s *Stream) BlockLengths(yield func(int) bool) {
	s.blocks.ascend(0, 0, func(r *row[block]) bool { return r.val.len() == 0 || yield(r.val.len()) })
}

// Clone returns an independent copy.
func (s *Stream) Clone() value.Value {
	clone := New()
	clone.LastID, clone.MaxDeleted, clone.Added = s.LastID, s.MaxDeleted, s.Added
	s.blocks.ascend(0, 0, func(r *row[block]) bool {
		b := r.val
		b.data = bytes.Clone(b.data)
		clone.addBlock(r.id, b)
		return true
	})
	for _, g := range s.groups.byName {
		g.cloneInto(clone)
	}
	if s.idempotency != nil {
		s.idempotency.cloneInto(clone)
	}
	return clone
}

// Add appends an entry, whose ID must be after LastID. Its fields are names and values in turn.
func (s *Stream) Add(id ID, fields [][]byte) {
	tail := s.tailFor(id, fields)
	before := cap(tail.val.data)
	tail.val.append(tail.id, id, fields)
	s.size += cap(tail.val.data) - before
	s.len++
	s.Added++
	s.LastID = id
}

// tailFor returns the block that an entry goes into.
func (s *Stream) tailFor(id ID, fields [][]byte) *row[block] {
	if s.len == 0 && s.blocks.len > 0 && !s.blocks.first().id.Less(id) {
		s.dropBlock(0, 0) // LastID was set back before a block of deleted entries
	}
	size := 0
	for _, f := range fields {
		size += len(f)
	}
	if s.blocks.len == 0 || !s.blocks.last().val.takes(size) {
		// A block as long as the one before fills up with neither garbage nor slack.
		room := size + 2*len(fields) + 16
		if previous := s.sealTail(); room < blockWeight/2 {
			room = max(room, min(previous, blockWeight))
		}
		b := block{data: s.buffer(room)}
		b.start(fields)
		s.addBlock(id, b)
	}
	return s.editTail()
}

func (s *Stream) editTail() *row[block] {
	p := s.blocks.pages.last()
	return s.blocks.edit(p, len(s.blocks.rows(p))-1)
}

// sealTail gives up the last block's slack, and returns its length.
func (s *Stream) sealTail() int {
	if s.blocks.len == 0 {
		return 0
	}
	old := s.blocks.last().val.data
	if !snug(old, len(old)) {
		data := append(s.buffer(len(old)), old...)
		s.editTail().val.data = data
		s.size += cap(data) - cap(old)
		s.recycle(old)
	}
	return len(old)
}

// snug reports whether buf is about as tight as the allocator can make one of that size.
func snug(buf []byte, size int) bool { return size <= cap(buf) && cap(buf) <= size+size/4+64 }

func (s *Stream) buffer(size int) []byte {
	if snug(s.spare, size) || (s.blocks.len == 0 && size <= cap(s.spare)) {
		buf := s.spare
		s.spare = nil
		return buf
	}
	if size > largeData {
		if buf := largeSpare.Swap(nil); buf != nil && snug(*buf, size) {
			return *buf
		}
	}
	return slices.Grow([]byte(nil), size)
}

// The data of a large entry is too much for each stream to keep, so all share one spare.
const largeData, largestSpare = 2 * blockWeight, 4 << 20

var largeSpare atomic.Pointer[[]byte]

func (s *Stream) recycle(data []byte) {
	switch {
	case s.encoders > 0:
	case cap(data) <= largeData:
		s.spare = data[:0]
	case cap(data) <= largestSpare:
		largeSpare.Store(new(data[:0]))
	}
}

func (s *Stream) addBlock(id ID, b block) {
	s.blocks.add(id, b)
	s.len += b.len()
	s.size += blockCost + cap(b.data)
}

func (s *Stream) dropBlock(p, i int) {
	b := &s.blocks.rows(p)[i].val
	s.len -= b.len()
	s.size -= blockCost + cap(b.data)
	s.recycle(b.data)
	s.blocks.remove(p, i)
}

// Ascend visits the entries from start to end, both included, while visit returns true.
func (s *Stream) Ascend(start, end ID, visit func(Entry) bool) {
	p, i := s.blocks.floor(start)
	s.blocks.ascend(p, max(i, 0), func(r *row[block]) bool {
		for c := newCursor(r); c.seek(start); {
			if end.Less(c.id) || !visit(c.entry()) {
				return false
			}
		}
		return true
	})
}

// Descend is Ascend in the opposite order.
func (s *Stream) Descend(start, end ID, visit func(Entry) bool) {
	s.blocks.descendFrom(end, func(r *row[block]) bool {
		c := newCursor(r)
		return c.descend(start, end, visit) && start.Less(r.id)
	})
}

// Get returns one entry.
func (s *Stream) Get(id ID) (entry Entry, found bool) {
	s.Ascend(id, id, func(e Entry) bool {
		entry, found = e, true
		return false
	})
	return entry, found
}

// Contains reports whether an entry is there.
func (s *Stream) Contains(id ID) bool {
	_, found := s.Get(id)
	return found
}

// FirstID returns the ID of the oldest entry, or zero.
func (s *Stream) FirstID() ID {
	if s.first.IsZero() {
		s.Ascend(ID{}, MaxID, func(e Entry) bool {
			s.first = e.ID
			return false
		})
	}
	return s.first
}

// TopID returns the ID of the newest entry, or zero.
func (s *Stream) TopID() ID {
	if s.len == 0 {
		return ID{}
	}
	tail := s.blocks.last()
	if tail.val.isLive(int(tail.val.count) - 1) {
		return tail.val.last
	}
	var top ID
	for c := newCursor(tail); c.seek(ID{}); {
		top = c.id
	}
	return top
}

// Delete removes an entry, and reports whether it was there.
func (s *Stream) Delete(id ID) bool {
	p, i := s.blocks.floor(id)
	if i < 0 {
		return false
	}
	c := newCursor(&s.blocks.rows(p)[i])
	if !c.seek(id) || c.id != id {
		return false
	}
	if c.block.len() == 1 {
		s.dropBlock(p, i)
	} else {
		s.blocks.edit(p, i).val.kill(c.n)
		s.len--
	}
	if id == s.first {
		s.first = ID{}
	}
	if s.MaxDeleted.Less(id) {
		s.MaxDeleted = id
	}
	return true
}

// A Trim says which of the oldest entries to remove.
type Trim struct {
	ByID        bool
	MinID       ID    // if ByID, the entries before it go
	MaxLen      int64 // otherwise, so many stay
	WholeBlocks bool
	Limit       int64 // of the entries removed with whole blocks; 0 is none
}

// Trim removes old entries, and returns how many.
func (s *Stream) Trim(t Trim) int {
	before := s.len
	for s.blocks.len > 0 && !t.isReached(s) {
		head := &s.blocks.first().val
		left := s.len - head.len()
		if t.Limit > 0 && int64(before-left) > t.Limit {
			break
		}
		if !t.coversBlock(s, head) {
			if !t.WholeBlocks {
				s.trimHead(t)
			}
			break
		}
		s.dropBlock(0, 0)
	}
	if s.len < before {
		s.first = ID{}
	}
	return before - s.len
}

// trimHead trims within the first block. That may leave it with no entry.
func (s *Stream) trimHead(t Trim) {
	head := s.blocks.edit(0, 0)
	if !t.ByID {
		for ; int64(s.len) > t.MaxLen; s.len-- {
			head.val.killFirst()
		}
		return
	}
	for c := newCursor(head); c.seek(ID{}) && c.id.Less(t.MinID); s.len-- {
		head.val.kill(c.n)
	}
}
