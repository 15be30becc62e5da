package stream

// A group counts the entries that it has passed, so that its lag is a
// subtraction. A deletion ahead of the group spoils the count, until the group
// reaches a place whose number follows from the stream's own counters.

// HasNew reports whether there is an entry after the group's LastID.
func (g *Group) HasNew() bool { return g.LastID.Less(g.stream.TopID()) }

// Advance moves the group on to the next entry, which has the given ID.
func (g *Group) Advance(id ID) {
	s := g.stream
	if g.counts() && !g.LastID.Less(s.FirstID()) {
		g.Read++
	} else if s.Added > 0 {
		g.Read = s.numberOf(id)
	}
	g.LastID = id
}

// Lag returns how many entries the group has yet to read, if that is known.
func (g *Group) Lag() (lag int64, known bool) {
	s := g.stream
	switch first := s.FirstID(); {
	case s.Added == 0 || s.len == 0:
		return 0, true
	case g.LastID.Less(first) && s.MaxDeleted.Less(first):
		return int64(s.len), true
	case g.counts():
		return s.Added - g.Read, true
	}
	read := s.numberOf(g.LastID)
	return s.Added - read, read != Unknown
}

// counts reports whether Read is known, and no entry was deleted from LastID on.
func (g *Group) counts() bool {
	deleted := g.stream.MaxDeleted
	return g.Read != Unknown && (deleted.IsZero() || deleted.Less(g.LastID))
}

// numberOf returns how many entries were ever added up to id, or Unknown.
// The stream is not empty.
func (s *Stream) numberOf(id ID) int64 {
	switch first := s.FirstID(); {
	case !id.IsZero() && id.Less(s.MaxDeleted):
		return Unknown
	case id == s.LastID:
		return s.Added
	case first.Less(id) || !s.MaxDeleted.Less(first):
		return Unknown
	case id == first:
		return s.Added - int64(s.len) + 1
	}
	return s.Added - int64(s.len)
}
