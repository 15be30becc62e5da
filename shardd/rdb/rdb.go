// Package rdb reads and writes values in Redis's serialization format, as DUMP
// payloads and RDB files hold them. It reads what Redis 6.2 to 8.8 and Valkey
// write for Sluice's types, and writes what Redis 7.4 reads.
//
// A Reader passes a value to a Visitor element by element, and holds one string
// of the input at a time. A Builder is the Visitor that makes stored values.
// Reader and Writer also export the primitives of a file's own records.
package rdb

import (
	"fmt"
	"hash/crc64"
)

// A Version is the format version in a file's header or a payload's footer.
type Version int

// The newest version of each server.
const (
	VersionRedis74 Version = 12
	VersionRedis88 Version = 14
	VersionValkey9 Version = 80
)

// IsSupported reports whether a Reader knows the version.
func (v Version) IsSupported() bool { return v <= VersionRedis88 || v == VersionValkey9 }

// A Type is the byte that gives a value's kind and encoding.
type Type byte

const (
	typeString             Type = 0
	typeList               Type = 1
	typeSet                Type = 2
	typeSortedSetText      Type = 3
	typeHash               Type = 4
	typeSortedSet          Type = 5
	typeListZiplist        Type = 10
	typeSetIntset          Type = 11
	typeSortedSetZiplist   Type = 12
	typeHashZiplist        Type = 13
	typeQuicklist          Type = 14
	typeStream             Type = 15
	typeHashListpack       Type = 16
	typeSortedSetListpack  Type = 17
	typeQuicklistListpack  Type = 18
	typeStreamCounters     Type = 19 // adds the counters behind a group's lag
	typeSetListpack        Type = 20
	typeStreamActiveTime   Type = 21 // adds each consumer's active time
	typeHashExpiryValkey   Type = 22 // in Redis, a format of the 7.4 release candidates
	typeHashExpiry         Type = 24
	typeHashExpiryListpack Type = 25
	typeStreamIdempotency  Type = 26 // adds the producers' receipts
	typeStreamReleased     Type = 27 // adds each group's released entries
)

// The first byte of a length has its form in the top two bits.
const (
	length6Bit    = 0x00
	length14Bit   = 0x40
	length32Bit   = 0x80
	length64Bit   = 0x81
	lengthEncoded = 0xc0 // in place of a string's length, one of the encodings below
	lengthMask    = 0x3f

	encodedInt8  = lengthEncoded
	encodedInt16 = lengthEncoded | 1
	encodedInt32 = lengthEncoded | 2
	encodedLZF   = lengthEncoded | 3
)

// An Error says where the input cannot be read.
type Error struct {
	Offset int64 // of the primitive that is malformed, or that contains the malformed element
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("at offset %d: %v", e.Offset, e.Err) }

// Unwrap returns the cause, which may come from the source or the Visitor.
func (e *Error) Unwrap() error { return e.Err }

var jonesTable = crc64.MakeTable(0x95ac9329ac4bc9b5)

// updateChecksum continues Redis's CRC-64, which lacks the inversions of package crc64.
func updateChecksum(checksum uint64, data []byte) uint64 {
	return ^crc64.Update(^checksum, jonesTable, data)
}
