package dict

import (
	"iter"
	"math/rand/v2"
)

// All yields the entries in hash order. The table must not change meanwhile.
func (d *Dict) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, val []byte) bool) {
		d.Records(func(key []byte, r Record) bool { return yield(key, r.Val) })
	}
}

// Records is All with all that the entries hold.
func (d *Dict) Records(yield func(key []byte, r Record) bool) {
	for hash, more := uint64(0), true; more; more = hash != 0 {
		s := d.segmentOf(hash)
		for _, word := range s.index {
			if word == vacant {
				continue
			}
			if e := s.entry(word); !yield(s.key(e), s.record(e)) {
				return
			}
		}
		hash = s.end(hash)
	}
}

// Scan visits about count entries from a cursor on, and returns the cursor to go
// on from, or 0 at the end. A scan from 0 to 0 visits exactly once each key that
// was there throughout. The visitor must not change the table.
func (d *Dict) Scan(cursor uint32, count int, visit func(key, val []byte)) uint32 {
	return d.ScanRecords(cursor, count, func(key []byte, r Record) { visit(key, r.Val) })
}

// ScanRecords is Scan with all that the entries hold. A cursor is the first 32 bits of a hash.
func (d *Dict) ScanRecords(cursor uint32, count int, visit func(key []byte, r Record)) uint32 {
	last := cursor
	for hash, more := uint64(cursor)<<32, true; more; more = hash != 0 {
		s := d.segmentOf(hash)
		for _, word := range s.index[s.seek(s.tag(hash)):] {
			if word == vacant {
				continue
			}
			at := uint32(s.hash(word) >> 32)
			if at < cursor {
				continue
			}
			if count <= 0 && at != last {
				return at
			}
			e := s.entry(word)
			visit(s.key(e), s.record(e))
			count, last = count-1, at
		}
		hash = s.end(hash)
	}
	return 0
}

// Random returns any entry with the same chance, or nil if there is none.
func (d *Dict) Random(r *rand.Rand) (key, val []byte) {
	if d.count == 0 {
		return nil, nil
	}
	s := d.pickSegment(r)
	e := s.entry(s.index[s.pickIndex(r)])
	return s.key(e), s.val(e)
}

// pickSegment returns the segment of a random entry. The table must not be empty.
func (d *Dict) pickSegment(r *rand.Rand) *segment {
	s := &d.root
	for accepted := d.dir == nil; !accepted; accepted = r.Uint32N(maxEntries) < uint32(s.count) {
		s = d.dir.byDue[r.IntN(len(d.dir.byDue))]
	}
	return s
}

// pickIndex returns the index of a random entry's word. The segment must not be empty.
func (s *segment) pickIndex(r *rand.Rand) int {
	for {
		if at := r.IntN(len(s.index)); s.index[at] != vacant {
			return at
		}
	}
}
