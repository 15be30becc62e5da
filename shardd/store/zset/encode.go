package zset

import (
	"encoding/binary"
	"math"

	"sluice/shardd/store/value"
)

// The stored format: an encoded chunk is one byte of flags, and then members in order.
// Each is its score as a little-endian IEEE 754 double, its length as a uvarint, its
// bytes and, with flagArrivals, its arrival as a little-endian uint32.
const (
	flagWide = 1 << iota
	flagArrivals
)

type encoder struct {
	set    *Set
	older  *encoder // among the set's open ones
	epoch  uint32
	wide   bool
	leaves []*node          // those still to encode
	saved  map[*node][]byte // those that had to be encoded early, and nil for those that Next has passed
}

// Freeze lists the leaves. One that changes before its turn is encoded just before it does.
func (s *Set) Freeze() value.Encoder {
	leaves := 1
	if s.index != nil {
		leaves = len(s.index.leaves)
	}
	s.epoch++
	s.encoder = &encoder{set: s, older: s.encoder, epoch: s.epoch, wide: s.wide, leaves: s.root.appendLeaves(make([]*node, 0, leaves))}
	return s.encoder
}

// appendLeaves reads branches only, but for one leaf of each.
func (n *node) appendLeaves(dst []*node) []*node {
	if n.isLeaf() {
		return append(dst, n)
	}
	bottom := n.children[0].node.isLeaf()
	for _, c := range n.children {
		if bottom {
			dst = append(dst, c.node)
		} else {
			dst = c.node.appendLeaves(dst)
		}
	}
	return dst
}

// preserve must precede every change to a leaf's members.
func (s *Set) preserve(leaf *node) {
	if s.encoder != nil && leaf.epoch != s.epoch {
		s.saveLeaf(leaf)
	}
}

func (s *Set) saveLeaf(leaf *node) {
	var encoded []byte
	for e := s.encoder; e != nil && e.epoch > leaf.epoch; e = e.older {
		if _, passed := e.saved[leaf]; passed {
			continue
		}
		if encoded == nil {
			encoded = s.appendLeaf(make([]byte, 0, 12*len(leaf.entries)+int(leaf.live)), leaf)
		}
		e.setSaved(leaf, encoded)
	}
	leaf.epoch = s.epoch
}

func (e *encoder) setSaved(leaf *node, encoded []byte) {
	if e.saved == nil {
		e.saved = map[*node][]byte{}
	}
	e.saved[leaf] = encoded
}

func (s *Set) appendLeaf(dst []byte, leaf *node) []byte {
	base := s.getBase(leaf)
	for i := range leaf.entries {
		record, _ := leaf.record(i)
		dst = append(binary.LittleEndian.AppendUint64(dst, math.Float64bits(leaf.entries[i].score)), record...)
		dst = binary.LittleEndian.AppendUint32(dst, uint32(leaf.entries[i].stamp.decode(base)))
	}
	return dst
}

func (e *encoder) Next(dst []byte) ([]byte, bool) {
	start := len(dst)
	if dst = append(dst, flagArrivals); e.wide {
		dst[start] |= flagWide
	}
	for ; len(e.leaves) > 0 && len(dst)-start < value.ChunkSize; e.leaves = e.leaves[1:] {
		if saved, ok := e.saved[e.leaves[0]]; ok {
			dst = append(dst, saved...)
		} else {
			dst = e.set.appendLeaf(dst, e.leaves[0])
		}
		if len(e.leaves) > 1 { // which spares a small set the map
			e.setSaved(e.leaves[0], nil)
		}
	}
	return dst, len(e.leaves) == 0
}

func (e *encoder) Close() {
	if e.set != nil {
		link := &e.set.encoder
		for *link != e {
			link = &(*link).older
		}
		*link = e.older
	}
	*e = encoder{}
}

// Load adds the members of an encoded chunk.
func (s *Set) Load(encoded []byte) error {
	if len(encoded) == 0 || encoded[0] > flagWide|flagArrivals {
		return value.ErrCorrupt
	}
	s.wide = s.wide || encoded[0]&flagWide != 0
	hasArrivals := encoded[0]&flagArrivals != 0
	var arrivals [maxWidth]value.Arrival
	var entries [maxWidth]entry
	var members [maxWidth][]byte
	for encoded = encoded[1:]; len(encoded) > 0; {
		n := 0
		for ; n < maxWidth && len(encoded) > 0; n++ {
			var ok bool
			if entries[n], members[n], encoded, ok = cutMember(encoded); !ok || hasArrivals && len(encoded) < 4 {
				return value.ErrCorrupt
			}
			if hasArrivals {
				arrivals[n], encoded = value.Arrival(binary.LittleEndian.Uint32(encoded)), encoded[4:]
			}
		}
		if !s.addNew(entries[:n], members[:n], arrivals[:n]) {
			return value.ErrCorrupt
		}
	}
	return nil
}

func cutMember(encoded []byte) (e entry, member, rest []byte, ok bool) {
	if len(encoded) < 8 {
		return e, nil, nil, false
	}
	e.score, rest = math.Float64frombits(binary.LittleEndian.Uint64(encoded)), encoded[8:]
	size, header := binary.Uvarint(rest)
	if header <= 0 || size > uint64(len(rest)-header) || math.IsNaN(e.score) {
		return e, nil, nil, false
	}
	member, rest = rest[header:][:size], rest[header:][size:]
	e.hash = hashOf(member)
	return e, member, rest, true
}

// addNew adds a batch of members, and fails at one that is there already.
func (s *Set) addNew(entries []entry, members [][]byte, arrivals []value.Arrival) bool {
	if s.index != nil {
		s.index.warm(entries)
	}
	for i, e := range entries {
		spot := s.find(e.hash, members[i])
		if spot.Found() {
			return false
		}
		s.PutWithArrival(spot, members[i], e.score, arrivals[i])
	}
	return true
}
