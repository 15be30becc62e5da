package command

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{"delex": delex, "digest": digest})
}

const digestLength = 16

// A comparison is the operator of a conditional SET or DELEX. The zero value is none.
type comparison struct{ isSet, isNegated, byDigest bool }

func parseComparison(arg []byte) comparison {
	switch {
	case resp.Is(arg, "ifeq"):
		return comparison{isSet: true}
	case resp.Is(arg, "ifne"):
		return comparison{isSet: true, isNegated: true}
	case resp.Is(arg, "ifdeq"):
		return comparison{isSet: true, byDigest: true}
	case resp.Is(arg, "ifdne"):
		return comparison{isSet: true, isNegated: true, byDigest: true}
	}
	return comparison{}
}

// evaluate compares a key's string with the operand. A missing key differs from every operand.
func (op comparison) evaluate(s stringKey, operand []byte) (holds bool, err error) {
	switch {
	case !s.found():
		return op.isNegated, nil
	case !op.byDigest:
		return bytes.Equal(s.bytes, operand) != op.isNegated, nil
	case len(operand) != digestLength:
		return false, resp.Error("ERR must be exactly 16 hexadecimal characters")
	}
	actual := computeDigest(s.bytes)
	return bytes.EqualFold(actual[:], operand) != op.isNegated, nil
}

// computeDigest returns the 64-bit XXH3 hash in hexadecimal.
func computeDigest(str []byte) (text [digestLength]byte) {
	hex.Encode(text[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxh3.Hash(str)))
	return text
}

func digest(c *Context) error {
	s, err := c.readString(c.Args[1])
	text := computeDigest(s.bytes)
	c.fieldValue(text[:], s.found())
	return err
}

func delex(c *Context) error {
	if len(c.Args) == 2 {
		return del(c)
	}
	if len(c.Args) != 4 {
		return resp.ArityError("delex")
	}
	s, err := c.readString(c.Args[1])
	op := parseComparison(c.Args[2])
	switch {
	case err != nil:
		return resp.Error("ERR Key should be of string type if conditions are specified")
	case s.found() && !op.isSet:
		return resp.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	holds, err := op.evaluate(s, c.Args[3])
	c.Flag(holds && c.deleteKey(c.Args[1]))
	return err
}
