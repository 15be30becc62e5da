package zset

import "sluice/shardd/store/prefetch"

// Prefetch implements value.Prefetcher, for a pop of the lowest member, and
// for any command on a set of one leaf.
func (s *Set) Prefetch(step int) (more bool) {
	if step == 0 {
		prefetch.Value(s)
		return true
	}
	n := s.root
	if step == 1 {
		if prefetch.Value(n); s.index != nil {
			prefetch.Value(s.index)
		}
		return true
	}
	if !n.isLeaf() {
		switch step {
		case 2:
			prefetch.Value(&n.children[0])
			prefetch.Value(&s.index.directory[0])
			return true
		case 3:
			prefetch.Value(n.children[0].node)
			prefetch.Value(s.index.directory[0])
			return true
		}
		n, step = n.children[0].node, step-2
	}
	if len(n.entries) == 0 { // in a deeper tree, whose upper levels are in the cache
		return false
	}
	if step == 2 {
		prefetch.Slice(n.entries)
		return true
	}
	prefetch.Value(&n.data[n.entries[0].offset])
	if prefetch.Value(&n.data[len(n.data)-1]); s.index != nil {
		s.index.prefetch(n.entries[0].hash)
	}
	return false
}
