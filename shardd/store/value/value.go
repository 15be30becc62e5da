// Package value is what the keyspace needs of a data type. Each type is encoded
// once, through Freeze and Load, for snapshots and slot moves alike.
package value

import "errors"

// Kind is the type of a key. The numbers are part of the file format.
type Kind uint8

// The kinds of key.
const (
	None Kind = iota
	String
	List
	SortedSet
	Hash
	Set
	Stream
)

// String returns the name that TYPE replies with.
func (k Kind) String() string {
	return [...]string{"none", "string", "list", "zset", "hash", "set", "stream"}[k]
}

// A Value is the content of a key that is not a string.
type Value interface {
	Kind() Kind
	// Len counts the elements.
	Len() int
	// Size estimates the bytes of memory held, in constant time.
	Size() int
	// Clone returns an independent copy.
	Clone() Value
	// Freeze starts to encode the value as it is now. It is quick at any size,
	// and the value may change while the Encoder is open. Several may be open,
	// and they may be closed in any order.
	Freeze() Encoder
	// Load adds an Encoder's next chunk to a value that started empty. It keeps
	// no reference to the chunk, and fails with ErrCorrupt on a malformed one.
	Load(chunk []byte) error
	// Release says that the value is no longer used, so that it may be recycled.
	// It takes constant time, and an open Encoder stays valid.
	Release()
}

// An Encoder yields a frozen value in chunks.
type Encoder interface {
	// Next appends a chunk of about ChunkSize bytes, or of one larger element,
	// and reports whether it was the last. There is always at least one.
	Next(dst []byte) (out []byte, last bool)
	// Close ends the encoding, finished or not.
	Close()
}

// ChunkSize keeps the work for one chunk far below a millisecond.
const ChunkSize = 64 << 10

// ErrCorrupt reports a chunk that no Encoder made.
var ErrCorrupt = errors.New("malformed encoded value")
