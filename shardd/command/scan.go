package command

import (
	"bytes"
	"math"
	"strconv"

	"sluice/wire/resp"
)

const errCursor resp.Error = "ERR invalid cursor"

func parseCursor(arg []byte) (uint64, error) {
	cursor, ok := parseUnsigned(resp.BeforeNUL(arg))
	if !ok {
		return 0, errCursor
	}
	return cursor, nil
}

// parseUnsigned refuses a plain negative number, and otherwise takes what C's
// strtoull does: leading spaces, zeros and a sign.
func parseUnsigned(text []byte) (uint64, bool) {
	if n, ok := resp.ParseInt(text); ok {
		return uint64(n), n >= 0
	}
	digits, negative := bytes.CutPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if negative {
		n = -n
	}
	return n, err == nil
}

// scanOptions are what follows the cursor in SCAN, HSCAN, SSCAN and ZSCAN.
type scanOptions struct {
	count    int
	pattern  glob
	typed    bool // SCAN has a TYPE:
	kind     []byte
	noValues bool // of HSCAN
}

// parseScanOptions parses the options of the command in c. Redis does so only once it has found the key.
func parseScanOptions(c *Context) (scanOptions, error) {
	o, ofKeys, args := scanOptions{count: 10}, resp.Is(c.Args[0], "scan"), c.Args[2:]
	if !ofKeys {
		args = args[1:]
	}
	for len(args) > 0 {
		used := 2
		switch {
		case resp.Is(args[0], "novalues"):
			if !resp.Is(c.Args[0], "hscan") {
				return o, resp.Error("ERR NOVALUES option can only be used in HSCAN")
			}
			o.noValues, used = true, 1
		case len(args) < 2:
			return o, resp.ErrSyntax
		case resp.Is(args[0], "count"):
			count, err := parseInt(args[1])
			if err != nil {
				return o, err
			}
			if count < 1 {
				return o, resp.ErrSyntax
			}
			o.count = int(min(count, math.MaxInt32))
		case resp.Is(args[0], "match"):
			o.pattern = globOf(args[1])
		case resp.Is(args[0], "type") && ofKeys:
			o.typed, o.kind = true, args[1]
		default:
			return o, resp.ErrSyntax
		}
		args = args[used:]
	}
	return o, nil
}

// A glob filters by a pattern. The zero value lets everything through.
type glob struct {
	pattern []byte
	active  bool
}

func globOf(pattern []byte) glob { return glob{pattern, string(pattern) != "*"} }

func (g glob) matches(text []byte) bool { return !g.active || resp.Match(g.pattern, text) }

// scanReply puts the cursor and the headers before the n strings that were written since a mark.
func (c *Context) scanReply(mark, n int, cursor uint64) {
	end := len(c.Buf)
	var digits [20]byte
	c.Array(2)
	c.Bulk(strconv.AppendUint(digits[:0], cursor, 10))
	c.Array(n)
	var header [64]byte
	length := copy(header[:], c.Buf[end:])
	copy(c.Buf[mark+length:], c.Buf[mark:end])
	copy(c.Buf[mark:], header[:length])
}
