package rdb

import (
	"errors"
	"slices"
)

// LZF data is a sequence of literals and back-references:
//
//	000lllll bytes               l+1 literal bytes
//	lllddddd [llllllll] dddddddd l+2 bytes from d+1 bytes back; l of 7 is extended by the second byte
const (
	lzfLongMatch    = 7
	lzfMaxExpansion = (lzfLongMatch + 255 + 2) / 3
)

var errCorruptLZF = errors.New("corrupt LZF data")

// decompressLZF returns exactly size bytes, in buffer if it has the capacity.
func decompressLZF(buffer, input []byte, size int) ([]byte, error) {
	if size > len(input)*lzfMaxExpansion {
		return buffer[:0], errCorruptLZF
	}
	const overrun = 32 // short runs are copied as one fixed-size block
	output := slices.Grow(buffer[:0], size+overrun)[:size+overrun]
	in, out := 0, 0
	for in+1 < len(input) && out < size {
		control := int(input[in])
		in++
		length := control >> 5
		if length == 0 {
			if in+overrun <= len(input) {
				*(*[overrun]byte)(output[out:]) = [overrun]byte(input[in:])
			} else {
				copy(output[out:], input[in:])
			}
			in, out = in+control+1, out+control+1
			continue
		}
		if length == lzfLongMatch && in+1 < len(input) {
			length += int(input[in])
			in++
		} else if length == lzfLongMatch {
			return output[:0], errCorruptLZF
		}
		from, end := out-(control&0x1f)<<8-int(input[in])-1, out+length+2
		if in++; from < 0 || end > size {
			return output[:0], errCorruptLZF
		}
		if end-out <= min(8, out-from) {
			*(*[8]byte)(output[out:]) = [8]byte(output[from:])
			out = end
		}
		for out < end { // an overlapping reference repeats its pattern
			out += copy(output[out:end], output[from:out])
		}
	}
	if in != len(input) || out != size {
		return output[:0], errCorruptLZF
	}
	return output[:size], nil
}
