package command

import (
	"math"

	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"expire":      func(c *Context) error { return expireKey(c, inSeconds, "expire") },
		"pexpire":     func(c *Context) error { return expireKey(c, inMillis, "pexpire") },
		"expireat":    func(c *Context) error { return expireKey(c, atSeconds, "expireat") },
		"pexpireat":   func(c *Context) error { return expireKey(c, atMillis, "pexpireat") },
		"ttl":         func(c *Context) error { return tellExpiry(c, inSeconds) },
		"pttl":        func(c *Context) error { return tellExpiry(c, inMillis) },
		"expiretime":  func(c *Context) error { return tellExpiry(c, atSeconds) },
		"pexpiretime": func(c *Context) error { return tellExpiry(c, atMillis) },
		"persist":     persist,
	})
}

// A timeForm is a way to write a time as a number.
type timeForm uint8

const (
	inSeconds timeForm = iota + 1
	inMillis
	atSeconds
	atMillis
)

func (f timeForm) seconds() bool { return f == inSeconds || f == atSeconds }

func (f timeForm) origin(now int64) int64 {
	if f == inSeconds || f == inMillis {
		return now
	}
	return 0
}

// resolve returns a number as Unix milliseconds, unless that overflows.
func (f timeForm) resolve(n, now int64) (at int64, ok bool) {
	if f.seconds() {
		if n > math.MaxInt64/1000 || n < math.MinInt64/1000 {
			return 0, false
		}
		n *= 1000
	}
	return n + f.origin(now), n <= math.MaxInt64-f.origin(now)
}

func errExpireTime(name string) error {
	return resp.Error("ERR invalid expire time in '" + name + "' command")
}

func (c *Context) setExpiry(key []byte, expires int64) {
	c.Slot.SetExpiry(key, expires)
	if expires == 0 {
		c.notify(genericEvent, "persist", key)
	} else {
		c.notify(genericEvent, "expire", key)
	}
	c.replaced(key)
}

// isDue reports whether a command that sets this expiry must delete at once.
func (c *Context) isDue(expires int64) bool {
	return expires <= c.Now && (expires <= 0 || !c.Slot.IsFollowing())
}

// expireAt sets a key's expiry, or deletes it if that time has come.
func (c *Context) expireAt(key []byte, at int64) {
	if c.isDue(at) {
		c.deleteKey(key)
	} else {
		c.setExpiry(key, at)
	}
}

type expireCondition struct{ nx, xx, gt, lt bool }

// set reports whether arg is a condition.
func (when *expireCondition) set(arg []byte) bool {
	switch {
	case resp.Is(arg, "nx"):
		when.nx = true
	case resp.Is(arg, "xx"):
		when.xx = true
	case resp.Is(arg, "gt"):
		when.gt = true
	case resp.Is(arg, "lt"):
		when.lt = true
	default:
		return false
	}
	return true
}

func parseExpireCondition(args [][]byte) (when expireCondition, err error) {
	for _, arg := range args {
		if !when.set(arg) {
			return when, resp.Error("ERR Unsupported option " + string(resp.BeforeNUL(arg)))
		}
	}
	if when.nx && (when.xx || when.gt || when.lt) {
		return when, resp.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.gt && when.lt {
		return when, resp.Error("ERR GT and LT options at the same time are not compatible")
	}
	return when, nil
}

func (when expireCondition) allows(old, at int64) bool {
	if old == 0 { // which is later than any time
		return !when.xx && !when.gt
	}
	return !when.nx && (!when.gt || at > old) && (!when.lt || at < old)
}

func expireKey(c *Context, form timeForm, name string) error {
	when, err := parseExpireCondition(c.Args[3:])
	if err != nil {
		return err
	}
	n, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	at, ok := form.resolve(n, c.Now)
	if !ok {
		return errExpireTime(name)
	}
	item, ok := c.Slot.Get(c.Args[1])
	if ok = ok && when.allows(item.Expires, at); ok {
		c.expireAt(c.Args[1], at)
	}
	c.Flag(ok)
	return nil
}

func tellExpiry(c *Context, form timeForm) error {
	item, found := c.find(c.Args[1])
	switch millis := max(0, item.Expires-form.origin(c.Now)); {
	case !found:
		c.Int(-2)
	case item.Expires == 0:
		c.Int(-1)
	case form.seconds():
		c.Int(millis/1000 + millis%1000/500)
	default:
		c.Int(millis)
	}
	return nil
}

func persist(c *Context) error {
	item, _ := c.Slot.Get(c.Args[1])
	if item.Expires != 0 {
		c.setExpiry(c.Args[1], 0)
	}
	c.Flag(item.Expires != 0)
	return nil
}
