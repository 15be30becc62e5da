package dict

import (
	"math"
	"slices"
	"sync"

	"sluice/shardd/store/value"
)

// A segment holds the entries whose hashes share their first depth bits.
//
// Each word of its index has the hash's next 16 bits (the tag) above the entry's
// offset in data. A word is at its tag's home or, with no vacancy between, after
// it, and the words are sorted by hash. There is no wrapping around: the index is
// longer than the range of homes.
type segment struct {
	index   []uint32
	data    []byte
	refs    []ref
	homes   uint16
	count   uint16
	dead    uint16 // bytes of data that removed entries left
	freeRef uint16 // one more than the first unused ref, or 0
	depth   uint8
	epoch   uint32 // the entries' flags are valid for walks up to this one
	rank    int32  // in the directory's heap
	deepest uint32 // no queue in the segment is longer
	due     int64  // when to look for expired entries, or 0
}

const (
	vacant  = math.MaxUint32 // sorts after every word
	tagMask = 0xffff0000

	maxEntries = 448
	maxBytes   = 24 << 10 // of live entries; with its slack, data stays within 16-bit offsets

	keptBytes = 512 // data this small is kept however little it holds
	keptHomes = 32
)

func (s *segment) tag(hash uint64) uint32 { return uint32(hash<<(s.depth&63)>>32) & tagMask }

func (s *segment) home(word uint32) int { return int(word >> 16 * uint32(s.homes) >> 16) }

func (s *segment) entry(word uint32) entry { return s.data[uint16(word):] }

func (s *segment) hash(word uint32) uint64 { return hashOf(s.key(s.entry(word))) }

// end returns the first hash after the segment that holds the given one, or 0 after the last.
func (s *segment) end(hash uint64) uint64 { return hash | math.MaxUint64>>s.depth + 1 }

func (s *segment) live() int { return len(s.data) - int(s.dead) }

// overhead is the memory of the segment's own buffers.
func (s *segment) overhead() int { return cap(s.index)*4 + cap(s.data) + cap(s.refs)*refOverhead }

// seek returns the first place that the tag may have.
func (s *segment) seek(tag uint32) int {
	at := s.home(tag)
	for at < len(s.index) && s.index[at] < tag {
		at++
	}
	return at
}

// words yields the words in use, in order.
func (s *segment) words(yield func(uint32) bool) {
	for _, word := range s.index {
		if word != vacant && !yield(word) {
			return
		}
	}
}

func (s *segment) crowded() bool { return int(s.count)*6 >= int(s.homes)*5 }

func (s *segment) hasRoom(need int) bool {
	return need <= cap(s.data)-len(s.data) && s.count < maxEntries && !s.crowded()
}

// add stores an entry for which there is room, and returns it and the size of what it has apart.
func (s *segment) add(hash uint64, h shape, key, val []byte, object value.Value, expires int64) (e entry, grown int) {
	offset := len(s.data)
	s.data = s.data[:offset+h.size()]
	e = s.data[offset:]
	e[0], e[1], e[2] = h.flags, h.keyLen, h.valLen
	if h.flags&keyApart != 0 {
		grown += s.newRef(e.keyField()).set(key, nil)
	} else {
		copy(e.keyField(), key)
	}
	if h.flags&valApart != 0 {
		s.newRef(e.valField())
	}
	grown += s.overwrite(e, val, object, expires)
	s.link(hash, offset)
	return e, grown
}

// link adds a word to the index.
func (s *segment) link(hash uint64, offset int) {
	tag := s.tag(hash)
	at := s.seek(tag)
	for at < len(s.index) && s.index[at] != vacant && s.index[at]&tagMask == tag && s.hash(s.index[at]) < hash {
		at++
	}
	for word := tag | uint32(offset); word != vacant; at++ {
		if at == len(s.index) {
			s.lengthen()
		}
		word, s.index[at] = s.index[at], word
	}
	s.count++
}

// place puts a word at its home, or at next if that is later, and returns the place after it.
func (s *segment) place(word uint32, next int) int {
	at := max(s.home(word), next)
	if at == len(s.index) {
		s.lengthen()
	}
	s.index[at] = word
	return at + 1
}

// lengthen makes room for words that run over the end of the index.
func (s *segment) lengthen() {
	old := s.index
	s.index = newIndex(len(old) + len(old)/8 + 1)
	copy(s.index, old)
}

