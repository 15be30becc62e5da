package dict

// A Saver takes the entries of a Walk. It must not change the table.
type Saver interface {
	// Save takes an entry, and reports whether the walk's step may go on.
	Save(key []byte, r Record) (more bool)
}

// A Walk gives its Saver each entry that a table had when the walk began, once
// and as it was then, without copying the table. An entry is saved when a step
// reaches it or just before it changes, whichever comes first, and is flagged.
// Entries added later are flagged from the start.
//
// An entry has flags for five walks. A walk that begins while five are open
// saves the whole table at once.
type Walk struct {
	Saver  Saver
	cursor uint64 // every entry with a lower hash is flagged
	next   *Walk  // among the table's open walks
	epoch  uint32
	flag   uint8 // 0 unless the walk is open
}

// Begin starts a walk.
func (d *Dict) Begin(w *Walk) {
	free := uint8(walked)
	for open := d.walk; open != nil; open = open.next {
		free &^= open.flag
	}
	if free == 0 {
		for key, r := range d.Records {
			w.Saver.Save(key, r)
		}
		return
	}
	d.epoch++
	*w = Walk{Saver: w.Saver, next: d.walk, epoch: d.epoch, flag: free & -free}
	d.walk = w
}

// End stops a walk, if it is open.
func (d *Dict) End(w *Walk) {
	for link := &d.walk; *link != nil; link = &(*link).next {
		if *link == w {
			*link, w.next, w.flag = w.next, nil, 0
			return
		}
	}
}

func (w *Walk) isOpen() bool { return w.flag != 0 }

// Step saves entries until the Saver has had enough or a segment ends. When none is left it ends the walk.
func (d *Dict) Step(w *Walk) (done bool) {
	if !w.isOpen() {
		return true
	}
	s := d.segmentOf(w.cursor)
	d.enter(s)
	for word := range s.words {
		if !s.save(s.entry(word), w) {
			return false
		}
	}
	if w.cursor = s.end(w.cursor); w.cursor == 0 {
		d.End(w)
	}
	return w.cursor == 0
}

// Preserve must come before a change in place to the entry that was found.
func (d *Dict) Preserve(p Pos) {
	if d.walk != nil {
		d.preserve(p)
	}
}

func (d *Dict) preserve(p Pos) {
	d.enter(p.seg)
	for w := d.walk; w != nil; w = w.next {
		p.seg.save(p.entry(), w)
	}
}

func (s *segment) save(e entry, w *Walk) (more bool) {
	if e.flags()&w.flag != 0 {
		return true
	}
	e[0] |= w.flag
	return w.Saver.Save(s.key(e), s.record(e))
}

// enter clears a segment's flags for the walks that began since it was last entered.
func (d *Dict) enter(s *segment) {
	if s.epoch == d.epoch {
		return
	}
	var stale uint8
	for w := d.walk; w != nil && w.epoch > s.epoch; w = w.next {
		stale |= w.flag
	}
	s.epoch = d.epoch
	for word := range s.words {
		s.entry(word)[0] &^= stale
	}
}
