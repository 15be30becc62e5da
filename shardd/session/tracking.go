package session

import (
	"bytes"
	"slices"

	"sluice/wire/link"
)

// ID returns the id that the session's proxy resumes it by.
func (s *Session) ID() int64 { return s.id }

// HasSubscribers reports whether any session has a subscription in a namespace.
func (t *Table) HasSubscribers(namespace link.Namespace) bool {
	return slices.ContainsFunc(t.sessions, func(s *Session) bool { return len(s.names[namespace]) > 0 })
}

// SendInvalidation sends a KindInvalidate or KindFlushed to the sessions that it concerns.
func (t *Table) SendInvalidation(f *link.Frame) {
	if f.Client != 0 {
		if s := t.byID[f.Session]; s != nil {
			s.sendInvalidation(f)
		}
		return
	}
	for _, s := range t.sessions {
		if f.Kind == link.KindFlushed || s.hasPrefixOf(f.Body) {
			s.sendInvalidation(f)
		}
	}
}

func (s *subscriptions) hasPrefixOf(key []byte) bool {
	for _, sub := range s.names[link.Prefixes] {
		if bytes.HasPrefix(key, sub.name) {
			return true
		}
	}
	return false
}

// sendInvalidation keeps nothing for a disconnected proxy, which invalidates all caches itself.
func (s *Session) sendInvalidation(f *link.Frame) {
	switch {
	case s.local || s.state != connected:
	case s.reserveBacklog(len(f.Body), maxMessageBacklog+2*len(f.Body)):
		s.Send(f, false)
	default:
		s.table.config.Log.Warn("closing the link of a proxy that does not keep up with invalidations", "session", s.id)
		s.enter(disconnected, nil)
	}
}
