package resp

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// ParseFloat parses a score as Redis does: all of b must be a number in C's
// notation, and not NaN, nor too large or too small for a float64.
func ParseFloat(b []byte) (float64, bool) {
	f, valid, inRange := parseCFloat(b)
	return f, valid && inRange
}

// ParseBound parses one end of a range of scores, where Redis is more lenient.
// The text may start with spaces and ends at a NUL, an empty one is 0, and a
// number out of range becomes infinite or 0.
func ParseBound(b []byte) (float64, bool) {
	if b, _, _ = bytes.Cut(b, []byte{0}); len(b) == 0 {
		return 0, true
	}
	f, valid, _ := parseCFloat(bytes.TrimLeft(b, " \t\n\v\f\r"))
	return f, valid
}

// parseCFloat accepts what strtod does, but for leading spaces and NaN.
func parseCFloat(b []byte) (f float64, valid, inRange bool) {
	if n, ok := ParseInt(b); ok {
		return float64(n), true, true
	}
	if n, ok := ParseInt(bytes.TrimLeft(b, "0")); ok && n > 0 && b[0] == '0' { // padded, so that it sorts as text
		return float64(n), true, true
	}
	if bytes.IndexByte(b, '_') >= 0 { // Go's digit separator
		return 0, false, false
	}
	text, exponent := string(b), "eE"
	if bytes.IndexByte(b, 'x') >= 0 || bytes.IndexByte(b, 'X') >= 0 {
		if exponent = "pP"; !bytes.ContainsAny(b, exponent) { // optional in C only
			text += "p0"
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return f, errors.Is(err, strconv.ErrRange), false
	}
	if f != 0 {
		return f, !math.IsNaN(f), true
	}
	if at := bytes.IndexAny(b, exponent); at >= 0 {
		b = b[:at]
	}
	return f, true, len(bytes.Trim(b, "+-0.xX")) == 0
}

// AppendFloat appends a score as Redis prints it.
func AppendFloat(dst []byte, f float64) []byte {
	if math.IsNaN(f) {
		return append(dst, "nan"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	switch {
	case f <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	}
	var buf [20]byte
	significand, exponent := grisu(f)
	return appendDecimal(dst, strconv.AppendUint(buf[:0], significand, 10), exponent)
}

// appendDecimal appends digits times ten to the exponent, in the notation that Redis picks.
func appendDecimal(dst, digits []byte, exponent int) []byte {
	const zeros = "0000000"
	point := len(digits) + exponent // digits before the decimal point
	switch magnitude := max(point-1, 1-point); {
	case exponent >= 0 && exponent <= len(zeros):
		return append(append(dst, digits...), zeros[:exponent]...)
	case exponent >= 0 || (exponent <= -7 && magnitude >= 4):
		if dst = append(dst, digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		if dst = append(dst, 'e'); point > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(point-1), 10)
	case point <= 0:
		return append(append(append(dst, "0."...), zeros[:-point]...), digits...)
	}
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}
