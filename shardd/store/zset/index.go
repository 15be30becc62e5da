package zset

import (
	"slices"

	"sluice/shardd/store/prefetch"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// An index says which leaves hold a member with a given hash. It keeps no
// members, and so, unlike a dict, may have one hash many times. It grows and
// shrinks a segment at a time (extendible hashing), so there is no long pause.
type index struct {
	directory []*segment // by the first depth bits of a hash
	depth     uint8
	slots     int            // of all segments
	leaves    []*node        // by id; no leaf has id 0
	arrivals  []leafArrivals // by id
	freeIDs   []uint32
}

// A segment is a linear-probing table of the hashes that share their first
// depth bits. The bits that follow give a hash's home slot.
type segment struct {
	slots []posting // a power of two of them
	used  int
	depth uint8
}

// A posting is a hash above a leaf's id. An unused slot holds 0.
type posting uint64

const (
	firstSlots   = 4 * maxWidth
	segmentSlots = 1024
	maxDepth     = 20 // from here on, segments grow instead of splitting
)

func postingFor(hash uint32, leaf *node) posting { return posting(hash)<<32 | posting(leaf.id) }
func (p posting) hash() uint32                   { return uint32(p >> 32) }
func (p posting) id() uint32                     { return uint32(p) }

func (g *segment) home(hash uint32) int {
	return int(uint64(hash<<g.depth) * uint64(len(g.slots)) >> 32)
}
func (g *segment) next(i int) int { return (i + 1) & (len(g.slots) - 1) }

// slotOf returns the first slot from a hash's home on that holds p.
func (g *segment) slotOf(hash uint32, p posting) int {
	i := g.home(hash)
	for g.slots[i] != p {
		i = g.next(i)
	}
	return i
}

func (g *segment) add(p posting) {
	g.slots[g.slotOf(p.hash(), 0)] = p
	g.used++
}

// remove closes the gap with later postings, so that no probe ends early.
func (g *segment) remove(p posting) {
	gap, mask := g.slotOf(p.hash(), p), len(g.slots)-1
	for i := g.next(gap); g.slots[i] != 0; i = g.next(i) {
		if (i-g.home(g.slots[i].hash()))&mask >= (i-gap)&mask {
			g.slots[gap], gap = g.slots[i], i
		}
	}
	g.slots[gap] = 0
	g.used--
}

// drain moves all postings to the end of dst.
func (g *segment) drain(dst []posting) []posting {
	for _, p := range g.slots {
		if p != 0 {
			dst = append(dst, p)
		}
	}
	clear(g.slots)
	g.used = 0
	return dst
}

var spareIndexes spare.Pool[*index]

// newIndex returns the index of a set that has one leaf.
func newIndex(leaf *node) *index {
	x, ok := spareIndexes.Get()
	if !ok {
		x = &index{directory: []*segment{{slots: make([]posting, firstSlots)}}, slots: firstSlots, leaves: []*node{nil}, arrivals: make([]leafArrivals, 1)}
	}
	base := value.Arrival(leaf.id)
	x.enroll(leaf)
	x.arrivals[leaf.id].base = base
	for _, e := range leaf.entries {
		x.add(e.hash, leaf)
	}
	return x
}

// release recycles an index that stayed small.
func (x *index) release() {
	if x.depth == 0 {
		clear(x.directory[0].slots)
		clear(x.leaves)
		x.directory[0].used, x.leaves, x.freeIDs = 0, x.leaves[:1], x.freeIDs[:0]
		x.arrivals = x.arrivals[:1]
		spareIndexes.Put(x)
	}
}

func (x *index) size() int {
	return 8*(x.slots+len(x.directory)+cap(x.leaves)+len(x.arrivals)) + 4*cap(x.freeIDs)
}

// clone copies all but the leaves.
func (x *index) clone() *index {
	clone := *x
	clone.leaves, clone.freeIDs = make([]*node, len(x.leaves)), slices.Clone(x.freeIDs)
	clone.arrivals = slices.Clone(x.arrivals)
	clone.directory = make([]*segment, len(x.directory))
	for i, g := range x.directory {
		if i > 0 && g == x.directory[i-1] {
			clone.directory[i] = clone.directory[i-1]
		} else {
			clone.directory[i] = &segment{slices.Clone(g.slots), g.used, g.depth}
		}
	}
	return &clone
}

// enroll gives a leaf an id.
func (x *index) enroll(leaf *node) {
	if last := len(x.freeIDs) - 1; last >= 0 {
		leaf.id, x.freeIDs = x.freeIDs[last], x.freeIDs[:last]
		x.leaves[leaf.id], x.arrivals[leaf.id] = leaf, leafArrivals{}
	} else {
		leaf.id, x.leaves = uint32(len(x.leaves)), append(x.leaves, leaf)
		x.arrivals = append(x.arrivals, leafArrivals{})
	}
}

// retire takes back an empty leaf's id.
func (x *index) retire(leaf *node) { x.leaves[leaf.id], x.freeIDs = nil, append(x.freeIDs, leaf.id) }

func (x *index) segment(hash uint32) *segment { return x.directory[uint64(hash)<<x.depth>>32] }

// outgrowsCache reports whether the set is so large that fetching ahead pays.
func (x *index) outgrowsCache() bool { return x.slots > 16*segmentSlots }

// prefetch starts to fetch the home slot of a hash.
func (x *index) prefetch(hash uint32) {
	g := x.segment(hash)
	prefetch.Value(&g.slots[g.home(hash)])
}

// warm is prefetch for entries that are about to be needed, so that the cache
// misses overlap instead of coming one by one.
func (x *index) warm(entries []entry) {
	for _, e := range entries {
		x.prefetch(e.hash)
	}
}

// find returns a member's leaf and its position there, or nil.
func (x *index) find(hash uint32, member []byte) (*node, int) {
	g := x.segment(hash)
	for slot := g.home(hash); g.slots[slot] != 0; slot = g.next(slot) {
		if p := g.slots[slot]; p.hash() == hash {
			leaf := x.leaves[p.id()]
			if x.outgrowsCache() {
				leaf.prefetch()
			}
			if i := leaf.find(hash, member); i >= 0 {
				return leaf, i
			}
		}
	}
	return nil, 0
}

func (x *index) add(hash uint32, leaf *node) {
	g := x.segment(hash)
	if g.add(postingFor(hash, leaf)); g.used > len(g.slots)*3/4 {
		x.grow(g, hash)
	}
}

func (x *index) move(hash uint32, from, to *node) {
	g := x.segment(hash)
	g.slots[g.slotOf(hash, postingFor(hash, from))] = postingFor(hash, to)
}

func (x *index) remove(hash uint32, leaf *node) {
	g := x.segment(hash)
	if g.remove(postingFor(hash, leaf)); g.used >= segmentSlots/8 || g.depth == 0 {
		return
	}
	if buddy := x.segment(hash ^ 1<<(32-g.depth)); buddy.depth == g.depth && buddy.used < segmentSlots/8 {
		x.join(g, buddy, hash)
	}
}

// grow doubles or splits the segment of a hash.
func (x *index) grow(g *segment, hash uint32) {
	var scratch [segmentSlots]posting
	postings := g.drain(scratch[:0])
	x.slots += len(g.slots)
	if len(g.slots) < segmentSlots || g.depth == maxDepth {
		g.slots = make([]posting, 2*len(g.slots))
	} else {
		if g.depth == x.depth {
			x.deepen()
		}
		g.depth++
		x.assign(&segment{slots: make([]posting, len(g.slots)), depth: g.depth}, hash)
	}
	for _, p := range postings {
		x.segment(p.hash()).add(p)
	}
}

// join makes g, the segment of a hash, take over from its buddy.
func (x *index) join(g, buddy *segment, hash uint32) {
	var scratch [segmentSlots / 4]posting
	postings := buddy.drain(g.drain(scratch[:0]))
	x.slots -= len(buddy.slots)
	g.depth--
	x.assign(g, hash)
	for _, p := range postings {
		g.add(p)
	}
}

// deepen doubles the directory.
func (x *index) deepen() {
	doubled := make([]*segment, 2*len(x.directory))
	for i := range doubled {
		doubled[i] = x.directory[i/2]
	}
	x.directory, x.depth = doubled, x.depth+1
}

// assign makes g the segment of all hashes that start like the given one.
func (x *index) assign(g *segment, hash uint32) {
	span := 1 << (x.depth - g.depth)
	first := int(uint64(hash)<<x.depth>>32) &^ (span - 1)
	for i := range span {
		x.directory[first+i] = g
	}
}

// scan goes through the hashes in order, one home slot at a time. The cursor is
// the lowest hash yet to visit, so it holds however the index is laid out.
func (x *index) scan(cursor uint32, count int, visit func([]byte, float64)) uint32 {
	for {
		g := x.segment(cursor)
		home := g.home(cursor)
		for slot := home; g.slots[slot] != 0; slot = g.next(slot) {
			// A posting that is there twice stands for two members of one leaf.
			if p := g.slots[slot]; p.hash() >= cursor && g.home(p.hash()) == home && g.slotOf(p.hash(), p) == slot {
				count -= x.leaves[p.id()].visit(p.hash(), visit)
			}
		}
		span := uint32(max(1, 1<<(32-g.depth)/len(g.slots)))
		if cursor = cursor&^(span-1) + span; cursor == 0 || count <= 0 {
			return cursor
		}
	}
}

// visit passes on the members of a leaf that have a hash, and counts them.
func (n *node) visit(hash uint32, visit func([]byte, float64)) (count int) {
	for i, e := range n.entries {
		if e.hash == hash {
			visit(n.member(i), e.score)
			count++
		}
	}
	return count
}