func newIndex(n int) []uint32 {
	index := slices.Grow([]uint32(nil), n)
	index = index[:cap(index)]
	for i := range index {
		index[i] = vacant
	}
	return index
}

// resetIndex makes an empty index that the given number of entries fill to about two thirds.
func (s *segment) resetIndex(entries int) {
	s.index = newIndex(entries*3/2 + 6)
	s.homes = uint16(len(s.index) - min(len(s.index)/8+1, 12))
}

// remove deletes the entry at a place in the index, and returns the size of what it had apart.
func (s *segment) remove(at int) (freed int) {
	e := s.entry(s.index[at])
	h := e.shape()
	if h.flags&keyApart != 0 {
		freed += s.dropRef(e.keyField())
	}
	if h.flags&valApart != 0 {
		freed += s.dropRef(e.valField())
	}
	s.count--
	if h.size() == len(e) {
		s.data = s.data[:len(s.data)-len(e)]
	} else {
		s.dead += uint16(h.size())
	}
	for ; at+1 < len(s.index) && s.index[at+1] != vacant && s.home(s.index[at+1]) <= at; at++ {
		s.index[at] = s.index[at+1]
	}
	s.index[at] = vacant
	return freed
}

// grow makes room for one more entry. Data grows in small steps, to waste little.
func (s *segment) grow(need int) {
	if s.crowded() {
		old, next := s.index, 0
		s.resetIndex(int(s.count) + int(s.count)/8)
		for _, word := range old {
			if word != vacant {
				next = s.place(word, next)
			}
		}
	}
	switch room := cap(s.data); {
	case len(s.data)+need <= room:
	case s.live()+need <= room-room/8:
		old := scratch.Get().(*[]byte)
		*old = append((*old)[:0], s.data...)
		s.pack(s.data[:0], *old)
		scratch.Put(old)
	default:
		s.pack(slices.Grow([]byte(nil), max(s.live()+need, room+room/8+64)), s.data)
	}
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// pack copies the live entries of old to dst, which becomes the segment's data.
func (s *segment) pack(dst, old []byte) {
	if s.dead == 0 {
		s.data = dst[:copy(dst[:len(old)], old)]
		return
	}
	for i, word := range s.index {
		if word != vacant {
			e := entry(old[uint16(word):])
			s.index[i] = word&tagMask | uint32(len(dst))
			dst = append(dst, e[:e.shape().size()]...)
		}
	}
	s.data, s.dead = dst, 0
}

func (s *segment) sparse() bool {
	return (cap(s.data) > keptBytes && s.live()*5 < cap(s.data)*2) || (s.homes > keptHomes && s.count < s.homes/5)
}

func (s *segment) shrink() {
	old := *s
	s.reset(int(old.count), old.live())
	s.take(&old, old.index, 0)
}

// reset empties the segment, and gives it new buffers for so many entries and bytes.
func (s *segment) reset(entries, bytes int) {
	s.resetIndex(entries)
	s.data = slices.Grow([]byte(nil), bytes)
	s.refs, s.count, s.dead, s.freeRef = nil, 0, 0, 0
}

// take appends entries of another segment, which come after its own in hash
// order. Next is the first unused place in the index, before and after.
func (s *segment) take(from *segment, words []uint32, next int) int {
	for _, word := range words {
		if word == vacant {
			continue
		}
		old, offset := from.entry(word), len(s.data)
		s.data = append(s.data, old[:old.shape().size()]...)
		e := entry(s.data[offset:])
		if e.flags()&keyApart != 0 {
			*s.newRef(e.keyField()) = *from.ref(old.keyField())
		}
		if e.flags()&valApart != 0 {
			*s.newRef(e.valField()) = *from.ref(old.valField())
		}
		next = s.place(s.tag(from.hash(word))|uint32(offset), next)
		s.count++
	}
	return next
}

func (s *segment) clone() segment {
	c := *s
	c.index, c.data, c.refs = slices.Clone(s.index), slices.Clone(s.data), slices.Clone(s.refs)
	for i, r := range s.refs {
		if r.object != nil {
			r.object = r.object.Clone()
		}
		c.refs[i].bytes = nil
		c.refs[i].set(r.bytes, r.object)
	}
	return c
}
