package command

import (
	"bytes"
	"math/big"
	"strconv"
	"sync"

	"sluice/wire/resp"
)

// INCRBYFLOAT and HINCRBYFLOAT compute as Redis does on x86-64: in C's long
// double, which has a 64-bit mantissa, printed with 17 decimals.
const (
	longPrecision = 64
	longMaxExp    = 16384  // a finite long double is below 2 to this power,
	longMinExp    = -16445 // and this is the least power of 2 that is not 0
	longDecimals  = 17
	longMaxText   = 5*1024 - 1
	longMaxPower  = 1 << 15 // of an exponent that can give a value in range

	errNotFinite resp.Error = "ERR increment would produce NaN or Infinity"
)

// A longMath has the numbers that a sum needs, so that their memory is reused.
type longMath struct {
	a, b, sum, exact  big.Float
	whole, part, word big.Int
}

var longMaths = sync.Pool{New: func() any { return new(longMath) }}

// checkLongDouble reports whether Redis takes text as a number, and whether that is finite.
func checkLongDouble(text []byte) (valid, finite bool) {
	m := longMaths.Get().(*longMath)
	defer longMaths.Put(m)
	valid = m.parse(&m.a, text)
	return valid, valid && !m.a.IsInf()
}

// appendLongSum appends the sum of two numbers. It fails with errNotFloat or errNotFinite.
func appendLongSum(dst, a, b []byte) ([]byte, error) {
	m := longMaths.Get().(*longMath)
	defer longMaths.Put(m)
	if !m.parse(&m.a, a) || !m.parse(&m.b, b) {
		return dst, errNotFloat
	}
	if m.a.IsInf() || m.b.IsInf() || m.sum.SetPrec(longPrecision).Add(&m.a, &m.b).MantExp(nil) > longMaxExp {
		return dst, errNotFinite
	}
	return m.format(dst, &m.sum), nil
}

// parse follows C's strtold, but refuses spaces, NaN, and what overflows or rounds to 0.
func (m *longMath) parse(z *big.Float, text []byte) bool {
	if len(text) > longMaxText {
		return false
	}
	text, negative := cutSign(text)
	if resp.Is(text, "inf") || resp.Is(text, "infinity") {
		z.SetInf(negative)
		return true
	}
	base, mark := uint64(10), byte('e')
	if len(text) > 2 && resp.Is(text[:2], "0x") {
		base, mark, text = 16, 'p', text[2:]
	}
	text, decimals, ok := m.parseDigits(text, base)
	power, ok2 := parsePower(text, mark)
	if !ok || !ok2 {
		return false
	}
	if negative {
		m.whole.Neg(&m.whole)
	}
	m.exact.SetPrec(0).SetInt(&m.whole)
	z.SetPrec(longPrecision)
	switch {
	case m.whole.Sign() == 0:
		z.SetInt64(0)
		return true
	case max(power, -power) > longMaxPower+4*longMaxText:
		return false
	case base == 16:
		z.SetMantExp(z.Set(&m.exact), power-4*decimals)
	case power == decimals:
		z.Set(&m.exact)
	case power > decimals:
		z.Mul(&m.exact, powerOfTen(power-decimals))
	default:
		z.Quo(&m.exact, powerOfTen(decimals-power))
	}
	exp := z.MantExp(nil)
	return exp <= longMaxExp && (exp > longMinExp || (exp == longMinExp && z.MinPrec() > 1))
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// parseDigits reads digits into m.whole, and counts those after the point.
func (m *longMath) parseDigits(text []byte, base uint64) (rest []byte, decimals int, ok bool) {
	m.whole.SetUint64(0)
	run, scale, afterPoint := uint64(0), uint64(1), false
	flush := func() {
		m.part.Mul(&m.whole, m.word.SetUint64(scale))
		m.whole.Add(&m.part, m.word.SetUint64(run))
		run, scale = 0, 1
	}
	for ; len(text) > 0; text = text[1:] {
		digit := uint64(text[0] - '0')
		if text[0] == '.' && !afterPoint {
			afterPoint = true
			continue
		} else if letter := text[0] | 0x20 - 'a'; letter < 6 && base == 16 {
			digit = 10 + uint64(letter)
		} else if digit > 9 {
			break
		}
		if run, scale, ok = run*base+digit, scale*base, true; scale >= 1<<59 {
			flush()
		}
		if afterPoint {
			decimals++
		}
	}
	flush()
	return text, decimals, ok
}

// parsePower reads the exponent, if any, that must end a number.
func parsePower(text []byte, mark byte) (power int, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	digits, negative := cutSign(text[1:])
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		power = min(power*10+int(c-'0'), 2*longMaxPower)
	}
	if negative {
		power = -power
	}
	return power, text[0]|0x20 == mark && len(digits) > 0
}

var smallPowers = func() (powers [longDecimals + 1]*big.Float) {
	for n := range powers {
		powers[n] = computePowerOfTen(n)
	}
	return powers
}()

func powerOfTen(n int) *big.Float {
	if n < len(smallPowers) {
		return smallPowers[n]
	}
	return computePowerOfTen(n)
}

func computePowerOfTen(n int) *big.Float {
	return new(big.Float).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

// format appends x rounded to 17 decimals, without trailing zeros.
func (m *longMath) format(dst []byte, x *big.Float) []byte {
	const unit = 1e17
	m.exact.SetPrec(2*longPrecision).Mul(x, powerOfTen(longDecimals))
	switch exp := m.exact.MantExp(nil); {
	case exp > 0:
		m.exact.SetPrec(uint(exp)).Int(&m.whole) // this precision ends at the point
	case exp == 0 && m.exact.MinPrec() > 1:
		m.whole.SetInt64(int64(x.Sign()))
	default:
		m.whole.SetInt64(0)
	}
	if m.whole.Sign() < 0 {
		dst = append(dst, '-')
	}
	m.part.QuoRem(m.whole.Abs(&m.whole), m.word.SetUint64(unit), &m.whole)
	if m.part.IsUint64() {
		dst = strconv.AppendUint(dst, m.part.Uint64(), 10)
	} else {
		dst = m.part.Append(dst, 10)
	}
	point := len(dst)
	dst = strconv.AppendUint(dst, unit+m.whole.Uint64(), 10)
	dst[point] = '.'
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}
