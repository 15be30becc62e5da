package command

import (
	"bytes"

	"sluice/shardd/store"
	"sluice/wire/resp"
)

// A GrowthEstimator returns how many bytes a command would add to a slot. For invalid arguments it may return 0.
type GrowthEstimator func(s *store.Slot, args [][]byte) int

// FindGrowthEstimator returns nil, except for the commands that a few bytes of arguments can make allocate a large value.
func FindGrowthEstimator(name string) GrowthEstimator {
	return map[string]GrowthEstimator{
		"setrange": estimateSetRangeGrowth, "setbit": estimateSetBitGrowth, "bitfield": estimateBitFieldGrowth, "copy": estimateCopyGrowth,
	}[name]
}

func computeStringGrowth(s *store.Slot, key []byte, newLength int) int {
	item, _ := s.Get(key)
	return newLength - len(item.Str)
}

func estimateSetRangeGrowth(s *store.Slot, args [][]byte) int {
	offset, ok := resp.ParseInt(args[2])
	if !ok || offset < 0 || len(args[3]) == 0 || offset > int64(store.MaxString-len(args[3])) {
		return 0
	}
	return computeStringGrowth(s, args[1], int(offset)+len(args[3]))
}

func estimateSetBitGrowth(s *store.Slot, args [][]byte) int {
	offset, _ := parseBitOffset(args[2], 1)
	return computeStringGrowth(s, args[1], offset/8)
}

func estimateBitFieldGrowth(s *store.Slot, args [][]byte) int {
	maxOffset := 0
	for i := 2; i+3 < len(args); i++ {
		if (!resp.Is(args[i], "set") && !resp.Is(args[i], "incrby")) || len(args[i+1]) == 0 {
			continue
		}
		unit := int64(1)
		number, isMultiple := bytes.CutPrefix(args[i+2], []byte("#"))
		if isMultiple {
			unit, _ = resp.ParseInt(args[i+1][1:])
		}
		offset, _ := parseBitOffset(number, int(unit))
		maxOffset = max(maxOffset, offset)
	}
	return computeStringGrowth(s, args[1], maxOffset/8)
}

func estimateCopyGrowth(s *store.Slot, args [][]byte) int {
	sourceSize, _ := s.Footprint(args[1])
	destinationSize, _ := s.Footprint(args[2])
	return sourceSize - destinationSize
}

// admitResult checks a computed value of size bytes, before it replaces a key.
func (c *Context) admitResult(key []byte, size int) error {
	if c.AdmitGrowth == nil || c.Keyspace.Replaying {
		return nil
	}
	replacedSize, _ := c.Slot.Footprint(key)
	return c.AdmitGrowth(size - replacedSize)
}
