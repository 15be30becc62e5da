package resp

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestLongBulkIsWhole(t *testing.T) {
	for _, n := range []int{512 << 10, 512<<10 + 1, 3<<20 + 7} {
		value := make([]byte, n)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value)
		var w Writer
		if w.Bulk(value); string(w.Buf) != fmt.Sprintf("$%d\r\n%s\r\n", n, value) {
			t.Errorf("%d bytes came out changed", n)
		}
	}
}
