package slot

import (
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"math/bits"
)

// A Set is a set of slots. In JSON it is a list of inclusive ranges.
type Set [(Count + 63) / 64]uint64

// Add adds a slot.
func (s *Set) Add(slot ID) { s[slot/64] |= 1 << (slot % 64) }

// Remove removes a slot.
func (s *Set) Remove(slot ID) { s[slot/64] &^= 1 << (slot % 64) }

// Has reports whether the slot is in the set.
func (s *Set) Has(slot ID) bool { return s[slot/64]&(1<<(slot%64)) != 0 }

// AddRange adds the slots from first to last, inclusive.
func (s *Set) AddRange(first, last ID) {
	for slot := first; slot <= last; slot++ {
		if slot%64 == 0 && last-slot >= 63 {
			s[slot/64], slot = math.MaxUint64, slot+63
		} else {
			s.Add(slot)
		}
	}
}

// Len counts the slots.
func (s *Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// Overlaps reports whether the sets share a slot.
func (s *Set) Overlaps(other *Set) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

// All yields the slots in order.
func (s *Set) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(ID(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Ranges returns the set as inclusive ranges, in order.
func (s *Set) Ranges() [][2]ID {
	ranges := [][2]ID{}
	for i, word := range s {
		for word != 0 {
			offset := bits.TrailingZeros64(word)
			length := bits.TrailingZeros64(^(word >> offset))
			first, last := ID(i*64+offset), ID(i*64+offset+length-1)
			if n := len(ranges); n > 0 && ranges[n-1][1]+1 == first {
				ranges[n-1][1] = last
			} else {
				ranges = append(ranges, [2]ID{first, last})
			}
			word &= math.MaxUint64 << (offset + length)
		}
	}
	return ranges
}

// MarshalJSON implements json.Marshaler.
func (s Set) MarshalJSON() ([]byte, error) { return json.Marshal(s.Ranges()) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *Set) UnmarshalJSON(data []byte) error {
	var ranges [][2]ID
	if err := json.Unmarshal(data, &ranges); err != nil {
		return err
	}
	*s = Set{}
	for _, r := range ranges {
		if r[0] > r[1] || r[1] >= Count {
			return fmt.Errorf("bad slot range %d-%d", r[0], r[1])
		}
		s.AddRange(r[0], r[1])
	}
	return nil
}
