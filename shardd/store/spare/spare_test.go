package spare

import "testing"

func TestBuffersFitAndComeBack(t *testing.T) {
	for n := 0; n <= maxBuffer; n += 1 + n/9 {
		buf := Bytes(n)
		if len(buf) < n || len(buf) > max(minBuffer, n+n/4) {
			t.Fatalf("asked for %d bytes, got %d", n, len(buf))
		}
		Free(buf[:0])
		if again := Bytes(len(buf)); len(again) != len(buf) || &again[0] != &buf[0] {
			t.Fatalf("a buffer of %d bytes was not recycled", len(buf))
		}
	}
}

func TestWhatIsKeptIsBounded(t *testing.T) {
	for size, want := range map[int]int{minBuffer: maxItems, maxBytes / 4: 4, maxBuffer: 1} {
		buf := Bytes(size)
		for range 2 * maxItems {
			Free(buf)
		}
		pool, _ := class(size)
		if kept := len(buffers[pool].items); kept != want {
			t.Errorf("%d buffers of %d bytes are kept, want %d", kept, size, want)
		}
		buffers[pool].items = nil
	}
}
