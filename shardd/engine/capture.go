package engine

import (
	"errors"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store"
)

var errSlotsNotServed = errors.New("some of the slots are moving, or have moved")

// CheckServed returns an error unless all slots are served here.
func (e *Engine) CheckServed(slots *slot.Set) error {
	for id := range slots.All() {
		if e.slots.state[id] != owned {
			return errSlotsNotServed
		}
	}
	return nil
}

// BeginCapture opens a capture of served slots for a tool. It also returns the time in Unix milliseconds.
func (e *Engine) BeginCapture(slots *slot.Set) (capture *store.Capture, now int64) {
	return e.keys.Capture(slots), e.keys.Now
}

// HoldRequests has the requests on some slots retried, until ReleaseRequests is called with the same pointer.
func (e *Engine) HoldRequests(slots *slot.Set) { e.slots.holds = append(e.slots.holds, slots) }

// ReleaseRequests ends a hold, if it has not ended. It may be called while the engine is busy.
func (e *Engine) ReleaseRequests(slots *slot.Set) {
	e.slots.holds = slices.DeleteFunc(e.slots.holds, func(held *slot.Set) bool { return held == slots })
}

func (o *ownership) isHeld(id slot.ID) bool {
	return id != noSlot && slices.ContainsFunc(o.holds, func(held *slot.Set) bool { return held.Has(id) })
}
