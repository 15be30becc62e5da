package command

import (
	"math/bits"

	"sluice/shardd/store"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"getbit": getbit, "setbit": setbit, "bitcount": bitcount, "bitpos": bitpos})
}

const errBitOffset resp.Error = "ERR bit offset is not an integer or out of range"

// parseBitOffset parses a number of units, and returns it in bits.
func parseBitOffset(arg []byte, unit int) (int, error) {
	n, ok := resp.ParseInt(arg)
	if n *= int64(unit); !ok || n < 0 || n >= store.MaxString*8 {
		return 0, errBitOffset
	}
	return int(n), nil
}

// bitAt counts from the highest bit of the first byte. Past the end, all bits are clear.
func bitAt(str []byte, i int) bool { return i/8 < len(str) && str[i/8]&(0x80>>(i%8)) != 0 }

func getbit(c *Context) error {
	i, err := parseBitOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	s, err := c.readString(c.Args[1])
	c.Flag(bitAt(s.bytes, i))
	return err
}

func setbit(c *Context) error {
	key := c.Args[1]
	i, err := parseBitOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	bit, ok := resp.ParseInt(c.Args[3])
	if !ok || bit&^1 != 0 {
		return resp.Error("ERR bit is not an integer or out of range")
	}
	s, err := c.stringAt(key)
	if err != nil {
		return err
	}
	was := bitAt(s.bytes, i)
	if was != (bit == 1) || i/8 >= len(s.bytes) {
		str := c.Slot.EditString(key, i/8, i/8+1)
		str[i/8] = str[i/8]&^(0x80>>(i%8)) | byte(bit)<<(7-i%8)
		c.notify(stringEvent, "setbit", key)
		c.replaced(key)
	}
	c.Flag(was)
	return nil
}

// A bitRange is the range of BITCOUNT or BITPOS.
type bitRange struct {
	indexRange
	unit int // bits
}

var allBits = bitRange{indexRange{0, -1}, 8}

func (r bitRange) bitsOf(str []byte) (from, to int) {
	from, to = r.clamp(len(str) * 8 / r.unit)
	return from * r.unit, to * r.unit
}

func parseBitUnit(arg []byte) (int, error) {
	switch {
	case resp.Is(arg, "bit"):
		return 1, nil
	case resp.Is(arg, "byte"):
		return 8, nil
	}
	return 0, resp.ErrSyntax
}

func bitcount(c *Context) (err error) {
	r, args := allBits, c.Args[2:]
	if len(args) == 1 || len(args) > 3 {
		return resp.ErrSyntax
	}
	if len(args) >= 2 {
		r.indexRange, err = parseIndexRange(args[0], args[1])
	}
	if len(args) == 3 && err == nil {
		r.unit, err = parseBitUnit(args[2])
	}
	if err != nil {
		return err
	}
	s, err := c.readString(c.Args[1])
	if from, to := r.bitsOf(s.bytes); from < to && !r.backwards() {
		str := s.bytes[from/8 : (to+7)/8]
		before, after := str[0]>>(8-from%8), str[len(str)-1]<<((to-1)%8+1)
		c.Len(countOnes(str) - bits.OnesCount8(before) - bits.OnesCount8(after))
	} else {
		c.Len(0)
	}
	return err
}

func countOnes(b []byte) int {
	n, done := countOnesAhead(b)
	for b = b[done:]; len(b) >= 16; b = b[16:] {
		n += bits.OnesCount64(word(b)) + bits.OnesCount64(word(b[8:]))
	}
	for _, c := range b {
		n += bits.OnesCount8(c)
	}
	return n
}

func parseBitposRange(args [][]byte) (r bitRange, err error) {
	if len(args) > 3 {
		return r, resp.ErrSyntax
	}
	if r = allBits; len(args) >= 1 {
		r.start, err = parseInt(args[0])
	}
	if len(args) == 3 && err == nil {
		r.unit, err = parseBitUnit(args[2])
	}
	if len(args) >= 2 && err == nil {
		r.stop, err = parseInt(args[1])
	}
	return r, err
}

func bitpos(c *Context) error {
	bit, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if bit&^1 != 0 {
		return resp.Error("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseBitposRange(c.Args[3:])
	if err != nil {
		return err
	}
	s, err := c.readString(c.Args[1])
	from, to := r.bitsOf(s.bytes)
	at := firstBit(s.bytes, from, to, bit == 1)
	// With no end given, a string goes on in clear bits.
	if endless := len(c.Args) < 5 && from < to; at < to || (bit == 0 && (endless || !s.found())) {
		c.Len(at)
	} else {
		c.Len(-1)
	}
	return err
}

// firstBit returns the first bit in [from, to) that is set, or clear; or else to.
func firstBit(str []byte, from, to int, set bool) int {
	var other uint64
	if !set {
		other = ^other
	}
	for ; from < to && bitAt(str, from) != set; from++ {
		if from%256 == 7 { // at the end of a byte, now and then: skip whole words
			b := str[from/8+1 : max(from/8+1, to/8)]
			rest := b
			for len(rest) >= 32 && (word(rest)^other)|(word(rest[8:])^other)|(word(rest[16:])^other)|(word(rest[24:])^other) == 0 {
				rest = rest[32:]
			}
			from += (len(b) - len(rest)) * 8
		}
	}
	return from
}
