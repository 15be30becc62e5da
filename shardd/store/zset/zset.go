// Package zset is the sorted-set type. A small set is one leaf: a sorted array
// of scores beside a buffer of members, both free of pointers. A large one is a
// counted B+tree of such leaves, with an index from a member's hash to its leaf,
// so each member is stored once. Members are ordered by score, then by bytes,
// and only the root may be empty.
//
// A member that a method returns is valid until the set next changes, and must
// not be passed to a method that changes it.
package zset

import (
	"iter"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// A Set is a collection of unique members, each with a score that is not NaN.
type Set struct {
	root    *node
	index   *index   // nil while the root has been the only leaf
	encoder *encoder // the newest open one
	length  int
	bytes   int    // held by the nodes
	epoch   uint32 // counts the calls to Freeze
	wide    bool

	hasArrivals bool // some member has had one
}

// The limits of a set that is not wide.
const (
	MaxNarrowLen    = 128
	maxNarrowMember = 64
)

const setOverhead = 48

var spareSets spare.Pool[*Set]

// New returns an empty set.
func New() *Set {
	s, ok := spareSets.Get()
	if !ok {
		s = new(Set)
		s.root = s.newNode()
	}
	return s
}

// Kind returns value.SortedSet.
func (s *Set) Kind() value.Kind { return value.SortedSet }

// Len counts the members.
func (s *Set) Len() int { return s.length }

// Size estimates the bytes of memory held.
func (s *Set) Size() int {
	if s.index != nil {
		return setOverhead + s.bytes + s.index.size()
	}
	return setOverhead + s.bytes
}

// Clone returns an independent copy.
func (s *Set) Clone() value.Value {
	clone := New()
	clone.length, clone.wide, clone.epoch, clone.hasArrivals = s.length, s.wide, s.epoch, s.hasArrivals
	if s.index != nil {
		clone.index = s.index.clone()
	}
	clone.copyNode(clone.root, s.root)
	return clone
}

// Release recycles a small set, and leaves a large one to the collector.
func (s *Set) Release() {
	if s.encoder == nil && s.index == nil {
		s.emptyLeaf(s.root)
		s.length, s.wide, s.hasArrivals, s.root.id = 0, false, false, 0
		spareSets.Put(s)
	}
}

// Wide reports whether the set has outgrown what Redis keeps in a listpack.
// That has no bearing on memory here, but clients can tell: only a wide set
// keeps the sign of a zero score, and any other is scanned in one step.
func (s *Set) Wide() bool { return s.wide }

// Encoding returns the name that OBJECT ENCODING replies with.
func (s *Set) Encoding() string {
	if s.wide {
		return "skiplist"
	}
	return "listpack"
}

// Widen makes the set wide.
func (s *Set) Widen() { s.wide = true }

// Narrow undoes Widen, if the set is small enough.
func (s *Set) Narrow() {
	if s.length > MaxNarrowLen {
		return
	}
	for member := range s.All() {
		if len(member) > maxNarrowMember {
			return
		}
	}
	s.wide = false
	for leaf := s.root.first(); leaf != nil; leaf = leaf.neighbor(forward) {
		s.preserve(leaf)
		for i := range leaf.entries {
			leaf.entries[i].score = s.stored(leaf.entries[i].score)
		}
	}
}

// stored returns a score as the set keeps it.
func (s *Set) stored(score float64) float64 {
	if score == 0 && !s.wide {
		return 0
	}
	return score
}

// A Spot is where Find saw a member, or that it did not. It is valid until the set next changes.
type Spot struct {
	leaf *node
	i    int
	hash uint32
}

// Found reports whether the member is in the set.
func (p Spot) Found() bool { return p.leaf != nil }

// Score returns the score of a member that was found.
func (p Spot) Score() float64 { return p.leaf.entries[p.i].score }

// Rank counts the members before one that was found.
func (p Spot) Rank() int { return p.leaf.rank() + p.i }

// Find looks a member up.
func (s *Set) Find(member []byte) Spot { return s.find(hashOf(member), member) }

// FindFor is Find for a member that may be about to get a score. It fetches that place meanwhile.
func (s *Set) FindFor(member []byte, score float64) Spot {
	hash := hashOf(member)
	if s.index != nil && s.index.outgrowsCache() {
		s.index.prefetch(hash)
		s.prefetchPlace(score)
	}
	return s.find(hash, member)
}

func hashOf(member []byte) uint32 { return uint32(dict.Hash(member)) }

func (s *Set) find(hash uint32, member []byte) Spot {
	if s.index != nil {
		leaf, i := s.index.find(hash, member)
		return Spot{leaf, i, hash}
	}
	if i := s.root.find(hash, member); i >= 0 {
		return Spot{s.root, i, hash}
	}
	return Spot{hash: hash}
}

// Score returns a member's score.
func (s *Set) Score(member []byte) (score float64, found bool) {
	if spot := s.Find(member); spot.Found() {
		return spot.Score(), true
	}
	return 0, false
}

// Put gives a score to the member that Find was just called with, adding it if need be.
func (s *Set) Put(spot Spot, member []byte, score float64) { s.PutWithArrival(spot, member, score, 0) }

// PutWithArrival is Put with the arrival for a new member. One that was found keeps its own.
func (s *Set) PutWithArrival(spot Spot, member []byte, score float64, arrival value.Arrival) {
	if !spot.Found() {
		s.hasArrivals = s.hasArrivals || arrival != 0
		s.wide = s.wide || s.length >= MaxNarrowLen || len(member) > maxNarrowMember
	}
	score = s.stored(score)
	if leaf, i := spot.leaf, spot.i; leaf != nil {
		if leaf.staysInPlace(i, score) {
			s.preserve(leaf)
			leaf.entries[i].score = score
			return
		}
		arrival = leaf.entries[i].stamp.decode(s.getBase(leaf))
		s.remove(leaf, i, i+1)
	}
	s.insert(spot.hash, member, score, arrival)
}

// Add gives a member a score, and reports whether the member is new.
func (s *Set) Add(member []byte, score float64) bool {
	spot := s.FindFor(member, score)
	s.Put(spot, member, score)
	return !spot.Found()
}

// Remove deletes a member, and reports whether it was there.
func (s *Set) Remove(member []byte) bool {
	spot := s.Find(member)
	if spot.Found() {
		s.remove(spot.leaf, spot.i, spot.i+1)
	}
	return spot.Found()
}

// RemoveRange deletes the members whose ranks are at least from and below to.
func (s *Set) RemoveRange(from, to int) {
	for from < to {
		leaf, i := s.locate(from)
		n := min(to-from, len(leaf.entries)-i)
		s.remove(leaf, i, i+n)
		to -= n
	}
}

// At returns the member of a rank below Len.
func (s *Set) At(rank int) (member []byte, score float64) {
	leaf, i := s.locate(rank)
	return leaf.member(i), leaf.entries[i].score
}

// All yields the members in order.
func (s *Set) All() iter.Seq2[[]byte, float64] { return s.Range(0, s.length, false) }

// Range yields the members whose ranks are at least from and below to.
func (s *Set) Range(from, to int, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) { s.walk(from, to, reverse, yield) }
}

func (s *Set) walk(from, to int, reverse bool, yield func([]byte, float64) bool) {
	left, step := to-from, forward
	if left <= 0 {
		return
	}
	if reverse {
		from, step = to-1, backward
	}
	for leaf, i := s.locate(from); left > 0; left, i = left-1, i+step {
		if i == len(leaf.entries) {
			leaf, i = leaf.neighbor(step), 0
		} else if i < 0 {
			leaf = leaf.neighbor(step)
			i = len(leaf.entries) - 1
		}
		if !yield(leaf.member(i), leaf.entries[i].score) {
			return
		}
	}
}

// Scan visits about count members, and returns the cursor to go on from, or 0
// at the end. A scan that starts at 0 visits each member that is there
// throughout, also if the set is stored and loaded meanwhile.
func (s *Set) Scan(cursor uint32, count int, visit func(member []byte, score float64)) uint32 {
	if s.wide && s.index != nil {
		return s.index.scan(cursor, count, visit)
	}
	for member, score := range s.All() {
		visit(member, score)
	}
	return 0
}
