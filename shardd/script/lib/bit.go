package lib

import (
	"fmt"
	"math"
	"math/bits"
	"strings"

	"sluice/shardd/script/vm"
)

func newBitLibrary(m *vm.Machine) *vm.Table {
	return m.NewLibrary(functions{
		"tobit":   bitwise(func(x uint32) uint32 { return x }),
		"bnot":    bitwise(func(x uint32) uint32 { return ^x }),
		"bswap":   bitwise(bits.ReverseBytes32),
		"band":    fold(func(x, y uint32) uint32 { return x & y }),
		"bor":     fold(func(x, y uint32) uint32 { return x | y }),
		"bxor":    fold(func(x, y uint32) uint32 { return x ^ y }),
		"lshift":  shift(func(x uint32, n int) uint32 { return x << n }),
		"rshift":  shift(func(x uint32, n int) uint32 { return x >> n }),
		"arshift": shift(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
		"rol":     shift(bits.RotateLeft32),
		"ror":     shift(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
		"tohex":   toHex,
	})
}

// bitsArg rounds a number to its low 32 bits: the addition moves them to the end of the significand.
func bitsArg(l *vm.Thread, n int) uint32 {
	return uint32(math.Float64bits(vm.NumberArg(l, n) + (1<<52 + 1<<51)))
}

func returnBits(l *vm.Thread, x uint32) int { return l.Return(vm.Int(int(int32(x)))) }

func bitwise(f func(uint32) uint32) vm.Native {
	return func(l *vm.Thread) int { return returnBits(l, f(bitsArg(l, 1))) }
}

func fold(f func(x, y uint32) uint32) vm.Native {
	return func(l *vm.Thread) int {
		x := bitsArg(l, 1)
		for i := l.GetTop(); i > 1; i-- {
			x = f(x, bitsArg(l, i))
		}
		return returnBits(l, x)
	}
}

func shift(f func(x uint32, n int) uint32) vm.Native {
	return func(l *vm.Thread) int { return returnBits(l, f(bitsArg(l, 1), int(bitsArg(l, 2)&31))) }
}

func toHex(l *vm.Thread) int {
	digits, n := fmt.Sprintf("%08x", bitsArg(l, 1)), 8
	if l.GetTop() > 1 {
		n = int(int32(bitsArg(l, 2)))
	}
	if n < 0 {
		digits, n = strings.ToUpper(digits), -n
	}
	return l.Return(l.CopyString(digits[8-min(n, 8):]))
}
