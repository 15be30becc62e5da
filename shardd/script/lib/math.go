package lib

import (
	"math"

	"sluice/shardd/script/vm"
)

func (libs *Libraries) newMathLibrary(m *vm.Machine) *vm.Table {
	const radiansPerDegree = math.Pi / 180
	t := m.NewLibrary(functions{
		"abs": unary(math.Abs), "ceil": unary(math.Ceil), "floor": unary(math.Floor), "sqrt": unary(math.Sqrt),
		"exp": unary(math.Exp), "log": unary(math.Log), "log10": unary(log10),
		"sin": unary(math.Sin), "cos": unary(math.Cos), "tan": unary(math.Tan),
		"asin": unary(math.Asin), "acos": unary(math.Acos), "atan": unary(math.Atan),
		"sinh": unary(math.Sinh), "cosh": unary(math.Cosh), "tanh": unary(math.Tanh),
		"deg":   unary(func(x float64) float64 { return x / radiansPerDegree }),
		"rad":   unary(func(x float64) float64 { return x * radiansPerDegree }),
		"atan2": binary(math.Atan2), "pow": binary(vm.Pow), "fmod": binary(fmod), "mod": binary(fmod),
		"max":   extreme(func(a, b float64) bool { return a > b }),
		"min":   extreme(func(a, b float64) bool { return a < b }),
		"frexp": frexp, "ldexp": ldexp, "modf": modf,
		"random": libs.random.draw, "randomseed": libs.random.seed,
	})
	m.SetField(t, "pi", vm.Number(math.Pi))
	m.SetField(t, "huge", vm.Number(math.Inf(1)))
	return t
}

func unary(f func(float64) float64) vm.Native {
	return func(l *vm.Thread) int { return l.Return(vm.Number(f(vm.NumberArg(l, 1)))) }
}

func binary(f func(x, y float64) float64) vm.Native {
	return func(l *vm.Thread) int { return l.Return(vm.Number(f(vm.NumberArg(l, 1), vm.NumberArg(l, 2)))) }
}

func extreme(beats func(a, b float64) bool) vm.Native {
	return func(l *vm.Thread) int {
		best := vm.NumberArg(l, 1)
		for i := 2; i <= l.GetTop(); i++ {
			if x := vm.NumberArg(l, i); beats(x, best) {
				best = x
			}
		}
		return l.Return(vm.Number(best))
	}
}

// log10 is exact for powers of ten, which Go's is not: scripts count digits with it.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); vm.Pow(10, whole) == x {
		return whole
	}
	return y
}

func fmod(x, y float64) float64 {
	if y == 0 || math.IsInf(x, 0) {
		return math.Copysign(math.NaN(), -1)
	}
	return math.Mod(x, y)
}

func frexp(l *vm.Thread) int {
	fraction, exponent := math.Frexp(vm.NumberArg(l, 1))
	return l.ReturnAll(vm.Number(fraction), vm.Int(exponent))
}

func ldexp(l *vm.Thread) int {
	return l.Return(vm.Number(math.Ldexp(vm.NumberArg(l, 1), vm.IntArg(l, 2))))
}

func modf(l *vm.Thread) int {
	x := vm.NumberArg(l, 1)
	whole, fraction := math.Modf(x)
	if math.IsInf(x, 0) {
		fraction = math.Copysign(0, x)
	}
	return l.ReturnAll(vm.Number(whole), vm.Number(fraction))
}

// A generator is POSIX's lrand48, as in Redis. One sequence runs on from script
// to script; a script that sets a seed gets its own.
type generator struct {
	shared, own uint64
	seeded      bool
}

func newGenerator() generator { return generator{shared: 0x1234ABCD330E} }

func (g *generator) seed(l *vm.Thread) int {
	g.own, g.seeded = uint64(uint32(vm.IntArg(l, 1)))<<16|0x330E, true
	return 0
}

func (g *generator) draw(l *vm.Thread) int {
	state := &g.shared
	if g.seeded {
		state = &g.own
	}
	*state = (*state*0x5DEECE66D + 0xB) & (1<<48 - 1)
	r := float64(*state>>17%math.MaxInt32) / math.MaxInt32
	low, n := 1, l.GetTop()
	switch n {
	case 0:
		return l.Return(vm.Number(r))
	case 1:
	case 2:
		low = vm.IntArg(l, 1)
	default:
		vm.Fail(l, "wrong number of arguments")
	}
	high := vm.IntArg(l, n)
	if low > high {
		vm.FailArg(l, n, "interval is empty")
	}
	return l.Return(vm.Number(math.Floor(r*float64(int32(high-low+1))) + float64(low)))
}
