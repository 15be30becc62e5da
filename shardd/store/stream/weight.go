package stream

import "sluice/wire/resp"

// Clients can see where blocks end, because approximate trimming removes whole
// ones. So a block ends where Redis's would: its weight is the size that a
// listpack of the same entries has.
const (
	blockEntries = 100
	blockWeight  = 4096
)

// DefaultTrimLimit bounds an approximate trim that names no limit.
const DefaultTrimLimit = 100 * blockEntries

func (b *block) addWeight(more int) { b.weight = uint16(min(int(b.weight)+more, blockWeight)) }

// takes reports whether the block has room for an entry of so many bytes of names and values.
func (b *block) takes(size int) bool {
	return b.count < blockEntries && int(b.weight)+size < blockWeight
}

func weightOfStart(fields [][]byte) int {
	const framing, counters = 7, 6
	return framing + counters + weightOfInt(int64(len(fields)/2)) + weightOfStrings(fields, 2)
}

func weightOfEntry(base, id ID, fields [][]byte, own bool) int {
	const flags = 2
	weight := flags + weightOfInt(int64(id.Ms-base.Ms)) + weightOfInt(int64(id.Seq-base.Seq))
	count := int64(len(fields) / 2)
	if own {
		return weight + weightOfInt(count) + weightOfStrings(fields, 1) + weightOfInt(2*count+4)
	}
	return weight + weightOfStrings(fields[1:], 2) + weightOfInt(count+3)
}

func weightOfStrings(strs [][]byte, step int) (weight int) {
	for i := 0; i < len(strs); i += step {
		switch n, isInt := resp.ParseInt(strs[i]); {
		case isInt:
			weight += weightOfInt(n)
		case len(strs[i]) < 64:
			weight += len(strs[i]) + 2
		case len(strs[i]) < 126:
			weight += len(strs[i]) + 3
		default:
			weight += len(strs[i]) + 4
		}
	}
	return weight
}

func weightOfInt(n int64) int {
	switch magnitude := n ^ n>>63; {
	case 0 <= n && n < 1<<7:
		return 2
	case magnitude < 1<<12:
		return 3
	case magnitude < 1<<15:
		return 4
	case magnitude < 1<<23:
		return 5
	case magnitude < 1<<31:
		return 6
	}
	return 10
}
