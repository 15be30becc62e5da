package resp

import (
	"math"
	"testing"

	"sluice/e2e/allocs"
)

func TestParseFloat(t *testing.T) {
	const refused = 12345
	inf := math.Inf(1)
	for text, want := range map[string]struct{ score, bound float64 }{
		"12": {12, 12}, "+1.5": {1.5, 1.5}, "-.5e1": {-5, -5}, "007.": {7, 7}, "0e999": {0, 0},
		"0x10": {16, 16}, "-0X1.8": {-1.5, -1.5}, "0x1p-1": {0.5, 0.5}, "0x0p9": {0, 0}, "0xep-9999": {refused, 0},
		"INF": {inf, inf}, "-Infinity": {-inf, -inf}, "1e-320": {1e-320, 1e-320},
		"1e400": {refused, inf}, "1e-400": {refused, 0},
		"": {refused, 0}, " \t1": {refused, 1}, "1\x00x": {refused, 1},
		" ": {refused, refused}, "1 ": {refused, refused}, "nan": {refused, refused}, "infin": {refused, refused},
		"1_0": {refused, refused}, "0x": {refused, refused}, "1e": {refused, refused}, "0b1": {refused, refused},
	} {
		check := func(name string, parse func([]byte) (float64, bool), want float64) {
			if got, ok := parse([]byte(text)); ok != (want != refused) || (ok && got != want) {
				t.Errorf("%s(%q) = %v, %v", name, text, got, ok)
			}
		}
		check("ParseFloat", ParseFloat, want.score)
		check("ParseBound", ParseBound, want.bound)
	}
}

func TestAppendFloat(t *testing.T) {
	for _, text := range []string{
		"0", "-0", "-17", "inf", "-inf", "1.5", "0.1", "1798899751.123456", "0.00001", "1.5e-6", "1e-7", "1.23456789e-4",
		"0.001234567", "1000000000000000000", "5e+18", "123456789012345690000000", "1e+22", "5e-324", "1.7976931348623157e+308",
	} {
		if f, _ := ParseFloat([]byte(text)); string(AppendFloat(nil, f)) != text {
			t.Errorf("%s is printed as %s", text, AppendFloat(nil, f))
		}
	}
}

func TestFloatsDoNotAllocate(t *testing.T) {
	buf := []byte("1798899751.123456")
	if n := allocs.PerRun(t, 10, func() { f, _ := ParseFloat(buf); buf = AppendFloat(buf[:0], f) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzFloatRoundTrip(f *testing.F) {
	f.Add(0.3)
	f.Add(-2.2250738585072014e-308)
	f.Fuzz(func(t *testing.T, want float64) {
		text := AppendFloat(nil, want)
		if got, ok := ParseFloat(text); ok == math.IsNaN(want) || (ok && math.Float64bits(got) != math.Float64bits(want)) {
			t.Fatalf("%v is printed as %s", want, text)
		}
	})
}
