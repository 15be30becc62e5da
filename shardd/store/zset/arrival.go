package zset

import (
	"math"
	"math/bits"

	"sluice/shardd/store/value"
)

// A stamp is a member's arrival in 16 bits, as a floating-point distance from its leaf's base.
// The arrival is rounded down to a multiple of a power of two, by less than 0.4% of
// its age, so encoding it again for a later base accumulates no error.
type stamp uint16

const (
	mantissaBits = 11
	// A base is the last second of such an interval, so a leaf is encoded again once in each at most.
	baseInterval = 512
)

func encodeStamp(arrival, base value.Arrival) stamp {
	shift := bits.Len32(uint32(base-arrival) >> (mantissaBits - 1))
	return stamp(shift<<mantissaBits) | stamp(base>>shift-arrival>>shift)
}

func (s stamp) decode(base value.Arrival) value.Arrival {
	shift := s >> mantissaBits
	return (base>>shift - value.Arrival(s&(1<<mantissaBits-1))) << shift
}

// leafArrivals is what the index keeps for a leaf, whose node has no room for it.
type leafArrivals struct {
	base   value.Arrival // no member arrived later
	oldest value.Arrival // a cache, or 0 if the leaf has changed
}

func (s *Set) getBase(leaf *node) value.Arrival {
	if s.index == nil {
		return value.Arrival(leaf.id)
	}
	return s.index.arrivals[leaf.id].base
}

// makeStamp encodes the arrival of a member that is about to enter a leaf.
func (s *Set) makeStamp(leaf *node, arrival value.Arrival) stamp {
	base := s.getBase(leaf)
	if arrival > base {
		oldBase := base
		base = arrival | (baseInterval - 1)
		for i := range leaf.entries {
			leaf.entries[i].stamp = encodeStamp(leaf.entries[i].stamp.decode(oldBase), base)
		}
	}
	if s.index == nil {
		leaf.id = uint32(base)
	} else {
		s.index.arrivals[leaf.id] = leafArrivals{base: base}
	}
	return encodeStamp(arrival, base)
}

// FindOldestArrival returns the earliest arrival in a set that is not empty.
// Of a large set it reads the leaves that have changed since the last call.
func (s *Set) FindOldestArrival() value.Arrival {
	if s.index == nil {
		return s.findOldestInLeaf(s.root, 0, len(s.root.entries))
	}
	oldest := value.Arrival(math.MaxUint32)
	for id, leaf := range s.index.leaves {
		if leaf == nil {
			continue
		}
		cached := &s.index.arrivals[id].oldest
		if *cached == 0 {
			*cached = s.findOldestInLeaf(leaf, 0, len(leaf.entries))
		}
		oldest = min(oldest, *cached)
	}
	return oldest
}

// FindOldestArrivalIn is FindOldestArrival for the ranks from from up to to, of which there is at least one.
func (s *Set) FindOldestArrivalIn(from, to int) value.Arrival {
	oldest := value.Arrival(math.MaxUint32)
	for from < to {
		leaf, i := s.locate(from)
		count := min(to-from, len(leaf.entries)-i)
		oldest, from = min(oldest, s.findOldestInLeaf(leaf, i, i+count)), from+count
	}
	return oldest
}

func (s *Set) findOldestInLeaf(leaf *node, from, to int) value.Arrival {
	oldest, base := value.Arrival(math.MaxUint32), s.getBase(leaf)
	for i := from; i < to; i++ {
		oldest = min(oldest, leaf.entries[i].stamp.decode(base))
	}
	return oldest
}

// InitArrivals gives all members an arrival, unless any has had one.
func (s *Set) InitArrivals(arrival value.Arrival) {
	if s.hasArrivals || s.length == 0 || arrival == 0 {
		return
	}
	s.hasArrivals = true
	for leaf := s.root.first(); leaf != nil; leaf = leaf.neighbor(forward) {
		s.preserve(leaf)
		encoded := s.makeStamp(leaf, arrival)
		for i := range leaf.entries {
			leaf.entries[i].stamp = encoded
		}
	}
}
