package list

import "sluice/shardd/store/prefetch"

// Prefetch implements value.Prefetcher, for pushes and pops at either end.
func (l *List) Prefetch(step int) (more bool) {
	if step == 0 {
		prefetch.Value(l)
		return true
	}
	if l.length == 0 {
		return false
	}
	first, last := l.chunks.at(0), l.chunks.at(l.chunks.edge(Right))
	if step == 1 && (cap(l.chunks.slots) > len(l.chunks.inline) || l.extension != nil) {
		prefetch.Value(first)
		if prefetch.Value(last); l.extension != nil {
			prefetch.Value(l.extension)
		}
		return true
	}
	if runs := l.getRuns(); cap(runs) > minRunCapacity && len(runs) > 0 {
		prefetch.Value(&runs[0])
		prefetch.Value(&runs[len(runs)-1])
	}
	prefetch.Value(&first.buf[first.lo])
	prefetch.Value(&last.buf[last.hi-1])
	return false
}
