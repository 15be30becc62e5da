package list

import "sluice/shardd/store/value"

// A ring is a double-ended array of chunks.
type ring struct {
	slots  []chunk  // its length counts the chunks, which wrap around at its capacity, a power of two
	inline [1]chunk // the slots of a list that never had more
	head   int32
	// arrival belongs to the List. Here it fills padding, which keeps a List in its size class.
	arrival value.Arrival
}

// A ring of this many slots is not worth shrinking.
const smallRing = 16

func (r *ring) len() int { return len(r.slots) }

func (r *ring) at(i int) *chunk { return &r.slots[:cap(r.slots)][(int(r.head)+i)&(cap(r.slots)-1)] }

// edge returns the index of the chunk at one end.
func (r *ring) edge(end End) int { return int(end) * (r.len() - 1) }

// insert makes c the i'th chunk, by moving whichever side is shorter.
func (r *ring) insert(i int, c chunk) {
	if r.len() == cap(r.slots) {
		r.resize(2 * cap(r.slots))
	}
	if i < r.len()-i {
		r.head = (r.head - 1) & int32(cap(r.slots)-1)
		for j := range i {
			*r.at(j) = *r.at(j + 1)
		}
	} else {
		for j := r.len(); j > i; j-- {
			*r.at(j) = *r.at(j - 1)
		}
	}
	r.slots = r.slots[:r.len()+1]
	*r.at(i) = c
}

// remove takes out n chunks from the i'th on.
func (r *ring) remove(i, n int) {
	if n == 0 {
		return
	}
	var vacant int
	if after := r.len() - i - n; i <= after {
		for j := i - 1; j >= 0; j-- {
			*r.at(j + n) = *r.at(j)
		}
		r.head = (r.head + int32(n)) & int32(cap(r.slots)-1)
		vacant = -n
	} else {
		for j := i; j < i+after; j++ {
			*r.at(j) = *r.at(j + n)
		}
		vacant = i + after
	}
	for j := range n {
		*r.at(vacant + j) = chunk{}
	}
	r.slots = r.slots[:r.len()-n]

	size := cap(r.slots)
	for size > smallRing && r.len() < size/8 {
		size /= 2
	}
	if size != cap(r.slots) {
		r.resize(size)
	}
}

func (r *ring) resize(size int) {
	r.slots, r.head = r.flatten(size), 0
	r.inline[0] = chunk{}
}

// flatten returns the chunks in order, at the start of a new slice of the given capacity.
func (r *ring) flatten(size int) []chunk {
	flat := make([]chunk, r.len(), size)
	n := copy(flat, r.slots[r.head:cap(r.slots)])
	copy(flat[n:], r.slots)
	return flat
}
