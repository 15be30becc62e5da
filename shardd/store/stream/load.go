package stream

import (
	"bytes"
	"encoding/binary"

	"sluice/shardd/store/value"
)

// Load adds an encoder's next chunk.
func (s *Stream) Load(chunk []byte) error {
	r := &reader{rest: chunk}
	for len(r.rest) > 0 {
		if !s.loadRecord(r) || r.failed {
			return value.ErrCorrupt
		}
	}
	return nil
}

func (s *Stream) loadRecord(r *reader) bool {
	switch tag := r.take(1)[0]; {
	case tag == tagHead:
		s.LastID, s.MaxDeleted, s.Added = r.id(), r.id(), int64(r.number())
		return !s.LastID.Less(s.TopID())
	case tag == tagBlock:
		return s.loadBlock(r)
	case tag == tagGroup:
		name := r.string()
		if s.Group(name) != nil {
			return false
		}
		s.loading = s.AddGroup(string(name), r.id(), int64(r.number()))
		return true
	case tag == tagConsumer && s.loading != nil:
		c := s.loading.See(r.string(), int64(r.number()))
		c.Active = int64(r.number())
		return true
	case tag == tagSequence && s.loading != nil:
		s.loading.sequence = uint32(r.number())
		return true
	case (tag == tagPending || tag == tagDelivery) && s.loading != nil:
		return s.loading.loadPending(r, tag == tagDelivery)
	case tag == tagIdempotency:
		x := s.EnableIdempotency()
		x.Settings = IdempotencySettings{int64(r.number()), int64(r.number())}
		x.AddedCount, x.DuplicateCount = int64(r.number()), int64(r.number())
		return x.Settings.IsValid()
	case tag == tagReceipt && s.idempotency != nil:
		return s.idempotency.Record(r.string(), Receipt{string(r.string()), r.id()})
	}
	return false
}

func (s *Stream) loadBlock(r *reader) bool {
	id, weight := r.id(), r.number()
	b := block{weight: uint16(weight), live: [2]uint64{r.number(), r.number()}, data: r.string()}
	if weight > blockWeight || !s.TopID().Less(id) || !b.check(id, s.LastID) {
		return false
	}
	if s.blocks.len > 0 && (b.len() == 0 || !s.blocks.last().id.Less(id)) {
		return false
	}
	b.data = bytes.Clone(b.data)
	s.addBlock(id, b)
	return true
}

// check walks over a block's data, and sets count and last. The entries that
// have not been deleted must rise from base to no more than limit.
func (b *block) check(base, limit ID) bool {
	r := reader{rest: b.data}
	names := reader{rest: r.string()}
	shared := names.number()
	if !names.holds(shared) {
		return false
	}
	live := 0
	for top, _ := base.Prev(); len(r.rest) > 0 && b.count < blockEntries; b.count++ {
		header := r.number()
		b.last = absolute(base, r.id())
		fields, strs := reader{rest: r.take(header >> 1)}, shared
		if header&1 != 0 {
			strs = 2 * min(fields.number(), header)
		}
		if !fields.holds(strs) {
			return false
		}
		if b.isLive(int(b.count)) {
			if !top.Less(b.last) || limit.Less(b.last) {
				return false
			}
			top = b.last
			live++
		}
	}
	return r.holds(0) && b.count > 0 && live == b.len()
}

func (g *Group) loadPending(r *reader, hasSequence bool) bool {
	var previous ID
	if g.pending.len > 0 {
		_, previous = g.PendingSpan()
	}
	id, owner := absolute(previous, r.id()), r.number()
	if !previous.Less(id) || (owner >= uint64(len(g.consumers)) && owner != noOwner) {
		return false
	}
	entry := Pending{id, g.findOwner(delivery{owner: uint32(owner)}), int64(r.number()), int64(r.number())}
	var sequence uint32
	if hasSequence {
		sequence = uint32(r.number())
	}
	g.setDelivery(entry, sequence)
	return true
}

// A reader decodes bytes that cannot be trusted. After a failure it returns zeros.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		*r = reader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) id() ID { return ID{r.number(), r.number()} }

func (r *reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		*r = reader{failed: true}
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *reader) string() []byte { return r.take(r.number()) }

// holds reports whether exactly so many strings are left.
func (r *reader) holds(strs uint64) bool {
	for ; strs > 0 && !r.failed; strs-- {
		r.string()
	}
	return !r.failed && len(r.rest) == 0
}
