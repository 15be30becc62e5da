package command

import (
	"iter"
	"math"
	"math/rand/v2"

	"sluice/shardd/store/dict"
	"sluice/wire/resp"
)

const (
	errPairsRange resp.Error = "ERR value is out of range"
	errHugeSample resp.Error = "ERR count is too large: the reply would pass 256 MiB"

	maxSampleBytes = 256 << 20
)

// parseSample parses `count [word]`, which ends SRANDMEMBER (no word), HRANDFIELD and ZRANDMEMBER.
func parseSample(args [][]byte, word string) (count int64, withWord bool, err error) {
	if word == "" && len(args) > 1 {
		return 0, false, resp.ErrSyntax
	}
	count, err = parseInt(args[0])
	switch withWord = len(args) > 1; {
	case err != nil:
	case count == math.MinInt64:
		err = errUnnegatable
	case len(args) > 2 || (withWord && !resp.Is(args[1], word)):
		err = resp.ErrSyntax
	case withWord && max(count, -count) > math.MaxInt64/2:
		err = errPairsRange
	}
	return count, withWord, err
}

// sampleSize returns how many members writeSample writes, for the reply's header.
func sampleSize(count int64, length int) int {
	if count < 0 {
		return int(-count)
	}
	return min(int(count), length)
}

// A population is a collection to draw from. It is not empty.
type population[V any] struct {
	length int
	random func(*rand.Rand) (member []byte, v V)
	all    iter.Seq2[[]byte, V]
}

// writeSample writes up to count different members, or -count that may repeat.
func (p population[V]) writeSample(c *Context, count int64, write func(member []byte, v V)) error {
	const walkedPerDraw = 5 // a draw costs about as much as walking over so many
	switch n := sampleSize(count, p.length); {
	case count < 0:
		return p.drawRepeating(c, n, write)
	case n == 1:
		write(p.random(c.Rand))
	case n*walkedPerDraw > p.length-8*walkedPerDraw:
		p.selectInOrder(c.Rand, n, write)
	default:
		for seen := new(dict.Dict); seen.Len() < n; {
			if member, v := p.random(c.Rand); seen.Set(member, nil) {
				write(member, v)
			}
		}
	}
	return nil
}

func (p population[V]) drawRepeating(c *Context, n int, write func([]byte, V)) error {
	const trial = 1024 // draws, from which the size of the whole reply is foreseen
	for i, start := 1, c.Mark(); i <= n; i++ {
		write(p.random(c.Rand))
		size := c.Mark() - start
		if i < n && (size > maxSampleBytes || ((i == trial || size > trial*trial) && size/i > maxSampleBytes/n)) {
			return errHugeSample
		}
	}
	return nil
}

// selectInOrder keeps each member with the chance that leaves every subset of n equally likely.
func (p population[V]) selectInOrder(r *rand.Rand, n int, write func([]byte, V)) {
	left := p.length
	p.all(func(member []byte, v V) bool {
		if n == left || r.IntN(left) < n {
			write(member, v)
			n--
		}
		left--
		return n > 0
	})
}
