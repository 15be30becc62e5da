package hyperloglog

import "golang.org/x/sys/cpu"

// vectorBlocks is the number of blocks of 32 registers that the assembly handles. It accesses
// four packed bytes past each block, so the last one is left to the portable code.
const vectorBlocks = registerCount/32 - 1

//go:noescape
func mergeBlocksAVX2(registers *[registerCount]uint8, packed *[packedSize]byte, blockCount int)

//go:noescape
func packBlocksAVX2(registers *[registerCount]uint8, packed *[packedSize]byte, blockCount int)

// mergePrefix raises the first registers to those in packed, and returns how many.
func mergePrefix(registers *[registerCount]uint8, packed []byte) (count int) {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	mergeBlocksAVX2(registers, (*[packedSize]byte)(packed), vectorBlocks)
	return 32 * vectorBlocks
}

// packPrefix packs the first registers, and returns how many.
func packPrefix(registers *[registerCount]uint8, packed []byte) (count int) {
	if !cpu.X86.HasAVX2 {
		return 0
	}
	packBlocksAVX2(registers, (*[packedSize]byte)(packed), vectorBlocks)
	return 32 * vectorBlocks
}
