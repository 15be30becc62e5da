package command

import (
	"errors"
	"strconv"

	"sluice/shardd/store/hash"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"hset":         hset,
		"hmset":        hmset,
		"hsetnx":       hsetnx,
		"hdel":         func(c *Context) error { return removeMembers[*hash.Hash](c, hashEvent, "hdel") },
		"hincrby":      hincrby,
		"hincrbyfloat": hincrbyfloat,
		"hget":         onField((*Context).fieldValue),
		"hexists":      onField(func(c *Context, _ []byte, found bool) { c.Flag(found) }),
		"hstrlen":      onField(func(c *Context, val []byte, _ bool) { c.Len(len(val)) }),
		"hmget":        hmget,
		"hlen":         countMembers[*hash.Hash],
		"hgetall":      func(c *Context) error { return listFields(c, true, true) },
		"hkeys":        func(c *Context) error { return listFields(c, true, false) },
		"hvals":        func(c *Context) error { return listFields(c, false, true) },
		"hrandfield":   func(c *Context) error { return sampleMembers[*hash.Hash](c, "withvalues") },
		"hscan":        func(c *Context) error { return scanMembers[*hash.Hash](c, true) },
	})
}

func hset(c *Context) error {
	added, err := setFields(c, "hset")
	c.Len(added)
	return err
}

func hmset(c *Context) error {
	_, err := setFields(c, "hmset")
	c.OK()
	return err
}

func setFields(c *Context, name string) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, resp.ArityError(name)
	}
	h, err := editOrCreate(c, c.Args[1], hash.New)
	if err != nil {
		return 0, err
	}
	added = h.SetAll(c.Args[2:])
	for i := 2; i < len(c.Args); i += 2 {
		h.ClearExpiry(c.Args[i])
	}
	c.notify(hashEvent, "hset", c.Args[1])
	c.changed(c.Args[1])
	return added, nil
}

// fieldOf returns a field of a hash that may be nil.
func fieldOf(h *hash.Hash, field []byte) (val []byte, found bool) {
	if h == nil {
		return nil, false
	}
	return h.Get(field)
}

// editField returns the field that the command names. It creates the hash if
// there is none, so the caller must go on to setField if it is not found.
func editField(c *Context) (h *hash.Hash, val []byte, found bool, err error) {
	h, err = editOrCreate(c, c.Args[1], hash.New)
	val, found = fieldOf(h, c.Args[2])
	return h, val, found, err
}

func setField(c *Context, h *hash.Hash, val []byte, event string) {
	h.Set(c.Args[2], val)
	c.notify(hashEvent, event, c.Args[1])
	c.changed(c.Args[1])
}

func hsetnx(c *Context) error {
	h, _, found, err := editField(c)
	if err != nil {
		return err
	}
	if !found {
		setField(c, h, c.Args[3], "hset")
	}
	c.Flag(!found)
	return nil
}

func hincrby(c *Context) error {
	by, err := parseInt(c.Args[3])
	if err != nil {
		return err
	}
	h, val, found, err := editField(c)
	if err != nil {
		return err
	}
	n, ok := resp.ParseInt(val)
	if found && !ok {
		return resp.Error("ERR hash value is not an integer")
	}
	sum := n + by
	if (sum < n) != (by < 0) {
		return errOverflow
	}
	var digits [20]byte
	setField(c, h, strconv.AppendInt(digits[:0], sum, 10), "hincrby")
	c.Int(sum)
	return nil
}

func hincrbyfloat(c *Context) error {
	if valid, finite := checkLongDouble(c.Args[3]); !valid {
		return errNotFloat
	} else if !finite {
		return resp.Error("ERR value is NaN or Infinity")
	}
	h, val, found, err := editField(c)
	if err != nil {
		return err
	}
	if !found {
		val = []byte("0")
	}
	var digits [48]byte
	sum, err := appendLongSum(digits[:0], val, c.Args[3])
	if errors.Is(err, errNotFloat) {
		return resp.Error("ERR hash value is not a float")
	} else if err != nil {
		return err
	}
	setField(c, h, sum, "hincrbyfloat")
	c.Bulk(sum)
	return nil
}

// onField makes a handler that reads one field.
func onField(reply func(c *Context, val []byte, found bool)) Handler {
	return func(c *Context) error {
		h, err := read[*hash.Hash](c, c.Args[1])
		val, found := fieldOf(h, c.Args[2])
		reply(c, val, found)
		return err
	}
}

func (c *Context) fieldValue(val []byte, found bool) {
	if found {
		c.Bulk(val)
	} else {
		c.Null()
	}
}

func hmget(c *Context) error {
	h, err := read[*hash.Hash](c, c.Args[1])
	if err != nil {
		return err
	}
	return c.gather(len(c.Args)-2, func(i int) ([]byte, bool) { return fieldOf(h, c.Args[2+i]) })
}

func listFields(c *Context, names, values bool) error {
	h, err := read[*hash.Hash](c, c.Args[1])
	if names && values {
		c.Map(lenOrZero(h))
	} else {
		c.Array(lenOrZero(h))
	}
	if h == nil {
		return err
	}
	for field, val := range h.Pairs {
		if names {
			c.Bulk(field)
		}
		if values {
			c.Bulk(val)
		}
	}
	return nil
}
