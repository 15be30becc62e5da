package dict

import (
	"container/heap"
	"slices"
)

// A directory finds the segments of a table that has several.
type directory struct {
	table   []*segment // by the first depth bits of a hash; a shallower segment has several places
	depth   uint8
	atDepth int // how many segments are as deep as the table
	byDue   dueHeap
	// queueBits has a bit for each index of table, and a segment that holds a queue has one of its bits set.
	queueBits []uint64
}

const segmentOverhead = 112 + 8

func (dir *directory) overhead() int { return len(dir.table)*8 + len(dir.byDue)*segmentOverhead }

func (dir *directory) place(hash uint64) uint64 { return hash >> 1 >> ((63 - dir.depth) & 63) }

// attach enters a segment that covers the given hash.
func (dir *directory) attach(s *segment, hash uint64) {
	if s.depth > dir.depth {
		dir.resize(s.depth)
	}
	if s.depth == dir.depth {
		dir.atDepth++
	}
	places := uint64(1) << (dir.depth - s.depth)
	first := dir.place(hash) &^ (places - 1)
	for i := range places {
		dir.table[first+i] = s
	}
	dir.markQueues(first)
	heap.Push(&dir.byDue, s)
}

func (dir *directory) detach(s *segment) {
	if s.depth == dir.depth {
		dir.atDepth--
	}
	heap.Remove(&dir.byDue, int(s.rank))
}

func (dir *directory) resize(depth uint8) {
	table := make([]*segment, 1<<depth)
	for i := range table {
		table[i] = dir.table[i<<dir.depth>>depth]
	}
	dir.table, dir.depth, dir.atDepth = table, depth, 0
	if dir.queueBits != nil {
		dir.queueBits = nil
		for i := range table {
			dir.markQueues(uint64(i))
		}
	}
}

// trim halves the table for as long as no segment needs it to be so large.
func (dir *directory) trim() {
	for dir.atDepth == 0 {
		dir.resize(dir.depth - 1)
		dir.byDue = slices.Clone(dir.byDue)
		for _, s := range dir.byDue {
			if s.depth == dir.depth {
				dir.atDepth++
			}
		}
	}
}

func (dir *directory) clone() *directory {
	c := *dir
	c.table, c.byDue = slices.Clone(dir.table), slices.Clone(dir.byDue)
	c.queueBits = slices.Clone(dir.queueBits)
	for i, s := range dir.byDue {
		copied := s.clone()
		c.byDue[i] = &copied
	}
	for i, s := range dir.table {
		c.table[i] = c.byDue[s.rank]
	}
	return &c
}

// split replaces a segment by its halves, and returns the half that covers the hash.
func (d *Dict) split(s *segment, hash uint64) *segment {
	if d.dir == nil {
		d.dir = &directory{table: make([]*segment, 1)}
		defer func() { d.root = segment{} }()
	} else {
		d.size -= d.dir.overhead()
		d.dir.detach(s)
	}
	d.size -= s.overhead()
	middle, bit := s.seek(1<<31), uint64(1)<<(63-s.depth)
	d.attach(s.half(s.index[:middle]), hash&^bit)
	d.attach(s.half(s.index[middle:]), hash|bit)
	d.size += d.dir.overhead()
	return d.segmentOf(hash)
}

func (d *Dict) attach(s *segment, hash uint64) {
	d.size += s.overhead()
	d.dir.attach(s, hash)
}

// half returns a deeper segment with the entries of some of the words.
func (s *segment) half(words []uint32) *segment {
	entries, bytes := 0, 0
	for _, word := range words {
		if word != vacant {
			entries++
			bytes += s.entry(word).shape().size()
		}
	}
	h := &segment{depth: s.depth + 1, epoch: s.epoch, due: s.due, deepest: s.deepest}
	if entries > 0 {
		h.reset(entries, bytes)
		h.take(s, words, 0)
	}
	return h
}

