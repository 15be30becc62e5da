package command

import (
	"math"
	"math/rand/v2"
	"strconv"

	"sluice/shardd/store/value"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"zadd":        func(c *Context) error { return zadd(c, zaddOptions{}) },
		"zincrby":     func(c *Context) error { return zadd(c, zaddOptions{incr: true}) },
		"zrem":        zrem,
		"zcard":       zcard,
		"zscore":      writeScores,
		"zmscore":     func(c *Context) error { c.Array(len(c.Args) - 2); return writeScores(c) },
		"zrank":       func(c *Context) error { return zrank(c, false, "zrank") },
		"zrevrank":    func(c *Context) error { return zrank(c, true, "zrevrank") },
		"zrandmember": zrandmember,
		"zscan":       zscan,
	})
}

type zaddOptions struct{ nx, xx, gt, lt, ch, incr bool }

// parse takes the options off the front of ZADD's arguments, and returns the scores and members.
func (o *zaddOptions) parse(args [][]byte) (pairs [][]byte, err error) {
	for len(args) > 0 && o.set(args[0]) {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		err = resp.ErrSyntax
	case o.nx && o.xx:
		err = resp.Error("ERR XX and NX options at the same time are not compatible")
	case (o.gt && o.lt) || (o.nx && (o.gt || o.lt)):
		err = resp.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.incr && len(args) > 2:
		err = resp.Error("ERR INCR option supports a single increment-element pair")
	}
	return args, err
}

func (o *zaddOptions) set(word []byte) bool {
	switch {
	case resp.Is(word, "nx"):
		o.nx = true
	case resp.Is(word, "xx"):
		o.xx = true
	case resp.Is(word, "gt"):
		o.gt = true
	case resp.Is(word, "lt"):
		o.lt = true
	case resp.Is(word, "ch"):
		o.ch = true
	case resp.Is(word, "incr"):
		o.incr = true
	default:
		return false
	}
	return true
}

// A zaddResult adds up what ZADD did.
type zaddResult struct {
	added, updated int
	accepted       bool    // the options let a member through,
	score          float64 // and this is its score
}

func zadd(c *Context, o zaddOptions) error {
	pairs, err := o.parse(c.Args[2:])
	if err != nil {
		return err
	}
	scores := make([]float64, 0, 16)
	for i := 0; i < len(pairs); i += 2 {
		score, err := parseFloat(pairs[i])
		if err != nil {
			return err
		}
		scores = append(scores, score)
	}
	return addScoredMembers(c, o, scores, pairs[1:], 2)
}

// addScoredMembers gives scores[i] to members[i*stride], and writes ZADD's reply.
func addScoredMembers(c *Context, o zaddOptions, scores []float64, members [][]byte, stride int) error {
	z, err := zsetToAddTo(c, o.xx)
	if z != nil && len(scores) > zset.MaxNarrowLen && !z.Wide() {
		z.Widen()
		c.Dirty = true // even if no member changes
	}
	var r zaddResult
	for i := 0; z != nil && err == nil && i < len(scores); i++ {
		err = r.add(z, o, members[i*stride], scores[i], c.getArrival())
	}
	if r.added > 0 {
		c.recordChange(c.Args[1], r.added, 0, z.Len())
	}
	if r.added+r.updated > 0 {
		event := "zadd"
		if o.incr {
			event = "zincr"
		}
		c.notify(sortedSetEvent, event, c.Args[1])
		c.changed(c.Args[1])
	}
	switch {
	case o.incr && r.accepted:
		c.Double(r.score)
	case o.incr:
		c.Null()
	case o.ch:
		c.Len(r.added + r.updated)
	default:
		c.Len(r.added)
	}
	return err
}

func zsetToAddTo(c *Context, mustExist bool) (*zset.Set, error) {
	if mustExist {
		return edit[*zset.Set](c, c.Args[1])
	}
	return editOrCreate(c, c.Args[1], zset.New)
}

func (r *zaddResult) add(z *zset.Set, o zaddOptions, member []byte, score float64, arrival value.Arrival) error {
	var spot zset.Spot
	if o.incr {
		spot = z.Find(member)
	} else {
		spot = z.FindFor(member, score)
	}
	if (spot.Found() && o.nx) || (!spot.Found() && o.xx) {
		return nil
	}
	if !spot.Found() {
		z.PutWithArrival(spot, member, score, arrival)
		r.added++
		r.accepted, r.score = true, score
		return nil
	}
	old := spot.Score()
	if o.incr {
		if score += old; math.IsNaN(score) {
			return resp.Error("ERR resulting score is not a number (NaN)")
		}
	}
	if (o.gt && score <= old) || (o.lt && score >= old) {
		return nil
	}
	if r.accepted, r.score = true, score; score != old {
		z.Put(spot, member, score)
		r.updated++
	}
	return nil
}

