// Package set is Redis's set type. A small set has Redis's order: numeric while
// it has only ever held integers, and otherwise that of arrival.
package set

import (
	"iter"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/fields"
	"sluice/shardd/store/spare"
	"sluice/shardd/store/value"
)

// Redis's limits for a small set of anything but integers.
const (
	maxMixed  = 128
	maxMember = 64
)

// A Set is a value.Value. Its members are the keys of its table.
// Has, All and Filter take a nil set for an empty one.
type Set struct {
	fields.Table
	mixed bool // it has had a member that is not an integer
}

var unused spare.Pool[*Set]

// New returns an empty set.
func New() *Set {
	if s, ok := unused.Get(); ok {
		return s
	}
	return new(Set)
}

// Kind returns value.Set.
func (s *Set) Kind() value.Kind { return value.Set }

// Encoding returns the name that Redis has for the set's form.
func (s *Set) Encoding() string {
	switch {
	case !s.Packed():
		return "hashtable"
	case s.mixed:
		return "listpack"
	}
	return "intset"
}

// Has reports whether a member is there.
func (s *Set) Has(member []byte) bool {
	if s == nil {
		return false
	}
	_, ok := s.Get(member)
	return ok
}

// Add stores a copy of a member, and reports whether it is new.
func (s *Set) Add(member []byte) (added bool) {
	if s.numeric() {
		if isInt(member) {
			return s.addInt(member)
		}
		s.mixed = true
	}
	added = s.Set(member, nil)
	if len(member) > maxMember || s.Len() > maxMixed {
		s.Spread()
	}
	return added
}

// AddAll stores copies of members, and returns how many are new. As in Redis, their number
// alone may give the set its large form, however many of them are repeated.
func (s *Set) AddAll(members [][]byte) (added int) {
	before, most := s.Len(), fields.MaxPacked
	if len(members) > maxMixed && (s.mixed || before == 0 && !isInt(members[0])) {
		most = maxMixed
	}
	fill := func() {
		for _, member := range members {
			s.Add(member)
		}
	}
	if s.Packed() && len(members) > most {
		var plan dict.Plan
		for _, member := range members {
			plan.Add(member, nil)
		}
		s.SpreadFor(plan, fill)
	} else {
		fill()
	}
	return s.Len() - before
}

// All yields the members, which are valid until the set changes. It must not change meanwhile.
func (s *Set) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if s != nil {
			s.Keys(yield)
		}
	}
}

// Filter returns a new set of the members that keep accepts. They stay in their
// order, unless all are integers.
func (s *Set) Filter(keep func(member []byte) bool) *Set {
	kept := New()
	if s != nil && !s.Packed() {
		kept.addFrom(s, keep)
		return kept
	}
	if s != nil && s.mixed {
		for member := range s.All() {
			if !isInt(member) && keep(member) {
				kept.mixed = true
				break
			}
		}
	}
	for member := range s.All() {
		if keep(member) {
			kept.Add(member)
		}
	}
	return kept
}

// addFrom counts the members to keep first: they come in the order of their hashes, which would crowd a growing table.
func (s *Set) addFrom(large *Set, keep func(member []byte) bool) {
	var plan dict.Plan
	verdicts, most := make([]bool, 0, large.Len()), fields.MaxPacked
	for member := range large.All() {
		kept := keep(member)
		if verdicts = append(verdicts, kept); kept {
			if plan.Add(member, nil); most != maxMixed && !isInt(member) {
				most = maxMixed
			}
		}
	}
	fill := func() {
		i := 0
		for member := range large.All() {
			if i++; verdicts[i-1] {
				s.Add(member)
			}
		}
	}
	if int(plan.Entries) > most {
		s.SpreadFor(plan, fill)
	} else if plan.Entries > 0 {
		fill()
	}
}

// Clone returns an independent copy.
func (s *Set) Clone() value.Value { return &Set{s.Copy(), s.mixed} }

// Freeze encodes the set as a fields.Table with empty values, flagged unless its order is numeric.
func (s *Set) Freeze() value.Encoder { return s.Encode(s.mixed) }

// Load adds an encoder's next chunk.
func (s *Set) Load(chunk []byte) (err error) {
	s.mixed, err = s.Decode(chunk)
	if s.numeric() && !s.rises() {
		return value.ErrCorrupt
	}
	return err
}

// Release recycles the set.
func (s *Set) Release() {
	s.Reset()
	s.mixed = false
	unused.Put(s)
}
