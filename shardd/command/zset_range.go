package command

import (
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"zrange":           func(c *Context) error { return zrange(c, rangeQuery{open: true}) },
		"zrevrange":        fixedRange(byRank, true),
		"zrangebyscore":    fixedRange(byScore, false),
		"zrevrangebyscore": fixedRange(byScore, true),
		"zrangebylex":      fixedRange(byLex, false),
		"zrevrangebylex":   fixedRange(byLex, true),
		"zrangestore":      zrangestore,
		"zcount":           func(c *Context) error { return countRange(c, byScore) },
		"zlexcount":        func(c *Context) error { return countRange(c, byLex) },
		"zremrangebyrank":  func(c *Context) error { return removeRange(c, byRank, "zremrangebyrank") },
		"zremrangebyscore": func(c *Context) error { return removeRange(c, byScore, "zremrangebyscore") },
		"zremrangebylex":   func(c *Context) error { return removeRange(c, byLex, "zremrangebylex") },
	})
}

// A rangeQuery is the arguments of ZRANGE and its like, after the key.
type rangeQuery struct {
	zsetRange
	open          bool // options may set the kind and the direction
	stores        bool
	withScores    bool
	offset, limit int64 // a negative limit is none
}

func (q *rangeQuery) parse(args [][]byte) error {
	q.limit = -1
	if err := q.parseOptions(args[2:]); err != nil {
		return err
	}
	if q.kind == byRank && q.limit != -1 {
		return resp.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	}
	if q.kind == byLex && q.withScores {
		return resp.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return q.zsetRange.parse(args[0], args[1])
}

func (q *rangeQuery) parseOptions(args [][]byte) (err error) {
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch word := args[0]; {
		case resp.Is(word, "withscores") && !q.stores:
			q.withScores = true
		case resp.Is(word, "limit") && len(args) > 2:
			if q.offset, err = parseInt(args[1]); err == nil {
				q.limit, err = parseInt(args[2])
			}
			args = args[2:]
		case resp.Is(word, "rev") && q.open && !q.reverse:
			q.reverse = true
		case resp.Is(word, "byscore") && q.open && q.kind == byRank:
			q.kind = byScore
		case resp.Is(word, "bylex") && q.open && q.kind == byRank:
			q.kind = byLex
		default:
			return resp.ErrSyntax
		}
	}
	return err
}

// selected returns the half-open range of ranks that LIMIT leaves.
func (q *rangeQuery) selected(z *zset.Set) (from, to int) {
	if q.kind == byRank {
		return q.within(z)
	}
	if q.offset < 0 || q.offset >= int64(z.Len()) {
		return 0, 0
	}
	switch from, to = q.after(z, int(q.offset)); {
	case q.limit < 0 || q.limit >= int64(to-from):
		return from, to
	case q.reverse:
		return to - int(q.limit), to
	}
	return from, from + int(q.limit)
}

func fixedRange(kind rangeKind, reverse bool) Handler {
	return func(c *Context) error {
		return zrange(c, rangeQuery{zsetRange: zsetRange{kind: kind, reverse: reverse}})
	}
}

func zrange(c *Context, q rangeQuery) error {
	if err := q.parse(c.Args[2:]); err != nil {
		return err
	}
	z, err := read[*zset.Set](c, c.Args[1])
	if z == nil {
		c.Array(0)
		return err
	}
	from, to := q.selected(z)
	writeRanks(c, z, from, to, q.reverse, c.scoresIf(q.withScores))
	return nil
}

// writeRanks writes an array of the members in a half-open range of ranks.
func writeRanks(c *Context, z *zset.Set, from, to int, reverse bool, layout scoreLayout) {
	c.Array(layout.elements(to - from))
	for member, score := range z.Range(from, to, reverse) {
		layout.write(c, member, score)
	}
}

func zrangestore(c *Context) error {
	q := rangeQuery{open: true, stores: true}
	if err := q.parse(c.Args[3:]); err != nil {
		return err
	}
	z, err := read[*zset.Set](c, c.Args[2])
	if err != nil {
		return err
	}
	result := zset.New()
	if z != nil {
		from, to := q.selected(z)
		if q.kind == byRank && to-from > zset.MaxNarrowLen {
			result.Widen()
		}
		for member, score := range z.Range(from, to, q.reverse) {
			result.Add(member, score)
		}
	}
	return c.storeResult(c.Args[1], result, sortedSetEvent, "zrangestore")
}

func countRange(c *Context, kind rangeKind) error {
	r := zsetRange{kind: kind}
	if err := r.parse(c.Args[2], c.Args[3]); err != nil {
		return err
	}
	z, err := read[*zset.Set](c, c.Args[1])
	if z == nil {
		c.Int(0)
		return err
	}
	from, to := r.within(z)
	c.Len(to - from)
	return nil
}

func removeRange(c *Context, kind rangeKind, event string) error {
	r := zsetRange{kind: kind}
	if err := r.parse(c.Args[2], c.Args[3]); err != nil {
		return err
	}
	z, err := edit[*zset.Set](c, c.Args[1])
	if z == nil {
		c.Int(0)
		return err
	}
	from, to := r.within(z)
	if c.Len(to - from); from < to {
		z.RemoveRange(from, to)
		c.recordChange(c.Args[1], 0, to-from, z.Len())
		c.notify(sortedSetEvent, event, c.Args[1])
		c.changed(c.Args[1])
	}
	return nil
}
