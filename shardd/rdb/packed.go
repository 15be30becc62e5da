package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"sluice/wire/resp"
)

// Redis stores small collections, and the nodes of large ones, as one string:
//
//	ziplist  = uint32(size) uint32(tail) uint16(count) { previous-size header data } 0xff
//	listpack = uint32(size) uint16(count) { header data own-size } 0xff
//	intset   = uint32(width) uint32(count) { integer }
//
// Numbers are little-endian, unless noted.
type packedFormat uint8

const (
	ziplist packedFormat = iota
	listpack
	intset
)

const (
	packedEnd          = 0xff
	unknownCount       = math.MaxUint16
	ziplistHeaderSize  = 10
	listpackHeaderSize = 6
	intsetHeaderSize   = 8
)

// The header bytes of a listpack's elements.
const (
	listpackString6  = 0x80
	listpackInt13    = 0xc0
	listpackString12 = 0xe0
	listpackString32 = 0xf0
	listpackInt16    = 0xf1
	listpackInt64    = 0xf4
)

// listpackIntSizes has the sizes of the integers from listpackInt16 on.
var listpackIntSizes = [...]int{2, 3, 4, 8}

// ziplistIntSizes has the sizes of a ziplist's integers, by header byte.
var ziplistIntSizes = [256]uint8{0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8}

// An element is a string or an integer.
type element struct {
	text    []byte // nil for an integer
	integer int64
}

// formatText returns the element as a string. It appends an integer to scratch.
func (e element) formatText(scratch []byte) []byte {
	if e.text != nil {
		return e.text
	}
	return strconv.AppendInt(scratch, e.integer, 10)
}

// A packedCursor reads the elements of a packed string. It reports errors to its Reader, and then returns zeros.
type packedCursor struct {
	reader *Reader
	format packedFormat
	data   []byte // without the terminator
	offset int
	count  int // as the header gives it, or -1
	index  int
	width  int // of an intset's integers
}

// readPacked returns a cursor that is valid until the next read.
func (r *Reader) readPacked(format packedFormat) packedCursor {
	data := r.ReadString()
	c := packedCursor{reader: r, format: format, offset: [...]int{ziplistHeaderSize, listpackHeaderSize, intsetHeaderSize}[format]}
	switch {
	case len(data) < c.offset:
	case format == intset:
		c.data, c.width, c.count = data, int(decodeUnsigned(data[:4])), int(decodeUnsigned(data[4:8]))
		if c.width == 2 || c.width == 4 || c.width == 8 {
			return c
		}
	case len(data) > c.offset && decodeUnsigned(data[:4]) == uint64(len(data)) && data[len(data)-1] == packedEnd:
		if c.data, c.count = data[:len(data)-1], int(decodeUnsigned(data[c.offset-2:c.offset])); c.count == unknownCount {
			c.count = -1
		}
		return c
	}
	c.fail(errors.New("invalid header"))
	return c
}

func (c *packedCursor) fail(cause error) {
	c.reader.Fail(fmt.Errorf("element %d of a %s: %w", c.index, [...]string{"ziplist", "listpack", "intset"}[c.format], cause))
	c.data, c.offset = nil, 0
}

// hasNext reports whether an element follows, and checks the count at the end.
func (c *packedCursor) hasNext() bool {
	if c.offset == len(c.data) && c.count >= 0 && c.index != c.count {
		c.fail(fmt.Errorf("the header gives a count of %d", c.count))
	}
	return c.offset < len(c.data) && c.reader.err == nil
}

func (c *packedCursor) take(n int) []byte {
	if n > len(c.data)-c.offset {
		c.fail(errors.New("it extends past the end"))
		return nil
	}
	c.offset += n
	return c.data[c.offset-n : c.offset : c.offset]
}

func (c *packedCursor) takeByte() int {
	if c.offset < len(c.data) {
		c.offset++
		return int(c.data[c.offset-1])
	}
	return len(c.take(1))
}

func (c *packedCursor) next() (e element) {
	if rest := c.data[c.offset:]; c.format == listpack && len(rest) > 0 { // short strings are the common case
		if size := int(rest[0]) - listpackString6; size >= 0 && size < 1<<6 && size+2 <= len(rest) {
			c.offset, c.index = c.offset+size+2, c.index+1
			return element{text: rest[1 : 1+size : 1+size]}
		}
	}
	switch c.format {
	case listpack:
		e = c.nextInListpack()
	case ziplist:
		e = c.nextInZiplist()
	default:
		e.integer = decodeSigned(c.take(c.width))
	}
	c.index++
	return e
}

func (c *packedCursor) nextInteger() int64 {
	e := c.next()
	if e.text == nil {
		return e.integer
	}
	n, ok := resp.ParseInt(e.text)
	if !ok {
		c.fail(errors.New("expected an integer"))
	}
	return n
}

