package wait

// deadlines is a container/heap of the waiters that have one.
type deadlines[R any] []*Waiter[R]

func (d deadlines[R]) Len() int           { return len(d) }
func (d deadlines[R]) Less(i, j int) bool { return d[i].Deadline < d[j].Deadline }

func (d deadlines[R]) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].timer, d[j].timer = i, j
}

func (d *deadlines[R]) Push(x any) {
	w, _ := x.(*Waiter[R])
	w.timer = len(*d)
	*d = append(*d, w)
}

func (d *deadlines[R]) Pop() any {
	n := len(*d) - 1
	w := (*d)[n]
	(*d)[n], *d = nil, (*d)[:n]
	return w
}
