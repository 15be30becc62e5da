// Package dict is a hash table from bytes to bytes, for millions of entries and
// a quiet garbage collector.
//
// Entries are packed into segments, each of which holds one range of hashes and
// is small enough to be rebuilt in microseconds. A segment splits when it is
// full and merges with its buddy when both are sparse (extendible hashing), so
// no operation takes long at any size. Entries are always in the order of their
// hashes: the order depends on the keys and the seed alone, and a position in
// it means the same after any change and in any process.
//
// The keys and values that a Dict returns are its own memory. They are valid
// until it next changes, and may be passed to the call that changes it.
package dict

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"sluice/shardd/store/value"
)

var seed uint64

// SetSeed sets the seed of every table's hash. Call it before any holds an entry.
func SetSeed(s uint64) { seed = s }

func hashOf(key []byte) uint64 { return xxh3.HashSeed(key, seed) }

// Hash returns the seeded hash of a key, for other tables whose cursors must hold across shards.
func Hash(key []byte) uint64 { return hashOf(key) }

// A Dict is a hash table. The zero value is empty and ready for use.
type Dict struct {
	dir      *directory // nil while root is the only segment
	walk     *Walk      // the newest open one
	root     segment
	count    int
	expiring int
	size     int
	usage    int
	epoch    uint32 // numbers the walks
}

// Len counts the entries.
func (d *Dict) Len() int { return d.count }

// Size returns the bytes of memory held, other than the small buffers that an empty table keeps.
func (d *Dict) Size() int {
	if d.count == 0 {
		return 0
	}
	return d.size
}

// Usage returns the sum of the entries' footprints. Unlike Size it falls with each
// removal, and leaves out the space that is free for later entries.
func (d *Dict) Usage() int { return d.usage }

// Get returns a key's value, which the caller must not change.
func (d *Dict) Get(key []byte) (val []byte, ok bool) {
	p := d.Find(key)
	if !p.Found() {
		return nil, false
	}
	return p.Val(), true
}

// Edit returns a key's value, which the caller may change in place.
func (d *Dict) Edit(key []byte) (val []byte, ok bool) {
	p := d.Find(key)
	if !p.Found() {
		return nil, false
	}
	d.Preserve(p)
	return p.Val(), true
}

// Set stores copies of a key and its value, and reports whether the key is new.
func (d *Dict) Set(key, val []byte) (added bool) {
	p := d.Find(key)
	d.Put(p, key, val, nil, 0)
	return !p.Found()
}

// Delete removes a key, and reports whether it was there.
func (d *Dict) Delete(key []byte) bool {
	p := d.Find(key)
	if p.Found() {
		d.Remove(p)
	}
	return p.Found()
}

// Clone returns an independent copy.
func (d *Dict) Clone() *Dict {
	c := &Dict{count: d.count, expiring: d.expiring, usage: d.usage, epoch: d.epoch}
	if d.dir == nil {
		c.root = d.root.clone()
	} else {
		c.dir = d.dir.clone()
		c.size = c.dir.overhead()
	}
	for s := range c.segments {
		c.size += s.overhead()
		for i := range s.refs {
			c.size += s.refs[i].size
			c.usage += s.refs[i].size
		}
	}
	for s := range d.segments { // a copy may have another capacity
		for i := range s.refs {
			c.usage -= s.refs[i].size
		}
	}
	return c
}

// A Pos is where a key is or would be. It is valid until the table next changes.
type Pos struct {
	seg   *segment
	hash  uint64
	at    int // in the segment's index
	found bool
}

// Found reports whether the key is there.
func (p Pos) Found() bool { return p.found }

// Hash returns the key's hash.
func (p Pos) Hash() uint64 { return p.hash }

func (p Pos) entry() entry { return p.seg.entry(p.seg.index[p.at]) }

// Key returns the key that was found.
func (p Pos) Key() []byte { return p.seg.key(p.entry()) }

// Val returns the bytes of the key that was found.
func (p Pos) Val() []byte { return p.seg.val(p.entry()) }

// Expires returns when the key that was found expires, or 0.
func (p Pos) Expires() int64 { return p.entry().expires() }

// Object returns the key's object, or nil if it has none or was not found.
func (p Pos) Object() value.Value {
	if !p.found || p.entry().flags()&valApart == 0 {
		return nil
	}
	return p.seg.ref(p.entry().valField()).object
}

