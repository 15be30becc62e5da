package hyperloglog

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Sparse registers are run-length encoded:
//
//	00llllll           up to 64 zeros
//	01llllll llllllll  up to 16,384 zeros
//	1rrrrrll           up to 4 registers of a rank up to 32
//
// Lengths and ranks are stored minus one. The encoding of a set depends on the
// order of its updates, so runs are split and joined exactly where Redis does it.
const (
	longZerosFlag = 0x40
	rankFlag      = 0x80

	maxShortZeros = 64
	maxRankRun    = 4
	maxSparseRank = 32
	maxSparseSize = 3000 // Redis's default hll-sparse-max-bytes
	joinWindow    = 5    // the runs examined after an update
)

// decodeRun returns the run at an offset, and the size of its encoding.
func (s Sketch) decodeRun(offset int) (rank uint8, length, size int) {
	op := s[offset]
	if op&(rankFlag|longZerosFlag) != longZerosFlag {
		return runTable[op].rank, int(runTable[op].length), 1
	}
	length = int(op&^longZerosFlag)<<8 + 1
	if offset+1 < len(s) { // Redis reads a truncated run's missing byte as 0
		length += int(s[offset+1])
	}
	return 0, length, 2
}

// skipRuns advances a cursor by up to eight bytes at a time, and stops at a run before the one that holds index.
func (s Sketch) skipRuns(cursor sparseCursor, index int) sparseCursor {
	const eachByte, eachPair = 0x0101010101010101, 0x0001000100010001
	runs := s[HeaderSize:]
	for next := cursor; next.offset+8 <= len(runs); {
		ops := binary.LittleEndian.Uint64(runs[next.offset:])
		// A step takes up to six one-byte runs, and then a two-byte run if one is next.
		longRuns := ops &^ (ops >> 1) & (eachByte * longZerosFlag)
		size := min(bits.TrailingZeros64(longRuns)/8, 6)
		rankBits := (ops >> 7 & eachByte) * (0x3f &^ (maxRankRun - 1))
		lengths := ops & (eachByte * 0x3f) &^ rankBits & (1<<(8*size) - 1)
		pairSums := (lengths + lengths>>8) & (eachPair * 0xff)
		length := size + int(pairSums*eachPair>>48)
		isLong := int(longRuns >> (8*size + 6) & 1)
		length += isLong * (int(bits.ReverseBytes16(uint16(ops>>(8*size)))&(registerCount-1)) + 1)
		if next.first+length > index {
			break
		}
		cursor, next = next, sparseCursor{next.offset + size + 2*isLong, next.first + length}
	}
	return cursor
}

// runTable decodes the one-byte runs without a branch, which would be unpredictable.
var runTable = func() (table [256]struct{ rank, length uint8 }) {
	for op := range maxShortZeros {
		table[op].length = uint8(op + 1)
	}
	for op := range rankFlag {
		table[rankFlag|op].rank, table[rankFlag|op].length = uint8(op/maxRankRun+1), uint8(op%maxRankRun+1)
	}
	return table
}()

func appendRun(dst []byte, rank uint8, length int) []byte {
	switch {
	case length == 0:
		return dst
	case rank > 0:
		return append(dst, rankFlag|(rank-1)<<2|byte(length-1))
	case length > maxShortZeros:
		return append(dst, longZerosFlag|byte((length-1)>>8), byte(length-1))
	}
	return append(dst, byte(length-1))
}

// visitRuns reports whether the runs cover exactly all registers. It visits none beyond them.
func (s Sketch) visitRuns(visit func(first, length int, rank uint8)) (ok bool) {
	first := 0
	for offset := HeaderSize; offset < len(s); {
		rank, length, size := s.decodeRun(offset)
		if first+length > registerCount {
			return false
		}
		visit(first, length, rank)
		first, offset = first+length, offset+size
	}
	return first == registerCount
}

// A sparseCursor is a run from which the search for a greater index can resume. The zero value is the first run.
type sparseCursor struct {
	offset int // from the end of the header
	first  int // the index of its first register
}

func (s Sketch) raiseSparse(index int, rank uint8, cursor *sparseCursor) (updated Sketch, changed, ok bool) {
	if rank > maxSparseRank {
		return s.promoteToDense(index, rank)
	}
	previous := s.skipRuns(*cursor, index)
	for offset, first := HeaderSize+previous.offset, previous.first; offset < len(s); {
		oldRank, length, size := s.decodeRun(offset)
		if index >= first+length {
			previous = sparseCursor{offset - HeaderSize, first}
			first, offset = first+length, offset+size
			continue
		}
		if *cursor = previous; oldRank >= rank {
			return s, false, true
		}
		runs := appendRun(make([]byte, 0, 5), oldRank, index-first)
		runs = appendRun(appendRun(runs, rank, 1), oldRank, first+length-index-1)
		if len(runs) > size && len(s)+len(runs)-size > maxSparseSize {
			return s.promoteToDense(index, rank)
		}
		s = slices.Replace(s, offset, min(offset+size, len(s)), runs...).joinRuns(HeaderSize + previous.offset)
		s.InvalidateCache()
		if _, length, _ := s.decodeRun(HeaderSize + previous.offset); previous.first+length > index+1 {
			*cursor = sparseCursor{} // the next index may be in this run, and needs its predecessor
		}
		return s, true, true
	}
	return s, false, false
}

// joinRuns merges adjacent runs of equal rank, from an offset on.
func (s Sketch) joinRuns(offset int) Sketch {
	for i := 0; i < joinWindow && offset+1 < len(s); i++ {
		rank, length, size := s.decodeRun(offset)
		if next := runTable[s[offset+1]]; rank > 0 && next.rank == rank && length+int(next.length) <= maxRankRun {
			s[offset] += next.length
			s = slices.Delete(s, offset+1, offset+2)
		} else {
			offset += size
		}
	}
	return s
}

func (s Sketch) promoteToDense(index int, rank uint8) (updated Sketch, changed, ok bool) {
	var u Union
	if !u.Add(s) {
		return s, false, false
	}
	s = s.resizeToDense()
	u.packDense(s[HeaderSize:])
	return s, raiseDense(s[HeaderSize:], index, rank), true
}
