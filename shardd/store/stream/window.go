package stream

import "slices"

// A window is a slice that is as cheap to shorten at the front as at the back,
// and that reuses the room which this frees.
type window[T any] struct {
	buf  []T
	head int
}

func (w *window[T]) items() []T { return w.buf[w.head:] }

func (w *window[T]) len() int { return len(w.buf) - w.head }

func (w *window[T]) clone() window[T] { return window[T]{buf: slices.Clone(w.items())} }

func (w *window[T]) insert(i int, item T) {
	// Sliding to the front beats growing if it frees much, or if items must move anyway.
	if len(w.buf) == cap(w.buf) && w.head > 0 && (w.head > w.len()/4 || i < w.len()) {
		n := copy(w.buf, w.items())
		w.head = 0
		w.truncate(n)
	}
	w.buf = append(w.buf, item)
	if items := w.items(); i < len(items)-1 {
		copy(items[i+1:], items[i:])
		items[i] = item
	}
}

func (w *window[T]) remove(i int) {
	items := w.items()
	if i >= len(items)/2 {
		copy(items[i:], items[i+1:])
		w.truncate(len(items) - 1)
		return
	}
	copy(items[1:], items[:i])
	clear(items[:1])
	w.head++
}

func (w *window[T]) truncate(n int) {
	clear(w.buf[w.head+n:])
	w.buf = w.buf[:w.head+n]
}