func (c *packedCursor) nextInListpack() (e element) {
	start := c.offset
	switch header := c.takeByte(); {
	case header < listpackString6:
		e.integer = int64(header)
	case header < listpackInt13:
		e.text = c.take(header - listpackString6)
	case header < listpackString12:
		e.integer = int64(int16(header<<8|c.takeByte()) << 3 >> 3)
	case header < listpackString32:
		e.text = c.take((header-listpackString12)<<8 | c.takeByte())
	case header == listpackString32:
		e.text = c.take(int(decodeUnsigned(c.take(4))))
	case header <= listpackInt64:
		e.integer = decodeSigned(c.take(listpackIntSizes[header-listpackInt16]))
	default:
		c.fail(fmt.Errorf("invalid encoding %#x", header))
	}
	size := c.offset - start
	c.take(measureBackLength(size, c.offset < len(c.data) && c.data[c.offset] == 0))
	return e
}

// measureBackLength returns the number of bytes in which a listpack element records its own size.
// Up to 7.4, Redis pads the sizes 128^n-1 from 16,383 on with a leading zero. Redis 8.8 and Valkey 9 do not.
func measureBackLength(size int, isPadded bool) int {
	if size < 128 {
		return 1
	}
	if isPadded {
		size++
	}
	return (bits.Len(uint(size)) + 6) / 7
}

func (c *packedCursor) nextInZiplist() (e element) {
	const longPreviousSize, firstImmediate, lastImmediate = 0xfe, 0xf1, 0xfd
	if c.takeByte() == longPreviousSize {
		c.take(4)
	}
	switch header := c.takeByte(); {
	case header < length14Bit:
		e.text = c.take(header)
	case header < length32Bit:
		e.text = c.take((header&lengthMask)<<8 | c.takeByte())
	case header == length32Bit: // big-endian
		e.text = c.take(int(bits.ReverseBytes32(uint32(decodeUnsigned(c.take(4))))))
	case header >= firstImmediate && header <= lastImmediate:
		e.integer = int64(header - firstImmediate)
	case ziplistIntSizes[header] > 0:
		e.integer = decodeSigned(c.take(int(ziplistIntSizes[header])))
	default:
		c.fail(fmt.Errorf("invalid encoding %#x", header))
	}
	return e
}

// A listpackBuilder encodes a listpack.
type listpackBuilder struct {
	data       []byte
	count      int
	isPadded   bool // see measureBackLength
	hasPadding bool // an element has been padded since this was cleared
}

func (b *listpackBuilder) reset() {
	b.data, b.count = append(b.data[:0], make([]byte, listpackHeaderSize)...), 0
}

func (b *listpackBuilder) addInteger(n int64) {
	start := len(b.data)
	switch {
	case n >= 0 && n < listpackString6:
		b.data = append(b.data, byte(n))
	case n >= -1<<12 && n < 1<<12:
		b.data = append(b.data, listpackInt13|byte(n>>8)&0x1f, byte(n))
	default:
		form := slices.IndexFunc(listpackIntSizes[:], func(size int) bool { return n<<(64-8*size)>>(64-8*size) == n })
		b.data = binary.LittleEndian.AppendUint64(append(b.data, listpackInt16+byte(form)), uint64(n))[:start+1+listpackIntSizes[form]]
	}
	b.endElement(start)
}

func (b *listpackBuilder) addString(text []byte) {
	if n, isInteger := resp.ParseInt(text); isInteger {
		b.addInteger(n)
		return
	}
	start := len(b.data)
	switch size := len(text); {
	case size < 1<<6:
		b.data = append(b.data, listpackString6|byte(size))
	case size < 1<<12:
		b.data = append(b.data, listpackString12|byte(size>>8), byte(size))
	default:
		b.data = binary.LittleEndian.AppendUint32(append(b.data, listpackString32), uint32(size))
	}
	b.data = append(b.data, text...)
	b.endElement(start)
}

// endElement appends the element's size in big-endian groups of 7 bits, all flagged but the first.
func (b *listpackBuilder) endElement(start int) {
	size, flag := len(b.data)-start, byte(0)
	groupCount := measureBackLength(size, b.isPadded)
	b.hasPadding = b.hasPadding || groupCount != measureBackLength(size, false)
	for group := groupCount - 1; group >= 0; group-- {
		b.data, flag = append(b.data, flag|byte(size>>(7*group))&0x7f), 0x80
	}
	b.count++
}

func (b *listpackBuilder) finish() []byte {
	b.data = append(b.data, packedEnd)
	binary.LittleEndian.PutUint32(b.data, uint32(len(b.data)))
	binary.LittleEndian.PutUint16(b.data[4:], uint16(min(b.count, unknownCount)))
	return b.data
}
