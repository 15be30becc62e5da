package zset

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"sluice/shardd/store/prefetch"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// An entry stands for one member of a leaf.
type entry struct {
	score  float64
	hash   uint32
	stamp  stamp
	offset uint16 // in the leaf's data, of the member's length as a uvarint and then its bytes
}

const (
	entrySize = 16
	cacheLine = 64
	// A leaf holds more bytes of members than this only if it has just one.
	maxLeafBytes = 32 << 10
	// A buffer up to this size is not worth shrinking.
	smallData = 2 << 10
)

// The sizes that arrays of entries come in, and spare ones of each.
var (
	capacities   = [...]int{1, 2, 4, 8, 12, 16, 24, 32, 48, maxWidth}
	spareEntries [len(capacities)]spare.Pool[[]entry]
)

func newEntries(n int) []entry {
	class, _ := slices.BinarySearch(capacities[:], n)
	if entries, ok := spareEntries[class].Get(); ok {
		return entries
	}
	return make([]entry, 0, capacities[class])
}

func freeEntries(entries []entry) {
	if class, ok := slices.BinarySearch(capacities[:], cap(entries)); ok {
		spareEntries[class].Put(entries[:0])
	}
}

func recordSize(member []byte) int { return (bits.Len(uint(len(member))|1)+6)/7 + len(member) }

// record returns the i'th member with its length before it, and the size of that length.
func (n *node) record(i int) (record []byte, header int) {
	data := n.data[n.entries[i].offset:]
	if data[0] < 0x80 {
		return data[:1+data[0]], 1
	}
	size, header := binary.Uvarint(data)
	return data[:header+int(size)], header
}

func (n *node) member(i int) []byte {
	record, header := n.record(i)
	return record[header:]
}

// prefetch starts to fetch a leaf, so that the cache misses of a search in it overlap.
// Of long members a search reads too little for that.
func (n *node) prefetch() {
	if prefetch.Slice(n.entries); len(n.data) <= smallData {
		prefetch.Slice(n.data)
	}
}

// find returns the position of a member in a leaf, or -1.
func (n *node) find(hash uint32, member []byte) int {
	for i := range n.entries {
		if n.entries[i].hash == hash && string(n.member(i)) == string(member) {
			return i
		}
	}
	return -1
}

// precedes reports whether the i'th member of a leaf comes before the given one.
func (n *node) precedes(i int, score float64, member []byte) bool {
	own := n.entries[i].score
	return own < score || (own == score && string(n.member(i)) < string(member))
}

// staysInPlace reports whether the i'th member of a leaf is sure to keep its place with a new score.
func (n *node) staysInPlace(i int, score float64) bool {
	afterPrevious, beforeNext := n.parent == nil, n.parent == nil
	if i > 0 {
		afterPrevious = n.entries[i-1].score < score
	}
	if i+1 < len(n.entries) {
		beforeNext = score < n.entries[i+1].score
	}
	return afterPrevious && beforeNext
}

// takes reports whether a leaf may grow by a member.
func (n *node) takes(member []byte) bool {
	return len(n.entries) == 0 || (len(n.entries) < maxWidth && int(n.live)+recordSize(member) <= maxLeafBytes)
}

// reserve makes room in a leaf for more members, whose records take size bytes.
func (s *Set) reserve(leaf *node, more, size int) {
	s.preserve(leaf)
	need := len(leaf.entries) + more
	if need > cap(leaf.entries) {
		old := leaf.entries
		leaf.entries = append(newEntries(need), old...)
		s.bytes += entrySize * (cap(leaf.entries) - cap(old))
		freeEntries(old)
	}
	// A repack brings every offset below maxLeafBytes, so that it fits its 16 bits.
	if end := len(leaf.data) + size; end <= cap(leaf.data) && (end <= math.MaxUint16 || len(leaf.data) == 0) {
		return
	}
	size += int(leaf.live)
	// A tree's leaves grow all at once, so many small steps would make much garbage.
	if whenFull := size * cap(leaf.entries) / max(need, 1); s.index != nil && whenFull <= smallData {
		s.repack(leaf, max(whenFull, size+int(leaf.live)/8))
	} else {
		s.repack(leaf, size+int(leaf.live)/4)
	}
}

