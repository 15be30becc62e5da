package resp

import (
	"math"
	"math/big"
	"math/bits"
)

// Redis prints floats with Loitsch's Grisu2. Its digits always read back as the
// same number, but now and then differ from the shortest ones, which strconv finds.

// A wideFloat is mantissa times two to the exponent.
type wideFloat struct {
	mantissa uint64
	exponent int
}

// The powers of ten that scale a number.
const (
	firstPower = -348
	powerStep  = 8
)

var powersOfTen = func() (powers [87]wideFloat) {
	for i := range powers {
		power, _, _ := big.ParseFloat("1e"+big.NewInt(int64(firstPower+i*powerStep)).String(), 10, 64, big.ToNearestEven)
		powers[i].exponent = power.MantExp(power) - 64
		powers[i].mantissa, _ = power.SetMantExp(power, 64).Uint64()
	}
	return powers
}()

// roundedProduct returns the upper half of a product.
func roundedProduct(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi + lo>>63
}

// neighborhood returns a positive, finite f and the midpoints to the floats
// below and above it, as mantissas of one exponent.
func neighborhood(f float64) (low, exact, high uint64, exponent int) {
	const hidden = 1 << 52
	raw := math.Float64bits(f)
	mantissa, biased := raw%hidden, int(raw/hidden)
	if biased > 0 {
		mantissa += hidden
	}
	shift := bits.LeadingZeros64(mantissa)
	exact = mantissa << shift
	half := uint64(1) << (shift - 1)
	low, high = exact-half, exact+half
	if mantissa == hidden { // floats are twice as dense below a power of two
		low += half / 2
	}
	return low, exact, high, max(biased, 1) - 1075 - shift
}

// grisu returns a positive, finite f as significand times ten to the exponent.
func grisu(f float64) (significand uint64, exponent int) {
	low, exact, high, binary := neighborhood(f)
	// Scale by the first power that leaves at most 60 bits after the binary point.
	i := (int(float64(-binary-87)*(math.Ln2/math.Ln10)) - firstPower) / powerStep
	for binary+powersOfTen[i].exponent+64 < -60 {
		i++
	}
	power := powersOfTen[i]
	high = roundedProduct(high, power.mantissa) - 1
	width := high - (roundedProduct(low, power.mantissa) + 1)
	excess := high - roundedProduct(exact, power.mantissa)
	significand, exponent = fewestDigits(high, width, excess, uint(-(binary + power.exponent + 64)))
	return significand, exponent - (firstPower + i*powerStep)
}

// fewestDigits cuts high short as soon as that takes no more than width off it,
// and then moves toward high-excess. All three have point bits of fraction.
func fewestDigits(high, width, excess uint64, point uint) (significand uint64, exponent int) {
	one := uint64(1) << point
	whole, fraction := high>>point, high&(one-1)
	if fraction <= width {
		unit := uint64(1)
		for unit*10 <= whole && (whole%(unit*10))<<point+fraction <= width {
			unit, exponent = unit*10, exponent+1
		}
		return nearest(whole/unit, (whole%unit)<<point+fraction, unit<<point, width, excess), exponent
	}
	for ; fraction >= width; exponent-- {
		fraction, width, excess = fraction*10, width*10, excess*10
		whole, fraction = whole*10+fraction>>point, fraction&(one-1)
	}
	return nearest(whole, fraction, one, width, excess), exponent
}

// nearest lowers the last digit, which is worth unit, while that brings the amount cut off closer to excess.
func nearest(significand, cut, unit, width, excess uint64) uint64 {
	for cut < excess && width-cut >= unit && (cut+unit < excess || excess-cut > cut+unit-excess) {
		significand, cut = significand-1, cut+unit
	}
	return significand
}
