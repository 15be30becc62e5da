package upstream

import (
	"slices"

	"sluice/router/slot"
	"sluice/wire/link"
)

// A signal, such as a push, waits for its client's earlier writes on other shards.
// It need not if they are the same command, as in a bulk load, unless both may
// publish: messages keep their order.

// A write is what the rule needs to know of an unanswered write.
type write struct {
	link      *Link // nil if it is held
	commandID uint16
	publishes bool
}

func (w write) delays(signal *Request, l *Link) bool {
	return w.link != l && (w.commandID != signal.commandID || w.publishes && signal.Is(Publishes))
}

// A writeSummary stands for all of a pipeline's writes in flight, so that most
// signals are sent without looking at each. A field in which they differ matches nothing.
type writeSummary struct {
	write
	used bool
}

const mixedCommands = 0xFFFF

func (s *writeSummary) add(r *Request, l *Link) {
	if !s.used {
		s.link, s.commandID, s.used = l, r.commandID, true
	}
	if s.link != l {
		s.link = nil
	}
	if s.commandID != r.commandID {
		s.commandID = mixedCommands
	}
	s.publishes = s.publishes || r.Is(Publishes)
}

func (s *writeSummary) mayDelay(signal *Request, l *Link) bool { return s.used && s.delays(signal, l) }

// An orderTracker follows a walk over one pipeline, and says which held requests must stay so.
type orderTracker struct {
	writes    []write // without duplicates
	heldSlots slot.Set
	// heldAny is set with heldSlots. The other two are for requests that keep
	// their order whatever their slots: a client has one set of watched keys.
	heldAny, heldNoSlot, heldTransaction bool
}

func (t *orderTracker) reset() {
	if t.heldAny {
		t.heldSlots = slot.Set{}
	}
	t.writes, t.heldAny, t.heldNoSlot, t.heldTransaction = t.writes[:0], false, false, false
}

func (r *Request) usesWatches() bool { return r.kind == link.KindExec || r.kind == link.KindWatch }

func (t *orderTracker) addSent(r *Request, l *Link) {
	if w := (write{l, r.commandID, r.Is(Publishes)}); r.Is(Writes|Publishes) && !slices.Contains(t.writes, w) {
		t.writes = append(t.writes, w)
	}
}

func (t *orderTracker) addHeld(r *Request) {
	t.addSent(r, nil)
	t.heldAny, t.heldTransaction = true, t.heldTransaction || r.usesWatches()
	if r.slot == NoSlot {
		t.heldNoSlot = true
	} else {
		t.heldSlots.Add(r.slot)
	}
}

func (t *orderTracker) mustWait(r *Request, l *Link) bool {
	switch {
	case r.slot == NoSlot && t.heldNoSlot, r.slot != NoSlot && t.heldSlots.Has(r.slot), r.usesWatches() && t.heldTransaction:
		return true
	case r.Is(Signals):
		for _, w := range t.writes {
			if w.delays(r, l) {
				return true
			}
		}
	}
	return false
}
