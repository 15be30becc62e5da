package fields

import "sluice/shardd/store/prefetch"

// Prefetch implements value.Prefetcher, for the first pairs and the tags of a packed table.
func (t *Table) Prefetch(step int) (more bool) {
	const usualSize = 192
	switch buf := t.packed.buf; {
	case step == 0:
		prefetch.Value(t)
		return true
	case t.spread != nil:
		prefetch.Value(t.spread)
	case len(buf) > 0:
		prefetch.Slice(buf[:min(len(buf), usualSize)])
		prefetch.Value(&buf[len(buf)-1])
	}
	return false
}