// merge joins the segment that covers a hash with its buddy for as long as they
// hold little, and reports whether it did.
func (d *Dict) merge(s *segment, hash uint64) (merged bool) {
	const entries, bytes = maxEntries / 2, maxBytes / 2
	for s.depth > 0 && s.count < entries && s.live() < bytes {
		bit := uint64(1) << (64 - s.depth)
		low, high := d.segmentOf(hash&^bit), d.segmentOf(hash|bit)
		if low.depth != high.depth || low.count+high.count >= entries || low.live()+high.live() >= bytes {
			break
		}
		d.size -= d.dir.overhead() + low.overhead() + high.overhead()
		d.dir.detach(low)
		d.dir.detach(high)
		s, merged = d.join(low, high), true
		d.attach(s, hash)
		if s.depth == 0 {
			d.root, d.dir = *s, nil
			break
		}
		d.dir.trim()
		d.size += d.dir.overhead()
	}
	return merged
}

func (d *Dict) join(low, high *segment) *segment {
	d.enter(low)
	d.enter(high)
	s := &segment{depth: low.depth - 1, epoch: d.epoch, due: low.due, deepest: max(low.deepest, high.deepest)}
	if sooner(high.due, low.due) {
		s.due = high.due
	}
	s.reset(int(low.count+high.count), low.live()+high.live())
	s.take(high, high.index, s.take(low, low.index, 0))
	return s
}

// A Plan says how large a table is going to be.
type Plan struct{ Entries, Bytes uint64 }

// Plan returns about what a copy of the table needs.
func (d *Dict) Plan() Plan {
	s := d.segmentOf(0)
	return Plan{uint64(d.count), uint64(d.count * s.live() / max(1, int(s.count)))}
}

// Add plans for one more entry.
func (p *Plan) Add(key, val []byte) { p.AddRecord(key, Record{Val: val}) }

// AddRecord is Add for an entry that may have an object or an expiry.
func (p *Plan) AddRecord(key []byte, r Record) {
	p.Entries++
	p.Bytes += uint64(shapeOf(key, r.Val, r.Object != nil, r.Expires != 0).size())
}

// EstimateSize returns about what an entry adds to a table's Usage.
func EstimateSize(key []byte, r Record) int {
	h := shapeOf(key, r.Val, r.Object != nil, r.Expires != 0)
	size := h.getUsage()
	if h.flags&keyApart != 0 {
		size += len(key)
	}
	if r.Object != nil {
		size += r.Object.Size()
	} else if h.flags&valApart != 0 {
		size += len(r.Val)
	}
	return size
}

// Reserve gives all of an empty table its final size.
func (d *Dict) Reserve(plan Plan) {
	for hash, more := uint64(0), true; more; more = hash != 0 {
		hash = d.prepare(d.segmentOf(hash), hash, plan).end(hash)
	}
}

// FindPlanned is Find for filling a table. If the key falls in an empty part,
// that part gets its final size at once.
func (d *Dict) FindPlanned(key []byte, plan Plan) Pos {
	p := d.Find(key)
	if p.seg.count > 0 || plan.Entries == 0 {
		return p
	}
	return Pos{seg: d.prepare(p.seg, p.hash, plan), hash: p.hash}
}

// prepare splits and sizes the empty segment of a hash as planned, and returns the hash's part.
func (d *Dict) prepare(s *segment, hash uint64, plan Plan) *segment {
	const mostEntries, mostBytes = maxEntries * 7 / 8, maxBytes * 7 / 8
	const deepestPlan = 18 // bounds what a wrong plan costs
	for s.depth < deepestPlan && (plan.Entries>>s.depth > mostEntries || plan.Bytes>>s.depth > mostBytes) {
		s = d.split(s, hash)
	}
	d.size -= s.overhead()
	s.reset(int(min(plan.Entries>>s.depth, mostEntries)), int(min(plan.Bytes>>s.depth, mostBytes)))
	d.size += s.overhead()
	return s
}
