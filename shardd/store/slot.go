package store

import (
	"bytes"

	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/hash"
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
)

// An Item is what a key holds. Str is valid until the slot is next written to.
type Item struct {
	Kind    value.Kind
	Str     []byte      // of a string
	Value   value.Value // of any other kind
	Expires int64       // Unix milliseconds, or 0 for never
}

func kindOf(r dict.Record) value.Kind {
	if r.Object == nil {
		return value.String
	}
	return r.Object.Kind()
}

// A Slot holds the keys of one slot. A key that has expired is removed by whatever touches it first.
type Slot struct {
	ID       slot.ID
	rank     int32 // in Keyspace.due, if due is not 0
	keyspace *Keyspace
	keys     dict.Dict
	due      int64
	timers   *zset.Set // keys, scored by their due time; nil if none has a timer

	listCount int
	wakeCount int32 // of the timers that ScheduleWake has set
}

// Len counts the keys.
func (s *Slot) Len() int { return s.keys.Len() }

// Size returns the bytes of memory that the keys hold.
func (s *Slot) Size() int64 { return int64(s.keys.Usage()) + s.measureTimers() }

// addSize must follow each change of Size.
func (s *Slot) addSize(grown int64) {
	k := s.keyspace
	if k.totalSize += grown; k.owns(s.ID) {
		k.counts[s.ID.Database()].size += grown
	}
}

// locate looks a key up, and remembers where it was.
func (s *Slot) locate(key []byte) dict.Pos {
	p, k := s.keys.Find(key), s.keyspace
	if k.lastHash = p.Hash(); !p.Found() {
		return p
	}
	if k.hasExpired(p.Expires()) && !s.IsFollowing() {
		if k.isPaused {
			return dict.Pos{}
		}
		s.expire(p, key)
		return s.keys.Find(key)
	}
	if s.timers != nil && !k.isPaused && s.expireAllFields(p, key) {
		return s.keys.Find(key)
	}
	k.lastSlot, k.lastPos = s, p
	return p
}

// find is locate, with what the key holds.
func (s *Slot) find(key []byte) (dict.Pos, dict.Record) {
	p := s.locate(key)
	if !p.Found() {
		return p, dict.Record{}
	}
	return p, p.Record()
}

// Get returns a key for reading.
func (s *Slot) Get(key []byte) (item Item, found bool) {
	if found = item.load(s.locate(key)); s.timers != nil && found && s.keyspace.isPaused && !s.IsFollowing() {
		found = s.keyspace.hideExpiredFields(&item)
	}
	return item, found
}

// Visit calls visit with each key, expired or not, until it fails. It must change nothing.
func (s *Slot) Visit(visit func(key []byte, item *Item) error) error {
	for key := range s.keys.Records {
		var item Item
		item.load(s.keys.Find(key))
		if err := visit(key, &item); err != nil {
			return err
		}
	}
	return nil
}

// Edit returns a key whose Value the caller may change in place. For a string, use EditString.
func (s *Slot) Edit(key []byte) (item Item, found bool) {
	p := s.locate(key)
	if found = item.load(p); found {
		s.keys.Preserve(p)
	}
	return item, found
}

// load sets the fields one by one, because copying a struct that was just written stalls the processor.
func (item *Item) load(p dict.Pos) bool {
	if !p.Found() {
		return false
	}
	item.Kind, item.Expires = value.String, p.Expires()
	switch v := p.Object().(type) {
	case nil:
		item.Str = p.Val()
	case *text:
		item.Str = v.bytes
	default:
		item.Kind, item.Value = v.Kind(), v
	}
	return true
}

// Changed accounts for a change made in place, and deletes an empty collection other than a stream.
func (s *Slot) Changed(key []byte) (isDeleted bool) {
	k := s.keyspace
	p := k.lastPos
	if k.lastSlot != s || !bytes.Equal(p.Key(), key) {
		if p = s.keys.Find(key); !p.Found() {
			return false
		}
	}
	switch v := p.Object(); {
	case v == nil:
	case v.Len() == 0 && v.Kind() != value.Stream:
		s.remove(p)
		v.Release()
		return true
	default:
		s.addSize(int64(s.keys.Recount(p)))
		if h, isHash := v.(*hash.Hash); isHash {
			s.setTimer(key, h.NextExpiry())
		}
	}
	return false
}

