package command

import (
	"bytes"

	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

// A rangeKind says what the ends of a range of a sorted set are.
type rangeKind uint8

const (
	byRank rangeKind = iota
	byScore
	byLex
)

// A zsetRange is the two ends that ZRANGE and its like are given.
type zsetRange struct {
	kind      rangeKind
	reverse   bool
	ranks     indexRange
	low, high bound
}

// A bound is one end of a range of scores or of members.
type bound struct {
	score     float64
	member    []byte
	extreme   byte // '-' is before every member, and '+' after
	exclusive bool
}

// parse takes the ends in the order in which the range is walked.
func (r *zsetRange) parse(first, last []byte) (err error) {
	if r.kind == byRank {
		r.ranks, err = parseIndexRange(first, last)
		return err
	}
	if r.reverse {
		first, last = last, first
	}
	if r.kind == byScore && (!r.low.parseScore(first) || !r.high.parseScore(last)) {
		return resp.Error("ERR min or max is not a float")
	}
	if r.kind == byLex && (!r.low.parseMember(first) || !r.high.parseMember(last)) {
		return resp.Error("ERR min or max not valid string range item")
	}
	return nil
}

func (b *bound) parseScore(arg []byte) (ok bool) {
	arg, b.exclusive = bytes.CutPrefix(arg, []byte("("))
	b.score, ok = resp.ParseBound(arg)
	return ok
}

func (b *bound) parseMember(arg []byte) bool {
	if len(arg) == 0 {
		return false
	}
	if arg[0] == '-' || arg[0] == '+' {
		b.extreme = arg[0]
		return len(arg) == 1 || arg[1] == 0
	}
	b.member, b.exclusive = arg[1:], arg[0] == '('
	return b.exclusive || arg[0] == '['
}

// within returns the half-open range of ranks that the range covers.
func (r *zsetRange) within(z *zset.Set) (from, to int) { return r.after(z, 0) }

// after is within, for a range of scores or members less its first skip members.
func (r *zsetRange) after(z *zset.Set, skip int) (from, to int) {
	switch {
	case r.kind == byRank && r.reverse:
		from, to = r.ranks.within(z.Len())
		return z.Len() - to, z.Len() - from
	case r.kind == byRank:
		return r.ranks.within(z.Len())
	case r.kind == byScore:
		from, to = z.CountScores(r.low.score, r.low.exclusive), z.CountScores(r.high.score, !r.high.exclusive)
	case !r.meetsMembers(z):
		return 0, 0
	case !z.Wide():
		return r.walkMembers(z, skip)
	default:
		from, to = r.low.countMembers(z, r.low.exclusive), r.high.countMembers(z, !r.high.exclusive)
	}
	if r.reverse {
		return from, max(from, to-skip)
	}
	return min(from+skip, to), to
}

// meetsMembers reports whether the range is neither after the last member nor before the first.
func (r *zsetRange) meetsMembers(z *zset.Set) bool {
	first, _ := z.At(0)
	last, _ := z.At(z.Len() - 1)
	return r.low.admits(last, above) && r.high.admits(first, below)
}

// walkMembers finds a range of members one by one. Where scores differ, so that
// members are out of order, this picks the ones that Redis does in a small set.
func (r *zsetRange) walkMembers(z *zset.Set, skip int) (from, to int) {
	near, far, side := &r.low, &r.high, above
	if r.reverse {
		near, far, side = far, near, below
	}
	started := false
	for member := range z.Range(0, z.Len(), r.reverse) {
		if !started && !near.admits(member, side) {
			from, to = from+1, to+1
			continue
		}
		if (!started || skip == 0) && !far.admits(member, -side) {
			break
		}
		if started, to = true, to+1; skip > 0 {
			from, skip = from+1, skip-1
		}
	}
	if r.reverse {
		return z.Len() - to, z.Len() - from
	}
	return from, to
}

// The sides of a bound.
const (
	below = -1
	above = 1
)

// admits reports whether a member is on the given side of the bound.
func (b *bound) admits(member []byte, side int) bool {
	if b.extreme != 0 {
		return (b.extreme == '-') == (side == above)
	}
	order := bytes.Compare(member, b.member)
	return order == side || (order == 0 && !b.exclusive)
}

func (b *bound) countMembers(z *zset.Set, inclusive bool) int {
	switch b.extreme {
	case '-':
		return 0
	case '+':
		return z.Len()
	}
	return z.CountMembers(b.member, inclusive)
}
