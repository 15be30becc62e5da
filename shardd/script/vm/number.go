package vm

import (
	"math"
	"strconv"
	"strings"

	"sluice/wire/resp"
)

// Spaces are the characters that C's isspace accepts.
const Spaces = " \t\n\v\f\r"

const (
	maxNumberLength  = len("-1.2345678901234e+308")
	numberFormatWork = 16
)

// Truncate converts as C does on amd64, where all that is out of range becomes the least integer.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// ToNumber returns a number, or a string's number.
func (m *Machine) ToNumber(v Value) (float64, bool) {
	if v.IsNumber() {
		return v.Float(), true
	}
	m.budget -= len(v.Text())
	return ParseNumber(v.Text())
}

// ParseNumber accepts what C's strtod does, between spaces and up to a NUL.
func ParseNumber(s string) (float64, bool) {
	if len(s) < 20 {
		if n, ok := resp.ParseInt([]byte(s)); ok {
			return float64(n), true
		}
	}
	s = strings.Trim(TrimAtNUL(s), Spaces)
	switch {
	case s == "":
		return 0, false
	case strings.EqualFold(s, "nan"), strings.EqualFold(s, "+nan"):
		return math.NaN(), true
	case strings.EqualFold(s, "-nan"):
		return math.Copysign(math.NaN(), -1), true
	}
	return resp.ParseBound([]byte(s))
}

// TrimAtNUL returns what C sees of a string: the part before the first NUL.
func TrimAtNUL(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}

// ToString returns a string, or a number's text.
func (m *Machine) ToString(v Value) (string, bool) {
	if v.IsNumber() {
		v = m.formatNumber(v.Float())
	}
	return v.Text(), v.IsString()
}

func (m *Machine) formatNumber(f float64) Value {
	return m.FinishBuffer(m.AppendNumber(m.TakeBuffer(), f))
}

// AppendNumber is the function AppendNumber within the limits.
func (m *Machine) AppendNumber(buf []byte, f float64) []byte {
	m.budget -= numberFormatWork
	return AppendNumber(m.Grow(buf, maxNumberLength), f)
}

// AppendNumber appends a number as Lua prints it.
func AppendNumber(dst []byte, f float64) []byte {
	if f > -1e14 && f < 1e14 && f != 0 && f == math.Trunc(f) {
		return strconv.AppendInt(dst, int64(f), 10)
	}
	return AppendFloat(dst, f, 'g', 14)
}

// AppendFloat is strconv.AppendFloat with C's names for what is not finite.
func AppendFloat(dst []byte, f float64, format byte, precision int) []byte {
	if !math.IsInf(f, 0) && !math.IsNaN(f) {
		return strconv.AppendFloat(dst, f, format, precision, 64)
	}
	if math.Signbit(f) {
		dst = append(dst, '-')
	}
	if math.IsNaN(f) {
		return append(dst, "nan"...)
	}
	return append(dst, "inf"...)
}

// Pow raises x to y. math.Pow is off by many units for large exponents, as in
// 10^308, and C's is not; so whole exponents are multiplied out in twice the precision.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y)
	if y != math.Trunc(y) || math.Abs(y) > 4096 || !(math.Abs(rough) > 1e-290 && math.Abs(rough) <= math.MaxFloat64) {
		return rough
	}
	base, result := wide{x, 0}, wide{1, 0}
	if y < 0 {
		base.high = 1 / x
		base.low = math.FMA(-base.high, x, 1) / x
	}
	for n := int(math.Abs(y)); n > 0; n >>= 1 {
		if n&1 != 0 {
			result = result.times(base)
		}
		base = base.times(base)
	}
	if math.IsNaN(result.high) {
		return rough
	}
	return result.high
}

// A wide number is the sum of two floats.
type wide struct{ high, low float64 }

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	rest := math.FMA(a.high, b.high, -product) + a.high*b.low + a.low*b.high
	high := product + rest
	return wide{high, rest - (high - product)}
}
