package hyperloglog

import (
	"encoding/binary"
	"slices"
)

// Dense registers are packed from the least significant bit on, so six bytes hold a group of eight.
const (
	registerBits = 6
	registerMask = 1<<registerBits - 1
	groupSize    = 6
	packedSize   = registerCount / 8 * groupSize
)

// resizeToDense keeps the header, and zeroes every register.
func (s Sketch) resizeToDense() Sketch {
	s = slices.Grow(s[:HeaderSize], DenseSize-HeaderSize)[:DenseSize]
	s[encodingOffset] = encodingDense
	clear(s[HeaderSize:])
	return s
}

func raiseDense(packed []byte, index int, rank uint8) (changed bool) {
	offset := min(index*registerBits/8, len(packed)-2)
	shift := index*registerBits - 8*offset
	word := binary.LittleEndian.Uint16(packed[offset:])
	if uint8(word>>shift&registerMask) >= rank {
		return false
	}
	binary.LittleEndian.PutUint16(packed[offset:], word&^(registerMask<<shift)|uint16(rank)<<shift)
	return true
}

// unpackGroup returns the first eight registers, one in each byte.
func unpackGroup(packed []byte) uint64 {
	x := uint64(binary.LittleEndian.Uint32(packed)) | uint64(binary.LittleEndian.Uint16(packed[4:]))<<32
	x = x&0xffffff | x>>24<<32
	x = x&0x00000fff00000fff | x<<4&0x0fff00000fff0000
	return x&0x003f003f003f003f | x<<2&0x3f003f003f003f00
}

func (u *Union) addDense(packed []byte) {
	const topBits = 0x8080808080808080
	done := mergePrefix(&u.registers, packed)
	packed = packed[done/8*groupSize:]
	for registers := u.registers[done:]; len(registers) >= 8; registers, packed = registers[8:], packed[groupSize:] {
		a, b := binary.LittleEndian.Uint64(registers), unpackGroup(packed)
		notLess := ((a | topBits) - b) & topBits
		mask := notLess - notLess>>7 // selects the bytes of a that are at least those of b
		binary.LittleEndian.PutUint64(registers, a&mask|b&^mask)
	}
}

func (u *Union) packDense(packed []byte) {
	done := packPrefix(&u.registers, packed)
	packed = packed[done/8*groupSize:]
	for registers := u.registers[done:]; len(registers) >= 8; registers, packed = registers[8:], packed[groupSize:] {
		x := binary.LittleEndian.Uint64(registers)
		x = x&0x003f003f003f003f | x&0x3f003f003f003f00>>2
		x = x&0x00000fff00000fff | x&0x0fff00000fff0000>>4
		x = x&0xffffff | x>>32<<24
		binary.LittleEndian.PutUint32(packed, uint32(x))
		binary.LittleEndian.PutUint16(packed[4:], uint16(x>>32))
	}
}