func zrem(c *Context) error {
	z, err := edit[*zset.Set](c, c.Args[1])
	removed := 0
	for _, member := range c.Args[2:] {
		if z != nil && z.Remove(member) {
			removed++
		}
	}
	if removed > 0 {
		c.recordChange(c.Args[1], 0, removed, z.Len())
		c.notify(sortedSetEvent, "zrem", c.Args[1])
		c.changed(c.Args[1])
	}
	c.Len(removed)
	return err
}

func zcard(c *Context) error {
	z, err := read[*zset.Set](c, c.Args[1])
	if z == nil {
		c.Int(0)
		return err
	}
	c.Len(z.Len())
	return nil
}

// findMember is Find on a set that may be missing.
func findMember(z *zset.Set, member []byte) zset.Spot {
	if z == nil {
		return zset.Spot{}
	}
	return z.Find(member)
}

func writeScores(c *Context) error {
	z, err := read[*zset.Set](c, c.Args[1])
	for _, member := range c.Args[2:] {
		if spot := findMember(z, member); spot.Found() {
			c.Double(spot.Score())
		} else {
			c.Null()
		}
	}
	return err
}

func zrank(c *Context, reverse bool, name string) error {
	withScore := len(c.Args) == 4
	if len(c.Args) > 4 {
		return resp.ArityError(name)
	}
	if withScore && !resp.Is(c.Args[3], "withscore") {
		return resp.ErrSyntax
	}
	z, err := read[*zset.Set](c, c.Args[1])
	spot := findMember(z, c.Args[2])
	if !spot.Found() {
		if withScore {
			c.NullArray()
		} else {
			c.Null()
		}
		return err
	}
	rank := spot.Rank()
	if reverse {
		rank = z.Len() - 1 - rank
	}
	if !withScore {
		c.Len(rank)
		return nil
	}
	c.Array(2)
	c.Len(rank)
	c.Double(spot.Score())
	return nil
}

// A scoreLayout says how a reply shows members' scores.
type scoreLayout uint8

const (
	noScores     scoreLayout = iota
	flatScores               // each after its member
	nestedScores             // each in an array with its member
)

// scoresIf returns the layout that WITHSCORES gives, or its absence.
func (c *Context) scoresIf(wanted bool) scoreLayout {
	switch {
	case !wanted:
		return noScores
	case c.Proto == resp.RESP3:
		return nestedScores
	}
	return flatScores
}

// elements returns the length of an array of n members.
func (l scoreLayout) elements(n int) int {
	if l == flatScores {
		return 2 * n
	}
	return n
}

func (l scoreLayout) write(c *Context, member []byte, score float64) {
	if l == nestedScores {
		c.Array(2)
	}
	if c.Bulk(member); l != noScores {
		c.Double(score)
	}
}

func zrandmember(c *Context) error {
	if len(c.Args) == 2 {
		z, err := read[*zset.Set](c, c.Args[1])
		if z == nil {
			c.Null()
			return err
		}
		member, _ := z.At(c.Rand.IntN(z.Len()))
		c.Bulk(member)
		return nil
	}
	count, withScores, err := parseSample(c.Args[2:], "withscores")
	if err != nil {
		return err
	}
	z, err := read[*zset.Set](c, c.Args[1])
	if z == nil {
		c.Array(0)
		return err
	}
	layout := c.scoresIf(withScores)
	c.Array(layout.elements(sampleSize(count, z.Len())))
	members := population[float64]{
		length: z.Len(),
		random: func(r *rand.Rand) ([]byte, float64) { return z.At(r.IntN(z.Len())) },
		all:    z.Range(0, z.Len(), true), // Redis lists a whole set backward
	}
	return members.writeSample(c, count, func(member []byte, score float64) { layout.write(c, member, score) })
}

func zscan(c *Context) error {
	cursor, err := parseCursor(c.Args[2])
	if err != nil {
		return err
	}
	z, err := read[*zset.Set](c, c.Args[1])
	if z == nil {
		c.scanReply(c.Mark(), 0, 0)
		return err
	}
	o, err := parseScanOptions(c)
	if err != nil {
		return err
	}
	mark, written := c.Mark(), 0
	next := z.Scan(uint32(cursor), o.count, func(member []byte, score float64) {
		if o.pattern.matches(member) {
			var digits [32]byte
			c.Bulk(member)
			c.Bulk(appendScannedScore(digits[:0], score, z.Wide()))
			written += 2
		}
	})
	c.scanReply(mark, written, uint64(next))
	return nil
}

// appendScannedScore prints a score for ZSCAN, where Redis uses %.17g if the set is wide.
func appendScannedScore(dst []byte, score float64, wide bool) []byte {
	if whole := score == math.Trunc(score) && math.Abs(score) < 1e15; wide && !whole && !math.IsInf(score, 0) {
		return strconv.AppendFloat(dst, score, 'g', 17, 64)
	}
	return resp.AppendFloat(dst, score)
}
