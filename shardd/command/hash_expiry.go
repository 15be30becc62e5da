package command

import (
	"math"

	"sluice/shardd/store/hash"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"hexpire":      func(c *Context) error { return expireFields(c, inSeconds, "hexpire") },
		"hpexpire":     func(c *Context) error { return expireFields(c, inMillis, "hpexpire") },
		"hexpireat":    func(c *Context) error { return expireFields(c, atSeconds, "hexpireat") },
		"hpexpireat":   func(c *Context) error { return expireFields(c, atMillis, "hpexpireat") },
		"httl":         func(c *Context) error { return writeFieldExpiries(c, inSeconds) },
		"hpttl":        func(c *Context) error { return writeFieldExpiries(c, inMillis) },
		"hexpiretime":  func(c *Context) error { return writeFieldExpiries(c, atSeconds) },
		"hpexpiretime": func(c *Context) error { return writeFieldExpiries(c, atMillis) },
		"hpersist":     hpersist,
		"hgetdel":      hgetdel,
		"hgetex":       hgetex,
		"hsetex":       hsetex,
	})
}

// The result codes for each field.
const (
	fieldMissing     = -2
	fieldHasNoExpiry = -1
	fieldUnchanged   = 0
	fieldUpdated     = 1
	fieldDeleted     = 2
)

const errFieldCount resp.Error = "ERR Number of fields must be a positive integer"

