package command

import (
	"cmp"
	"slices"

	"sluice/shardd/store/fields"
	"sluice/shardd/store/set"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"sinter":      sinter,
		"sintercard":  sintercard,
		"sunion":      replyWithSet(setUnion),
		"sdiff":       replyWithSet(setDifference),
		"sinterstore": storeSet(setIntersection, "sinterstore"),
		"sunionstore": storeSet(setUnion, "sunionstore"),
		"sdiffstore":  storeSet(setDifference, "sdiffstore"),
	})
}

// A setOperation makes a new set of others, which may be nil and which it may reorder.
type setOperation func(sets []*set.Set) *set.Set

func readSets(c *Context, keys [][]byte) ([]*set.Set, error) {
	sets := make([]*set.Set, len(keys))
	for i, key := range keys {
		var err error
		if sets[i], err = read[*set.Set](c, key); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

func replyWithSet(operate setOperation) Handler {
	return func(c *Context) error {
		sets, err := readSets(c, c.Args[1:])
		if err != nil {
			return err
		}
		result := operate(sets)
		c.setMembers(result)
		result.Release()
		return nil
	}
}

func storeSet(operate setOperation, event string) Handler {
	return func(c *Context) error {
		sets, err := readSets(c, c.Args[2:])
		if err != nil {
			return err
		}
		return c.storeResult(c.Args[1], operate(sets), setEvent, event)
	}
}

func bySetSize(a, b *set.Set) int { return cmp.Compare(lenOrZero(a), lenOrZero(b)) }

// probes look the members of one set up in others, in the order of that set.
type probes []set.Probe

func probesFor(walked *set.Set, sets []*set.Set) probes {
	ps := make(probes, 0, len(sets))
	for _, s := range sets {
		if s != walked {
			ps = append(ps, s.ProbeFor(walked))
		}
	}
	return ps
}

// allSay reports whether all the sets have a member, or whether all lack it.
func (ps probes) allSay(has bool, member []byte) bool {
	for i := range ps {
		if ps[i].Has(member) != has {
			return false
		}
	}
	return true
}

// smallestFirst sorts the sets of an intersection, and returns the one to walk and the rest.
func smallestFirst(sets []*set.Set) (smallest *set.Set, others probes) {
	slices.SortStableFunc(sets, bySetSize)
	return sets[0], probesFor(sets[0], sets)
}

func setIntersection(sets []*set.Set) *set.Set {
	smallest, others := smallestFirst(sets)
	return smallest.Filter(func(member []byte) bool { return others.allSay(true, member) })
}

func setUnion(sets []*set.Set) *set.Set {
	union := set.New()
	// Where there is no order to keep, copying the largest set beats adding its members.
	largest := slices.MaxFunc(sets, bySetSize)
	if lenOrZero(largest) > fields.MaxPacked {
		union.Table = largest.Copy()
		sets = slices.DeleteFunc(sets, func(s *set.Set) bool { return s == largest })
	}
	for _, s := range sets {
		for member := range s.All() {
			union.Add(member)
		}
	}
	return union
}

// setDifference either looks each member of the first set up in the others, or
// removes the others' members from a copy of it, whichever is less work.
func setDifference(sets []*set.Set) *set.Set {
	first, others := sets[0], slices.DeleteFunc(sets[1:], func(s *set.Set) bool { return s == nil })
	if first == nil || slices.Contains(others, first) {
		return set.New()
	}
	lookups, removals := first.Len()*(1+len(others)), first.Len()
	for _, s := range others {
		removals += s.Len()
	}
	ps := probesFor(first, others)
	if !first.Packed() && lookups <= removals {
		return first.Filter(func(member []byte) bool { return ps.allSay(false, member) })
	}
	if first.Packed() {
		difference := set.New()
		for member := range first.All() {
			if ps.allSay(false, member) {
				difference.Add(member)
			}
		}
		return difference
	}
	difference := first.Clone().(*set.Set)
	for _, s := range others {
		for member := range s.All() {
			difference.Delete(member)
		}
	}
	return difference
}

func sinter(c *Context) error {
	sets, err := readSets(c, c.Args[1:])
	if err != nil {
		return err
	}
	smallest, others := smallestFirst(sets)
	mark, n := c.Mark(), 0
	for member := range smallest.All() {
		if others.allSay(true, member) {
			c.Bulk(member)
			n++
		}
	}
	c.SetAt(mark, n)
	return nil
}

func parseSintercard(args [][]byte) (keys [][]byte, limit int64, err error) {
	numKeys, err := parseAtLeast(args[0], 1, errNumKeys)
	if err != nil {
		return nil, 0, err
	}
	if args = args[1:]; numKeys > int64(len(args)) {
		return nil, 0, resp.ErrKeyCount
	}
	for options := args[numKeys:]; len(options) > 0 && err == nil; options = options[2:] {
		if len(options) < 2 || !resp.Is(options[0], "limit") {
			return nil, 0, resp.ErrSyntax
		}
		limit, err = parseAtLeast(options[1], 0, errNegativeLimit)
	}
	return args[:numKeys], limit, err
}

func sintercard(c *Context) error {
	keys, limit, err := parseSintercard(c.Args[1:])
	if err != nil {
		return err
	}
	sets, err := readSets(c, keys)
	if err != nil {
		return err
	}
	smallest, others := smallestFirst(sets)
	if size := int64(lenOrZero(smallest)); len(others) == 0 {
		c.Int(min(size, cmp.Or(limit, size)))
		return nil
	}
	var n int64
	for member := range smallest.All() {
		if others.allSay(true, member) {
			if n++; n == limit {
				break
			}
		}
	}
	c.Int(n)
	return nil
}
