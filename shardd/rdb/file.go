package rdb

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// A file is a header and records, each of which begins with an opcode or a Type:
//
//	file = ("REDIS" 4-digits | "VALKEY" 3-digits) { record } opcodeEnd uint64(checksum)
//	key  = [ expiry ] [ idle time | frequency ] type string(name) value
const (
	opcodeVendor         = 243 // Redis: a module's metadata of the next key. Valkey: a slot import under way
	opcodeSlotInfo       = 244
	opcodeFunction       = 245
	opcodeFunctionDraft  = 246 // of the 7.0 release candidates
	opcodeModuleData     = 247
	opcodeIdleTime       = 248
	opcodeFrequency      = 249
	opcodeProperty       = 250
	opcodeDatabaseSize   = 251
	opcodeExpiry         = 252
	opcodeExpirySeconds  = 253
	opcodeSelectDatabase = 254
	opcodeEnd            = 255

	typeModule Type = 7

	fileHeaderSize       = 9
	firstChecksumVersion = 5
)

// PropertyUsedMemory names the RecordProperty with the bytes of memory that the writer of a file used.
const PropertyUsedMemory = "used-mem"

// A RecordKind says which fields of a Record are set.
type RecordKind uint8

// The kinds of Record.
const (
	// RecordKey has a key's Name and Expires. ReadKeyValue or SkipKeyValue must follow.
	RecordKey RecordKind = iota
	// RecordDatabase has the Number of the database that the following keys are in.
	RecordDatabase
	// RecordDatabaseSize has the Number of keys in the current database, as a hint.
	RecordDatabaseSize
	// RecordProperty has the Name and Text of an auxiliary field, such as redis-ver.
	RecordProperty
	// RecordFunction has the Text of a function library.
	RecordFunction
	// RecordModuleData has the Name of a module whose data outside of keys was skipped.
	RecordModuleData
)

// A Record is one item of a file. Its slices are valid until the next call of Next.
type Record struct {
	Kind       RecordKind
	Name, Text []byte
	Number     uint64
	Expires    int64 // Unix milliseconds, or 0 for never
}

// A FileReader reads the records of an RDB file. Its errors are of type *Error.
type FileReader struct {
	Reader
	// Record is the one that Next has read.
	Record Record

	valueType Type
	hasEnded  bool
}

// NewFileReader reads the header of source, which it reads ahead.
func NewFileReader(source io.Reader) *FileReader {
	f := &FileReader{Reader: Reader{source: source}}
	header := string(f.ReadBytes(fileHeaderSize))
	digits, isRedis := strings.CutPrefix(header, "REDIS")
	digits, isValkey := strings.CutPrefix(digits, "VALKEY")
	version, err := strconv.ParseUint(digits, 10, 16)
	switch f.Version = Version(version); {
	case err != nil || isRedis == isValkey:
		f.Fail(fmt.Errorf("not an RDB file: it begins with %q", header))
	case !f.Version.IsSupported() || isValkey != (f.Version == VersionValkey9):
		f.Fail(fmt.Errorf("RDB version %d is not supported: the newest are %d (Redis 8.8) and %d (Valkey 9)", version, VersionRedis88, VersionValkey9))
	}
	return f
}

// Next reads a Record. It returns false after an error, and at the end, once the checksum has been verified.
func (f *FileReader) Next() bool {
	record := &f.Record
	record.Expires = 0
	for f.err == nil && !f.hasEnded {
		switch opcode := f.ReadUint8(); opcode {
		case opcodeExpiry:
			record.Expires = max(int64(f.ReadUint64()), 1)
		case opcodeExpirySeconds:
			record.Expires = max(decodeSigned(f.ReadBytes(4))*1000, 1)
		case opcodeIdleTime:
			f.ReadLength()
		case opcodeFrequency:
			f.ReadUint8()
		case opcodeSlotInfo:
			f.skipLengths(3)
		case opcodeVendor:
			f.skipVendorRecord()
		case opcodeFunctionDraft:
			f.Fail(errors.New("functions in the format of the Redis 7.0 release candidates are not supported"))
		case opcodeEnd:
			f.verifyChecksum()
		default:
			f.readRecord(opcode)
			return f.err == nil
		}
	}
	return false
}

