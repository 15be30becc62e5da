// Package resp parses and encodes the Redis protocol.
// Its parsers return slices of their input, and never allocate in proportion
// to a length that the input merely announces.
package resp

import (
	"strconv"

	"github.com/tidwall/redcon"
)

// Proto is the RESP version that a client speaks.
type Proto uint8

// The RESP versions.
const (
	RESP2 Proto = 2
	RESP3 Proto = 3
)

// Error is an error reply. Its text starts with the code, as in "ERR syntax error".
type Error string

func (e Error) Error() string { return string(e) }

// A Writer appends replies to Buf. Where RESP2 lacks a type, it writes what Redis does.
type Writer struct {
	Buf   []byte
	Proto Proto
}

// OK writes +OK.
func (w *Writer) OK() { w.Buf = append(w.Buf, "+OK\r\n"...) }

// Status writes a simple string.
func (w *Writer) Status(s string) { w.Buf = redcon.AppendString(w.Buf, s) }

// Error writes an error, with line breaks turned into spaces.
func (w *Writer) Error(text string) { w.Buf = redcon.AppendError(w.Buf, text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

// Len writes a count or a length as an integer.
func (w *Writer) Len(n int) { w.Int(int64(n)) }

// Flag writes the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bulk writes a bulk string.
func (w *Writer) Bulk(b []byte) {
	w.Buf = append(AppendCached(startBulk(w.Buf, len(b)), b), '\r', '\n')
}

// AppendCached is append for a value that may be long, to a buffer that has room.
// Go copies a MiB or more past the processor's cache, which takes twice as long.
func AppendCached(dst, src []byte) []byte {
	const step = 512 << 10
	for ; len(src) > step; src = src[step:] {
		dst = append(dst, src[:step]...)
	}
	return append(dst, src...)
}

// BulkString writes a bulk string.
func (w *Writer) BulkString(s string) {
	w.Buf = append(append(startBulk(w.Buf, len(s)), s...), '\r', '\n')
}

// startBulk appends the header of n bytes, and makes room for them.
func startBulk(dst []byte, n int) []byte {
	const framing = 16
	if n+framing > cap(dst)-len(dst) {
		dst = grow(dst, n+framing)
	}
	switch {
	case n < 10:
		return append(dst, '$', '0'+byte(n), '\r', '\n')
	case n < 100:
		return append(dst, '$', '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, '$'), int64(n), 10), '\r', '\n')
}

// grow makes room for n more bytes. With append's steps of a quarter, a long
// reply would be copied five times over; room that stays unused is never touched.
func grow(buf []byte, n int) []byte {
	const largestStep = 64 << 20
	ahead := max(min(3*len(buf), largestStep), len(buf)/2)
	return append(make([]byte, 0, len(buf)+n+ahead), buf...)
}

// BulkInt writes a number as a bulk string.
func (w *Writer) BulkInt(n int64) {
	var digits [20]byte
	w.Bulk(strconv.AppendInt(digits[:0], n, 10))
}

// Null writes a missing string.
func (w *Writer) Null() { w.null("$-1\r\n") }

// NullArray writes a missing array.
func (w *Writer) NullArray() { w.null("*-1\r\n") }

func (w *Writer) null(resp2 string) {
	if w.Proto == RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = append(w.Buf, resp2...)
	}
}

// Array starts an array of n elements.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

// Map starts a map of n pairs.
func (w *Writer) Map(n int) {
	if w.Proto != RESP3 {
		n *= 2
	}
	w.aggregate('%', n)
}

// Set starts a set of n members.
func (w *Writer) Set(n int) { w.aggregate('~', n) }

// Push starts an out-of-band message of n elements.
func (w *Writer) Push(n int) { w.aggregate('>', n) }

func (w *Writer) aggregate(resp3 byte, n int) {
	at := len(w.Buf)
	w.Array(n)
	if w.Proto == RESP3 {
		w.Buf[at] = resp3
	}
}

// Double writes a floating-point number.
func (w *Writer) Double(f float64) {
	if w.Proto == RESP3 {
		w.Buf = append(AppendFloat(append(w.Buf, ','), f), '\r', '\n')
		return
	}
	var digits [32]byte
	w.Bulk(AppendFloat(digits[:0], f))
}

// Bool writes a boolean.
func (w *Writer) Bool(b bool) {
	switch {
	case w.Proto != RESP3:
		w.Flag(b)
	case b:
		w.Buf = append(w.Buf, "#t\r\n"...)
	default:
		w.Buf = append(w.Buf, "#f\r\n"...)
	}
}

// Verbatim writes text in a three-letter format, such as "txt".
func (w *Writer) Verbatim(format, text string) {
	if w.Proto != RESP3 {
		w.BulkString(text)
		return
	}
	at := len(w.Buf)
	w.BulkString(format + ":" + text)
	w.Buf[at] = '='
}

// Raw appends bytes that are already encoded.
func (w *Writer) Raw(b []byte) { w.Buf = append(w.Buf, b...) }

// Mark returns the current position, for a header whose count is not yet known.
func (w *Writer) Mark() int { return len(w.Buf) }

// ArrayAt inserts an array header at a mark.
func (w *Writer) ArrayAt(mark, n int) { end := len(w.Buf); w.Array(n); w.moveBack(mark, end) }

// MapAt inserts a map header at a mark.
func (w *Writer) MapAt(mark, n int) { end := len(w.Buf); w.Map(n); w.moveBack(mark, end) }

// SetAt inserts a set header at a mark.
func (w *Writer) SetAt(mark, n int) { end := len(w.Buf); w.Set(n); w.moveBack(mark, end) }

// moveBack moves the header that starts at from to the mark.
func (w *Writer) moveBack(mark, from int) {
	var header [24]byte
	n := copy(header[:], w.Buf[from:])
	copy(w.Buf[mark+n:], w.Buf[mark:from])
	copy(w.Buf[mark:], header[:n])
}

// AppendCommand appends a command as an array of bulk strings.
func AppendCommand[T string | []byte](dst []byte, args ...T) []byte {
	dst = redcon.AppendArray(dst, len(args))
	for _, arg := range args {
		dst = redcon.AppendBulk(dst, []byte(arg))
	}
	return dst
}

// RedisVersion is the version whose behaviour clients and scripts can count on.
const RedisVersion = "7.4.0"
