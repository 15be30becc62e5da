package rdb

import (
	"bytes"
	"encoding/binary"
	"slices"

	"sluice/shardd/store/stream"
)

func hasRedis8State(s *stream.Stream) bool {
	return s.Idempotency() != nil || slices.ContainsFunc(s.Groups(), func(g *stream.Group) bool { return g.CountReleased() > 0 })
}

func (w *Writer) writeID(id stream.ID) {
	w.WriteLength(id.Ms)
	w.WriteLength(id.Seq)
}

func (w *Writer) writeRawID(id stream.ID) {
	w.buffer = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(w.buffer, id.Ms), id.Seq)
	w.flushIfFull()
}

func (w *Writer) writeStream(s *stream.Stream, isRedis8 bool) {
	w.writeCount(countNodes(s))
	w.writeNodes(s)
	w.writeStreamState(s, streamSpan{s.Len(), s.FirstID()}, isRedis8)
}

// A streamSpan describes the entries that have been written.
type streamSpan struct {
	length  int
	firstID stream.ID
}

// writeStreamState writes all that follows the nodes.
func (w *Writer) writeStreamState(s *stream.Stream, span streamSpan, isRedis8 bool) {
	w.writeCount(span.length)
	w.writeID(s.LastID)
	w.writeID(span.firstID)
	w.writeID(s.MaxDeleted)
	w.WriteLength(uint64(s.Added))
	w.writeCount(s.GroupCount())
	for _, g := range s.Groups() {
		w.writeGroup(g, isRedis8)
	}
	if isRedis8 {
		w.writeIdempotency(s.Idempotency())
	}
}

func countNodes(s *stream.Stream) (count int) {
	for range s.BlockLengths {
		count++
	}
	return count
}

// writeNodes writes a node for each block, which has the limits of Redis's nodes.
func (w *Writer) writeNodes(s *stream.Stream) {
	var start stream.ID
	w.node.isPadded = w.Version <= VersionRedis74
	for length := range s.BlockLengths {
		w.node.reset(length)
		s.Ascend(start, stream.MaxID, func(e stream.Entry) bool {
			w.node.addEntry(e)
			start, _ = e.ID.Next()
			return w.node.entryCount < length
		})
		w.writeCount(rawIDSize)
		w.writeRawID(w.node.base)
		w.WriteString(w.node.finish())
	}
}

// A nodeBuilder encodes the listpack of a stream's node.
type nodeBuilder struct {
	listpackBuilder
	base       stream.ID
	first      stream.Entry // has the shared names
	entryCount int
}

func (b *nodeBuilder) reset(liveCount int) {
	b.listpackBuilder.reset()
	b.addInteger(int64(liveCount))
	b.addInteger(0)
	b.entryCount = 0
}

func (b *nodeBuilder) finish() []byte {
	b.first = stream.Entry{}
	return b.listpackBuilder.finish()
}

func (b *nodeBuilder) addEntry(e stream.Entry) {
	if b.entryCount++; b.entryCount == 1 {
		b.base, b.first = e.ID, e
		b.addSharedNames(e)
	}
	countBefore, flags := b.count, int64(0)
	if haveSameNames(b.first, e) {
		flags = flagSharedNames
	}
	b.addInteger(flags)
	b.addInteger(int64(e.ID.Ms - b.base.Ms))
	b.addInteger(int64(e.ID.Seq - b.base.Seq))
	if flags == 0 {
		b.addInteger(int64(e.Fields))
	}
	for range e.Fields {
		name, val := e.Next()
		if flags == 0 {
			b.addString(name)
		}
		b.addString(val)
	}
	b.addInteger(int64(b.count - countBefore))
}

func (b *nodeBuilder) addSharedNames(e stream.Entry) {
	b.addInteger(int64(e.Fields))
	for range e.Fields {
		name, _ := e.Next()
		b.addString(name)
	}
	b.addInteger(0)
}

func haveSameNames(a, b stream.Entry) bool {
	same := a.Fields == b.Fields
	for i := 0; same && i < a.Fields; i++ {
		nameA, _ := a.Next()
		nameB, _ := b.Next()
		same = bytes.Equal(nameA, nameB)
	}
	return same
}

func (w *Writer) writeGroup(g *stream.Group, isRedis8 bool) {
	w.WriteString([]byte(g.Name))
	w.writeID(g.LastID)
	w.WriteLength(uint64(g.Read))
	w.writeCount(g.PendingCount())
	g.AscendPending(nil, stream.ID{}, func(p stream.Pending) bool {
		w.writeRawID(p.ID)
		w.WriteUint64(uint64(p.Time))
		w.WriteLength(uint64(p.Count))
		return true
	})
	consumers, releasedCount := g.Consumers(), g.CountReleased()
	if releasedCount > 0 && !isRedis8 && g.Consumer(nil) == nil {
		consumers = append([]*stream.Consumer{{Active: stream.Unknown}}, consumers...)
	}
	w.writeCount(len(consumers))
	for _, consumer := range consumers {
		w.WriteString([]byte(consumer.Name))
		w.WriteUint64(uint64(consumer.Seen))
		w.WriteUint64(uint64(consumer.Active))
		if consumer.Name == "" && !isRedis8 {
			w.writeIDList(consumer.PendingCount()+releasedCount, func(visit func(stream.Pending) bool) {
				g.AscendPending(nil, stream.ID{}, func(p stream.Pending) bool { return (p.Owner != nil && p.Owner != consumer) || visit(p) })
			})
			continue
		}
		w.writeCount(consumer.PendingCount())
		for id := range consumer.PendingIDs {
			w.writeRawID(id)
		}
	}
	if isRedis8 {
		w.writeIDList(releasedCount, g.AscendIdle)
	}
}

// writeIDList writes the first count IDs that ascend visits.
func (w *Writer) writeIDList(count int, ascend func(visit func(stream.Pending) bool)) {
	if w.writeCount(count); count > 0 {
		ascend(func(p stream.Pending) bool {
			w.writeRawID(p.ID)
			count--
			return count > 0
		})
	}
}

func (w *Writer) writeIdempotency(x *stream.Idempotency) {
	if x == nil {
		x = &stream.Idempotency{Settings: stream.DefaultIdempotencySettings}
	}
	w.WriteLength(uint64(x.Settings.Seconds))
	w.WriteLength(uint64(x.Settings.Size))
	w.writeCount(x.CountProducers())
	for producer, receipts := range x.Producers() {
		w.WriteString([]byte(producer))
		w.writeCount(len(receipts))
		for _, receipt := range receipts {
			w.WriteString([]byte(receipt.MessageID))
			w.writeID(receipt.EntryID)
		}
	}
	w.WriteLength(uint64(x.AddedCount))
	w.WriteLength(uint64(x.DuplicateCount))
}