func (f *FileReader) readRecord(opcode uint8) {
	switch record := &f.Record; opcode {
	case opcodeSelectDatabase:
		record.Kind, record.Number = RecordDatabase, f.ReadLength()
	case opcodeDatabaseSize:
		record.Kind, record.Number = RecordDatabaseSize, f.ReadLength()
		f.ReadLength() // the keys with an expiry
	case opcodeProperty:
		record.Kind, record.Name = RecordProperty, append(record.Name[:0], f.ReadString()...)
		record.Text = f.ReadString()
	case opcodeFunction:
		record.Kind, record.Text = RecordFunction, f.ReadString()
	case opcodeModuleData:
		record.Kind, record.Name = RecordModuleData, append(record.Name[:0], f.skipModuleValue()...)
	default:
		record.Kind, record.Name, f.valueType = RecordKey, append(record.Name[:0], f.ReadString()...), Type(opcode)
		f.Fail(checkSizes(record.Name))
	}
}

func (f *FileReader) skipLengths(count uint64) { f.repeat(count, func() { f.ReadLength() }) }

func (f *FileReader) skipVendorRecord() {
	if f.Version != VersionValkey9 {
		f.Fail(fmt.Errorf("%w: the next key has a module's metadata", ErrUnsupportedType))
		return
	}
	f.ReadString() // the name of the job
	f.repeat(f.ReadLength(), func() { f.skipLengths(2) })
}

// verifyChecksum accepts 0, which a server with `rdbchecksum no` writes.
func (f *FileReader) verifyChecksum() {
	if f.hasEnded = true; f.Version < firstChecksumVersion {
		return
	}
	if actual, stored := f.Checksum(), f.ReadUint64(); stored != 0 && stored != actual {
		f.Fail(fmt.Errorf("the checksum is %016x, but the content's is %016x: the file is damaged", stored, actual))
	}
}

// GetUnread returns the bytes that were read ahead from the source.
func (f *FileReader) GetUnread() []byte { return f.buffer[f.position:] }

// ReadKeyValue passes the value of a RecordKey to visitor, and returns Err.
func (f *FileReader) ReadKeyValue(visitor Visitor) error {
	if f.valueType == typeModule {
		f.Fail(fmt.Errorf("%w: %s, of a module", ErrUnsupportedType, formatModuleName(f.ReadLength())))
	}
	return f.ReadValue(f.valueType, visitor)
}

// SkipKeyValue passes over the value of a RecordKey, which may be a module's, and returns Err.
func (f *FileReader) SkipKeyValue() error {
	if f.valueType == typeModule {
		f.skipModuleValue()
		return f.err
	}
	return f.ReadValue(f.valueType, discardingVisitor{})
}

// skipModuleValue returns the name of the module's type. Its value is a sequence of tagged primitives.
func (r *Reader) skipModuleValue() (name string) {
	const (
		tagEnd = iota
		tagSigned
		tagUnsigned
		tagFloat
		tagDouble
		tagString
	)
	name = formatModuleName(r.ReadLength())
	for tag := r.ReadLength(); tag != tagEnd; tag = r.ReadLength() {
		switch tag {
		case tagSigned, tagUnsigned:
			r.ReadLength()
		case tagFloat:
			r.ReadBytes(4)
		case tagDouble:
			r.ReadBytes(8)
		case tagString:
			r.ReadString()
		default:
			r.Fail(fmt.Errorf("invalid tag %d in the data of module %s", tag, name))
		}
	}
	return name
}

// formatModuleName decodes a module's id: nine characters of 6 bits, and a version of 10.
func formatModuleName(id uint64) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	var name [9]byte
	for i := range name {
		name[i] = alphabet[id>>(58-6*i)&0x3f]
	}
	return string(name[:])
}
