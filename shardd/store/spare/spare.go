// Package spare recycles buffers and objects, so that a queue which fills and
// empties all day makes no garbage. Unlike sync.Pool it keeps a bounded amount,
// so the memory of a long queue is given up as the queue drains.
package spare

import (
	"math/bits"
	"sync"
)

const (
	maxItems = 64        // in one pool
	maxBytes = 256 << 10 // in one pool of buffers, unless it has just one

	minBuffer = 16
	maxBuffer = 2 << 20 // that is recycled
	sizeShift = 2
	sizeSteps = 1 << sizeShift // buffer sizes from one power of two to the next
)

// A Pool keeps a few unused items. The zero value is empty.
type Pool[T any] struct {
	mu    sync.Mutex
	items []T
}

// Get takes an item, if there is one.
func (p *Pool[T]) Get() (item T, ok bool) {
	p.mu.Lock()
	if last := len(p.items) - 1; last >= 0 {
		item, p.items[last] = p.items[last], item
		p.items, ok = p.items[:last], true
	}
	p.mu.Unlock()
	return item, ok
}

// Put offers an item that the caller no longer uses.
func (p *Pool[T]) Put(item T) { p.put(item, maxItems) }

func (p *Pool[T]) put(item T, limit int) {
	p.mu.Lock()
	if len(p.items) < limit {
		p.items = append(p.items, item)
	}
	p.mu.Unlock()
}

var buffers [20 * sizeSteps]Pool[[]byte]

// class rounds n up to a buffer size, and says which pool has that size.
func class(n int) (pool, size int) {
	n = max(n, minBuffer) - 1
	shift := bits.Len(uint(n)) - 1 - sizeShift
	return shift*sizeSteps + n>>shift, (n>>shift + 1) << shift
}

// Bytes returns a buffer of at least n bytes, and at most a quarter more, with any content.
func Bytes(n int) []byte {
	if n > maxBuffer {
		return make([]byte, n)
	}
	pool, size := class(n)
	if buf, ok := buffers[pool].Get(); ok {
		return buf
	}
	return make([]byte, size)
}

// Free takes back a buffer from Bytes.
func Free(buf []byte) {
	if n := cap(buf); n > 0 && n <= maxBuffer {
		pool, _ := class(n)
		buffers[pool].put(buf[:n], min(maxItems, max(1, maxBytes/n)))
	}
}
