package stream

import (
	"encoding/binary"

	"sluice/shardd/store/value"
)

// The stored format. A chunk is a run of whole records, each a tag byte and:
//
//	tagHead      id(last) id(max deleted) added
//	tagBlock     id(first) weight live[0] live[1] string(data, as block describes it)
//	tagGroup     string(name) id(last delivered) read
//	tagConsumer  string(name) seen active
//	tagPending   id owner time count          only read; it precedes tagDelivery
//	tagSequence  sequence                     of the group
//	tagDelivery  id owner time count sequence
//	tagIdempotency  seconds size added duplicates
//	tagReceipt   string(producer) string(message) id
//
// The head comes first, then the blocks in order, then each group followed by its
// consumers and its pending entries, then any receipts. A stream that is
// loaded in parts repeats the head before the blocks of each.
// An id is ms and seq; that of a pending entry is
// relative to the group's previous one, as an entry's is to its block's. An owner
// counts the group's consumers from 0, and is noOwner for a released entry.
// Numbers are uvarints of their 64 bits, and a
// string is its length and its bytes. Blocks are kept as they are, so that an
// approximate trim removes the same entries when it is replayed.
const (
	tagHead byte = iota + 1
	tagBlock
	tagGroup
	tagConsumer
	tagPending
	tagSequence
	tagDelivery
	tagIdempotency
	tagReceipt
)

type encoder struct {
	stream    *Stream // nil once closed
	head      []byte
	blocks    index[block]
	groups    []frozenGroup
	producers []frozenProducer
}

// A frozenProducer has the receipts that are left to encode.
type frozenProducer struct {
	name     string
	receipts []Receipt
}

// A frozenGroup is what is left to encode of a group.
type frozenGroup struct {
	head      []byte
	consumers []frozenConsumer
	owners    []uint32 // from consumers' numbers to their places in the encoding
	pending   index[delivery]
	previous  ID
}

type frozenConsumer struct {
	name         string
	seen, active int64
}

// Freeze copies the groups' and consumers' own fields, and shares the rest.
func (s *Stream) Freeze() value.Encoder {
	s.encoders++
	e := &encoder{stream: s, blocks: s.blocks.snapshot()}
	e.head = appendNumbers([]byte{tagHead}, s.LastID.Ms, s.LastID.Seq, s.MaxDeleted.Ms, s.MaxDeleted.Seq, uint64(s.Added))
	for _, g := range s.Groups() {
		e.groups = append(e.groups, g.freeze())
	}
	if x := s.idempotency; x != nil {
		e.head = appendNumbers(append(e.head, tagIdempotency), uint64(x.Settings.Seconds), uint64(x.Settings.Size), uint64(x.AddedCount), uint64(x.DuplicateCount))
		for name, receipts := range x.Producers() {
			e.producers = append(e.producers, frozenProducer{name, receipts})
		}
	}
	return e
}

func (g *Group) freeze() frozenGroup {
	f := frozenGroup{
		head:      appendNumbers(appendString([]byte{tagGroup}, g.Name), g.LastID.Ms, g.LastID.Seq, uint64(g.Read)),
		consumers: make([]frozenConsumer, 0, len(g.roster.byName)),
		owners:    make([]uint32, len(g.consumers)),
		pending:   g.pending.snapshot(),
	}
	f.head = appendNumbers(append(f.head, tagSequence), uint64(g.sequence))
	for number, c := range g.consumers {
		if c != nil {
			f.owners[number] = uint32(len(f.consumers))
			f.consumers = append(f.consumers, frozenConsumer{c.Name, c.Seen, c.Active})
		}
	}
	return f
}

func (e *encoder) Next(dst []byte) (out []byte, last bool) {
	for full := len(dst) + value.ChunkSize; len(dst) < full && !last; {
		switch {
		case e.head != nil:
			dst, e.head = append(dst, e.head...), nil
		case e.blocks.len > 0:
			dst = appendBlock(dst, e.blocks.first())
			e.blocks.skip()
		case len(e.groups) > 0:
			var done bool
			if dst, done = e.groups[0].next(dst); done {
				e.groups = e.groups[1:]
			}
		case len(e.producers) > 0:
			p := &e.producers[0]
			dst = appendString(appendString(append(dst, tagReceipt), p.name), p.receipts[0].MessageID)
			dst = appendID(dst, ID{}, p.receipts[0].EntryID)
			if p.receipts = p.receipts[1:]; len(p.receipts) == 0 {
				e.producers = e.producers[1:]
			}
		}
		last = e.blocks.len == 0 && len(e.groups) == 0 && len(e.producers) == 0
	}
	return dst, last
}

func (e *encoder) Close() {
	if e.stream != nil {
		e.stream.encoders--
	}
	*e = encoder{}
}

func appendBlock(dst []byte, r *row[block]) []byte {
	b := &r.val
	dst = appendNumbers(append(dst, tagBlock), r.id.Ms, r.id.Seq, uint64(b.weight), b.live[0], b.live[1])
	return appendString(dst, b.data)
}

// next appends one record of the group.
func (f *frozenGroup) next(dst []byte) (out []byte, done bool) {
	switch {
	case f.head != nil:
		dst, f.head = append(dst, f.head...), nil
	case len(f.consumers) > 0:
		c := f.consumers[0]
		dst = appendNumbers(appendString(append(dst, tagConsumer), c.name), uint64(c.seen), uint64(c.active))
		f.consumers = f.consumers[1:]
	default:
		r := f.pending.first()
		owner := r.val.owner
		if owner != noOwner {
			owner = f.owners[owner]
		}
		dst = appendID(append(dst, tagDelivery), f.previous, r.id)
		dst = appendNumbers(dst, uint64(owner), uint64(r.val.time), uint64(r.val.count), uint64(r.val.sequence))
		f.previous = r.id
		f.pending.skip()
	}
	return dst, len(f.consumers) == 0 && f.pending.len == 0
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n)
	}
	return dst
}

func appendString[T string | []byte](dst []byte, str T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(str))), str...)
}
