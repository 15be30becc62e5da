package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"sluice/shardd/store/stream"
)

// A StreamVisitor receives a stream's parts in the order of its methods. Each group is
// followed by its own parts, and each consumer by the IDs that it owns.
type StreamVisitor interface {
	// VisitEntry gets names and values in turn. IDs ascend.
	VisitEntry(id stream.ID, fields [][]byte) error
	VisitCounters(counters StreamCounters) error
	// VisitGroup gets the count of entries read, or stream.Unknown.
	VisitGroup(name []byte, lastID stream.ID, readCount int64) error
	// VisitPending gets an entry with no Owner.
	VisitPending(entry stream.Pending) error
	VisitConsumer(name []byte, seen, active int64) error
	VisitOwnedID(id stream.ID) error
	// VisitReleasedID gets the pending entries that have no consumer, in order of release.
	VisitReleasedID(id stream.ID) error
	VisitIdempotencySettings(settings stream.IdempotencySettings) error
	VisitReceipt(producer []byte, receipt stream.Receipt) error
	VisitIdempotencyCounts(addedCount, duplicateCount int64) error
}

// StreamCounters are the fields of a stream.Stream that its entries do not determine.
type StreamCounters struct {
	LastID, MaxDeleted stream.ID
	AddedCount         int64
}

// A stream's entries are in nodes, each an ID and a listpack:
//
//	node  = live-count deleted-count name-count names... 0 entry...
//	entry = flags ms seq (values... | count (name value)...) element-count
//
// ms and seq are relative to the node's ID.
const (
	flagDeleted     = 1
	flagSharedNames = 2

	rawIDSize = 16 // big-endian
)

// An entryBuffer holds the fields of one entry.
type entryBuffer struct {
	names, fields      [][]byte
	nameDigits, digits []byte // the text of integers
	sharedUses         int    // how many more entries may use names
}

// appendText appends the next element as a string. digits keeps the text of an integer.
func (c *packedCursor) appendText(texts [][]byte, digits *[]byte) [][]byte {
	e := c.next()
	if e.text == nil {
		start := len(*digits)
		*digits = e.formatText(*digits)
		e.text = (*digits)[start:]
	}
	return append(texts, e.text)
}

func (v *valueReader) decodeRawID(data []byte) stream.ID {
	if len(data) != rawIDSize {
		v.Fail(fmt.Errorf("stream ID of %d bytes", len(data)))
		return stream.ID{}
	}
	return stream.ID{Ms: binary.BigEndian.Uint64(data), Seq: binary.BigEndian.Uint64(data[8:])}
}

func (v *valueReader) readRawID() stream.ID { return v.decodeRawID(v.ReadBytes(rawIDSize)) }

func (v *valueReader) readID() stream.ID { return stream.ID{Ms: v.ReadLength(), Seq: v.ReadLength()} }

// visit calls a method of the visitor, unless reading its arguments has failed.
func (v *valueReader) visit(call func() error) {
	if v.err == nil {
		v.Fail(call())
	}
}

func (v *valueReader) readStream() {
	var top stream.ID
	var entryCount uint64
	v.repeat(v.ReadLength(), func() { entryCount += v.readNode(&top) })
	length := v.ReadLength()
	counters := StreamCounters{LastID: v.readID(), AddedCount: int64(length)}
	if v.valueType >= typeStreamCounters {
		v.readID() // the first ID
		counters.MaxDeleted, counters.AddedCount = v.readID(), int64(v.ReadLength())
	}
	if length != entryCount || counters.LastID.Less(top) {
		v.Fail(fmt.Errorf("stream length %d or last ID %v contradicts its %d entries up to %v", length, counters.LastID, entryCount, top))
	}
	v.visit(func() error { return v.visitor.VisitCounters(counters) })
	v.repeat(v.ReadLength(), v.readGroup)
	if v.valueType >= typeStreamIdempotency {
		v.readIdempotency()
	}
}

// readNode returns the number of live entries, and advances top to the last one's ID.
func (v *valueReader) readNode(top *stream.ID) (entryCount uint64) {
	base, c := v.decodeRawID(v.ReadString()), v.readPacked(listpack)
	v.readSharedNames(&c)
	for c.hasNext() {
		flags := c.nextInteger()
		id := stream.ID{Ms: base.Ms + uint64(c.nextInteger()), Seq: base.Seq + uint64(c.nextInteger())}
		if fields := v.readFields(&c, flags&flagSharedNames != 0); flags&flagDeleted == 0 {
			if !top.Less(id) || len(fields) == 0 {
				c.fail(errors.New("stream entry is empty or out of order"))
			}
			v.visit(func() error { return v.visitor.VisitEntry(id, fields) })
			*top = id
			entryCount++
		}
	}
	return entryCount
}