// parseFieldList parses `FIELDS numfields field...`, which has at least two arguments and ends the command.
func parseFieldList(args [][]byte, errCount error) (fields [][]byte, err error) {
	if !resp.Is(args[0], "fields") {
		return nil, resp.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := parseAtLeast(args[1], 1, errCount)
	if err == nil && count != int64(len(args)-2) {
		err = resp.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	return args[2:], err
}

// openFieldList returns the hash, which may be nil, and the fields of `key FIELDS numfields field...`.
func openFieldList(c *Context, open func(*Context, []byte) (*hash.Hash, error)) (h *hash.Hash, fields [][]byte, err error) {
	if h, err = open(c, c.Args[1]); err == nil {
		fields, err = parseFieldList(c.Args[2:], errFieldCount)
	}
	return h, fields, err
}

func parseFieldExpiry(arg []byte, form timeForm, now int64, command string) (expires int64, err error) {
	n, err := parseNonNegative(arg, resp.Error("ERR invalid expire time, must be >= 0"))
	if err != nil {
		return 0, err
	}
	expires, ok := form.resolve(n, now)
	if !ok || expires > hash.MaxExpiry {
		return 0, errExpireTime(command)
	}
	return expires, nil
}

func hasField(h *hash.Hash, field []byte) bool {
	_, found := fieldOf(h, field)
	return found
}

// expireField sets the expiry of a field that exists, or deletes it if that time has come.
func expireField(c *Context, h *hash.Hash, field []byte, expires int64) (result int64) {
	if c.isDue(expires) {
		h.Delete(field)
		return fieldDeleted
	}
	h.SetExpiry(field, expires)
	return fieldUpdated
}

// nameExpiryEvent returns the event of expireField.
func nameExpiryEvent(expires, now int64) string {
	if expires <= now {
		return "hdel"
	}
	return "hexpire"
}

// updateFields replies with update's result code for each field that exists.
func updateFields(c *Context, h *hash.Hash, fields [][]byte, event string, update func(field []byte) (result int64)) {
	c.Array(len(fields))
	anyChanged := false
	for _, field := range fields {
		result := int64(fieldMissing)
		if hasField(h, field) {
			result = update(field)
		}
		c.Int(result)
		anyChanged = anyChanged || result > fieldUnchanged
	}
	if anyChanged {
		c.notify(hashEvent, event, c.Args[1])
		c.changed(c.Args[1])
	}
}

func expireFields(c *Context, form timeForm, command string) error {
	h, err := edit[*hash.Hash](c, c.Args[1])
	if err != nil {
		return err
	}
	expires, err := parseFieldExpiry(c.Args[2], form, c.Now, command)
	if err != nil {
		return err
	}
	var condition expireCondition
	args := c.Args[3:]
	if condition.set(args[0]) {
		args = args[1:]
	}
	fields, err := parseFieldList(args, resp.Error("ERR Parameter `numFields` should be greater than 0"))
	if err != nil {
		return err
	}
	updateFields(c, h, fields, nameExpiryEvent(expires, c.Now), func(field []byte) int64 {
		if condition != (expireCondition{}) && !condition.allows(h.GetExpiry(field), expires) {
			return fieldUnchanged
		}
		return expireField(c, h, field, expires)
	})
	return nil
}

func hpersist(c *Context) error {
	h, fields, err := openFieldList(c, edit[*hash.Hash])
	if err != nil {
		return err
	}
	updateFields(c, h, fields, "hpersist", func(field []byte) int64 {
		if h.ClearExpiry(field) {
			return fieldUpdated
		}
		return fieldHasNoExpiry
	})
	return nil
}

func writeFieldExpiries(c *Context, form timeForm) error {
	h, fields, err := openFieldList(c, read[*hash.Hash])
	c.Array(len(fields))
	for _, field := range fields {
		var expires int64
		if h != nil {
			expires = h.GetExpiry(field)
		}
		switch millis := expires - form.origin(c.Now); {
		case expires == 0 && hasField(h, field):
			c.Int(fieldHasNoExpiry)
		case expires <= c.Now:
			c.Int(fieldMissing)
		case form.seconds():
			c.Int((millis + 999) / 1000)
		default:
			c.Int(millis)
		}
	}
	return err
}

func hgetdel(c *Context) error {
	h, fields, err := openFieldList(c, edit[*hash.Hash])
	if err == nil {
		popFields(c, h, fields)
	}
	return err
}

// popFields replies with the values of fields, and deletes them.
func popFields(c *Context, h *hash.Hash, fields [][]byte) {
	c.Array(len(fields))
	anyDeleted := false
	for _, field := range fields {
		val, found := fieldOf(h, field)
		if c.fieldValue(val, found); found {
			anyDeleted = h.Delete(field)
		}
	}
	if anyDeleted {
		c.notify(hashEvent, "hdel", c.Args[1])
		c.changed(c.Args[1])
	}
}

// fieldOptions are the arguments of HGETEX or HSETEX, which come in any order.
type fieldOptions struct {
	fields    [][]byte // for HSETEX, fields and values in turn
	hasExpiry bool
	expires   int64
	hasNoTime bool // PERSIST for HGETEX, KEEPTTL for HSETEX
	fnx, fxx  bool
}

// A fieldSyntax is what distinguishes the arguments of HGETEX and HSETEX.
type fieldSyntax struct {
	command        string
	argsPerField   int
	noTimeOption   string
	errTwoExpiries resp.Error
}

var (
	hgetexSyntax = fieldSyntax{"hgetex", 1, "persist", "ERR Only one of EX, PX, EXAT, PXAT or PERSIST arguments can be specified"}
	hsetexSyntax = fieldSyntax{"hsetex", 2, "keepttl", "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified"}
)

func (o *fieldOptions) parse(c *Context, syntax *fieldSyntax) (err error) {
	var n int // of the arguments that an option takes
	for args := c.Args[2:]; len(args) > 0 && err == nil; args = args[n:] {
		var expiry setOptions
		switch n = 1; {
		case resp.Is(args[0], "fields"):
			n, err = o.parseFields(args, syntax)
		case expiry.takeExpiry(args[0]) && (expiry.form != 0 || expiry.expiry == syntax.noTimeOption):
			n, err = o.parseExpiry(args, expiry.form, c.Now, syntax)
		case syntax != &hsetexSyntax || (!resp.Is(args[0], "fnx") && !resp.Is(args[0], "fxx")):
			err = resp.Error("ERR unknown argument: " + string(resp.BeforeNUL(args[0])))
		case o.fnx || o.fxx:
			err = resp.Error("ERR Only one of FXX or FNX arguments can be specified")
		default:
			o.fnx, o.fxx = resp.Is(args[0], "fnx"), resp.Is(args[0], "fxx")
		}
	}
	if err == nil && o.fields == nil {
		return resp.Error("ERR missing FIELDS argument")
	}
	return err
}

func (o *fieldOptions) parseFields(args [][]byte, syntax *fieldSyntax) (n int, err error) {
	if o.fields != nil {
		return 0, resp.Error("ERR FIELDS keyword specified multiple times")
	}
	if len(args) < 2 {
		return 0, resp.ArityError(syntax.command)
	}
	switch count, ok := resp.ParseInt(args[1]); {
	case !ok || count < 1 || count > math.MaxInt32:
		return 0, resp.Error("ERR invalid number of fields")
	case int(count)*syntax.argsPerField > len(args)-2:
		return 0, resp.Error("ERR wrong number of arguments")
	default:
		o.fields = args[2:][:int(count)*syntax.argsPerField]
		return 2 + len(o.fields), nil
	}
}

func (o *fieldOptions) parseExpiry(args [][]byte, form timeForm, now int64, syntax *fieldSyntax) (n int, err error) {
	switch {
	case o.hasExpiry || o.hasNoTime:
		return 0, syntax.errTwoExpiries
	case form == 0:
		o.hasNoTime = true
		return 1, nil
	case len(args) < 2:
		return 0, resp.Error("ERR missing expire time")
	}
	o.hasExpiry = true
	o.expires, err = parseFieldExpiry(args[1], form, now, syntax.command)
	return 2, err
}

func hgetex(c *Context) error {
	h, err := edit[*hash.Hash](c, c.Args[1])
	if err != nil {
		return err
	}
	var o fieldOptions
	if err := o.parse(c, &hgetexSyntax); err != nil {
		return err
	}
	if o.hasExpiry && c.isDue(o.expires) {
		popFields(c, h, o.fields)
		return nil
	}
	if err := c.gather(len(o.fields), func(i int) ([]byte, bool) { return fieldOf(h, o.fields[i]) }); err != nil || h == nil {
		return err
	}
	event := ""
	for _, field := range o.fields {
		if o.hasExpiry && hasField(h, field) {
			h.SetExpiry(field, o.expires)
			event = "hexpire"
		} else if o.hasNoTime && h.ClearExpiry(field) {
			event = "hpersist"
		}
	}
	if event != "" {
		c.notify(hashEvent, event, c.Args[1])
		c.changed(c.Args[1])
	}
	return nil
}

func hsetex(c *Context) error {
	var o fieldOptions
	if err := o.parse(c, &hsetexSyntax); err != nil {
		return err
	}
	key := c.Args[1]
	h, err := edit[*hash.Hash](c, key)
	if err != nil {
		return err
	}
	for i := 0; i < len(o.fields) && (o.fnx || o.fxx); i += 2 {
		if hasField(h, o.fields[i]) != o.fxx {
			c.Flag(false)
			return nil
		}
	}
	if h == nil {
		h = hash.New()
		c.Slot.SetValue(key, h, 0)
	}
	h.SetAll(o.fields)
	for i := 0; i < len(o.fields) && !o.hasNoTime; i += 2 {
		if o.hasExpiry {
			expireField(c, h, o.fields[i], o.expires)
		} else {
			h.ClearExpiry(o.fields[i])
		}
	}
	if c.notify(hashEvent, "hset", key); o.hasExpiry {
		c.notify(hashEvent, nameExpiryEvent(o.expires, c.Now), key)
	}
	c.changed(key)
	c.Flag(true)
	return nil
}
