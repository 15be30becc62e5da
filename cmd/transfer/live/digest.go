package live

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"

	"sluice/shardd/rdb"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
)

// A digest identifies a value in any encoding. The zero value stands for no value.
type digest struct {
	kind value.Kind
	sum  uint64 // of the hashes of its parts, so their order is free unless they include an index
}

// A digester is the rdb.Visitor that computes a digest. It leaves out what Redis does not
// replicate exactly: a stream's counters, idle times, delivery counts and consumers without entries.
type digester struct {
	codec rdb.PayloadCodec
	// expiredUntil leaves out the hash fields that expire up to this time, which the source may hide.
	expiredUntil int64

	digest
	index           uint64
	entryIDs        map[stream.ID]struct{}
	group, consumer string
	part            []byte
}

// computeDigest takes a reply to DUMP.
func (d *digester) computeDigest(payload reply) (digest, error) {
	if payload.isNull {
		return digest{}, nil
	}
	if err := d.codec.VisitPayload(payload.text, d); err != nil || d.sum == 0 {
		return digest{}, err
	}
	return d.digest, nil
}

func (d *digester) addPart(tag byte, first, second uint64, texts ...[]byte) error {
	d.part = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(d.part[:0], tag), first), second)
	for _, text := range texts {
		d.part = binary.LittleEndian.AppendUint64(d.part, xxh3.Hash(text))
	}
	d.sum += xxh3.Hash(d.part)
	return nil
}

func (d *digester) BeginValue(kind value.Kind) {
	d.digest, d.index, d.entryIDs = digest{kind: kind}, 0, nil
}

func (d *digester) VisitString(str []byte) error { return d.addPart('s', 0, 0, str) }

func (d *digester) VisitListElement(element []byte) error {
	d.index++
	return d.addPart('l', d.index, 0, element)
}

func (d *digester) VisitSetMember(member []byte) error { return d.addPart('m', 0, 0, member) }

func (d *digester) VisitScoredMember(member []byte, score float64) error {
	if score == 0 {
		score = 0 // the sign of -0 depends on the encoding
	}
	return d.addPart('z', math.Float64bits(score), 0, member)
}

func (d *digester) VisitField(field, val []byte, expires int64) error {
	if expires != 0 && expires <= d.expiredUntil {
		return nil
	}
	return d.addPart('h', uint64(expires), 0, field, val)
}

func (d *digester) VisitEntry(id stream.ID, fields [][]byte) error {
	if d.entryIDs == nil {
		d.entryIDs = map[stream.ID]struct{}{}
	}
	d.entryIDs[id] = struct{}{}
	return d.addPart('e', id.Ms, id.Seq, fields...)
}

func (d *digester) VisitCounters(counters rdb.StreamCounters) error {
	return d.addPart('c', counters.LastID.Ms, counters.LastID.Seq)
}

func (d *digester) VisitGroup(name []byte, lastID stream.ID, _ int64) error {
	d.group = string(name)
	return d.addPart('g', lastID.Ms, lastID.Seq, name)
}

func (d *digester) VisitConsumer(name []byte, _, _ int64) error {
	d.consumer = string(name)
	return nil
}

func (d *digester) VisitOwnedID(id stream.ID) error { return d.addPending(id, d.consumer) }

func (d *digester) VisitReleasedID(id stream.ID) error { return d.addPending(id, "") }

// addPending leaves out a deleted entry, which XCLAIM keeps pending only in Redis 6.2.
func (d *digester) addPending(id stream.ID, consumer string) error {
	if _, exists := d.entryIDs[id]; !exists {
		return nil
	}
	return d.addPart('p', id.Ms, id.Seq, []byte(d.group), []byte(consumer))
}

func (*digester) VisitCount(uint64)                                         {}
func (*digester) VisitPending(stream.Pending) error                         { return nil }
func (*digester) VisitIdempotencySettings(stream.IdempotencySettings) error { return nil }
func (*digester) VisitReceipt([]byte, stream.Receipt) error                 { return nil }
func (*digester) VisitIdempotencyCounts(_, _ int64) error                   { return nil }
