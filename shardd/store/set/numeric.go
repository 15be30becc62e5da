package set

import (
	"sort"

	"sluice/wire/resp"
)

// A set of integers keeps them as text, in numeric order.

func (s *Set) numeric() bool { return s != nil && s.Packed() && !s.mixed }

func isInt(member []byte) bool {
	_, ok := resp.ParseInt(member)
	return ok
}

// rises reports whether the members of a packed set are integers in order.
func (s *Set) rises() bool {
	for i := range s.Len() {
		if !isInt(s.KeyAt(i)) || (i > 0 && compareInts(s.KeyAt(i-1), s.KeyAt(i)) > 0) {
			return false
		}
	}
	return true
}

// compareInts orders two integers in their one decimal form. Only the result's sign counts.
func compareInts(a, b []byte) int {
	order := len(a) - len(b)
	for i := 0; order == 0 && i < len(a); i++ {
		order = int(a[i]) - int(b[i])
	}
	switch {
	case a[0] == '-' && b[0] == '-':
		return -order
	case a[0] == '-':
		return -1
	case b[0] == '-':
		return 1
	}
	return order
}

func (s *Set) addInt(member []byte) (added bool) {
	notBefore := func(i int) bool { return compareInts(s.KeyAt(i), member) >= 0 }
	i := s.Len()
	if i > 0 && notBefore(i-1) {
		if s.Has(member) {
			return false
		}
		i = sort.Search(i-1, notBefore)
	}
	s.Insert(i, member, nil)
	return true
}

// A Probe looks up one set's members, in that set's order, in another set.
// Between sets of integers of like size, that is a merge.
type Probe struct {
	set    *Set
	merges bool
	next   int
}

// ProbeFor returns a probe for the members of walked. Neither set may change while it is in use.
func (s *Set) ProbeFor(walked *Set) Probe {
	return Probe{set: s, merges: s.numeric() && walked.numeric() && s.Len() < 4*walked.Len()}
}

// Has reports whether the probe's set has a member.
func (p *Probe) Has(member []byte) bool {
	if !p.merges {
		return p.set.Has(member)
	}
	for ; p.next < p.set.Len(); p.next++ {
		if order := compareInts(p.set.KeyAt(p.next), member); order >= 0 {
			return order == 0
		}
	}
	return false
}
