package command

import (
	"sluice/shardd/store/set"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"sadd":        sadd,
		"srem":        func(c *Context) error { return removeMembers[*set.Set](c, setEvent, "srem") },
		"smove":       smove,
		"spop":        spop,
		"scard":       countMembers[*set.Set],
		"sismember":   sismember,
		"smismember":  smismember,
		"smembers":    smembers,
		"srandmember": func(c *Context) error { return sampleMembers[*set.Set](c, "") },
		"sscan":       func(c *Context) error { return scanMembers[*set.Set](c, false) },
	})
}

func sadd(c *Context) error {
	s, err := editOrCreate(c, c.Args[1], set.New)
	if err != nil {
		return err
	}
	wasPacked := s.Packed()
	added := s.AddAll(c.Args[2:])
	if added > 0 {
		c.notify(setEvent, "sadd", c.Args[1])
		c.changed(c.Args[1])
	}
	c.Dirty = c.Dirty || wasPacked != s.Packed()
	c.Len(added)
	return nil
}

func smove(c *Context) error {
	from, to, member := c.Args[1], c.Args[2], c.Args[3]
	source, err := edit[*set.Set](c, from)
	if source == nil {
		c.Int(0)
		return err
	}
	target, err := edit[*set.Set](c, to)
	if err != nil {
		return err
	}
	found := source.Has(member)
	c.Flag(found)
	if !found || source == target {
		return nil
	}
	source.Delete(member)
	c.notify(setEvent, "srem", from)
	c.changed(from)
	if target == nil {
		target = set.New()
		c.Slot.SetValue(to, target, 0)
	}
	if target.Add(member) {
		c.notify(setEvent, "sadd", to)
		c.changed(to)
	}
	return nil
}

func spop(c *Context) error {
	key, counted := c.Args[1], len(c.Args) > 2
	if len(c.Args) > 3 {
		return resp.ErrSyntax
	}
	count, err := parsePopCount(c.Args[2:])
	if err != nil {
		return err
	}
	s, err := edit[*set.Set](c, key)
	switch {
	case s == nil && !counted:
		c.Null()
	case s == nil || count == 0:
		c.Set(0)
	case counted && count >= s.Len():
		popAllMembers(c, s)
	case counted:
		c.Set(count)
		fallthrough
	default:
		popMembers(c, s, count)
	}
	return err
}

// popAllMembers replies in the order that SUNION would, as Redis does.
func popAllMembers(c *Context, s *set.Set) {
	if s.Packed() {
		s = setUnion([]*set.Set{s})
		defer s.Release()
	}
	c.setMembers(s)
	c.notify(setEvent, "spop", c.Args[1])
	c.deleteKey(c.Args[1])
}

// popMembers takes members by chance, and journals their removal.
func popMembers(c *Context, s *set.Set, count int) {
	mark := c.Mark()
	for range count {
		member, _ := s.Random(c.Rand)
		c.Bulk(member)
		s.Delete(member)
	}
	c.journalAs("SREM", c.Args[1], count, c.Buf[mark:])
	c.notify(setEvent, "spop", c.Args[1])
	c.changed(c.Args[1])
}

func sismember(c *Context) error {
	s, err := read[*set.Set](c, c.Args[1])
	c.Flag(s.Has(c.Args[2]))
	return err
}

func smismember(c *Context) error {
	s, err := read[*set.Set](c, c.Args[1])
	c.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Flag(s.Has(member))
	}
	return err
}

func smembers(c *Context) error {
	s, err := read[*set.Set](c, c.Args[1])
	c.setMembers(s)
	return err
}

// setMembers writes a set, which may be nil.
func (c *Context) setMembers(s *set.Set) {
	c.Set(lenOrZero(s))
	for member := range s.All() {
		c.Bulk(member)
	}
}
