// Package buffer recycles the byte slices that hold requests and replies.
package buffer

import (
	"github.com/panjf2000/gnet/v2/pkg/pool/byteslice"

	"sluice/wire/resp"
)

// Buffers between these sizes are recycled.
const (
	minPooled = 64
	MaxPooled = 4 << 20
)

// Grow returns buf with room for n more bytes. If that takes a new buffer, the
// old one is released. It may be called from any goroutine, as may Append and Release.
func Grow(buf []byte, n int) []byte {
	if n <= cap(buf)-len(buf) {
		return buf
	}
	return regrow(buf, n)
}

func regrow(buf []byte, n int) []byte {
	var grown []byte
	if size := max(len(buf)+n, minPooled); size <= MaxPooled {
		grown = byteslice.Get(size)[:0]
	} else {
		grown = make([]byte, 0, max(size+4<<10, 2*len(buf)))
	}
	grown = append(grown, buf...)
	Release(buf)
	return grown
}

// Append is append, with buffers from the pool.
func Append(buf, data []byte) []byte { return resp.AppendCached(Grow(buf, len(data)), data) }

// Release gives a buffer to the pool. Nothing may refer to it afterwards.
func Release(buf []byte) {
	if cap(buf) >= minPooled && cap(buf) <= MaxPooled {
		byteslice.Put(buf)
	}
}
