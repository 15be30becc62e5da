package command

import (
	"bytes"

	"sluice/router/slot"
	"sluice/wire/resp"
)

const (
	errSortBySlot  resp.Error = "ERR BY option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
	errSortGetSlot resp.Error = "ERR GET option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
	errSortByACL   resp.Error = "ERR BY option of SORT denied due to insufficient ACL permissions."
	errSortGetACL  resp.Error = "ERR GET option of SORT denied due to insufficient ACL permissions."
)

type sortOptions struct {
	isConfinedToNamedKeys bool // by ACL rules

	descending, alpha bool
	offset, count     int64

	by       sortPattern
	weighed  bool // by it
	unsorted bool // some BY had no star
	gets     []sortPattern

	storing     bool
	destination []byte
}

// A sortPattern is "#" for the element itself, or before*after->field.
type sortPattern struct {
	self, hasStar bool
	before, after []byte
	field         []byte // nil for a string key
}

func (o *sortOptions) parse(args [][]byte, mayStore bool, slot slot.ID) (err error) {
	o.count = -1
	for len(args) > 0 && err == nil {
		var used int
		switch option := args[0]; {
		case resp.Is(option, "asc"), resp.Is(option, "desc"):
			used, o.descending = 1, resp.Is(option, "desc")
		case resp.Is(option, "alpha"):
			used, o.alpha = 1, true
		case resp.Is(option, "limit") && len(args) > 2:
			used, err = 3, o.parseLimit(args[1], args[2])
		case resp.Is(option, "store") && len(args) > 1 && mayStore:
			used, o.storing, o.destination = 2, true, args[1]
		case resp.Is(option, "by") && len(args) > 1:
			used, err = 2, o.parseBy(args[1], slot)
		case resp.Is(option, "get") && len(args) > 1:
			used, err = 2, o.parseGet(args[1], slot)
		default:
			return resp.ErrSyntax
		}
		args = args[used:]
	}
	return err
}

func (o *sortOptions) parseLimit(offset, count []byte) (err error) {
	if o.offset, err = parseInt(offset); err == nil {
		o.count, err = parseInt(count)
	}
	return err
}

func (o *sortOptions) parseBy(arg []byte, slot slot.ID) error {
	o.by, o.weighed = parseSortPattern(arg), true
	switch {
	case !o.by.hasStar:
		o.unsorted = true
	case o.isConfinedToNamedKeys:
		return errSortByACL
	case !staysIn(slot, arg):
		return errSortBySlot
	}
	return nil
}

func (o *sortOptions) parseGet(arg []byte, slot slot.ID) error {
	if o.isConfinedToNamedKeys {
		return errSortGetACL
	}
	p := parseSortPattern(arg)
	if p.hasStar && !staysIn(slot, arg) {
		return errSortGetSlot
	}
	o.gets = append(o.gets, p)
	return nil
}

// window applies LIMIT to n elements.
func (o *sortOptions) window(n int) (from, to int) {
	from = int(min(max(o.offset, 0), int64(n)))
	if o.count < 0 {
		return from, n
	}
	return from, from + int(min(o.count, int64(n-from)))
}

// parseSortPattern, like Redis, looks for the marks only before a NUL.
func parseSortPattern(arg []byte) sortPattern {
	marked := resp.BeforeNUL(arg)
	star := bytes.IndexByte(marked, '*')
	if star < 0 {
		return sortPattern{self: string(marked) == "#"}
	}
	p := sortPattern{hasStar: true, before: arg[:star], after: arg[star+1:]}
	if arrow := bytes.Index(marked[star+1:], []byte("->")); arrow >= 0 && star+1+arrow+2 < len(marked) {
		p.after, p.field = p.after[:arrow], p.after[arrow+2:]
	}
	return p
}

// staysIn reports whether every key that a pattern forms is in the slot: on
// database 0, its hash tag has to end before any wildcard.
func staysIn(slotID slot.ID, pattern []byte) bool {
	if slotID.Database() != 0 {
		return true
	}
	if wildcard := bytes.IndexAny(pattern, `*?[\`); wildcard >= 0 {
		pattern = pattern[:wildcard]
		if _, tag, _ := bytes.Cut(pattern, []byte("{")); bytes.IndexByte(tag, '}') <= 0 {
			return false
		}
	}
	return slot.ForKey(pattern) == slotID
}
