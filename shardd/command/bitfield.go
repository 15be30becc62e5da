package command

import (
	"bytes"
	"encoding/binary"
	"math"

	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"bitfield":    func(c *Context) error { return bitfield(c, true) },
		"bitfield_ro": func(c *Context) error { return bitfield(c, false) },
	})
}

const errFieldType resp.Error = "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is."

// A bitField is an integer of any width at any bit of a string.
type bitField struct {
	offset, width int
	signed        bool
}

func parseBitField(kind, offset []byte) (f bitField, err error) {
	if len(kind) == 0 || (kind[0] != 'i' && kind[0] != 'u') {
		return f, errFieldType
	}
	width, ok := resp.ParseInt(kind[1:])
	if f.signed = kind[0] == 'i'; !ok || width < 1 || width > 64 || (width == 64 && !f.signed) {
		return f, errFieldType
	}
	f.width = int(width)
	if index, ok := bytes.CutPrefix(offset, []byte("#")); ok {
		f.offset, err = parseBitOffset(index, f.width)
	} else {
		f.offset, err = parseBitOffset(offset, 1)
	}
	return f, err
}

// span returns the bytes that the field is in.
func (f bitField) span() (from, to int) { return f.offset / 8, (f.offset + f.width + 7) / 8 }

func (f bitField) limits() (least, most int64) {
	if f.signed {
		return -1 << (f.width - 1), math.MaxInt64 >> (64 - f.width)
	}
	return 0, math.MaxInt64 >> (63 - f.width)
}

// fromTop returns the value of the highest bits of a word.
func (f bitField) fromTop(word uint64) int64 {
	if f.signed {
		return int64(word) >> (64 - f.width)
	}
	return int64(word >> (64 - f.width))
}

func (f bitField) get(str []byte) int64 {
	var b [9]byte
	copy(b[:], str[min(f.offset/8, len(str)):])
	skip := f.offset % 8
	return f.fromTop(binary.BigEndian.Uint64(b[:])<<skip | uint64(b[8])>>(8-skip))
}

// flip inverts the bits of the field that are set in mask.
func (f bitField) flip(str []byte, mask int64) {
	var b [9]byte
	top, skip := uint64(mask)<<(64-f.width), f.offset%8
	binary.BigEndian.PutUint64(b[:], top>>skip)
	b[8] = byte(top << (8 - skip))
	from, to := f.span()
	for i := from; i < to; i++ {
		str[i] ^= b[i-from]
	}
}

type overflowRule uint8

const (
	overflowWrap overflowRule = iota
	overflowSaturate
	overflowFail
)

func parseOverflowRule(arg []byte) (overflowRule, error) {
	for rule, word := range [...]string{overflowWrap: "wrap", overflowSaturate: "sat", overflowFail: "fail"} {
		if resp.Is(arg, word) {
			return overflowRule(rule), nil
		}
	}
	return 0, resp.Error("ERR Invalid OVERFLOW type specified")
}

// A fieldOp is one GET, SET or INCRBY.
type fieldOp struct {
	bitField
	writes, adds bool
	operand      int64
	rule         overflowRule
}

func parseFieldOps(ops []fieldOp, args [][]byte) (_ []fieldOp, err error) {
	for rule := overflowWrap; len(args) > 0 && err == nil; {
		op, used := fieldOp{rule: rule, adds: resp.Is(args[0], "incrby")}, 3
		switch op.writes = op.adds || resp.Is(args[0], "set"); {
		case resp.Is(args[0], "overflow") && len(args) >= 2:
			rule, err = parseOverflowRule(args[1])
			args = args[2:]
			continue
		case op.writes && len(args) >= 4:
			used = 4
		case !resp.Is(args[0], "get") || len(args) < 3:
			return nil, resp.ErrSyntax
		}
		if op.bitField, err = parseBitField(args[1], args[2]); op.writes && err == nil {
			op.operand, err = parseInt(args[3])
		}
		ops, args = append(ops, op), args[used:]
	}
	return ops, err
}

// result returns what a write makes of the field's value, unless it overflows and must fail.
func (op fieldOp) result(old int64) (n int64, ok bool) {
	least, most := op.limits()
	n = op.operand
	over, under := n > most, n < least
	if op.adds {
		n += old
		over, under = op.operand > 0 && (n < old || n > most), op.operand < 0 && (n > old || n < least)
	} else if under && (!op.signed || most-n < 0) {
		over = true // as in Redis, where this arithmetic wraps around
	}
	switch {
	case op.rule == overflowWrap:
		return op.fromTop(uint64(n) << (64 - op.width)), true
	case over:
		n = most
	case under:
		n = least
	}
	return n, op.rule == overflowSaturate || (!over && !under)
}

func bitfield(c *Context, mayWrite bool) error {
	key := c.Args[1]
	ops, err := parseFieldOps(make([]fieldOp, 0, 8), c.Args[2:])
	if err != nil {
		return err
	}
	needed := 0
	for _, op := range ops {
		if _, to := op.span(); op.writes {
			needed = max(needed, to)
		}
	}
	var s stringKey
	switch {
	case needed == 0:
		s, err = c.readString(key)
	case mayWrite:
		s, err = c.stringAt(key)
	default:
		err = resp.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	if err != nil {
		return err
	}
	str, changed := s.bytes, needed > len(s.bytes)
	if changed {
		str = c.Slot.EditString(key, needed, needed)
	}
	c.Array(len(ops))
	anyWritten := false
	for _, op := range ops {
		mask, ok := op.reply(c, op.get(str))
		if anyWritten = anyWritten || ok && op.writes; mask != 0 {
			from, to := op.span()
			str, changed = c.Slot.EditString(key, from, to), true
			op.flip(str, mask)
		}
	}
	if changed {
		if anyWritten { // and not only padded for operations that overflowed
			c.notify(stringEvent, "setbit", key)
		}
		c.replaced(key)
	}
	return nil
}

// reply writes the operation's reply, and returns the bits of the field that it changes, unless it fails.
func (op fieldOp) reply(c *Context, old int64) (mask int64, ok bool) {
	n, ok := old, true
	if op.writes {
		n, ok = op.result(old)
	}
	switch {
	case !ok:
		c.Null()
		return 0, false
	case op.adds:
		c.Int(n)
	default:
		c.Int(old)
	}
	return n ^ old, true
}
