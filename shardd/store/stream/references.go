package stream

// IsReferenced reports whether any group has yet to read or acknowledge an ID.
func (s *Stream) IsReferenced(id ID) bool {
	for _, g := range s.Groups() {
		if g.LastID.Less(id) {
			return true
		}
		if _, isPending := g.Pending(id); isPending {
			return true
		}
	}
	return false
}

// DeleteReferences acknowledges an ID in every group, and reports whether it was pending in any.
func (s *Stream) DeleteReferences(id ID) (wasPending bool) {
	for _, g := range s.Groups() {
		wasPending = g.Ack(id) || wasPending
	}
	return wasPending
}

// TrimIf is Trim for the entries that accept returns true for. As in Redis, it ends
// with the first block that Trim would not remove whole.
func (s *Stream) TrimIf(t Trim, accept func(ID) bool) int {
	before := s.len
	for p, i := 0, 0; p < s.blocks.pages.len && s.blocks.len > 0 && !t.isReached(s); {
		r := s.blocks.edit(p, i)
		isWhole := t.coversBlock(s, &r.val)
		if (t.Limit > 0 && int64(before-s.len+r.val.len()) > t.Limit) || (t.WholeBlocks && !isWhole) {
			break
		}
		for c := newCursor(r); c.seek(ID{}) && !t.isReached(s) && (!t.ByID || c.id.Less(t.MinID)); {
			if accept(c.id) {
				r.val.kill(c.n)
				s.len--
			}
		}
		id := r.id
		if r.val.len() == 0 {
			s.dropBlock(p, i)
		}
		if !isWhole || s.blocks.len == 0 {
			break
		}
		if p, i = s.blocks.floor(id); i+1 < len(s.blocks.rows(p)) {
			i++
		} else {
			p, i = p+1, 0
		}
	}
	s.first = ID{}
	return before - s.len
}

func (t Trim) isReached(s *Stream) bool { return !t.ByID && int64(s.len) <= t.MaxLen }

func (t Trim) coversBlock(s *Stream, b *block) bool {
	if t.ByID {
		return b.last.Less(t.MinID)
	}
	return int64(s.len-b.len()) >= t.MaxLen
}
