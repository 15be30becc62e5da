package command

import (
	"math"
	"strconv"

	"sluice/shardd/store"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"get":         get,
		"getdel":      getdel,
		"mget":        mget,
		"strlen":      strlen,
		"getrange":    getrange,
		"substr":      getrange,
		"setrange":    setrange,
		"append":      appendString,
		"incr":        func(c *Context) error { return addToString(c, 1) },
		"decr":        func(c *Context) error { return addToString(c, -1) },
		"incrby":      incrby,
		"decrby":      decrby,
		"incrbyfloat": incrbyfloat,
	})
}

const errStringTooLong resp.Error = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// A stringKey is what a key holds that is missing or a string. With one more word it would not stay in registers.
type stringKey struct {
	bytes   []byte // nil if it is missing
	expires int64
}

func (s stringKey) found() bool { return s.bytes != nil }

func (c *Context) stringAt(key []byte) (stringKey, error) {
	str, expires, otherKind := c.Slot.GetString(key)
	if otherKind {
		return stringKey{}, ErrWrongType
	}
	return stringKey{str, expires}, nil
}

// readString is stringAt for a read, which counts as a hit or a miss.
func (c *Context) readString(key []byte) (stringKey, error) {
	s, err := c.stringAt(key)
	c.countRead(key, s.found() || err != nil)
	return s, err
}

func (c *Context) bulkOrNull(s stringKey) {
	if s.found() {
		c.Bulk(s.bytes)
	} else {
		c.Null()
	}
}

// replaced is changed for what the slot has accounted for already: anything but an edit to a collection.
func (c *Context) replaced(key []byte) {
	c.Dirty = true
	c.Touched = append(c.Touched, key)
	c.wake(key)
}

func (c *Context) storeString(key, str []byte, expires int64, event string) {
	c.Slot.SetString(key, str, expires)
	c.notify(stringEvent, event, key)
	c.replaced(key)
}

func get(c *Context) error {
	s, err := c.readString(c.Args[1])
	c.bulkOrNull(s)
	return err
}

func getdel(c *Context) error {
	s, err := c.readString(c.Args[1])
	if c.bulkOrNull(s); s.found() {
		c.deleteKey(c.Args[1])
	}
	return err
}

func mget(c *Context) error {
	keys := c.Args[1:]
	return c.gather(len(keys), func(i int) ([]byte, bool) {
		c.warm(keys, i, 1)
		s, _ := c.readString(keys[i]) // another kind reads as missing
		return s.bytes, s.found()
	})
}

func strlen(c *Context) error {
	s, err := c.readString(c.Args[1])
	c.Len(len(s.bytes))
	return err
}

// clamp is within for strings, where a stop before the beginning means the first item.
func (r indexRange) clamp(n int) (from, to int) {
	if r.stop < -int64(n) {
		r.stop = 0
	}
	return r.within(n)
}

// backwards reports a range that is empty at any length.
func (r indexRange) backwards() bool { return r.start < 0 && r.start > r.stop }

func getrange(c *Context) error {
	r, err := parseIndexRange(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	s, err := c.readString(c.Args[1])
	from, to := r.clamp(len(s.bytes))
	if r.backwards() {
		to = from
	}
	c.Bulk(s.bytes[from:to])
	return err
}

func setrange(c *Context) error {
	offset, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return resp.Error("ERR offset is out of range")
	}
	s, err := c.stringAt(c.Args[1])
	if err != nil || len(c.Args[3]) == 0 {
		c.Len(len(s.bytes))
		return err
	}
	return writeRange(c, c.Args[1], offset, c.Args[3], "setrange")
}

func appendString(c *Context) error {
	key, tail := c.Args[1], c.Args[2]
	s, err := c.stringAt(key)
	switch {
	case err != nil:
		return err
	case len(s.bytes) == 0:
		c.storeString(key, tail, s.expires, "append")
		c.Len(len(tail))
		return nil
	}
	return writeRange(c, key, int64(len(s.bytes)), tail, "append")
}

// writeRange writes over part of a string, and replies with its length.
func writeRange(c *Context, key []byte, offset int64, part []byte, event string) error {
	if offset > int64(store.MaxString-len(part)) {
		return errStringTooLong
	}
	str := c.Slot.EditString(key, int(offset), int(offset)+len(part))
	copy(str[offset:], part)
	c.notify(stringEvent, event, key)
	c.replaced(key)
	c.Len(len(str))
	return nil
}

func incrby(c *Context) error {
	by, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	return addToString(c, by)
}

func decrby(c *Context) error {
	by, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if by == math.MinInt64 {
		return resp.Error("ERR decrement would overflow")
	}
	return addToString(c, -by)
}

var zeroText = []byte("0")

// numberAt returns the string at a key, which is 0 if it is missing.
func numberAt(c *Context, key []byte) (stringKey, error) {
	s, err := c.stringAt(key)
	if !s.found() {
		s.bytes = zeroText
	}
	return s, err
}

func addToString(c *Context, by int64) error {
	s, err := numberAt(c, c.Args[1])
	if err != nil {
		return err
	}
	n, err := parseInt(s.bytes)
	if err != nil {
		return err
	}
	sum := n + by
	if (sum < n) != (by < 0) {
		return errOverflow
	}
	var digits [20]byte
	c.storeString(c.Args[1], strconv.AppendInt(digits[:0], sum, 10), s.expires, "incrby")
	c.Int(sum)
	return nil
}

func incrbyfloat(c *Context) error {
	s, err := numberAt(c, c.Args[1])
	if err != nil {
		return err
	}
	var digits [48]byte
	sum, err := appendLongSum(digits[:0], s.bytes, c.Args[2])
	if err != nil {
		return err
	}
	c.storeString(c.Args[1], sum, s.expires, "incrbyfloat")
	c.Bulk(sum)
	return nil
}
