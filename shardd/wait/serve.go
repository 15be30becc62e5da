package wait

import (
	"bytes"
	"cmp"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store/value"
)

// A Server runs waiters' commands.
type Server[R any] interface {
	// KindAt returns what a key holds now.
	KindAt(slotID slot.ID, key []byte) value.Kind
	// Try runs a waiter's command again. If that ends the wait, it removes the
	// waiter and returns true. It may mark more keys ready.
	Try(w *Waiter[R]) bool
	// Ignore says that a waiter stays parked although a key of its has got another type.
	Ignore(w *Waiter[R])
}

// MarkReady notes that a key has changed.
func (q *Queue[R]) MarkReady(slot slot.ID, name []byte) {
	if k := q.keys.find(slot, name); k != nil {
		q.markReady(k)
	}
}

// MarkAllReady notes that any key may have changed.
func (q *Queue[R]) MarkAllReady() {
	// Sorted, so that the same history serves waiters in the same order.
	for _, k := range slices.SortedFunc(q.keys.all(), func(a, b *key[R]) int {
		return cmp.Or(cmp.Compare(a.lastTurn, b.lastTurn), bytes.Compare(a.name, b.name))
	}) {
		q.markReady(k)
	}
}

func (q *Queue[R]) markReady(k *key[R]) {
	if !k.queued {
		k.queued = true
		q.ready = append(q.ready, k)
	}
}

// AnyReady reports whether Serve has work.
func (q *Queue[R]) AnyReady() bool { return len(q.ready) > 0 }

// Serve offers the ready keys to their waiters. A served BLMOVE adds its
// destination to the same list, so a cascade needs no recursion, and ends
// because each step removes a waiter.
func (q *Queue[R]) Serve(s Server[R]) {
	for i := 0; i < len(q.ready); i++ { //nolint:intrange // the list grows meanwhile
		k := q.ready[i]
		k.queued, k.serving = false, true
		for _, l := range k.lines {
			l.serve(s)
		}
		k.serving = false
		q.keys.dropIfUnused(k)
	}
	clear(q.ready)
	q.ready = q.ready[:0]
}

func (l *line[R]) serve(s Server[R]) {
	switch {
	case l.grouped:
		// Group readers also hear of a key that is gone or has changed type.
		for l.head != nil {
			if !s.Try(l.head.waiter) {
				return
			}
		}
	case l.kind == value.Stream:
		// Plain readers take nothing away, so each gets its turn.
		if !l.checkKind(s) {
			return
		}
		for p := l.head; p != nil; {
			w := p.waiter
			p = p.next
			s.Try(w)
		}
	default:
		for l.head != nil && l.checkKind(s) {
			if !s.Try(entitled(l.head.waiter, s)) {
				return
			}
		}
	}
}

// checkKind is hasData, but also reports the waiters that another type leaves parked.
func (l *line[R]) checkKind(s Server[R]) bool {
	kind := s.KindAt(l.key.slot, l.key.name)
	if kind != l.kind && kind != value.None && !l.ignoring {
		l.ignoring = true
		for p := l.head; p != nil; p = p.next {
			s.Ignore(p.waiter)
		}
	}
	return kind == l.kind
}

func (l *line[R]) hasData(s Server[R]) bool { return s.KindAt(l.key.slot, l.key.name) == l.kind }

// entitled returns w, unless it would pop from a key where an older waiter is
// still to be served. That can be when one transaction fills several keys.
func entitled[R any](w *Waiter[R], s Server[R]) *Waiter[R] {
	for len(w.places) > 1 {
		ahead := w
		for i := range w.places {
			if l := w.places[i].line; (l.key.queued || l.key.serving) && l.hasData(s) {
				ahead = l.head.waiter
				break
			}
		}
		if ahead == w {
			break
		}
		w = ahead
	}
	return w
}
