package dict

// Recount takes note of a change made in place to the object that was found, and returns the change in size.
func (d *Dict) Recount(p Pos) (grown int) {
	r := p.seg.ref(p.entry().valField())
	grown = r.object.Size() - r.size
	r.size += grown
	d.size, d.usage = d.size+grown, d.usage+grown
	p.seg.noteDepth(r.object)
	return grown
}

// Footprint returns the memory that the entry that was found accounts for.
func (p Pos) Footprint() int {
	e := p.entry()
	size := e.shape().getUsage()
	if e.flags()&keyApart != 0 {
		size += p.seg.ref(e.keyField()).size
	}
	if e.flags()&valApart != 0 {
		size += p.seg.ref(e.valField()).size
	}
	return size
}
