package command

import (
	"math/bits"

	"sluice/shardd/store"
	"sluice/wire/resp"
)

func init() { register(map[string]Handler{"lcs": lcs}) }

type lcsOptions struct {
	length, indexes, withLengths bool
	minLength                    int64
}

func parseLCSOptions(args [][]byte) (o lcsOptions, err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case resp.Is(args[0], "len"):
			o.length = true
		case resp.Is(args[0], "idx"):
			o.indexes = true
		case resp.Is(args[0], "withmatchlen"):
			o.withLengths = true
		case resp.Is(args[0], "minmatchlen") && len(args) > 1:
			args = args[1:]
			o.minLength, err = parseInt(args[0])
		default:
			err = resp.ErrSyntax
		}
	}
	if err == nil && o.length && o.indexes {
		err = resp.Error("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func lcs(c *Context) error {
	a, errA := c.readString(c.Args[1])
	b, errB := c.readString(c.Args[2])
	if errA != nil || errB != nil {
		return resp.Error("ERR The specified keys must contain string values")
	}
	o, err := parseLCSOptions(c.Args[3:])
	if err != nil {
		return err
	}
	if (len(a.bytes)+1)*(len(b.bytes)+1) > store.MaxString/4 { // Redis's limit
		return resp.Error("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len")
	}
	runs, total := commonRuns(a.bytes, b.bytes)
	switch {
	case o.length:
		c.Len(total)
	case o.indexes:
		writeRuns(c, runs, total, o)
	default:
		common := make([]byte, total)
		for _, r := range runs {
			total -= copy(common[total-r.length:], a.bytes[r.inA:r.inA+r.length])
		}
		c.Bulk(common)
	}
	return nil
}

func writeRuns(c *Context, runs []commonRun, total int, o lcsOptions) {
	c.Map(2)
	c.BulkString("matches")
	mark, n, fields := c.Mark(), 0, 2
	if o.withLengths {
		fields++
	}
	for _, r := range runs {
		if int64(r.length) < o.minLength {
			continue
		}
		n++
		c.Array(fields)
		for _, start := range [...]int{r.inA, r.inB} {
			c.Array(2)
			c.Len(start)
			c.Len(start + r.length - 1)
		}
		if o.withLengths {
			c.Len(r.length)
		}
	}
	c.ArrayAt(mark, n)
	c.BulkString("len")
	c.Len(total)
}

// A commonRun is a part of the subsequence that is contiguous in both strings.
type commonRun struct{ inA, inB, length int }

// commonRuns returns the longest common subsequence that Redis picks, from its end backwards.
func commonRuns(a, b []byte) (runs []commonRun, total int) {
	words := (len(b) + 63) / 64
	gains := lcsGains(a, b, words)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch {
		case a[i] == b[j]:
			if n := len(runs) - 1; n >= 0 && runs[n].inA == i+1 && runs[n].inB == j+1 {
				runs[n] = commonRun{i, j, runs[n].length + 1}
			} else {
				runs = append(runs, commonRun{i, j, 1})
			}
			i, j, total = i-1, j-1, total+1
		case gains[(i+1)*words+j/64]>>(j%64)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs, total
}

// lcsGains returns a row of bits for each prefix of a. Bit j is set if b[j] makes the
// subsequence that the prefix shares with b[:j] longer. This is the bit-parallel
// method of Crochemore, Iliopoulos, Pinzon and Reid.
func lcsGains(a, b []byte, words int) []uint64 {
	var places [256][]uint64 // where b has each of a's bytes
	for _, c := range a {
		if places[c] == nil {
			places[c] = make([]uint64, words)
		}
	}
	for j, c := range b {
		if places[c] != nil {
			places[c][j/64] |= 1 << (j % 64)
		}
	}
	gains := make([]uint64, (len(a)+1)*words)
	for i, c := range a {
		var sum, carry uint64
		for w, match := range places[c] {
			flat := ^gains[i*words+w]
			sum, carry = bits.Add64(flat, flat&match, carry)
			gains[(i+1)*words+w] = ^(sum | flat&^match)
		}
	}
	return gains
}
