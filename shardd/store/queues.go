package store

import (
	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/list"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// InitArrivals has the elements of a list or sorted set that was built without arrivals arrive at a time.
func InitArrivals(v value.Value, unixMilli int64) {
	switch v := v.(type) {
	case *list.List:
		v.InitArrivals(value.ToArrival(unixMilli))
	case *zset.Set:
		v.InitArrivals(value.ToArrival(unixMilli))
	}
}

// GetRunLimit returns how many distinct arrivals a list may record. All lists share half a percent of
// the memory and 1 MiB, and each may use half a percent of its own size, so that all stay under 1%.
func (k *Keyspace) GetRunLimit(l *list.List) int {
	const share, floor = 200, 1 << 20
	return max(l.Size()/share, int(k.Size()/share+floor)/max(k.listCount, 1)) / list.RunSize
}

// countLists must precede each replacement of a key's object, and takes nil for none.
func (s *Slot) countLists(p dict.Pos, object value.Value) {
	change := 0
	if _, isList := object.(*list.List); isList {
		change++
	}
	if _, isList := p.Object().(*list.List); isList {
		change--
	}
	s.listCount += change
	s.keyspace.listCount += change
}

// GetKeyspace returns the keyspace that the slot is part of.
func (s *Slot) GetKeyspace() *Keyspace { return s.keyspace }

// GetLastHash returns dict.Hash of the key that was last looked up, whether or not it was found.
func (k *Keyspace) GetLastHash() uint64 { return k.lastHash }

// Peek returns a key of an owned slot. Unlike Get it changes nothing, not even if the key has expired.
func (k *Keyspace) Peek(id slot.ID, key []byte) (item Item, found bool) {
	if !k.owns(id) || !k.Occupied(id) {
		return item, false
	}
	p := k.Slot(id).keys.Find(key)
	found = p.Found() && !k.hasExpired(p.Expires()) && item.load(p)
	return item, found
}

// IsOwned reports whether a slot is owned.
func (k *Keyspace) IsOwned(id slot.ID) bool { return k.owns(id) }

// ScanQueues visits the lists, sorted sets and streams of the owned slots that have at least minDepth elements,
// from a cursor on. It subtracts the keys that it reads from *budget, as may the visitor, and stops soon after
// that is used up. It returns the cursor to go on from, or 0 at the end. The visitor must change nothing.
func (k *Keyspace) ScanQueues(cursor uint64, minDepth int, budget *int, visit func(id slot.ID, key []byte, v value.Value)) uint64 {
	id, position := cursor>>32, uint32(cursor)
	visitRecord := func(key []byte, r dict.Record) {
		if !k.hasExpired(r.Expires) {
			visit(slot.ID(id), key, r.Object)
		}
	}
	for id < slot.Count {
		if k.slotKeys[id] == 0 {
			id, position = id+1, 0
			continue
		}
		var readCount int
		if position, readCount = k.Slot(slot.ID(id)).keys.ScanQueues(position, minDepth, visitRecord); position == 0 {
			id++
		}
		if *budget -= 1 + readCount; *budget <= 0 && id < slot.Count {
			return id<<32 | uint64(position)
		}
	}
	return 0
}