// SetValue stores a collection, which the slot then owns.
func (s *Slot) SetValue(key []byte, v value.Value, expires int64) {
	InitArrivals(v, s.keyspace.Now)
	p, old := s.find(key)
	s.replace(p, old.Object, key, nil, v, expires)
}

// SetExpiry changes when a key expires.
func (s *Slot) SetExpiry(key []byte, expires int64) {
	if p, r := s.find(key); p.Found() {
		s.put(p, key, r.Val, r.Object, expires)
	}
}

// Delete removes a key, and reports whether it was there.
func (s *Slot) Delete(key []byte) bool {
	p, r := s.find(key)
	if p.Found() {
		s.remove(p)
		release(r.Object)
	}
	return p.Found()
}

// Rename moves a key's value and expiry to another key, whatever that held.
func (s *Slot) Rename(from, to []byte) {
	if source, r := s.find(from); source.Found() && !bytes.Equal(from, to) {
		p, old := s.find(to)
		s.replace(p, old.Object, to, r.Val, r.Object, r.Expires)
		s.remove(s.keys.Find(from))
	}
}

// Footprint returns the bytes of memory that one key holds.
func (s *Slot) Footprint(key []byte) (size int, ok bool) {
	if p := s.locate(key); p.Found() {
		return p.Footprint(), true
	}
	return 0, false
}

// Clear removes every key. Unless they are few, it leaves their memory to the collector.
func (s *Slot) Clear() {
	const few = 16
	before := s.totals()
	if captures := s.keyspace.captures; len(captures) > 0 {
		var detached *dict.Dict
		for _, c := range captures {
			detached = c.adopt(s, detached)
		}
	} else if s.Len() <= few {
		for _, r := range s.keys.Records {
			release(r.Object)
		}
	}
	s.keys = dict.Dict{}
	s.keyspace.listCount, s.listCount = s.keyspace.listCount-s.listCount, 0
	s.clearTimers()
	s.settle(before)
}

// replace is put for a key whose former object, if any, is finished with.
func (s *Slot) replace(p dict.Pos, old value.Value, key, val []byte, object value.Value, expires int64) {
	s.put(p, key, val, object, expires)
	if old != object {
		release(old)
	}
}

func release(v value.Value) {
	if v != nil {
		v.Release()
	}
}

func (s *Slot) put(p dict.Pos, key, val []byte, object value.Value, expires int64) {
	if onCreate := s.keyspace.OnCreate; onCreate != nil && !p.Found() {
		onCreate(s.ID, key)
	}
	if object != nil || s.timers != nil {
		s.resetTimer(p, key, object)
	}
	if object != nil || s.listCount > 0 {
		s.countLists(p, object)
	}
	before := s.totals()
	s.keys.Put(p, key, val, object, expires)
	s.settle(before)
}

func (s *Slot) remove(p dict.Pos) {
	if s.timers != nil {
		s.resetTimer(p, p.Key(), nil)
	}
	if s.listCount > 0 {
		s.countLists(p, nil)
	}
	before := s.totals()
	s.keys.Remove(p)
	s.settle(before)
}

type totals struct{ keys, expiring, size int }

func (s *Slot) totals() totals { return totals{s.keys.Len(), s.keys.Expiring(), s.keys.Usage()} }

// settle brings the keyspace up to date with a change to the slot's table.
func (s *Slot) settle(before totals) {
	k, now := s.keyspace, s.totals()
	k.lastSlot, k.lastPos = nil, dict.Pos{}
	if now != before {
		s.addSize(int64(now.size - before.size))
		if k.owns(s.ID) {
			k.count(s.ID, now.keys-before.keys, now.expiring-before.expiring)
		}
	}
	if now.expiring > 0 || before.expiring > 0 {
		k.reschedule(s)
	}
}
