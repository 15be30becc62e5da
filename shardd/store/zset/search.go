package zset

import (
	"sort"

	"sluice/shardd/store/prefetch"
)

// The steps from a member to the next.
const (
	forward  = 1
	backward = -1
)

// first returns the first leaf of a subtree.
func (n *node) first() *node {
	for !n.isLeaf() {
		n = n.children[0].node
	}
	return n
}

// neighbor returns the leaf one step from this one, or nil.
func (n *node) neighbor(step int) *node {
	for ; n.parent != nil; n = n.parent {
		if slot := int(n.slot) + step; slot >= 0 && slot < len(n.parent.children) {
			if n = n.parent.children[slot].node; step == forward {
				return n.first()
			}
			for !n.isLeaf() {
				n = n.children[len(n.children)-1].node
			}
			return n
		}
	}
	return nil
}

func (n *node) isLastChild() bool { return n.parent == nil || int(n.slot) == len(n.parent.children)-1 }

// rank counts the members before a node.
func (n *node) rank() (rank int) {
	for ; n.parent != nil; n = n.parent {
		for _, c := range n.parent.children[:n.slot] {
			rank += c.count
		}
	}
	return rank
}

// locate returns the leaf that holds a rank, and the position in it.
func (s *Set) locate(rank int) (leaf *node, i int) {
	n, count := s.root, s.length
	for !n.isLeaf() {
		slot := 0
		if rank < count/2 {
			for ; rank >= n.children[slot].count; slot++ {
				rank -= n.children[slot].count
			}
		} else {
			for slot, rank = len(n.children), rank-count; rank < 0; rank += n.children[slot].count {
				slot--
			}
		}
		n, count = n.children[slot].node, n.children[slot].count
	}
	return n, rank
}

// seek returns the position after all members that precede the given one.
func (s *Set) seek(score float64, member []byte) (leaf *node, i int) {
	n := s.root
	for !n.isLeaf() {
		slot := n.slotFor(score)
		if slot+1 < len(n.children) && n.children[slot+1].bound == score {
			slot = n.slotAmongTies(slot, score, member)
		}
		n = n.children[slot].node
	}
	if i = n.countBelow(score); i < len(n.entries) && n.entries[i].score == score {
		i = n.positionAmongTies(i, score, member)
	}
	return n, i
}

// prefetchPlace starts to fetch the leaf that a score belongs in.
func (s *Set) prefetchPlace(score float64) {
	n := s.root
	for !n.isLeaf() {
		n = n.children[n.slotFor(score)].node
	}
	n.prefetch()
}

// The searches of a node try its end first, since scores are often times. Then they count
// instead of halving: no read depends on another, so the cache misses overlap.

// slotFor returns the last slot of a branch whose bound is below a score, or 0.
func (n *node) slotFor(score float64) int {
	const stride = 8
	children, strides := n.children, 0
	if last := len(children) - 1; children[last].bound < score {
		return last
	}
	for i := stride; i < len(children); i += stride {
		strides += one(children[i].bound < score)
	}
	slot := strides * stride
	for _, c := range children[slot+1 : min(slot+stride, len(children))] {
		slot += one(c.bound < score)
	}
	return slot
}

// countBelow counts the entries of a leaf that have a lower score.
func (n *node) countBelow(score float64) int {
	const stride = cacheLine / entrySize
	entries, strides := n.entries, 0
	if len(entries) == 0 || entries[len(entries)-1].score < score {
		return len(entries)
	}
	for i := stride - 1; i < len(entries); i += stride {
		strides += one(entries[i].score < score)
	}
	count := strides * stride
	for _, e := range entries[count:min(count+stride-1, len(entries))] {
		count += one(e.score < score)
	}
	return count
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// slotAmongTies goes on from a slot past the children whose first member precedes the given one.
func (n *node) slotAmongTies(slot int, score float64, member []byte) int {
	const ways = 8
	ties := n.children[slot+1:]
	for ties[len(ties)-1].bound != score {
		ties = ties[:len(ties)-1]
	}
	if n.isLastChild() && ties[len(ties)-1].node.first().precedes(0, score, member) { // ids often rise too
		return slot + len(ties)
	}
	for len(ties) > 0 {
		var all [ways]*node
		stride := len(ties)/ways + 1
		probes := all[:len(ties)/stride]
		// Each step is taken for all probes before the next, so that their cache misses overlap.
		for i := range probes {
			probes[i] = ties[(i+1)*stride-1].node
		}
		for !probes[0].isLeaf() {
			for i, probe := range probes {
				probes[i] = probe.children[0].node
			}
		}
		for _, leaf := range probes {
			prefetch.Value(&leaf.entries[0])
		}
		for _, leaf := range probes {
			prefetch.Value(&leaf.data[leaf.entries[0].offset])
		}
		passed := stride * sort.Search(len(probes), func(i int) bool { return !probes[i].precedes(0, score, member) })
		slot, ties = slot+passed, ties[passed:min(passed+stride-1, len(ties))]
	}
	return slot
}

// positionAmongTies goes on from a position in a leaf past the members that precede the given one.
func (n *node) positionAmongTies(i int, score float64, member []byte) int {
	ties := 1
	for i+ties < len(n.entries) && n.entries[i+ties].score == score {
		ties++
	}
	if ties > maxWidth/4 {
		n.prefetch()
	}
	return i + sort.Search(ties, func(tie int) bool { return string(n.member(i+tie)) >= string(member) })
}

// CountScores counts the members whose scores are below a limit, or if inclusive, equal to it.
func (s *Set) CountScores(limit float64, inclusive bool) int {
	beyond := func(score float64) bool { return score > limit || (score == limit && !inclusive) }
	n := s.root
	for !n.isLeaf() {
		n = n.children[sort.Search(len(n.children)-1, func(i int) bool { return beyond(n.children[i+1].bound) })].node
	}
	return n.rank() + sort.Search(len(n.entries), func(i int) bool { return beyond(n.entries[i].score) })
}

// CountMembers counts the members whose bytes sort below a limit, or if
// inclusive, are equal to it. That takes members to be in the order of their
// bytes, as they are when all scores are equal. If they are not, the result
// means little, but still depends only on what the set holds.
func (s *Set) CountMembers(limit []byte, inclusive bool) int {
	if s.length == 0 {
		return 0
	}
	beyond := func(rank int) bool {
		member, _ := s.At(rank)
		return string(member) > string(limit) || (!inclusive && string(member) == string(limit))
	}
	_, lowest := s.At(0)
	if _, highest := s.At(s.length - 1); lowest != highest {
		return sort.Search(s.length, beyond)
	}
	leaf, i := s.seek(lowest, limit)
	rank := leaf.rank() + i
	if rank < s.length && !beyond(rank) {
		rank++
	}
	return rank
}
