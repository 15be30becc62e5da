package command

import (
	"math"

	"sluice/wire/resp"
)

// gather replies with n values. Once that gets large, it adds up the rest before going on.
func (c *Context) gather(n int, lookup func(i int) (val []byte, found bool)) error {
	const worthChecking = 4 << 20
	c.Array(n)
	start := c.Mark()
	checkAt := start + worthChecking
	for i := range n {
		if c.fieldValue(lookup(i)); c.Mark() <= checkAt {
			continue
		}
		size, hits, misses := c.Mark()-start, c.Hits, c.Misses
		for later := i + 1; later < n; later++ {
			val, _ := lookup(later)
			size += len(val)
		}
		if c.Hits, c.Misses, checkAt = hits, misses, math.MaxInt; size > resp.MaxGathered {
			return resp.ErrHugeGather
		}
	}
	return nil
}
