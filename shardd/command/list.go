package command

import (
	"math"
	"slices"

	"sluice/shardd/store/list"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"lpush":   func(c *Context) error { return push(c, list.Left) },
		"rpush":   func(c *Context) error { return push(c, list.Right) },
		"lpushx":  func(c *Context) error { return pushExisting(c, list.Left) },
		"rpushx":  func(c *Context) error { return pushExisting(c, list.Right) },
		"llen":    llen,
		"lindex":  lindex,
		"lrange":  lrange,
		"lpos":    lpos,
		"lset":    lset,
		"linsert": linsert,
		"lrem":    lrem,
		"ltrim":   ltrim,
	})
}

const (
	errIndexRange  resp.Error = "ERR index out of range"
	errUnnegatable resp.Error = "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807"
	errRankZero    resp.Error = "ERR RANK can't be zero: use 1 to start from the first match, " +
		"2 from the second ... or use negative to start from the end of the list"
)

// The events of a push and a pop, by end.
var (
	pushEvents = [...]string{list.Left: "lpush", list.Right: "rpush"}
	popEvents  = [...]string{list.Left: "lpop", list.Right: "rpop"}
)

func push(c *Context, end list.End) error {
	l, err := editOrCreate(c, c.Args[1], list.New)
	if err != nil {
		return err
	}
	pushArgs(c, l, end)
	return nil
}

func pushExisting(c *Context, end list.End) error {
	l, err := edit[*list.List](c, c.Args[1])
	if l == nil {
		c.Int(0)
		return err
	}
	pushArgs(c, l, end)
	return nil
}

func pushArgs(c *Context, l *list.List, end list.End) {
	for _, elem := range c.Args[2:] {
		l.Push(end, elem)
	}
	c.setArrivalAtEnd(l, end, len(c.Args)-2, c.getArrival())
	c.recordChange(c.Args[1], len(c.Args)-2, 0, l.Len())
	c.Len(l.Len())
	c.notify(listEvent, pushEvents[end], c.Args[1])
	c.changed(c.Args[1])
}

func llen(c *Context) error {
	l, err := read[*list.List](c, c.Args[1])
	if l == nil {
		c.Int(0)
		return err
	}
	c.Len(l.Len())
	return nil
}

// parseIndex parses a position in a list of n elements, where -1 is the last.
func parseIndex(arg []byte, n int) (index int, inRange bool, err error) {
	i, err := parseInt(arg)
	if i < 0 {
		i += int64(n)
	}
	return int(i), err == nil && i >= 0 && i < int64(n), err
}

// An indexRange is the inclusive start and stop of LRANGE and its like, where -1 is the last element.
type indexRange struct{ start, stop int64 }

func parseIndexRange(start, stop []byte) (r indexRange, err error) {
	if r.start, err = parseInt(start); err == nil {
		r.stop, err = parseInt(stop)
	}
	return r, err
}

// within returns the half-open part of n elements that the range covers.
func (r indexRange) within(n int) (from, to int) {
	if r.start < 0 {
		r.start = max(r.start+int64(n), 0)
	}
	if r.stop < 0 {
		r.stop += int64(n)
	}
	if r.stop = min(r.stop, int64(n)-1); r.start > r.stop {
		return 0, 0
	}
	return int(r.start), int(r.stop) + 1
}

func lindex(c *Context) error {
	l, err := read[*list.List](c, c.Args[1])
	if l == nil {
		c.Null()
		return err
	}
	index, ok, err := parseIndex(c.Args[2], l.Len())
	if !ok {
		c.Null()
		return err
	}
	c.Bulk(l.At(index))
	return nil
}

func lrange(c *Context) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := read[*list.List](c, c.Args[1])
	if l == nil {
		c.Array(0)
		return err
	}
	from, to := r.within(l.Len())
	c.Array(to - from)
	for elem := range l.From(from) {
		if from++; from > to {
			break
		}
		c.Bulk(elem)
	}
	return nil
}

type lposOptions struct {
	from          list.End
	rank          int64
	count, maxLen int64 // 0 is no limit
	many          bool  // COUNT was given
}

