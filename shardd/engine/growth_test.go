package engine

import (
	"fmt"
	"strings"
	"testing"
)

func TestSmallRequestCannotFillShard(t *testing.T) {
	f := newMemoryFixture(t)
	f.expect(true, 1, "SETRANGE bits 3000000 x")
	size := f.Size()
	for _, request := range []string{
		"SETBIT bits 800000000 1", "SETRANGE bits 100000000 x", "BITFIELD bits GET u8 0 SET u8 #10000000 1",
		"BITFIELD other OVERFLOW SAT INCRBY i8 800000000 1", "COPY bits other", "BITOP NOT other bits",
		"PING | SETBIT bits 800000000 1", "EVAL redis.call('setbit','bits',800000000,1) 0",
	} {
		if reply := f.run(1, request); !strings.Contains(reply, string(errOOM)) || f.Size() != size {
			t.Fatalf("%s: got %q and %d bytes, expected OOM and %d bytes", request, reply, f.Size(), size)
		}
	}
	f.expect(true, 1, "SETBIT bits 24000000 1", "SETRANGE bits 3100000 x", "BITFIELD bits GET u8 800000000")
	for _, request := range []string{"SETBIT bits 4294967296 1", "SETRANGE bits 536870912 x", "SETRANGE bits -1 x", "BITFIELD bits SET x #1 1"} {
		if reply := f.run(1, request); !strings.HasPrefix(reply, "-ERR ") {
			t.Errorf("%s: got %q, expected ERR", request, reply)
		}
	}
	f.database = 2
	f.expect(true, 2, "LPUSH q job")
}

func TestStoreFormCannotFillShard(t *testing.T) {
	for _, requests := range [][]string{
		{"SADD large %d%s", "SUNIONSTORE other large", "SDIFFSTORE other large", "SORT large ALPHA STORE other", "PING | SINTERSTORE other large"},
		{"ZADD large 1 %d%s", "ZUNIONSTORE other 1 large", "ZRANGESTORE other large 0 -1"},
	} {
		f := newMemoryFixture(t)
		for i := 0; f.Size() < testLimit*8/10; i++ {
			f.expect(true, 1, fmt.Sprintf(requests[0], i, strings.Repeat("x", 1000)))
		}
		size := f.Size()
		for _, request := range requests[1:] {
			if reply := f.run(f.newClient(), request); !strings.Contains(reply, string(errOOM)) || f.Size() != size {
				t.Fatalf("%s: got %q and %d bytes, expected OOM and %d bytes", request, reply, f.Size(), size)
			}
		}
		f.expect(true, f.newClient(), strings.Replace(requests[1], "other", "large", 1))
		f.database = 2
		f.expect(true, 2, "LPUSH q job")
	}
}
