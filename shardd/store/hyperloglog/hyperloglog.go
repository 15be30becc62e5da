// Package hyperloglog estimates the cardinality of a set in Redis's string
// layout, so that a value copied with GET and SET works on either server.
//
//	sketch = "HYLL" encoding unused[3] uint64(cardinality) registers
//
// The cardinality is a little-endian cache, whose top bit marks it as stale.
// The registers are dense (dense.go) or sparse (sparse.go).
package hyperloglog

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	maxRank       = 64 - indexBits + 1

	magic          = "HYLL"
	encodingOffset = 4
	encodingDense  = 0
	encodingSparse = 1
	staleBit       = 0x80 // of the header's last byte

	// CacheOffset is the offset of the cached cardinality, which ends the header.
	CacheOffset = 8
	// HeaderSize is the offset of the registers.
	HeaderSize = 16
	// DenseSize is the length of a dense sketch.
	DenseSize = HeaderSize + packedSize
)

// A Sketch is a string for which IsValid holds. Methods that return ok report
// false if its sparse registers are corrupt.
type Sketch []byte

// AppendEmpty appends the sketch of the empty set.
func AppendEmpty(dst []byte) Sketch {
	header := [HeaderSize]byte{encodingOffset: encodingSparse}
	copy(header[:], magic)
	return appendRun(append(dst, header[:]...), 0, registerCount)
}

// IsValid checks the header, and the length of a dense sketch.
func (s Sketch) IsValid() bool {
	return len(s) >= HeaderSize && string(s[:len(magic)]) == magic &&
		(s[encodingOffset] == encodingSparse || (s.IsDense() && len(s) == DenseSize))
}

// IsDense reports whether the sketch has the fixed-size encoding, which is updated in place.
func (s Sketch) IsDense() bool { return s[encodingOffset] == encodingDense }

// CachedCount returns the cardinality in the header, and whether it is current.
func (s Sketch) CachedCount() (count int64, isCurrent bool) {
	return int64(binary.LittleEndian.Uint64(s[CacheOffset:])), s[HeaderSize-1]&staleBit == 0
}

// SetCachedCount stores a cardinality in the header.
func (s Sketch) SetCachedCount(count int64) {
	binary.LittleEndian.PutUint64(s[CacheOffset:], uint64(count))
}

// InvalidateCache marks the cached cardinality as stale.
func (s Sketch) InvalidateCache() { s[HeaderSize-1] |= staleBit }

// Add records an element, and reports whether a register changed. Like append, it may reallocate the sketch.
func (s Sketch) Add(element []byte) (updated Sketch, changed, ok bool) {
	hash := hashElement(element)
	rank := bits.TrailingZeros64(hash>>indexBits|1<<(maxRank-1)) + 1
	return s.raiseRegister(int(hash%registerCount), uint8(rank), new(sparseCursor))
}

func (s Sketch) raiseRegister(index int, rank uint8, cursor *sparseCursor) (updated Sketch, changed, ok bool) {
	if s.IsDense() {
		return s, raiseDense(s[HeaderSize:], index, rank), true
	}
	return s.raiseSparse(index, rank, cursor)
}

// Count estimates the cardinality from the registers.
func (s Sketch) Count() (count int64, ok bool) {
	if s.IsDense() {
		var u Union
		u.addDense(s[HeaderSize:])
		return u.Count(), true
	}
	var h histogram
	ok = s.visitRuns(func(_, length int, rank uint8) { h[rank] += int32(length) })
	return h.estimateCount(), ok
}

// A Union is the register-wise maximum of several sketches.
type Union struct {
	registers [registerCount]uint8
	hasDense  bool
}

// Add merges a sketch into the union.
func (u *Union) Add(s Sketch) (ok bool) {
	if s.IsDense() {
		u.hasDense = true
		u.addDense(s[HeaderSize:])
		return true
	}
	return s.visitRuns(func(first, length int, rank uint8) {
		for i := first; rank > 0 && i < first+length; i++ {
			u.registers[i] = max(u.registers[i], rank)
		}
	})
}

// Count estimates the cardinality of the union.
func (u *Union) Count() int64 {
	var h histogram
	for rank, remaining := 0, registerCount; remaining > 0; rank++ { // few ranks occur, and bytes.Count is vectorized
		count := bytes.Count(u.registers[:], []byte{byte(rank)})
		h[rank], remaining = int32(count), remaining-count
	}
	return h.estimateCount()
}

// Store writes the union to a sketch that is empty or part of it. It stays sparse only if every input was.
func (u *Union) Store(s Sketch) Sketch {
	if u.hasDense {
		s = s.resizeToDense()
		u.packDense(s[HeaderSize:])
	} else {
		var cursor sparseCursor
		for index, rank := range &u.registers {
			if rank > 0 {
				s, _, _ = s.raiseRegister(index, rank, &cursor) // Add has validated s
			}
		}
	}
	s.InvalidateCache()
	return s
}

// A histogram counts the registers by rank.
type histogram [1 << registerBits]int32

// estimateCount is Otmar Ertl's improved raw estimator. The explicit conversions
// forbid fused multiply-add, so that every architecture gives the same count.
func (h *histogram) estimateCount() int64 {
	const m, alpha = float64(registerCount), 1 / (2 * math.Ln2)
	z := float64(m * computeTau((m-float64(h[maxRank]))/m))
	for rank := maxRank - 1; rank > 0; rank-- {
		z = float64((z + float64(h[rank])) / 2)
	}
	z += float64(m * computeSigma(float64(h[0])/m))
	if count := math.Round(alpha * m * m / z); count < math.MaxInt64 {
		return int64(count)
	}
	return math.MinInt64 // the overflow result of Redis on x86-64
}

func computeSigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, previous := 1.0, -1.0; sum != previous; weight *= 2 {
		x *= x
		previous, sum = sum, sum+float64(x*weight)
	}
	return sum
}

func computeTau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, previous := 0.5, -1.0; sum != previous; weight /= 2 {
		x = math.Sqrt(x)
		previous, sum = sum, sum-float64((1-x)*(1-x)*weight)
	}
	return sum / 3
}

// hashElement is MurmurHash64A with Redis's seed.
func hashElement(data []byte) uint64 {
	const seed, multiplier, shift = 0xadc83b19, 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint64(b) << (8 * i)
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
