package stream

// pageRows bounds what one change to an index moves or copies.
const pageRows = 128

// An index maps IDs to values, in order. It is a three-level tree made for queues:
// adding at the end while removing near the front allocates nothing.
// Its zero value is empty.
type index[V any] struct {
	pages directory[V] // none is empty
	len   int
	epoch uint64   // pages of earlier epochs are shared with a snapshot
	spare []row[V] // the buffer of the page last dropped
}

type page[V any] struct {
	window[row[V]]
	epoch uint64
}

func (pg *page[V]) firstID() ID { return pg.items()[0].id }

type row[V any] struct {
	val V
	id  ID
}

// snapshot returns an independent index. The two share each page until they change it.
func (x *index[V]) snapshot() index[V] {
	x.epoch++
	return index[V]{pages: x.pages.clone(), len: x.len, epoch: x.epoch}
}

func (x *index[V]) rows(p int) []row[V] { return x.pages.at(p).items() }

// own returns a page that may be changed.
func (x *index[V]) own(p int) *page[V] {
	pg := x.pages.at(p)
	if pg.epoch != x.epoch {
		*pg = page[V]{pg.clone(), x.epoch}
	}
	return pg
}

// first and last return the outermost rows of an index that is not empty.
func (x *index[V]) first() *row[V] { return &x.rows(0)[0] }

func (x *index[V]) last() *row[V] {
	rows := x.rows(x.pages.last())
	return &rows[len(rows)-1]
}

// floor locates the last row at or before id. If there is none, p is 0 and i is -1.
func (x *index[V]) floor(id ID) (p, i int) {
	if x.len == 0 {
		return 0, -1
	}
	p = x.pages.floor(id)
	rows := x.rows(p)
	if !id.Less(rows[len(rows)-1].id) {
		return p, len(rows) - 1
	}
	i = -1
	for end := len(rows) - 1; end-i > 1; {
		if mid := (i + end) / 2; id.Less(rows[mid].id) {
			end = mid
		} else {
			i = mid
		}
	}
	return p, i
}

// find is floor, and also reports whether the row is id's own.
func (x *index[V]) find(id ID) (p, i int, found bool) {
	p, i = x.floor(id)
	return p, i, i >= 0 && x.rows(p)[i].id == id
}

// edit returns a row whose value may be changed.
func (x *index[V]) edit(p, i int) *row[V] { return &x.own(p).items()[i] }

// ascend visits the rows from a position on, while visit returns true.
func (x *index[V]) ascend(p, i int, visit func(*row[V]) bool) {
	for ; x.pages.has(p); p, i = x.pages.next(p), 0 {
		for rows := x.rows(p); i < len(rows); i++ {
			if !visit(&rows[i]) {
				return
			}
		}
	}
}

// ascendFrom is ascend from the first row at or after id.
func (x *index[V]) ascendFrom(id ID, visit func(*row[V]) bool) {
	p, i, found := x.find(id)
	if !found {
		i++
	}
	x.ascend(p, i, visit)
}

// descendFrom visits the rows at or before id, backwards, while visit returns true.
func (x *index[V]) descendFrom(id ID, visit func(*row[V]) bool) {
	for p, i := x.floor(id); i >= 0 && visit(&x.rows(p)[i]); {
		if i--; i < 0 && p > 0 {
			p = x.pages.previous(p)
			i = len(x.rows(p)) - 1
		}
	}
}

// add inserts an ID that is not in the index.
func (x *index[V]) add(id ID, val V) {
	p, i := x.floor(id)
	x.insert(p, i+1, row[V]{val, id})
}

func (x *index[V]) insert(p, i int, r row[V]) {
	switch {
	case x.len == 0:
		x.addPage(0)
	case i == pageRows: // leave the page full, since IDs mostly come in order
		if next := x.pages.next(p); x.pages.has(next) && len(x.rows(next)) < pageRows {
			p, i = next, 0
		} else {
			p, i = x.addPage(p+1), 0
		}
	case len(x.rows(p)) == pageRows:
		next := x.addPage(p + 1)
		p = x.pages.previous(next)
		x.own(next).buf = append(x.own(next).buf, x.rows(p)[pageRows/2:]...)
		x.own(p).truncate(pageRows / 2)
		if i > pageRows/2 {
			p, i = next, i-pageRows/2
		}
	}
	x.own(p).insert(i, r)
	x.len++
}

func (x *index[V]) addPage(p int) int {
	if x.len > 0 && cap(x.spare) < pageRows {
		x.spare = make([]row[V], 0, pageRows)
	}
	p = x.pages.insert(p, page[V]{window[row[V]]{buf: x.spare}, x.epoch})
	x.spare = nil
	return p
}

// delete removes an ID, if it is there.
func (x *index[V]) delete(id ID) (val V, found bool) {
	p, i, found := x.find(id)
	if found {
		val = x.rows(p)[i].val
		x.remove(p, i)
	}
	return val, found
}

func (x *index[V]) remove(p, i int) {
	pg := x.own(p)
	pg.remove(i)
	x.len--
	if pg.len() == 0 {
		x.dropPage(p)
	} else if !x.merge(p) {
		x.merge(x.pages.previous(p))
	}
}

// merge joins a page and the next if both are sparse, so that stragglers hold little memory.
func (x *index[V]) merge(p int) bool {
	if !x.pages.has(p) {
		return false
	}
	next := x.pages.next(p)
	if !x.pages.has(next) || len(x.rows(p))+len(x.rows(next)) > pageRows/2 {
		return false
	}
	pg := x.own(p)
	for _, r := range x.rows(next) {
		pg.insert(pg.len(), r)
	}
	x.dropPage(next)
	return true
}

func (x *index[V]) dropPage(p int) {
	pg := x.own(p)
	pg.truncate(0)
	x.spare = pg.buf[:0]
	x.pages.remove(p)
}

// skip removes the first row of a snapshot that is only read, without copying its page.
func (x *index[V]) skip() {
	pg := x.pages.at(0)
	if pg.head++; pg.len() == 0 {
		x.pages.remove(0)
	}
	x.len--
}
