package command

import (
	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"zpopmin":  func(c *Context) error { return zpop(c, lowest) },
		"zpopmax":  func(c *Context) error { return zpop(c, highest) },
		"bzpopmin": func(c *Context) error { return sortedPops.blockingPop(c, lowest) },
		"bzpopmax": func(c *Context) error { return sortedPops.blockingPop(c, highest) },
		"zmpop":    sortedPops.multiPop,
		"bzmpop":   sortedPops.blockingMultiPop,
	})
}

// The ends of a sorted set.
const (
	lowest = iota
	highest
)

var sortedPopEvents = [...]string{lowest: "zpopmin", highest: "zpopmax"}

var sortedPops = &popper[*zset.Set]{
	kind:   value.SortedSet,
	ends:   [2]string{"min", "max"},
	popped: [2]link.Source{link.SourceSorted, link.SourceSorted},
	width:  2,
	findOldestArrival: func(z *zset.Set, end, n int) value.Arrival {
		from := end * (z.Len() - n)
		return z.FindOldestArrivalIn(from, from+n)
	},
	pop: func(c *Context, key []byte, z *zset.Set, end, n int, many bool) {
		layout := flatScores
		if many {
			layout = nestedScores
		}
		popScored(c, key, z, end, n, layout)
	},
}

// popScored writes and removes n members. Every pop from a sorted set goes through it.
func popScored(c *Context, key []byte, z *zset.Set, end, n int, layout scoreLayout) {
	from := end * (z.Len() - n)
	for member, score := range z.Range(from, from+n, end == highest) {
		layout.write(c, member, score)
	}
	if n > 0 {
		z.RemoveRange(from, from+n)
		c.notify(sortedSetEvent, sortedPopEvents[end], key)
		c.changed(key)
	}
}

func zpop(c *Context, end int) error {
	if len(c.Args) > 3 {
		return resp.ErrSyntax
	}
	count, err := parsePopCount(c.Args[2:])
	if err != nil {
		return err
	}
	z, err := editToPop[*zset.Set](c, c.Args[1], count)
	if z == nil {
		c.Array(0)
		return err
	}
	layout := flatScores
	if len(c.Args) == 3 {
		layout = c.scoresIf(true)
	}
	count = min(count, z.Len())
	c.Array(layout.elements(count))
	popScored(c, c.Args[1], z, end, count, layout)
	return nil
}
