package dict

import (
	"encoding/binary"
	"math/rand/v2"
)

// A Stamp is what eviction knows of an entry's use. Only an entry that was given
// one has the bytes for it. It survives Put, and is not encoded.
type Stamp struct {
	Time      uint32
	Frequency uint8
}

func (e entry) stampField() []byte { return e[e.shape().size()-stampBytes:] }

func (e entry) getStamp() (stamp Stamp, found bool) {
	if e[1]&stamped == 0 {
		return Stamp{}, false
	}
	field := e.stampField()
	return Stamp{binary.LittleEndian.Uint32(field), field[4]}, true
}

func (e entry) setStamp(stamp Stamp) {
	field := e.stampField()
	binary.LittleEndian.PutUint32(field, stamp.Time)
	field[4] = stamp.Frequency
}

// GetStamp returns the stamp of the entry that was found, if it has one.
func (p Pos) GetStamp() (stamp Stamp, found bool) { return p.entry().getStamp() }

// SetStamp stamps the entry that was found. The first stamp changes the table.
func (d *Dict) SetStamp(p Pos, stamp Stamp) {
	s, e := p.seg, p.entry()
	old := e.shape()
	next := shape{old.flags, old.keyLen | stamped, old.valLen}
	switch {
	case next == old:
	case old.size() == len(e) && next.size() <= cap(e): // it is the last in data, as most new entries are
		s.data = s.data[:len(s.data)+stampBytes]
		e = p.entry()
		e[1] = next.keyLen
		d.usage += next.getUsage() - old.getUsage()
	default:
		key, r := p.Key(), p.Record()
		d.Preserve(p)
		d.unlink(p)
		e = d.insert(p, next, key, r.Val, r.Object, r.Expires)
	}
	e.setStamp(stamp)
}

// Sample visits up to count entries that follow a random one. With onlyExpiring it passes over those
// without an expiry, and may change Due. It may then visit none, but repeated calls find any that there is.
// The positions are for reading only.
func (d *Dict) Sample(r *rand.Rand, count int, onlyExpiring bool, visit func(Pos)) {
	if d.count == 0 || onlyExpiring && d.expiring == 0 {
		return
	}
	s := d.pickSegment(r)
	for onlyExpiring && s.due == 0 && d.dir != nil && s.rank > 0 {
		s = d.dir.byDue[(s.rank-1)/2] // the segments with an expiry are at the top of the heap
	}
	visitedCount := 0
	if s.count > 0 {
		for at, left := s.pickIndex(r), len(s.index); left > 0 && visitedCount < count; at, left = at+1, left-1 {
			if at == len(s.index) {
				at = 0
			}
			if word := s.index[at]; word != vacant && (!onlyExpiring || s.entry(word).flags()&expiring != 0) {
				visit(Pos{seg: s, at: at, found: true})
				visitedCount++
			}
		}
	}
	if visitedCount == 0 {
		d.setDue(s, 0)
	}
}