func parseLpos(args [][]byte) (o lposOptions, err error) {
	for o.rank, o.count = 1, 1; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return o, resp.ErrSyntax
		case resp.Is(args[0], "rank"):
			o.rank, err = parseRank(args[1])
		case resp.Is(args[0], "count"):
			o.many = true
			o.count, err = parseAtLeast(args[1], 0, resp.Error("ERR COUNT can't be negative"))
		case resp.Is(args[0], "maxlen"):
			o.maxLen, err = parseAtLeast(args[1], 0, resp.Error("ERR MAXLEN can't be negative"))
		default:
			return o, resp.ErrSyntax
		}
	}
	if o.rank < 0 {
		o.from, o.rank = list.Right, -o.rank
	}
	if o.maxLen == 0 {
		o.maxLen = math.MaxInt
	}
	return o, err
}

func parseRank(arg []byte) (int64, error) {
	switch rank, err := parseInt(arg); {
	case err != nil:
		return 0, err
	case rank == math.MinInt64:
		return 0, errUnnegatable
	case rank == 0:
		return 0, errRankZero
	default:
		return rank, nil
	}
}

func lpos(c *Context) error {
	o, err := parseLpos(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := read[*list.List](c, c.Args[1])
	mark, found := c.Mark(), 0
	if l != nil {
		for index := range l.Find(c.Args[2], o.from, int(o.maxLen)) {
			if o.rank--; o.rank > 0 {
				continue
			}
			c.Len(index)
			if found++; int64(found) == o.count {
				break
			}
		}
	}
	if o.many {
		c.ArrayAt(mark, found)
	} else if found == 0 {
		c.Null()
	}
	return err
}

func lset(c *Context) error {
	l, err := edit[*list.List](c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		return ErrNoSuchKey
	}
	index, ok, err := parseIndex(c.Args[2], l.Len())
	if err != nil {
		return err
	}
	if !ok {
		return errIndexRange
	}
	l.Set(index, c.Args[3])
	c.notify(listEvent, "lset", c.Args[1])
	c.changed(c.Args[1])
	c.OK()
	return nil
}

func linsert(c *Context) error {
	after := resp.Is(c.Args[2], "after")
	if !after && !resp.Is(c.Args[2], "before") {
		return resp.ErrSyntax
	}
	l, err := edit[*list.List](c, c.Args[1])
	if l == nil {
		c.Int(0)
		return err
	}
	index := -1
	for index = range l.Find(c.Args[3], list.Left, l.Len()) {
		break
	}
	if index < 0 {
		c.Int(-1)
		return nil
	}
	if after {
		index++
	}
	l.Insert(index, c.Args[4])
	l.SetArrival(index, 1, c.getArrival(), c.getRunLimit(l))
	c.recordChange(c.Args[1], 1, 0, l.Len())
	c.notify(listEvent, "linsert", c.Args[1])
	c.journalListInsert(c.Args[1], index, c.Args[4])
	c.Len(l.Len())
	c.changed(c.Args[1])
	return nil
}

func lrem(c *Context) error {
	count, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if count == math.MinInt64 {
		return errUnnegatable
	}
	l, err := edit[*list.List](c, c.Args[1])
	if l == nil {
		c.Int(0)
		return err
	}
	from := list.Left
	if count < 0 {
		from, count = list.Right, -count
	} else if count == 0 {
		count = math.MaxInt
	}
	indexes := c.indexes[:0]
	for index := range l.Find(c.Args[3], from, l.Len()) {
		if indexes = append(indexes, index); int64(len(indexes)) == count {
			break
		}
	}
	if from == list.Right {
		slices.Reverse(indexes)
	}
	if len(indexes) > 0 {
		l.RemoveAt(indexes)
		c.recordChange(c.Args[1], 0, len(indexes), l.Len())
		c.notify(listEvent, "lrem", c.Args[1])
		c.journalListRemove(c.Args[1], indexes)
		c.changed(c.Args[1])
	}
	if cap(indexes) <= maxKeptIndexCount {
		c.indexes = indexes
	}
	c.Len(len(indexes))
	return nil
}

func ltrim(c *Context) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	l, err := edit[*list.List](c, c.Args[1])
	if l != nil {
		from, to := r.within(l.Len())
		c.recordChange(c.Args[1], 0, l.Len()-(to-from), to-from)
		l.Drop(list.Right, l.Len()-to)
		l.Drop(list.Left, from)
		c.notify(listEvent, "ltrim", c.Args[1])
		c.changed(c.Args[1]) // as in Redis, WATCH trips even if nothing went
	}
	c.OK()
	return err
}