// Record returns what the key that was found holds.
func (p Pos) Record() Record { return p.seg.record(p.entry()) }

// A Record is all that an entry can hold. Only the keyspace uses more than Val.
type Record struct {
	Val     []byte
	Object  value.Value // in place of Val
	Expires int64       // 0 for never
}

// Find looks a key up.
func (d *Dict) Find(key []byte) Pos {
	hash := hashOf(key)
	s := d.segmentOf(hash)
	tag := s.tag(hash)
	at := s.seek(tag)
	for i := at; i < len(s.index) && s.index[i]&tagMask == tag && s.index[i] != vacant; i++ {
		if bytes.Equal(s.key(s.entry(s.index[i])), key) {
			return Pos{s, hash, i, true}
		}
	}
	return Pos{s, hash, at, false}
}

// Put stores an object, or else a copy of val, at the position that Find gave for the key.
func (d *Dict) Put(p Pos, key, val []byte, object value.Value, expires int64) {
	shape := shapeOf(key, val, object != nil, expires != 0)
	if !p.Found() {
		d.insert(p, shape, key, val, object, expires)
		return
	}
	d.Preserve(p)
	old := p.entry()
	if shape.keyLen |= old[1] & stamped; old.shape() == shape {
		grown := p.seg.overwrite(old, val, object, expires)
		d.size, d.usage = d.size+grown, d.usage+grown
		d.schedule(p.seg, expires)
		d.noteObject(p.hash, object)
		return
	}
	stamp, isStamped := old.getStamp()
	d.unlink(p)
	if e := d.insert(p, shape, key, val, object, expires); isStamped {
		e.setStamp(stamp)
	}
}

// insert adds an entry for a key that the table does not have.
func (d *Dict) insert(p Pos, shape shape, key, val []byte, object value.Value, expires int64) entry {
	s := p.seg
	if !s.hasRoom(shape.size()) {
		// Making room moves entries, which the arguments may be part of.
		var keyCopy [maxInlineKey]byte
		var valCopy [MaxInline]byte
		key, val = detach(key, keyCopy[:0]), detach(val, valCopy[:0])
		s = d.makeRoom(s, p.hash, shape.size())
	}
	if d.walk != nil {
		d.enter(s)
		shape.flags |= walked // it was not there when the walks began
	}
	overhead := s.overhead()
	e, apartSize := s.add(p.hash, shape, key, val, object, expires)
	d.size += apartSize + s.overhead() - overhead
	d.usage += apartSize + shape.getUsage()
	d.noteObject(p.hash, object)
	d.count++
	if expires != 0 {
		d.expiring++
		d.schedule(s, expires)
	}
	return e
}

// detach copies b if it fits in buf. Anything longer is stored apart, and never moves.
func detach(b, buf []byte) []byte {
	if len(b) > cap(buf) {
		return b
	}
	return append(buf, b...)
}

// Remove deletes the entry that was found.
func (d *Dict) Remove(p Pos) {
	d.Preserve(p)
	d.unlink(p)
	if d.dir != nil && d.merge(p.seg, p.hash) {
		return
	}
	if s := p.seg; s.sparse() {
		d.size -= s.overhead()
		s.shrink()
		d.size += s.overhead()
	}
}

func (d *Dict) unlink(p Pos) {
	shape := p.entry().shape()
	if shape.flags&expiring != 0 {
		d.expiring--
	}
	d.count--
	apartSize := p.seg.remove(p.at)
	d.size -= apartSize
	d.usage -= apartSize + shape.getUsage()
}

// makeRoom returns the segment for a hash, with room for one more entry.
func (d *Dict) makeRoom(s *segment, hash uint64, need int) *segment {
	for s.count >= maxEntries || s.live()+need > maxBytes {
		s = d.split(s, hash)
	}
	d.size -= s.overhead()
	s.grow(need)
	d.size += s.overhead()
	return s
}

func (d *Dict) segmentOf(hash uint64) *segment {
	if d.dir == nil {
		return &d.root
	}
	return d.dir.table[d.dir.place(hash)]
}

// segments yields every segment, in no particular order.
func (d *Dict) segments(yield func(*segment) bool) {
	if d.dir == nil {
		yield(&d.root)
		return
	}
	for _, s := range d.dir.byDue {
		if !yield(s) {
			return
		}
	}
}
