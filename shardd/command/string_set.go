package command

import "sluice/wire/resp"

func init() {
	register(map[string]Handler{
		"set":    setString,
		"setnx":  setnx,
		"setex":  func(c *Context) error { return setExpiring(c, inSeconds, "setex") },
		"psetex": func(c *Context) error { return setExpiring(c, inMillis, "psetex") },
		"getset": func(c *Context) error { return setWith(c, setOptions{get: true}, 0) },
		"getex":  getex,
		"mset":   mset,
		"msetnx": msetnx,
	})
}

// setOptions are the options of SET and GETEX.
type setOptions struct {
	nx, xx, get bool
	expiry      string // the option that says what becomes of the expiry, if any
	form        timeForm
	time        []byte // its argument, if form is not 0
	comparison  comparison
	operand     []byte
}

var expiryOptions = [...]struct {
	word string
	form timeForm
}{{"ex", inSeconds}, {"px", inMillis}, {"exat", atSeconds}, {"pxat", atMillis}, {"keepttl", 0}, {"persist", 0}}

func parseSetOptions(args [][]byte) (o setOptions, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch {
		case resp.Is(args[0], "nx") && !o.xx:
			o.nx = true
		case resp.Is(args[0], "xx") && !o.nx:
			o.xx = true
		case resp.Is(args[0], "get"):
			o.get = true
		case o.takeExpiry(args[0]):
			if o.form == 0 {
				continue
			}
			if len(args) < 2 {
				return o, resp.ErrSyntax
			}
			o.time, args = args[1], args[1:]
		case len(args) > 1 && o.takeComparison(args[0]):
			o.operand, args = args[1], args[1:]
		default:
			return o, resp.ErrSyntax
		}
	}
	return o, nil
}

// takeExpiry accepts an option about the expiry, unless a different one came before.
func (o *setOptions) takeExpiry(arg []byte) bool {
	for _, option := range &expiryOptions {
		if resp.Is(arg, option.word) && (o.expiry == "" || o.expiry == option.word) {
			o.expiry, o.form = option.word, option.form
			return true
		}
	}
	return false
}

// takeComparison accepts IFEQ or one of its family, unless a different condition came before. Redis allows NX or XX after it.
func (o *setOptions) takeComparison(arg []byte) bool {
	previous := o.comparison
	o.comparison = parseComparison(arg)
	return o.comparison.isSet && !o.nx && !o.xx && (!previous.isSet || previous == o.comparison)
}

// expires returns the time that the options give, or 0 if they give none.
func (o *setOptions) expires(now int64, name string) (int64, error) {
	if o.form == 0 {
		return 0, nil
	}
	n, err := parseInt(o.time)
	if err != nil {
		return 0, err
	}
	at, ok := o.form.resolve(n, now)
	if !ok || n <= 0 {
		return 0, errExpireTime(name)
	}
	return at, nil
}

func setString(c *Context) error {
	if len(c.Args) == 3 {
		c.storeString(c.Args[1], c.Args[2], 0, "set")
		c.OK()
		return nil
	}
	o, err := parseSetOptions(c.Args[3:])
	if err != nil || o.expiry == "persist" {
		return resp.ErrSyntax
	}
	expires, err := o.expires(c.Now, "set")
	if err != nil {
		return err
	}
	return setWith(c, o, expires)
}

func setWith(c *Context, o setOptions, expires int64) error {
	key := c.Args[1]
	if o.get {
		if err := get(c); err != nil {
			return err
		}
	}
	allowed := true
	if keep := o.expiry == "keepttl"; keep || o.nx || o.xx {
		old, found := c.Slot.Get(key)
		if allowed = (found && !o.nx) || (!found && !o.xx); keep {
			expires = old.Expires
		}
	}
	if allowed && o.comparison.isSet {
		old, err := c.stringAt(key)
		if err == nil {
			allowed, err = o.comparison.evaluate(old, o.operand)
		}
		if err != nil {
			return err
		}
	}
	if allowed {
		c.storeString(key, c.Args[2], expires, "set")
		if o.form != 0 {
			c.notify(genericEvent, "expire", key)
		}
	}
	switch {
	case o.get:
	case allowed:
		c.OK()
	default:
		c.Null()
	}
	return nil
}

func setnx(c *Context) error {
	found := c.has(c.Args[1])
	if !found {
		c.storeString(c.Args[1], c.Args[2], 0, "set")
	}
	c.Flag(!found)
	return nil
}

func setExpiring(c *Context, form timeForm, name string) error {
	o := setOptions{form: form, time: c.Args[2]}
	expires, err := o.expires(c.Now, name)
	if err != nil {
		return err
	}
	c.storeString(c.Args[1], c.Args[3], expires, "set")
	c.notify(genericEvent, "expire", c.Args[1])
	c.OK()
	return nil
}

func getex(c *Context) error {
	key := c.Args[1]
	o, err := parseSetOptions(c.Args[2:])
	if err != nil || o.nx || o.xx || o.get || o.comparison.isSet || o.expiry == "keepttl" {
		return resp.ErrSyntax
	}
	s, err := c.readString(key)
	if c.bulkOrNull(s); !s.found() {
		return err
	}
	expires, err := o.expires(c.Now, "getex")
	if expires != 0 {
		c.expireAt(key, expires)
	} else if o.expiry == "persist" && s.expires != 0 {
		c.setExpiry(key, 0)
	}
	return err
}

func mset(c *Context) error {
	if len(c.Args)%2 == 0 {
		return resp.ArityError("mset")
	}
	storePairs(c)
	c.OK()
	return nil
}

func msetnx(c *Context) error {
	if len(c.Args)%2 == 0 {
		return resp.ArityError("msetnx")
	}
	for i := 1; i < len(c.Args); i += 2 {
		if c.has(c.Args[i]) {
			c.Flag(false)
			return nil
		}
	}
	storePairs(c)
	c.Flag(true)
	return nil
}

func storePairs(c *Context) {
	for i := 1; i < len(c.Args); i += 2 {
		c.warm(c.Args[1:], i-1, 2)
		c.storeString(c.Args[i], c.Args[i+1], 0, "set")
	}
}
