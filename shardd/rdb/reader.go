package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strconv"

	"sluice/shardd/store"
)

const (
	readSize = 256 << 10
	// maxStringSize leaves room for the listpack around an element of the greatest size.
	maxStringSize = 2*store.MaxString + 1<<20
)

// A Reader decodes a stream of primitives. Its first error is kept, and after that every method returns zeros.
type Reader struct {
	// Version selects between the meanings that Redis and Valkey give to a Type.
	Version Version

	source   io.Reader // nil if buffer is the whole input
	buffer   []byte
	position int    // of the next byte in buffer
	base     int64  // the offset of buffer in the input
	start    int64  // the offset of the latest primitive
	checksum uint64 // of the input before buffer
	err      error

	decoded []byte // the latest string that was compressed or an integer
	kept    []byte // a string that must outlast the next primitive
	value   valueReader
}

// NewReader returns a reader of source, which it reads ahead.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Err returns the first error, which is an *Error, or nil.
func (r *Reader) Err() error { return r.err }

// Offset returns the number of bytes decoded.
func (r *Reader) Offset() int64 { return r.base + int64(r.position) }

// Checksum returns the CRC-64 of the bytes decoded.
func (r *Reader) Checksum() uint64 { return updateChecksum(r.checksum, r.buffer[:r.position]) }

// Fail records an error at the latest primitive, unless err is nil or there is one already.
func (r *Reader) Fail(err error) {
	if err != nil && r.err == nil {
		r.err = &Error{r.start, err}
	}
}

// take returns the next n bytes, which are valid until the next call, or nil after an error.
func (r *Reader) take(n int) []byte {
	if r.err != nil || (len(r.buffer)-r.position < n && !r.fill(n)) {
		return nil
	}
	r.position += n
	return r.buffer[r.position-n : r.position : r.position]
}

// fill buffers n bytes. The buffer grows with the data that arrives, because n may be corrupt.
func (r *Reader) fill(n int) bool {
	if r.source == nil {
		r.Fail(io.ErrUnexpectedEOF)
		return false
	}
	r.checksum, r.base = r.Checksum(), r.Offset()
	r.buffer, r.position = r.buffer[:copy(r.buffer, r.buffer[r.position:])], 0
	for len(r.buffer) < n {
		if len(r.buffer) == cap(r.buffer) {
			r.buffer = slices.Grow(r.buffer, max(readSize, min(len(r.buffer), n-len(r.buffer))))
		}
		count, err := io.ReadAtLeast(r.source, r.buffer[len(r.buffer):cap(r.buffer)], 1)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if r.Fail(err); err != nil {
			return false
		}
		r.buffer = r.buffer[:len(r.buffer)+count]
	}
	return true
}

// takeUnsigned decodes a little-endian number of up to 8 bytes.
func (r *Reader) takeUnsigned(size int) uint64 { return decodeUnsigned(r.take(size)) }

func decodeUnsigned(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func decodeSigned(data []byte) int64 {
	unusedBits := 64 - 8*len(data)
	return int64(decodeUnsigned(data)<<unusedBits) >> unusedBits
}

// ReadBytes returns the next n bytes, which are valid until the next read, or nil after an error.
func (r *Reader) ReadBytes(n int) []byte {
	r.start = r.Offset()
	return r.take(n)
}

// ReadUint8 returns one byte, such as a Type or an opcode.
func (r *Reader) ReadUint8() uint8 { return uint8(decodeUnsigned(r.ReadBytes(1))) }

// ReadUint64 returns a little-endian number, such as a time in milliseconds.
func (r *Reader) ReadUint64() uint64 {
	if data := r.ReadBytes(8); data != nil {
		return binary.LittleEndian.Uint64(data)
	}
	return 0
}

// ReadLength returns a number in the variable-length encoding.
func (r *Reader) ReadLength() uint64 { return r.finishLength(r.ReadUint8()) }

func (r *Reader) finishLength(first byte) uint64 {
	switch {
	case first < length14Bit:
		return uint64(first)
	case first < length32Bit:
		return uint64(first&lengthMask)<<8 | r.takeUnsigned(1)
	case first == length32Bit:
		return uint64(bits.ReverseBytes32(uint32(r.takeUnsigned(4))))
	case first == length64Bit:
		return bits.ReverseBytes64(r.takeUnsigned(8))
	}
	r.Fail(fmt.Errorf("invalid length prefix %#x", first))
	return 0
}

func (r *Reader) finishSize(first byte) int {
	size := r.finishLength(first)
	if size > maxStringSize {
		r.Fail(fmt.Errorf("string of %d bytes exceeds the limit of %d", size, maxStringSize))
		return 0
	}
	return int(size)
}

// ReadString returns a string in any encoding, which is valid until the next read.
func (r *Reader) ReadString() []byte {
	switch first := r.ReadUint8(); first {
	case encodedInt8, encodedInt16, encodedInt32:
		r.decoded = strconv.AppendInt(r.decoded[:0], decodeSigned(r.take(1<<(first&lengthMask))), 10)
	case encodedLZF:
		compressedSize, size := r.finishSize(byte(r.takeUnsigned(1))), r.finishSize(byte(r.takeUnsigned(1)))
		var err error
		r.decoded, err = decompressLZF(r.decoded, r.take(compressedSize), size)
		r.Fail(err)
	default:
		return r.take(r.finishSize(first))
	}
	return r.decoded
}

// readKeptString is ReadString for a string that stays valid until the next call of readKeptString.
func (r *Reader) readKeptString() []byte {
	r.kept = append(r.kept[:0], r.ReadString()...)
	return r.kept
}

// repeat calls read count times, or until there is an error.
func (r *Reader) repeat(count uint64, read func()) {
	for ; count > 0 && r.err == nil; count-- {
		read()
	}
}
