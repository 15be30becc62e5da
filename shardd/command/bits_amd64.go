package command

import "golang.org/x/sys/cpu"

// vectorBlock is how many bytes the assembly takes at a time.
const vectorBlock = 128

// vectorPart returns how many of n bytes are for the processor's vector instructions.
func vectorPart(n int, supported bool) int {
	if !supported {
		return 0
	}
	return n &^ (vectorBlock - 1)
}

// countOnesAhead counts the ones in a first part of b, and returns its length.
func countOnesAhead(b []byte) (ones, done int) {
	switch done = vectorPart(len(b), cpu.X86.HasAVX2); {
	case done == 0:
		return 0, 0
	case cpu.X86.HasAVX512VPOPCNTDQ:
		return countOnesAVX512(b[:done]), done
	}
	return countOnesAVX2(b[:done]), done
}

// andAhead and orAhead combine a first part of src into dst, and return its length.
func andAhead(dst, src []byte) (done int) {
	if done = vectorPart(len(src), cpu.X86.HasAVX2); done > 0 {
		andAVX2(dst[:done], src)
	}
	return done
}

func orAhead(dst, src []byte) (done int) {
	if done = vectorPart(len(src), cpu.X86.HasAVX2); done > 0 {
		orAVX2(dst[:done], src)
	}
	return done
}

//go:noescape
func countOnesAVX512(b []byte) int

//go:noescape
func countOnesAVX2(b []byte) int

//go:noescape
func andAVX2(dst, src []byte)

//go:noescape
func orAVX2(dst, src []byte)
