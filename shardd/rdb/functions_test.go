package rdb

import (
	"encoding/binary"
	"slices"
	"testing"
)

func decodeAllLibraries(payload []byte) (codes []string, err error) {
	for code, err := range DecodeLibraries(payload) {
		if err != nil {
			return nil, err
		}
		codes = append(codes, string(code))
	}
	return codes, nil
}

// FuzzLibraries gives each body a valid footer, and checks that what decodes survives a round trip.
func FuzzLibraries(f *testing.F) {
	for _, body := range []string{"", "\xf5\x01a\xf5\xc0\x07", "\xf5\x20a", "\xf5\xc3\x02\x09\x00a", "\xf6", "\x00"} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		payload := binary.LittleEndian.AppendUint16(slices.Clone(body), uint16(VersionRedis74))
		codes, err := decodeAllLibraries(binary.LittleEndian.AppendUint64(payload, updateChecksum(0, payload)))
		if err != nil {
			return
		}
		if again, err := decodeAllLibraries(EncodeLibraries(codes)); err != nil || !slices.Equal(again, codes) {
			t.Errorf("%q became %q, %v", codes, again, err)
		}
	})
}
