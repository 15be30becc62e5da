package fields

import (
	"bytes"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"sluice/shardd/store/dict"
	"sluice/shardd/store/spare"
)

// packed is the small form: one buffer with the pairs at its front, and at its
// back an offset for each pair and then a tag for each. Those give the order.
// A tag is a byte of the key's hash, so a search is one fast scan of the tags.
type packed struct {
	buf     []byte
	used    int32 // by the pairs
	count   int16
	flagged bool // for the owner: see Table.IsFlagged
}

const (
	offsetSize = 3
	slotSize   = offsetSize + 1 // with the tag
	minBuffer  = 48
)

func tagOf(key []byte) byte { return byte(xxh3.Hash(key)) }

// slots returns the offsets and the tags.
func (p *packed) slots() []byte { return p.buf[len(p.buf)-slotSize*int(p.count):] }

// readOffset may read a fourth byte, because a tag follows the last offset.
func readOffset(b []byte) int { return int(binary.LittleEndian.Uint32(b) & (1<<(8*offsetSize) - 1)) }

func writeOffset(b []byte, at int) { b[2], b[1], b[0] = byte(at>>16), byte(at>>8), byte(at) }

func (p *packed) offset(i int) int { return readOffset(p.slots()[offsetSize*i:]) }

// at returns the i-th pair.
func (p *packed) at(i int) (key, val []byte) {
	key, rest := cutField(p.buf[p.offset(i):])
	val, _ = cutField(rest)
	return key, val
}

// cutField is dict.CutField for bytes that are known to be well formed.
func cutField(b []byte) (field, rest []byte) {
	if n := int(b[0]); n < 0x80 {
		return b[1 : 1+n], b[1+n:]
	}
	field, rest, _ = dict.CutField(b)
	return field, rest
}

func sizeOfField(field []byte) int {
	var length [binary.MaxVarintLen64]byte
	return binary.PutUvarint(length[:], uint64(len(field))) + len(field)
}

// find returns a key's place and value, or -1.
func (p *packed) find(key []byte) (i int, val []byte) {
	tag, tags := tagOf(key), p.buf[len(p.buf)-int(p.count):]
	for ; ; i++ {
		skipped := bytes.IndexByte(tags[i:], tag)
		if skipped < 0 {
			return -1, nil
		}
		i += skipped
		if other, rest := cutField(p.buf[p.offset(i):]); bytes.Equal(key, other) {
			val, _ = cutField(rest)
			return i, val
		}
	}
}

// places returns the slots, and where in them the i-th offset and the i-th tag are.
func (p *packed) places(i int) (slots []byte, offset, tag int) {
	return p.slots(), offsetSize * i, offsetSize*int(p.count) + i
}

// insert makes a new key the i-th.
func (p *packed) insert(i int, key, val []byte) {
	at := int(p.used)
	size := sizeOfField(key) + sizeOfField(val)
	p.grow(size + slotSize)
	dict.AppendField(dict.AppendField(p.buf[:at], key), val)
	p.used += int32(size)
	p.count++
	slots, offset, tag := p.places(i)
	copy(slots[:offset], slots[slotSize:])
	copy(slots[offset+offsetSize:tag], slots[offset+slotSize:])
	writeOffset(slots[offset:], at)
	slots[tag] = tagOf(key)
}

// replace changes the i-th value.
func (p *packed) replace(i int, val []byte) {
	key, old := p.at(i)
	at, oldSize := p.offset(i)+sizeOfField(key), sizeOfField(old)
	if more := sizeOfField(val) - oldSize; more != 0 {
		p.grow(more)
		p.shift(at+oldSize, more)
	}
	dict.AppendField(p.buf[:at], val)
	p.shrink()
}

func (p *packed) remove(i int) {
	key, val := p.at(i)
	size := sizeOfField(key) + sizeOfField(val)
	p.shift(p.offset(i)+size, -size)
	slots, offset, tag := p.places(i)
	copy(slots[offset+slotSize:], slots[offset+offsetSize:tag])
	copy(slots[slotSize:], slots[:offset])
	p.count--
	p.shrink()
}

// shift moves the bytes from an offset on.
func (p *packed) shift(from, by int) {
	if from < int(p.used) {
		copy(p.buf[from+by:], p.buf[from:p.used])
		slots := p.slots()
		for range p.count {
			if at := readOffset(slots); at >= from {
				writeOffset(slots, at+by)
			}
			slots = slots[offsetSize:]
		}
	}
	p.used += int32(by)
}

func (p *packed) needs() int { return int(p.used) + slotSize*int(p.count) }

// grow makes room for more bytes. Buffers come in steps of up to a quarter.
func (p *packed) grow(more int) {
	if p.needs()+more > len(p.buf) {
		p.resize(p.needs() + more)
	}
}

func (p *packed) shrink() {
	if max(p.needs(), minBuffer) < len(p.buf)/4 {
		p.resize(p.needs())
	}
}

func (p *packed) resize(size int) {
	old := p.buf
	*p = p.copyTo(spare.Bytes(max(size, minBuffer)))
	spare.Free(old)
}

func (p *packed) copyTo(buf []byte) packed {
	c := packed{buf[:cap(buf)], p.used, p.count, p.flagged}
	copy(c.buf, p.buf[:p.used])
	copy(c.slots(), p.slots())
	return c
}
