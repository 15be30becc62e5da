// Package prefetch asks the processor to bring memory into its cache, and does
// not wait for it. It reads nothing, so it cannot fault.
package prefetch

import "unsafe"

// Value fetches what p points to.
func Value[T any](p *T) { lines(unsafe.Pointer(p), unsafe.Sizeof(*p)) }

// Slice fetches the elements of s.
func Slice[T any](s []T) {
	lines(unsafe.Pointer(unsafe.SliceData(s)), uintptr(len(s))*unsafe.Sizeof(s[0]))
}
