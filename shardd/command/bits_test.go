package command

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestWideBitOperationsMatchBytewiseOnes(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for n := range 600 {
		a, b := make([]byte, n+1)[1:], make([]byte, n)
		_, _ = random.Read(a)
		_, _ = random.Read(b)
		and, or, ones := bytes.Clone(a), bytes.Clone(a), 0
		andBytes(and, b)
		orBytes(or, b)
		for i := range n {
			if ones += bits.OnesCount8(a[i]); and[i] != a[i]&b[i] || or[i] != a[i]|b[i] {
				t.Fatalf("byte %d of %d is wrong", i, n)
			}
		}
		if got := countOnes(a); got != ones {
			t.Fatalf("%d bytes have %d ones, not %d", n, ones, got)
		}
	}
}
