package wait

import (
	"bytes"

	"sluice/shardd/store/value"
)

// A line holds, oldest first, the waiters that compete for the same data: those
// of one key, kind and consumer group.
type line[R any] struct {
	key     *key[R]
	kind    value.Kind
	grouped bool
	group   []byte
	// ignoring says that Server.Ignore has been called for all of its waiters.
	ignoring bool

	head, tail *place[R]
	// Where the last returning waiter went. They return in order, so the next goes nearby.
	hint *place[R]
}

// A place is a waiter's node in one line.
type place[R any] struct {
	waiter     *Waiter[R]
	line       *line[R]
	prev, next *place[R]
}

// lineFor returns the key's line for a want, reusing an empty one if it can.
func (k *key[R]) lineFor(want *Want) *line[R] {
	var free *line[R]
	for _, l := range k.lines {
		if l.head == nil {
			free = l
		} else if l.kind == want.Kind && l.grouped == want.Grouped && bytes.Equal(l.group, want.Group) {
			return l
		}
	}
	if free == nil {
		free = &line[R]{key: k}
		k.lines = append(k.lines, free)
	}
	free.kind, free.grouped, free.group = want.Kind, want.Grouped, append(trim(free.group), want.Group...)
	return free
}

func (l *line[R]) insert(p *place[R]) {
	after := l.tail
	if after != nil && p.waiter.before(after.waiter) {
		after = l.lastBefore(p.waiter)
		l.hint = p
	}
	p.line, p.prev, l.ignoring = l, after, false
	if after == nil {
		p.next, l.head = l.head, p
	} else {
		p.next, after.next = after.next, p
	}
	if p.next == nil {
		l.tail = p
	} else {
		p.next.prev = p
	}
	l.key.waiters++
}

// lastBefore returns the youngest place that is older than w, or nil.
func (l *line[R]) lastBefore(w *Waiter[R]) *place[R] {
	p := l.hint
	if p == nil {
		p = l.head
	}
	for p.next != nil && p.next.waiter.before(w) {
		p = p.next
	}
	for p != nil && w.before(p.waiter) {
		p = p.prev
	}
	return p
}

func (p *place[R]) remove() {
	l := p.line
	if p.prev == nil {
		l.head = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		l.tail = p.prev
	} else {
		p.next.prev = p.prev
	}
	if l.hint == p {
		l.hint = p.prev
	}
	l.key.waiters--
}
