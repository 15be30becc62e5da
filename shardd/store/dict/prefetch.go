package dict

import (
	"sluice/shardd/store/prefetch"
	"sluice/shardd/store/value"
)

// A Prefetcher brings what some lookups are going to need into the processor's
// cache. A lookup waits for several reads of memory, each of which says where
// the next is. Taking many lookups a step at a time lets their waits overlap.
type Prefetcher struct {
	lookups [MaxLookups]struct {
		dict  *Dict
		seg   *segment
		hash  uint64
		entry entry // likely the key's; nil if there is none
	}
	n int
}

// MaxLookups is how many lookups a Prefetcher takes before Run.
const MaxLookups = 32

// Add notes a lookup, and reports whether there is room for another before Run.
// The caller has fetched the Dict itself.
func (p *Prefetcher) Add(d *Dict, key []byte) (more bool) {
	l := &p.lookups[p.n]
	l.dict, l.hash = d, hashOf(key)
	p.n++
	return p.n < len(p.lookups)
}

// Run fetches the memory of the lookups, and forgets them.
func (p *Prefetcher) Run() {
	lookups := p.lookups[:p.n]
	p.fetchIndexes()
	for i := range lookups {
		s := lookups[i].seg
		if at := s.seek(s.tag(lookups[i].hash)); at < len(s.index) && s.index[at] != vacant {
			const usualSize = 40
			e := s.entry(s.index[at])
			prefetch.Slice(e[:min(usualSize, len(e))])
			lookups[i].entry = e
		}
	}
	var refs [MaxLookups]*ref
	refCount := 0
	for i := range lookups {
		if e := lookups[i].entry; e != nil && e.flags()&valApart != 0 {
			refs[refCount] = lookups[i].seg.ref(e.valField())
			prefetch.Value(refs[refCount])
			refCount++
		}
	}
	prefetchValues(refs[:refCount])
	clear(lookups)
	p.n = 0
}

func prefetchValues(refs []*ref) {
	var all [MaxLookups]value.Prefetcher
	pending := all[:0]
	for _, r := range refs {
		if object, ok := r.object.(value.Prefetcher); ok {
			pending = append(pending, object)
		} else if len(r.bytes) > 0 {
			prefetch.Slice(r.bytes[:min(len(r.bytes), 2*MaxInline)]) // the processor follows a longer copy by itself
		}
	}
	for step := 0; len(pending) > 0; step++ {
		remaining := pending[:0]
		for _, object := range pending {
			if object.Prefetch(step) {
				remaining = append(remaining, object)
			}
		}
		pending = remaining
	}
}

// RunForInsertion is Run for keys that are new, whose entries go at the end of their segments.
func (p *Prefetcher) RunForInsertion() {
	const usualSize = 48
	p.fetchIndexes()
	lookups := p.lookups[:p.n]
	for i := range lookups {
		if data := lookups[i].seg.data; len(data) < cap(data) {
			prefetch.Slice(data[len(data):min(len(data)+usualSize, cap(data))])
		}
	}
	clear(lookups)
	p.n = 0
}

func (p *Prefetcher) fetchIndexes() {
	lookups := p.lookups[:p.n]
	for i := range lookups {
		l := &lookups[i]
		if l.seg = l.dict.segmentOf(l.hash); l.dict.dir != nil {
			prefetch.Value(l.seg)
		}
	}
	for i := range lookups {
		if s := lookups[i].seg; s.count > 0 {
			prefetch.Value(&s.index[s.home(s.tag(lookups[i].hash))])
		}
	}
}