func (v *valueReader) readSharedNames(c *packedCursor) {
	// Sluice shares only short names between entries, so long ones would multiply the size of the input.
	const maxSharedSize, maxRepeatedSize = 4 << 10, 64 << 20
	b := &v.entry
	c.nextInteger() // the counts of live
	c.nextInteger() // and deleted entries
	b.names, b.nameDigits = b.names[:0], b.nameDigits[:0]
	size := 0
	v.repeat(uint64(c.nextInteger()), func() {
		b.names = c.appendText(b.names, &b.nameDigits)
		size += len(b.names[len(b.names)-1])
	})
	c.nextInteger()
	if b.sharedUses = math.MaxInt; size > maxSharedSize {
		b.sharedUses = 1 + maxRepeatedSize/size
	}
}

func (v *valueReader) readFields(c *packedCursor, sharesNames bool) [][]byte {
	b := &v.entry
	b.fields, b.digits = b.fields[:0], b.digits[:0]
	if sharesNames {
		if b.sharedUses--; b.sharedUses < 0 {
			c.fail(errors.New("too many stream entries share long field names"))
		}
		for _, name := range b.names {
			b.fields = c.appendText(append(b.fields, name), &b.digits)
		}
	} else {
		v.repeat(uint64(c.nextInteger()), func() { b.fields = c.appendText(c.appendText(b.fields, &b.digits), &b.digits) })
	}
	c.nextInteger()
	return b.fields
}

func (v *valueReader) readGroup() {
	name, lastID, readCount := v.readKeptString(), v.readID(), int64(stream.Unknown)
	if v.valueType >= typeStreamCounters {
		readCount = int64(v.ReadLength())
	}
	v.visit(func() error { return v.visitor.VisitGroup(name, lastID, readCount) })
	pendingCount := v.ReadLength()
	v.repeat(pendingCount, func() {
		entry := stream.Pending{ID: v.readRawID(), Time: int64(v.ReadUint64()), Count: int64(v.ReadLength())}
		v.visit(func() error { return v.visitor.VisitPending(entry) })
	})
	var assignedCount uint64
	v.repeat(v.ReadLength(), func() {
		name, seen := v.readKeptString(), int64(v.ReadUint64())
		active := seen
		if v.valueType >= typeStreamActiveTime {
			active = int64(v.ReadUint64())
		}
		v.visit(func() error { return v.visitor.VisitConsumer(name, seen, active) })
		assignedCount += v.readIDList(StreamVisitor.VisitOwnedID)
	})
	if v.valueType >= typeStreamReleased {
		assignedCount += v.readIDList(StreamVisitor.VisitReleasedID)
	}
	if assignedCount != pendingCount {
		v.Fail(fmt.Errorf("group has %d pending entries, but %d are owned or released", pendingCount, assignedCount))
	}
}

func (v *valueReader) readIDList(visitID func(StreamVisitor, stream.ID) error) (count uint64) {
	count = v.ReadLength()
	v.repeat(count, func() {
		id := v.readRawID()
		v.visit(func() error { return visitID(v.visitor, id) })
	})
	return count
}

func (v *valueReader) readIdempotency() {
	settings := stream.IdempotencySettings{Seconds: int64(v.ReadLength()), Size: int64(v.ReadLength())}
	if !settings.IsValid() {
		v.Fail(fmt.Errorf("idempotency settings %+v are out of range", settings))
	}
	v.visit(func() error { return v.visitor.VisitIdempotencySettings(settings) })
	v.repeat(v.ReadLength(), func() {
		producer := v.readKeptString()
		v.repeat(v.ReadLength(), func() {
			receipt := stream.Receipt{MessageID: string(v.ReadString())}
			receipt.EntryID = v.readID()
			v.visit(func() error { return v.visitor.VisitReceipt(producer, receipt) })
		})
	})
	addedCount, duplicateCount := int64(v.ReadLength()), int64(v.ReadLength())
	v.visit(func() error { return v.visitor.VisitIdempotencyCounts(addedCount, duplicateCount) })
}
