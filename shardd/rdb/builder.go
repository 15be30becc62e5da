package rdb

import (
	"errors"
	"fmt"

	"sluice/shardd/store"
	"sluice/shardd/store/fields"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/list"
	"sluice/shardd/store/set"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// A Builder is the Visitor that makes a stored value. It can be reused for the next one.
type Builder struct {
	// Item is the latest value, without an expiry. The caller owns its Value, which may be
	// empty or, after an error, incomplete. Its Str is valid until the Reader next reads.
	Item store.Item
	// OnPart, unless it is nil, bounds the memory: it is called whenever Item has grown to about partSize,
	// and the Builder goes on with an empty collection. Value.Load joins the parts' chunks, and
	// finds the duplicates between them. A stream's groups are all in its last part.
	OnPart func() error

	expectedCount int
	group         *stream.Group
	consumer      *stream.Consumer
}

// checkAdded returns an error unless an element was new.
func checkAdded[T string | []byte](isNew bool, description string, name T) error {
	if isNew {
		return nil
	}
	return fmt.Errorf("duplicate %s %.64q", description, string(name))
}

// checkSizes rejects what no command could have stored. A compressed string can be longer than a request.
func checkSizes(strs ...[]byte) error {
	for _, str := range strs {
		if len(str) > store.MaxString {
			return fmt.Errorf("string of %d bytes exceeds the limit of %d", len(str), store.MaxString)
		}
	}
	return nil
}

// BeginValue starts an empty value.
func (b *Builder) BeginValue(kind value.Kind) {
	*b = Builder{Item: store.Item{Kind: kind}, OnPart: b.OnPart}
	if kind != value.String {
		b.Item.Value = store.NewValue(kind)
	}
}

// VisitCount implements Visitor.
func (b *Builder) VisitCount(count uint64) {
	const maxReserved = 1 << 20 // bounds the memory that a corrupt count takes
	if b.OnPart == nil || count <= maxCountInOnePart {
		b.expectedCount = int(min(count, maxReserved))
	}
	if s, isSortedSet := b.Item.Value.(*zset.Set); isSortedSet && count > zset.MaxNarrowLen {
		s.Widen() // which keeps a score of -0
	}
}

const (
	partSize          = 256 << 10
	maxCountInOnePart = 2048
)

// prepareElement checks the strings of a collection's next element, and begins a new part if one is due.
func (b *Builder) prepareElement(strs ...[]byte) error {
	if err := checkSizes(strs...); err != nil || b.OnPart == nil || b.Item.Value.Size() < partSize {
		return err
	}
	useLargeForm(b.Item.Value)
	err := b.OnPart()
	b.BeginValue(b.Item.Kind)
	useLargeForm(b.Item.Value)
	return err
}

func useLargeForm(v value.Value) {
	switch v := v.(type) {
	case interface{ Spread() }:
		v.Spread()
	case *zset.Set:
		v.Widen()
	}
}

// reserve gives a large table its final size, once its first pairs show how long they are.
func (b *Builder) reserve(t *fields.Table) {
	const sampleCount = 16
	if t.Len() == sampleCount && b.expectedCount > fields.MaxPacked {
		t.Reserve(b.expectedCount)
	}
}

// VisitString implements Visitor.
func (b *Builder) VisitString(str []byte) error {
	b.Item.Str = str
	return checkSizes(str)
}

// VisitListElement implements Visitor.
func (b *Builder) VisitListElement(element []byte) error {
	if err := b.prepareElement(element); err != nil {
		return err
	}
	b.Item.Value.(*list.List).Push(list.Right, element)
	return nil
}

// VisitSetMember implements Visitor.
func (b *Builder) VisitSetMember(member []byte) error {
	if err := b.prepareElement(member); err != nil {
		return err
	}
	s := b.Item.Value.(*set.Set)
	b.reserve(s.Fields())
	return checkAdded(s.Add(member), "member", member)
}

// VisitScoredMember implements Visitor.
func (b *Builder) VisitScoredMember(member []byte, score float64) error {
	if err := b.prepareElement(member); err != nil {
		return err
	}
	return checkAdded(b.Item.Value.(*zset.Set).Add(member, score), "member", member)
}

// VisitField implements Visitor.
func (b *Builder) VisitField(field, val []byte, expires int64) error {
	if err := b.prepareElement(field, val); err != nil {
		return err
	}
	h := b.Item.Value.(*hash.Hash)
	b.reserve(h.Fields())
	isNew := h.Set(field, val)
	if expires != 0 {
		h.SetExpiry(field, expires)
	}
	return checkAdded(isNew, "field", field)
}

func (b *Builder) getStream() *stream.Stream { return b.Item.Value.(*stream.Stream) }

// VisitEntry implements StreamVisitor.
func (b *Builder) VisitEntry(id stream.ID, pairs [][]byte) error {
	if err := b.prepareElement(pairs...); err != nil {
		return err
	}
	b.getStream().Add(id, pairs)
	return nil
}

// VisitCounters implements StreamVisitor.
func (b *Builder) VisitCounters(counters StreamCounters) error {
	s := b.getStream()
	s.LastID, s.MaxDeleted, s.Added = counters.LastID, counters.MaxDeleted, counters.AddedCount
	return nil
}

// VisitGroup implements StreamVisitor.
func (b *Builder) VisitGroup(name []byte, lastID stream.ID, readCount int64) error {
	isNew := b.getStream().Group(name) == nil
	if isNew {
		b.group = b.getStream().AddGroup(string(name), lastID, readCount)
	}
	return checkAdded(isNew, "group", name)
}

// VisitPending implements StreamVisitor.
func (b *Builder) VisitPending(entry stream.Pending) error {
	if _, found := b.group.Pending(entry.ID); found || entry.ID.IsZero() {
		return fmt.Errorf("pending ID %v is zero or a duplicate", entry.ID)
	}
	b.group.SetPending(entry)
	return nil
}

// VisitConsumer implements StreamVisitor.
func (b *Builder) VisitConsumer(name []byte, seen, active int64) error {
	isNew := b.group.Consumer(name) == nil
	b.consumer = b.group.See(name, seen)
	b.consumer.Active = active
	return checkAdded(isNew, "consumer", name)
}

var errNotAssignable = errors.New("ID is not pending, or has an owner already")

// VisitOwnedID implements StreamVisitor.
func (b *Builder) VisitOwnedID(id stream.ID) error {
	if !b.group.AssignOwner(id, b.consumer) {
		return errNotAssignable
	}
	return nil
}

// VisitReleasedID implements StreamVisitor.
func (b *Builder) VisitReleasedID(id stream.ID) error {
	entry, found := b.group.Pending(id)
	if !found || entry.Owner != nil {
		return errNotAssignable
	}
	b.group.SetPending(stream.Pending{ID: id, Count: entry.Count})
	return nil
}

// VisitIdempotencySettings implements StreamVisitor. Redis 8 writes them for every stream, so the defaults allocate nothing.
func (b *Builder) VisitIdempotencySettings(settings stream.IdempotencySettings) error {
	if settings != stream.DefaultIdempotencySettings {
		b.getStream().EnableIdempotency().Configure(settings)
	}
	return nil
}

// VisitReceipt implements StreamVisitor.
func (b *Builder) VisitReceipt(producer []byte, receipt stream.Receipt) error {
	return checkAdded(b.getStream().EnableIdempotency().Record(producer, receipt), "message ID", receipt.MessageID)
}

// VisitIdempotencyCounts implements StreamVisitor.
func (b *Builder) VisitIdempotencyCounts(addedCount, duplicateCount int64) error {
	if addedCount != 0 || duplicateCount != 0 {
		x := b.getStream().EnableIdempotency()
		x.AddedCount, x.DuplicateCount = addedCount, duplicateCount
	}
	return nil
}
