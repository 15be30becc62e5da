package dict

import "container/heap"

// Expiry costs an entry its eight bytes and nothing else: each segment knows a
// time before which none of its entries expires, and is searched then.

// Expiring counts the entries that have an expiry.
func (d *Dict) Expiring() int { return d.expiring }

// Due returns the time after which Sweep has work to do, or 0 for never.
func (d *Dict) Due() int64 {
	if d.expiring == 0 {
		return 0
	}
	return d.mostDue().due
}

func (d *Dict) mostDue() *segment {
	if d.dir == nil {
		return &d.root
	}
	return d.dir.byDue[0]
}

// Sweep searches one segment for entries that expired before now, until expired
// returns false. The caller removes them once Sweep has returned. It returns
// the number of entries searched.
func (d *Dict) Sweep(now, entriesPerMillisecond int64, expired func(key []byte) bool) (searched int) {
	s := d.mostDue()
	var next int64
	for word := range s.words {
		e := s.entry(word)
		switch at := e.expires(); {
		case at != 0 && at < now:
			if !expired(s.key(e)) {
				return int(s.count)
			}
		case sooner(at, next):
			next = at
		}
	}
	if next != 0 {
		// A large segment rests a little, so that one search finds several entries.
		next = max(next, now+int64(s.count)/entriesPerMillisecond)
	}
	d.setDue(s, next)
	return int(s.count)
}

// schedule sees to it that the segment is searched when an entry expires.
func (d *Dict) schedule(s *segment, expires int64) {
	if sooner(expires, s.due) {
		d.setDue(s, expires)
	}
}

func (d *Dict) setDue(s *segment, due int64) {
	s.due = due
	if d.dir != nil {
		heap.Fix(&d.dir.byDue, int(s.rank))
	}
}

// sooner compares times of which 0 means never.
func sooner(a, b int64) bool { return a != 0 && (b == 0 || a < b) }

// A dueHeap has all of a directory's segments, the one that is due first on top.
type dueHeap []*segment

func (h dueHeap) Len() int           { return len(h) }
func (h dueHeap) Less(i, j int) bool { return sooner(h[i].due, h[j].due) }

func (h dueHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].rank, h[j].rank = int32(i), int32(j)
}

func (h *dueHeap) Push(x any) {
	s := x.(*segment)
	s.rank = int32(len(*h))
	*h = append(*h, s)
}

func (h *dueHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last] = nil
	*h = (*h)[:last]
	return nil
}