// repack moves a leaf's members to a buffer of the given size, without the gaps that removals left.
func (s *Set) repack(leaf *node, size int) {
	data := spare.Bytes(size)[:0]
	if int(leaf.live) == len(leaf.data) {
		data = append(data, leaf.data...)
	} else {
		for i := range leaf.entries {
			record, _ := leaf.record(i)
			leaf.entries[i].offset = uint16(len(data))
			data = append(data, record...)
		}
	}
	s.bytes += cap(data) - cap(leaf.data)
	spare.Free(leaf.data)
	leaf.data, leaf.gap = data, 0
}

// addEntry puts a member at a position in a leaf that takes it.
func (s *Set) addEntry(leaf *node, i int, e entry, member []byte, arrival value.Arrival) {
	size := recordSize(member)
	if leaf.gapFits(member) {
		s.reserve(leaf, 1, 0)
		e.offset = leaf.fillGap(member)
	} else {
		s.reserve(leaf, 1, size)
		e.offset = uint16(len(leaf.data))
		leaf.data = append(binary.AppendUvarint(leaf.data, uint64(len(member))), member...)
	}
	e.stamp = s.makeStamp(leaf, arrival)
	leaf.entries = append(leaf.entries, e)
	copy(leaf.entries[i+1:], leaf.entries[i:])
	leaf.entries[i] = e
	leaf.live += uint32(size)
}

// noteGap offers the record of a member that is leaving to the next one of its length.
// A set's members tend to have one length, so most leaves never need a repack.
// A gap keeps its length byte, and then holds the leaf's former gap.
func (n *node) noteGap(i int) {
	record, header := n.record(i)
	if offset := n.entries[i].offset; header == 1 && len(record) >= 3 && offset < math.MaxUint16 {
		binary.LittleEndian.PutUint16(record[1:], n.gap)
		n.gap = offset + 1
	}
}

func (n *node) gapFits(member []byte) bool { return n.gap != 0 && int(n.data[n.gap-1]) == len(member) }

// fillGap puts a member in the gap that fits it, and returns the record's offset.
func (n *node) fillGap(member []byte) uint16 {
	offset, room := n.gap-1, n.data[n.gap:]
	n.gap = binary.LittleEndian.Uint16(room)
	copy(room, member)
	return offset
}

// recordBytes adds up the records of a leaf's entries from one position up to another.
func (n *node) recordBytes(from, to int) (size int) {
	for i := from; i < to; i++ {
		record, _ := n.record(i)
		size += len(record)
	}
	return size
}

// cutEntries takes out a leaf's entries from one position up to another.
func (s *Set) cutEntries(leaf *node, from, to int) {
	s.preserve(leaf)
	if leaf.live -= uint32(leaf.recordBytes(from, to)); to == from+1 {
		leaf.noteGap(from)
	}
	if leaf.entries = slices.Delete(leaf.entries, from, to); s.index != nil {
		s.index.arrivals[leaf.id].oldest = 0
	}
	if cap(leaf.data) > smallData && int(leaf.live) < cap(leaf.data)/4 {
		s.repack(leaf, 2*int(leaf.live))
	}
}

// moveEntries moves src's entries from one position up to another to the end of dst.
func (s *Set) moveEntries(dst, src *node, from, to int) {
	size := src.recordBytes(from, to)
	s.reserve(dst, to-from, size)
	s.index.warm(src.entries[from:to])
	srcBase := s.getBase(src)
	s.makeStamp(dst, srcBase)
	dstBase := s.getBase(dst)
	for i := from; i < to; i++ {
		e := src.entries[i]
		record, _ := src.record(i)
		if e.offset = uint16(len(dst.data)); srcBase != dstBase {
			e.stamp = encodeStamp(e.stamp.decode(srcBase), dstBase)
		}
		dst.entries, dst.data = append(dst.entries, e), append(dst.data, record...)
		s.index.move(e.hash, src, dst)
	}
	dst.live += uint32(size)
	s.cutEntries(src, from, to)
}

// emptyLeaf gives up a leaf's memory.
func (s *Set) emptyLeaf(leaf *node) {
	s.bytes -= entrySize*cap(leaf.entries) + cap(leaf.data)
	freeEntries(leaf.entries)
	spare.Free(leaf.data)
	leaf.entries, leaf.data, leaf.live, leaf.gap = nil, nil, 0, 0
}
