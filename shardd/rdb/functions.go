package rdb

import (
	"encoding/binary"
	"errors"
	"iter"
)

// The errors of DecodeLibraries besides ErrFooter, with Redis's texts.
var (
	errPreGALibrary = errors.New("Pre-GA function format not supported")
	errNotLibrary   = errors.New("given type is not a function")
	errLibraryCode  = errors.New("Failed loading library payload") //nolint:staticcheck // Redis's text
)

// EncodeLibraries returns the payload of FUNCTION DUMP for the code of each library.
func EncodeLibraries(codes []string) []byte {
	var w Writer
	for _, code := range codes {
		w.WriteUint8(opcodeFunction)
		w.WriteString([]byte(code))
	}
	payload := binary.LittleEndian.AppendUint16(w.buffer, uint16(VersionRedis74))
	return binary.LittleEndian.AppendUint64(payload, updateChecksum(0, payload))
}

// DecodeLibraries yields the code of each library in a payload of FUNCTION DUMP, which is valid
// until the next one. An error is the last element.
func DecodeLibraries(payload []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		body, _, err := checkFooter(payload)
		for r := (Reader{buffer: body}); err == nil && r.position < len(body); {
			switch r.ReadUint8() {
			case opcodeFunction:
				if code := r.ReadString(); r.Err() != nil {
					err = errLibraryCode
				} else if !yield(code, nil) {
					return
				}
			case opcodeFunctionDraft:
				err = errPreGALibrary
			default:
				err = errNotLibrary
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
