package command

import (
	"sluice/router/command"
	"sluice/shardd/store/fields"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

// What the commands on hashes and on sets have in common. A hash's members are its fields.

// A tabular value is a pointer to a hash or a set.
type tabular interface {
	collection
	Fields() *fields.Table
	Delete(member []byte) bool
}

// tableOf returns the table of a hash or a set, or nil if that is nil.
func tableOf[T tabular](v T, err error) (*fields.Table, error) {
	var none T
	if v == none {
		return nil, err
	}
	return v.Fields(), err
}

// A collection is a pointer to a value, and is nil where there is no key.
type collection interface {
	comparable
	value.Value
}

func lenOrZero[T collection](v T) int {
	var none T
	if v == none {
		return 0
	}
	return v.Len()
}

func countMembers[T collection](c *Context) error {
	v, err := read[T](c, c.Args[1])
	c.Len(lenOrZero(v))
	return err
}

func removeMembers[T tabular](c *Context, class command.EventClasses, event string) error {
	v, err := edit[T](c, c.Args[1])
	if lenOrZero(v) == 0 {
		c.Int(0)
		return err
	}
	removed := 0
	for _, member := range c.Args[2:] {
		if v.Delete(member) {
			removed++
		}
	}
	if removed > 0 {
		c.notify(class, event, c.Args[1])
		c.changed(c.Args[1])
	}
	c.Len(removed)
	return nil
}

func scanMembers[T tabular](c *Context, hasValues bool) error {
	cursor, err := parseCursor(c.Args[2])
	if err != nil {
		return err
	}
	mark, n := c.Mark(), 0
	t, err := tableOf(read[T](c, c.Args[1]))
	if t == nil {
		c.scanReply(mark, 0, 0)
		return err
	}
	o, err := parseScanOptions(c)
	if err != nil {
		return err
	}
	next := t.Scan(uint32(cursor), o.count, func(member, val []byte) {
		if !o.pattern.matches(member) {
			return
		}
		c.Bulk(member)
		n++
		if hasValues && !o.noValues {
			c.Bulk(val)
			n++
		}
	})
	c.scanReply(mark, n, uint64(next))
	return nil
}

// sampleMembers is HRANDFIELD, whose word asks for the values too, and SRANDMEMBER, which has none.
func sampleMembers[T tabular](c *Context, word string) error {
	if len(c.Args) == 2 {
		return anyMember[T](c)
	}
	count, withValues, err := parseSample(c.Args[2:], word)
	if err != nil {
		return err
	}
	t, err := tableOf(read[T](c, c.Args[1]))
	if t == nil || count == 0 {
		c.Array(0)
		return err
	}
	n := sampleSize(count, t.Len())
	if withValues && c.Proto != resp.RESP3 {
		n *= 2
	}
	c.Array(n)
	return population[[]byte]{t.Len(), t.Random, t.Pairs}.writeSample(c, count, func(member, val []byte) {
		if withValues && c.Proto == resp.RESP3 {
			c.Array(2)
		}
		c.Bulk(member)
		if withValues {
			c.Bulk(val)
		}
	})
}

func anyMember[T tabular](c *Context) error {
	t, err := tableOf(read[T](c, c.Args[1]))
	if t == nil {
		c.Null()
		return err
	}
	member, _ := t.Random(c.Rand)
	c.Bulk(member)
	return nil
}
