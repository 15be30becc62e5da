package rdb

import (
	"fmt"
	"io"

	"sluice/shardd/store"
	"sluice/shardd/store/stream"
	"sluice/shardd/store/value"
)

// A Caveat is a way in which a key of a file differs from the stored one, or that a server cannot read it.
type Caveat string

// The caveats of VersionRedis74.
const (
	CaveatRedis8State Caveat = "loses the state that only Redis 8 has: its idempotency records, and the order of its released entries"
	CaveatPadding     Caveat = "has a field of a length that Redis 7.4 and 8.8 encode differently, so that only 7.4 reads it"
)

// A FileWriter writes an RDB file of VersionRedis74. Close returns its first error.
type FileWriter struct {
	// OnCaveat is called after a key has been written.
	OnCaveat func(key []byte, caveat Caveat)

	writer Writer
}

// NewFileWriter begins a file.
func NewFileWriter(sink io.Writer) *FileWriter {
	f := &FileWriter{OnCaveat: func([]byte, Caveat) {}, writer: Writer{Version: VersionRedis74, sink: sink}}
	f.writer.WriteBytes(fmt.Appendf(nil, "REDIS%04d", VersionRedis74))
	return f
}

// Err returns the first error of the sink so far.
func (f *FileWriter) Err() error { return f.writer.err }

// WriteProperty writes an auxiliary field.
func (f *FileWriter) WriteProperty(name, text string) {
	f.writer.WriteUint8(opcodeProperty)
	f.writer.WriteString([]byte(name))
	f.writer.WriteString([]byte(text))
}

// WriteFunction writes the source code of a function library.
func (f *FileWriter) WriteFunction(code string) {
	f.writer.WriteUint8(opcodeFunction)
	f.writer.WriteString([]byte(code))
}

// SelectDatabase must precede the keys of a database, and may be repeated. keyCount is a hint.
func (f *FileWriter) SelectDatabase(database int, keyCount int64) {
	w := &f.writer
	w.WriteUint8(opcodeSelectDatabase)
	w.writeCount(database)
	w.WriteUint8(opcodeDatabaseSize)
	w.WriteLength(uint64(keyCount))
	w.WriteLength(0) // the keys with an expiry
}

// WriteKey writes a key with its value and expiry.
func (f *FileWriter) WriteKey(key []byte, item *store.Item) {
	f.beginKey(key, f.writer.SelectType(*item), item.Expires)
	f.writer.WriteValue(*item)
	f.endKey(key, item.Value, &f.writer)
}

func (f *FileWriter) beginKey(key []byte, valueType Type, expires int64) {
	w := &f.writer
	if expires != 0 {
		w.WriteUint8(opcodeExpiry)
		w.WriteUint64(uint64(expires))
	}
	w.WriteUint8(uint8(valueType))
	w.WriteString(key)
}

// endKey reports the caveats of a value whose elements w has encoded.
func (f *FileWriter) endKey(key []byte, v value.Value, w *Writer) {
	s, isStream := v.(*stream.Stream)
	if !isStream {
		return
	}
	if hasRedis8State(s) {
		f.OnCaveat(key, CaveatRedis8State)
	}
	if w.node.hasPadding {
		w.node.hasPadding = false
		f.OnCaveat(key, CaveatPadding)
	}
}

// Close writes the end of the file.
func (f *FileWriter) Close() error {
	f.writer.WriteUint8(opcodeEnd)
	f.writer.WriteUint64(f.writer.Checksum())
	return f.writer.Flush()
}
