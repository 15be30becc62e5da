package stream

import (
	"slices"
	"sort"
)

// A directory lists an index's pages in order. They stand on shelves, so that
// adding or dropping one moves few others. Its zero value is empty.
//
// A page's place is its shelf's number above its slot there. The first is at 0.
// Places rise with IDs but have gaps, and are valid until the directory changes.
type directory[V any] struct {
	shelves []window[page[V]] // none is empty, unless it is the only one
	len     int
}

const (
	shelfPages = 256
	shelfSpan  = 2 * shelfPages // of places, with room for the one after a full shelf's last
)

func shelfAndSlot(p int) (shelf, slot int) { return int(uint(p) / shelfSpan), int(uint(p) % shelfSpan) }

func (d *directory[V]) at(p int) *page[V] {
	shelf, slot := shelfAndSlot(p)
	return &d.shelves[shelf].items()[slot]
}

// has reports whether a place that next or previous gave is that of a page.
func (d *directory[V]) has(p int) bool { return d.len > 0 && p >= 0 && p < len(d.shelves)*shelfSpan }

func (d *directory[V]) next(p int) int {
	if shelf, slot := shelfAndSlot(p); slot+1 == d.shelves[shelf].len() {
		return (shelf + 1) * shelfSpan
	}
	return p + 1
}

func (d *directory[V]) previous(p int) int {
	if shelf, slot := shelfAndSlot(p); slot == 0 && shelf > 0 {
		return d.lastOn(shelf - 1)
	}
	return p - 1
}

func (d *directory[V]) lastOn(shelf int) int { return shelf*shelfSpan + d.shelves[shelf].len() - 1 }

func (d *directory[V]) last() int { return d.lastOn(len(d.shelves) - 1) }

// floor returns the last page that starts at or before id, or else the first.
func (d *directory[V]) floor(id ID) int {
	shelf := sort.Search(len(d.shelves)-1, func(i int) bool { return id.Less(d.shelves[i+1].items()[0].firstID()) })
	pages := d.shelves[shelf].items()
	return shelf*shelfSpan + sort.Search(len(pages)-1, func(i int) bool { return id.Less(pages[i+1].firstID()) })
}

// insert puts a page at 0 or at one more than another's place, and returns where it then is.
func (d *directory[V]) insert(p int, pg page[V]) int {
	shelf, slot := shelfAndSlot(p)
	if len(d.shelves) == 0 {
		d.shelves = make([]window[page[V]], 1)
	}
	if full := &d.shelves[shelf]; full.len() == shelfPages {
		kept := shelfPages / 2
		if slot == shelfPages { // leave it full, since IDs mostly come in order
			kept = slot
		}
		rest := window[page[V]]{buf: slices.Clone(full.items()[kept:])}
		full.truncate(kept)
		if d.shelves = slices.Insert(d.shelves, shelf+1, rest); slot >= kept {
			shelf, slot = shelf+1, slot-kept
		}
	}
	d.shelves[shelf].insert(slot, pg)
	d.len++
	return shelf*shelfSpan + slot
}

func (d *directory[V]) remove(p int) {
	shelf, slot := shelfAndSlot(p)
	pages := &d.shelves[shelf]
	pages.remove(slot)
	d.len--
	switch {
	case pages.len() == 0 && d.len > 0:
		d.shelves = slices.Delete(d.shelves, shelf, shelf+1)
	case cap(pages.buf) > 8*(pages.len()+8):
		*pages = pages.clone()
	}
}

func (d *directory[V]) clone() directory[V] {
	c := directory[V]{slices.Clone(d.shelves), d.len}
	for i := range c.shelves {
		c.shelves[i] = c.shelves[i].clone()
	}
	return c
}
