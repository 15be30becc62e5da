package store

import (
	"cmp"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/value"
)

const (
	maxEncodedAtOnce = 32 << 10 // a larger object is frozen, and encoded a chunk at a time
	maxKeptBuffer    = 4 * value.ChunkSize
)

// A Capture is an image of some slots as they were when it began. It copies
// nothing up front: each slot's table hands it a key just before the key first
// changes, and Next walks over the rest.
type Capture struct {
	keyspace *Keyspace
	parts    []part // those not yet walked to their end, by slot

	full    [][]byte // chunks of saved keys,
	pending int      // and their bytes
	saved   []byte   // the chunk being filled,
	current *part    // and the slot that it last named
	enough  int      // the length of saved at which a step stops
	frozen  []frozenKey
}

// A part is one slot's share of a Capture.
type part struct {
	capture *Capture
	id      slot.ID
	keys    *dict.Dict
	plan    dict.Plan
	walk    dict.Walk
}

// A frozenKey is a large object whose encoding is under way.
type frozenKey struct {
	part    *part
	head    head
	encoder value.Encoder
}

// Capture begins an image of the slots, owned or not, with any expired keys that
// they still hold. Any number may be open, but one that begins while five others
// still walk a slot copies that slot at once.
func (k *Keyspace) Capture(slots *slot.Set) *Capture {
	partCount := 0
	for id := range slots.All() {
		if k.Occupied(id) {
			partCount++
		}
	}
	c := &Capture{keyspace: k, parts: make([]part, 0, partCount)} // the parts point to themselves, so they must not move
	for id := range slots.All() {
		if k.Occupied(id) {
			keys := &k.Slot(id).keys
			c.parts = append(c.parts, part{capture: c, id: id, keys: keys, plan: keys.Plan()})
			p := &c.parts[len(c.parts)-1]
			p.walk.Saver = p
			keys.Begin(&p.walk)
		}
	}
	k.captures = append(k.captures, c)
	return c
}

// adopt takes over the table of a slot that is being cleared, if it is still needed.
// All captures share one detached copy of its header, which the first of them makes.
func (c *Capture) adopt(s *Slot, detached *dict.Dict) *dict.Dict {
	i, found := slices.BinarySearchFunc(c.parts, s.ID, func(p part, id slot.ID) int { return cmp.Compare(p.id, id) })
	if found && c.parts[i].keys == &s.keys {
		if detached == nil {
			detached = new(s.keys)
		}
		c.parts[i].keys = detached
	}
	return detached
}

// Save encodes a key, or freezes it if it is large.
func (p *part) Save(key []byte, r dict.Record) (more bool) {
	c := p.capture
	if r.Object != nil && r.Object.Size() > maxEncodedAtOnce {
		c.frozen = append(c.frozen, frozenKey{p, head{r.Object.Kind(), slices.Clone(key), r.Expires, false}, r.Object.Freeze()})
		return false
	}
	if len(c.saved) >= value.ChunkSize {
		c.full, c.pending = append(c.full, c.saved), c.pending+len(c.saved)
		c.saved, c.current = make([]byte, 0, value.ChunkSize+maxPlain), nil
	}
	if c.current != p {
		c.saved, c.current = appendSlot(c.saved, p.id, p.plan), p
	}
	if r.Object == nil {
		c.saved = appendPlain(c.saved, key, r.Val, r.Expires)
	} else {
		c.saved = appendWholeObject(c.saved, head{r.Object.Kind(), key, r.Expires, false}, r.Object)
	}
	return len(c.saved) < c.enough
}

// Pending returns the bytes that were saved ahead of writes, which Next gives out first.
func (c *Capture) Pending() int { return c.pending + len(c.saved) }

// Next appends a chunk for Load of about budget bytes, and reports whether it was the last.
func (c *Capture) Next(dst []byte, budget int) (out []byte, done bool) {
	for end := len(dst) + max(budget, 1); len(dst) < end && !c.done(); {
		switch {
		case c.Pending() > 0:
			dst = c.nextSaved(dst)
		case len(c.frozen) > 0:
			dst, _ = c.nextFrozen(dst)
		default:
			c.walk(min(end-len(dst), value.ChunkSize))
		}
	}
	return dst, c.done()
}

func (c *Capture) done() bool { return len(c.parts) == 0 && len(c.frozen) == 0 && c.Pending() == 0 }

// A PieceKind says what a chunk from NextPiece holds.
type PieceKind uint8

// The kinds of piece. Only one large value is under way at a time, but whole keys may come between its parts.
const (
	PieceNone     PieceKind = iota // the capture has ended
	PieceKeys                      // whole keys, for VisitKeys
	PiecePart                      // one record of a large value
	PieceLastPart                  // its last
)

// NextPiece is Next for a reader that must know where each key ends.
func (c *Capture) NextPiece(dst []byte) ([]byte, PieceKind) {
	for !c.done() {
		if c.Pending() > 0 {
			return c.nextSaved(dst), PieceKeys
		}
		if len(c.frozen) > 0 {
			out, isLast := c.nextFrozen(dst)
			if isLast {
				return out, PieceLastPart
			}
			return out, PiecePart
		}
		c.walk(value.ChunkSize)
	}
	return dst, PieceNone
}

func (c *Capture) nextSaved(dst []byte) []byte {
	if len(c.full) > 0 {
		dst, c.pending = append(dst, c.full[0]...), c.pending-len(c.full[0])
		c.full[0], c.full = nil, c.full[1:]
		return dst
	}
	dst = append(dst, c.saved...)
	c.saved, c.current = c.saved[:0], nil
	return dst
}

func (c *Capture) nextFrozen(dst []byte) (out []byte, isLast bool) {
	f := &c.frozen[0]
	dst, last := appendObject(appendSlot(dst, f.part.id, f.part.plan), f.head, f.encoder)
	f.head.continued = true
	if last {
		f.encoder.Close()
		c.frozen[0], c.frozen = frozenKey{}, c.frozen[1:]
	}
	return dst, last
}

// walk saves about so many bytes of the keys that have not changed.
func (c *Capture) walk(bytes int) {
	for c.enough = bytes; len(c.parts) > 0 && len(c.saved) < bytes && len(c.frozen) == 0; {
		if p := &c.parts[0]; p.keys.Step(&p.walk) {
			p.keys, c.parts = nil, c.parts[1:]
		}
	}
}

// Close ends the capture, finished or not.
func (c *Capture) Close() {
	for i := range c.parts {
		c.parts[i].keys.End(&c.parts[i].walk)
	}
	for _, f := range c.frozen {
		f.encoder.Close()
	}
	if k := c.keyspace; k != nil {
		k.captures = slices.DeleteFunc(k.captures, func(open *Capture) bool { return open == c })
	}
	*c = Capture{}
}
