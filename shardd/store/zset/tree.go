package zset

import (
	"slices"

	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// A node is a branch if it has children, or else a leaf.
type node struct {
	entries  []entry // in order
	data     []byte
	children []child
	parent   *node
	slot     int16  // among the parent's children
	gap      uint16 // one more than the offset in data of the latest gap to fill, or 0
	id       uint32 // of a leaf, in the index; without an index, the base of its stamps
	live     uint32 // bytes of data in use
	epoch    uint32 // Encoders of later epochs need the leaf as it is
}

// A child is a subtree. Branches hold no members: where scores tie, a search
// looks at the subtree's first one.
type child struct {
	bound float64 // no score in the subtree is lower, and none before it higher; unused in slot 0
	count int
	node  *node
}

const (
	maxWidth = 64 // entries of a leaf, or children of a branch

	nodeSize     = 96
	childrenSize = 24 * maxWidth
)

var (
	spareNodes    spare.Pool[*node]
	spareChildren spare.Pool[[]child]
)

func (s *Set) newNode() *node {
	n, ok := spareNodes.Get()
	if !ok {
		n = new(node)
	}
	n.epoch = s.epoch
	s.bytes += nodeSize
	return n
}

func (s *Set) newLeaf() *node {
	leaf := s.newNode()
	s.index.enroll(leaf)
	return leaf
}

// makeBranch gives a new node room for children.
func (s *Set) makeBranch(n *node) *node {
	var ok bool
	if n.children, ok = spareChildren.Get(); !ok {
		n.children = make([]child, 0, maxWidth)
	}
	s.bytes += childrenSize
	return n
}

func (s *Set) freeNode(n *node) {
	if n.isLeaf() {
		s.index.retire(n)
		s.emptyLeaf(n)
	} else {
		clear(n.children)
		spareChildren.Put(n.children[:0])
		s.bytes -= childrenSize
	}
	s.bytes -= nodeSize
	*n = node{}
	spareNodes.Put(n)
}

// copyNode makes a new node of s a deep copy of another set's.
func (s *Set) copyNode(dst, src *node) {
	dst.slot, dst.id, dst.epoch = src.slot, src.id, s.epoch
	if src.isLeaf() {
		s.reserve(dst, len(src.entries), len(src.data))
		dst.entries, dst.data, dst.live = append(dst.entries, src.entries...), append(dst.data, src.data...), src.live
		dst.gap = src.gap
		if s.index != nil {
			s.index.leaves[dst.id] = dst
		}
		return
	}
	s.makeBranch(dst)
	for _, c := range src.children {
		n := s.newNode()
		n.parent = dst
		s.copyNode(n, c.node)
		dst.children = append(dst.children, child{c.bound, c.count, n})
	}
}

func (n *node) isLeaf() bool { return n.children == nil }
func (n *node) width() int   { return len(n.entries) + len(n.children) }

// asChild describes a node that is not empty.
func (n *node) asChild() child {
	c := child{bound: n.first().entries[0].score, count: len(n.entries), node: n}
	for i := range n.children {
		c.count += n.children[i].count
	}
	return c
}

// renumber tells a branch's children where they are, from one slot on.
func (n *node) renumber(from int) {
	for i := from; i < len(n.children); i++ {
		n.children[i].node.parent, n.children[i].node.slot = n, int16(i)
	}
}

// recount adds to the counts above a node.
func (n *node) recount(change int) {
	for ; n.parent != nil; n = n.parent {
		n.parent.children[n.slot].count += change
	}
}

// insert adds a member that the set lacks.
func (s *Set) insert(hash uint32, member []byte, score float64, arrival value.Arrival) {
	leaf, i := s.seek(score, member)
	for !leaf.takes(member) {
		if s.index == nil {
			s.index = newIndex(leaf)
		}
		at := leaf.splitPoint(i, member)
		if at == 0 || at == len(leaf.entries) {
			s.insertBeside(leaf, at > 0, entry{score: score, hash: hash}, member, arrival)
			return
		}
		i = s.splitLeaf(leaf, at, i)
	}
	s.addEntry(leaf, i, entry{score: score, hash: hash}, member, arrival)
	leaf.recount(1)
	s.added(hash, leaf)
}

func (s *Set) added(hash uint32, leaf *node) {
	if s.length++; s.index != nil {
		s.index.add(hash, leaf)
	}
}

// splitPoint returns where to split a leaf that does not take a member at position i.
// Members that arrive in order leave full leaves behind them.
func (n *node) splitPoint(i int, member []byte) int {
	if len(n.entries) == 1 || len(member) > maxLeafBytes/2 ||
		(i == 0 && n.neighbor(backward) == nil) || (i == len(n.entries) && n.neighbor(forward) == nil) {
		return i
	}
	return len(n.entries) / 2
}

// splitLeaf moves the side that position i is not on to a new leaf, and returns
// where i is then. The side that is growing keeps the larger buffers.
func (s *Set) splitLeaf(leaf *node, at, i int) int {
	other, after := s.newLeaf(), i <= at
	if after {
		s.moveEntries(other, leaf, at, len(leaf.entries))
	} else {
		s.moveEntries(other, leaf, 0, at)
		i -= at
	}
	leaf.recount(-len(other.entries))
	s.link(leaf, other, after)
	return i
}

// insertBeside adds a member in a new leaf, just before or after a full one.
func (s *Set) insertBeside(full *node, after bool, e entry, member []byte, arrival value.Arrival) {
	leaf := s.newLeaf()
	if len(full.entries) == maxWidth && len(member) <= int(full.live) { // more of the same will follow
		s.reserve(leaf, maxWidth, int(full.live))
	}
	s.addEntry(leaf, 0, e, member, arrival)
	s.link(full, leaf, after)
	s.added(e.hash, leaf)
	s.merge(leaf)
}

// link puts a new node just before or after another, and counts its members in.
func (s *Set) link(old, added *node, after bool) {
	if old.parent == nil {
		s.root = s.makeBranch(s.newNode())
		s.root.children = append(s.root.children, old.asChild())
		s.root.renumber(0)
	} else if len(old.parent.children) == maxWidth {
		s.splitBranch(old)
	}
	parent, slot := old.parent, int(old.slot)
	if after {
		slot++
	} else {
		parent.children[slot] = old.asChild()
	}
	c := added.asChild()
	parent.children = slices.Insert(parent.children, slot, c)
	parent.renumber(slot)
	parent.recount(c.count)
}

// splitBranch splits the parent of a node that is growing. That node must not come first in
// the new branch: it would set the branch's bound, and lower scores may be about to join it.
func (s *Set) splitBranch(growing *node) {
	left, right, at := growing.parent, s.makeBranch(s.newNode()), maxWidth/2
	if int(growing.slot) == at {
		at++
	}
	moveChildren(right, left, at)
	left.recount(-right.asChild().count)
	s.link(left, right, true)
}

// moveChildren moves src's children from a slot on to the end of dst.
func moveChildren(dst, src *node, from int) {
	end := len(dst.children)
	src.children[from] = src.children[from].node.asChild()
	dst.children = append(dst.children, src.children[from:]...)
	src.children = slices.Delete(src.children, from, len(src.children))
	dst.renumber(end)
}

// remove deletes a leaf's members from one position up to another.
func (s *Set) remove(leaf *node, from, to int) {
	s.length -= to - from
	if s.index == nil {
		s.cutEntries(leaf, from, to)
		return
	}
	for _, e := range leaf.entries[from:to] {
		s.index.remove(e.hash, leaf)
	}
	s.cutEntries(leaf, from, to)
	leaf.recount(from - to)
	// A leaf that is popped from will soon be empty without any help.
	if popped := from == 0 && leaf.slot == 0; !popped {
		s.merge(leaf)
	} else if len(leaf.entries) == 0 {
		if next := leaf.neighbor(forward); next != nil {
			s.index.warm(next.entries)
		}
		s.merge(leaf)
	}
	if s.length < maxWidth/2 && s.root.isLeaf() {
		s.root.id = uint32(s.getBase(s.root))
		s.index.release()
		s.index = nil
	}
}

// merge drops a node that is empty, or joins a sparse one with a sibling.
func (s *Set) merge(n *node) {
	if n.parent == nil || n.width() >= maxWidth/4 {
		return
	}
	switch siblings := n.parent.children; {
	case n.width() == 0:
		s.unlink(n)
	case n.slot > 0 && fitTogether(siblings[n.slot-1].node, n):
		s.join(siblings[n.slot-1].node, n)
	case int(n.slot)+1 < len(siblings) && fitTogether(n, siblings[n.slot+1].node):
		s.join(n, siblings[n.slot+1].node)
	}
}

func fitTogether(a, b *node) bool {
	return a.width()+b.width() <= maxWidth*3/4 && a.live+b.live <= maxLeafBytes*3/4
}

func (s *Set) join(left, right *node) {
	if left.isLeaf() {
		s.moveEntries(left, right, 0, len(right.entries))
	} else {
		moveChildren(left, right, 0)
	}
	siblings := left.parent.children
	siblings[left.slot].count += siblings[right.slot].count
	s.unlink(right)
}

// unlink drops an empty node.
func (s *Set) unlink(n *node) {
	parent, slot := n.parent, int(n.slot)
	parent.children = slices.Delete(parent.children, slot, slot+1)
	parent.renumber(slot)
	s.freeNode(n)
	s.merge(parent)
	for len(s.root.children) == 1 {
		old := s.root
		s.root = old.children[0].node
		s.root.parent = nil
		s.freeNode(old)
	}
}
