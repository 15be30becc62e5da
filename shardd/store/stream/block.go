package stream

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// A block holds a run of entries, and is indexed by the ID of its first.
// Its data is only ever appended to, so snapshots share it:
//
//	data  = size names entry...
//	names = count string...             the field names of the first entry
//	entry = size<<1|own ms seq fields   size counts the bytes of fields
//	fields = string...                  the values of the block's names, or, if own,
//	       | count (string string)...   names and values
//
// Numbers are uvarints, and a string is its length and its bytes. ms is relative
// to the block's ID, and so is seq if ms is 0.
type block struct {
	data   []byte
	last   ID        // of the entry appended last, deleted or not
	live   [2]uint64 // a bit for each entry that has not been deleted
	count  uint8     // entries, deleted or not
	weight uint16    // see weight.go
}

func (b *block) len() int { return bits.OnesCount64(b.live[0]) + bits.OnesCount64(b.live[1]) }

func (b *block) isLive(n int) bool { return b.live[n>>6&1]>>(n&63)&1 != 0 }

func (b *block) kill(n int) { b.live[n>>6&1] &^= 1 << (n & 63) }

// killFirst deletes the oldest entry that is left.
func (b *block) killFirst() {
	if b.live[0] != 0 {
		b.live[0] &= b.live[0] - 1
	} else {
		b.live[1] &= b.live[1] - 1
	}
}

// start writes the names that the block's entries may share.
func (b *block) start(fields [][]byte) {
	b.data = binary.AppendUvarint(b.data, uint64(sizeOfStrings(fields, 2)+sizeOfUvarint(len(fields)/2)))
	b.data = appendStrings(binary.AppendUvarint(b.data, uint64(len(fields)/2)), fields, 2)
	b.addWeight(weightOfStart(fields))
}

// append adds an entry, whose fields are names and values in turn.
func (b *block) append(base, id ID, fields [][]byte) {
	own := !b.hasNames(fields)
	header := sizeOfStrings(fields[1:], 2) << 1
	if own {
		header = (sizeOfUvarint(len(fields)/2)+sizeOfStrings(fields, 1))<<1 | 1
	}
	b.data = appendID(binary.AppendUvarint(b.data, uint64(header)), base, id)
	if own {
		b.data = appendStrings(binary.AppendUvarint(b.data, uint64(len(fields)/2)), fields, 1)
	} else {
		b.data = appendStrings(b.data, fields[1:], 2)
	}
	b.live[b.count>>6] |= 1 << (b.count & 63)
	b.count++
	b.last = id
	b.addWeight(weightOfEntry(base, id, fields, own))
}

func (b *block) hasNames(fields [][]byte) bool {
	names, _ := cutString(b.data)
	count, names := cutUvarint(names)
	if int(count) != len(fields)/2 {
		return false
	}
	for i := 0; i < len(fields); i += 2 {
		var name []byte
		if name, names = cutString(names); !bytes.Equal(name, fields[i]) {
			return false
		}
	}
	return true
}

// A cursor stands at an entry of a block, or before the first.
type cursor struct {
	block    *block
	base, id ID
	n        int // the entry's number in the block
	from, to int // its fields in the data
	own      bool
}

func newCursor(r *row[block]) cursor {
	_, entries := cutString(r.val.data)
	return cursor{block: &r.val, base: r.id, n: -1, to: len(r.val.data) - len(entries)}
}

// seek moves on to the next entry that is at or after least, and has not been deleted.
func (c *cursor) seek(least ID) bool {
	data := c.block.data
	for at, n := c.to, c.n+1; at < len(data); n++ {
		var header uint64
		var id ID
		header, at = uvarintAt(data, at)
		id.Ms, at = uvarintAt(data, at)
		id.Seq, at = uvarintAt(data, at)
		id = absolute(c.base, id)
		end := at + int(header>>1)
		if !id.Less(least) && c.block.isLive(n) {
			c.id, c.n, c.from, c.to, c.own = id, n, at, end, header&1 != 0
			return true
		}
		at = end
	}
	return false
}

// descend visits the entries from end down to start, and reports whether to go on with the block before.
func (c *cursor) descend(start, end ID, visit func(Entry) bool) bool {
	var offsets [blockEntries]uint32
	for n, at := 0, c.to; n < int(c.block.count); n++ {
		offsets[n] = uint32(at)
		at = skipEntry(c.block.data, at)
	}
	for n := int(c.block.count) - 1; n >= 0; n-- {
		c.n, c.to = n-1, int(offsets[n])
		if c.block.isLive(n) && c.seek(ID{}) && !end.Less(c.id) && (c.id.Less(start) || !visit(c.entry())) {
			return false
		}
	}
	return true
}

func skipEntry(data []byte, at int) int {
	header, at := uvarintAt(data, at)
	_, at = uvarintAt(data, at)
	_, at = uvarintAt(data, at)
	return at + int(header>>1)
}

func (c *cursor) entry() Entry {
	e := Entry{ID: c.id, values: c.block.data[c.from:c.to], own: c.own}
	var count uint64
	if c.own {
		count, e.values = cutUvarint(e.values)
	} else {
		e.names, _ = cutString(c.block.data)
		count, e.names = cutUvarint(e.names)
	}
	e.Fields = int(count)
	return e
}

// An Entry is a view of a stream's entry, valid until the stream changes.
type Entry struct {
	ID     ID
	Fields int // how many times Next may be called

	names, values []byte
	own           bool
}

// Next returns the entry's next field.
func (e *Entry) Next() (name, val []byte) {
	if e.own {
		name, e.values = cutString(e.values)
	} else {
		name, e.names = cutString(e.names)
	}
	val, e.values = cutString(e.values)
	return name, val
}

func appendID(dst []byte, base, id ID) []byte {
	if id.Ms == base.Ms {
		id.Seq -= base.Seq
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, id.Ms-base.Ms), id.Seq)
}

// absolute undoes the subtraction of appendID.
func absolute(base, delta ID) ID {
	if delta.Ms == 0 {
		delta.Seq += base.Seq
	}
	return ID{base.Ms + delta.Ms, delta.Seq}
}

// appendStrings appends every step-th string.
func appendStrings(dst []byte, strs [][]byte, step int) []byte {
	for i := 0; i < len(strs); i += step {
		dst = appendString(dst, strs[i])
	}
	return dst
}

func sizeOfStrings(strs [][]byte, step int) (size int) {
	for i := 0; i < len(strs); i += step {
		size += sizeOfUvarint(len(strs[i])) + len(strs[i])
	}
	return size
}

func sizeOfUvarint(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }

// uvarintAt, cutUvarint and cutString trust their input, which Load has checked.
func uvarintAt(data []byte, at int) (n uint64, next int) {
	for shift := 0; ; shift += 7 {
		c := data[at]
		at++
		n |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return n, at
		}
	}
}

func cutUvarint(data []byte) (n uint64, rest []byte) {
	n, at := uvarintAt(data, 0)
	return n, data[at:]
}

func cutString(data []byte) (str, rest []byte) {
	n, at := uvarintAt(data, 0)
	return data[at:][:n], data[at:][n:]
}
