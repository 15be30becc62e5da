package journal

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"sluice/shardd/record"
)

const (
	// Format is the version of the data directory that this release writes.
	Format = 2
	// oldestFormat is the oldest that it reads. Format 2 only adds frame kinds
	// and identity fields, so an upgrade rewrites nothing but the identity file.
	oldestFormat = 1
)

// A segment or a snapshot is a file header and then frames. Numbers are little
// endian, and checksums are CRC-32C.
//
//	file header:  magic[8] format[4] salt[4] number[8] directory[32] checksum[4]
//	frame header: checksum[4] payloadChecksum[4] length[7] kind[1] synced[8]
//	position:     term[8] index[8]
const (
	fileHeaderSize  = 60
	frameHeaderSize = 24
	positionSize    = record.PositionSize
	directoryIDSize = 32
	lengthBits      = 56
)

type frameKind uint8

const (
	// kindData is a chunk of a snapshot, or a batch of format 1, which has no position.
	kindData frameKind = 1
	// kindEnd closes a file. It also says that the next segment exists, which
	// is how a missing last segment is noticed.
	kindEnd frameKind = 2
	// kindBatch holds a position and then the caller's payload.
	kindBatch frameKind = 3
	// kindHistory is a snapshot's first frame, and holds an encoded history.
	kindHistory frameKind = 4
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// DamageError says where a directory stops being trustworthy.
type DamageError struct {
	Path   string
	Offset int64
	Reason string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s; restore the directory from a backup", e.Path, e.Offset, e.Reason)
}

func formatError(path string, format int) error {
	return fmt.Errorf("%s has format %d, and this release reads formats %d to %d: "+
		"run the newer release that wrote it, or restore the directory from a backup if the file is damaged", path, format, oldestFormat, Format)
}

// salt is random for each file. With a frame's offset it seeds the header's
// checksum, so that a copy of a frame inside a payload never passes for one.
type salt uint32

func newFileHeader(name fileName, directory string) ([]byte, salt) {
	header := make([]byte, fileHeaderSize)
	copy(header, name.kind.magic)
	le.PutUint32(header[8:], Format)
	_, _ = rand.Read(header[12:16]) // never fails
	le.PutUint64(header[16:], name.number)
	copy(header[24:56], directory)
	le.PutUint32(header[56:], checksum(header[:56]))
	return header, salt(le.Uint32(header[12:]))
}

func parseFileHeader(header []byte, path string, name fileName, directory string) (salt, error) {
	var reason string
	switch {
	case len(header) < fileHeaderSize:
		reason = "the file ends within its header"
	case le.Uint32(header[56:]) != checksum(header[:56]):
		reason = "the header's checksum does not match"
	case le.Uint32(header[8:]) < oldestFormat || le.Uint32(header[8:]) > Format:
		return 0, formatError(path, int(le.Uint32(header[8:])))
	case string(header[24:56]) != directory:
		reason = "the file belongs to another data directory"
	case string(header[:8]) != name.kind.magic || le.Uint64(header[16:]) != name.number:
		reason = "the file was written under another name"
	default:
		return salt(le.Uint32(header[12:])), nil
	}
	return 0, &DamageError{path, 0, reason}
}

// frame is a decoded frame header.
type frame struct {
	kind     frameKind
	length   int64
	checksum uint32
	synced   int64 // how much of the file was on disk when this frame was written
}

// appendFrameHeader leaves the checksums to stamp, which knows where the frame goes.
func appendFrameHeader(dst []byte, kind frameKind, length int) []byte {
	var header [frameHeaderSize]byte
	le.PutUint64(header[8:], uint64(kind)<<lengthBits|uint64(length))
	return append(dst, header[:]...)
}

func appendFrame(dst []byte, kind frameKind, payload []byte) []byte {
	return append(appendFrameHeader(dst, kind, len(payload)), payload...)
}

func appendBatch(dst []byte, at record.Position, payload []byte) []byte {
	dst = appendFrameHeader(dst, kindBatch, positionSize+len(payload))
	return append(at.Append(dst), payload...)
}

func decodeFrame(header []byte) frame {
	word := le.Uint64(header[8:])
	return frame{
		kind:     frameKind(word >> lengthBits),
		length:   int64(word & (1<<lengthBits - 1)),
		checksum: le.Uint32(header[4:]),
		synced:   int64(le.Uint64(header[16:])),
	}
}

// stamp completes the headers of frames that will be written at offset.
func (s salt) stamp(frames []byte, offset, synced int64) {
	for len(frames) > 0 {
		size := frameHeaderSize + decodeFrame(frames).length
		le.PutUint32(frames[4:], checksum(frames[frameHeaderSize:size]))
		le.PutUint64(frames[16:], uint64(synced))
		le.PutUint32(frames, s.headerChecksum(frames, offset))
		frames, offset = frames[size:], offset+size
	}
}

func (s salt) headerChecksum(header []byte, offset int64) uint32 {
	return crc32.Update(uint32(s)^uint32(offset), castagnoli, header[4:frameHeaderSize])
}

// parseFrame reports whether header is a frame header written at offset.
func (s salt) parseFrame(header []byte, offset int64) (frame, bool) {
	f := decodeFrame(header)
	plausible := f.kind >= kindData && f.kind <= kindHistory && f.synced >= fileHeaderSize && f.synced <= offset
	return f, plausible && le.Uint32(header) == s.headerChecksum(header, offset)
}
