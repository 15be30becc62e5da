package wait

// Recycling is bounded in count and size, so that a burst leaves little behind.
const (
	maxSpares   = 16384
	maxSpareCap = 256
)

// spares is a stack of objects to use again.
type spares[T any] []*T

func (s *spares[T]) get() *T {
	n := len(*s) - 1
	if n < 0 {
		return new(T)
	}
	t := (*s)[n]
	(*s)[n], *s = nil, (*s)[:n]
	return t
}

func (s *spares[T]) put(t *T) {
	if len(*s) < maxSpares {
		*s = append(*s, t)
	}
}

// trim empties a slice, and lets go of a large one.
func trim[T any](s []T) []T {
	if cap(s) > maxSpareCap {
		return nil
	}
	return s[:0]
}
