package engine

import (
	"math"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/store/value"
	"sluice/shardd/wait"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// waiters parks blocked requests, and runs them again for the wait queue.
type waiters struct {
	*wait.Queue[parked]
	engine *Engine
	pop    link.Frame // scratch space, which a Peer may keep no reference to
}

// parked is what the engine keeps of a blocked request.
type parked struct {
	address
	cmd        *command.Command
	raw        []byte  // the command to try again
	prev, next *waiter // of the same origin
}

type waiter = wait.Waiter[parked]

// An outcome is how a wait ended.
type outcome uint8

const (
	served outcome = iota
	timedOut
	unblocked
	cancelled
	moved
	outcomeCount
)

var outcomeNames = [outcomeCount]string{"served", "timed_out", "unblocked", "cancelled", "moved"}

// park turns the request that has just blocked into a waiter.
func (ws *waiters) park(to *address, f *link.Frame, cmd *command.Command, start int) {
	x, now := &ws.engine.executor, ws.engine.clock.now
	ticket := wait.Ticket{Client: f.Client, Slot: x.slotID, Arrival: f.Arrival, Returning: f.Flags&link.FlagResent != 0}
	if x.Wait.Timeout > 0 {
		remaining := max(int64(x.Wait.Timeout)-max(f.Waited, 0), 0)
		ticket.Deadline = now + min(remaining, math.MaxInt64-now)
	}
	var w *waiter
	err := error(errBadRequest)
	if ws.Find(f.Client) == nil {
		w, err = ws.Park(ticket, &wait.Want{Kind: x.Wait.Kind, Keys: x.Wait.Keys, Grouped: x.Wait.Grouped, Group: x.Wait.Group})
	}
	if err != nil {
		x.fail(err)
		x.endReply(to, start)
		return
	}
	x.dropReply(to, start)
	raw := f.Body
	if len(x.Wait.Resolved) > 0 {
		raw = x.Wait.Resolved
	}
	w.Request = parked{address: *to, cmd: cmd, raw: append(w.Request.raw[:0], raw...), next: to.origin.waiters}
	if to.origin.waiters = w; w.Request.next != nil {
		w.Request.next.Request.prev = w
	}
	if len(x.Wait.Resolved) > 0 {
		ws.sendParked(w, raw)
	}
}

// sendParked tells the proxy how to park a waiter again. A later write makes that matter, so it is retained.
func (ws *waiters) sendParked(w *waiter, resolved []byte) {
	w.Request.origin.Peer.Send(&link.Frame{Kind: link.KindParked, ID: w.Request.id, Client: w.Client, Body: resolved}, true)
}

func (ws *waiters) unpark(w *waiter, how outcome) {
	const maxKeptSize = 1024
	ws.engine.stats.waits[how]++
	p := &w.Request
	if p.next != nil {
		p.next.Request.prev = p.prev
	}
	if p.prev != nil {
		p.prev.Request.next = p.next
	} else {
		p.origin.waiters = p.next
	}
	if p.origin, p.prev, p.next = nil, nil, nil; cap(p.raw) > maxKeptSize {
		p.raw = nil
	}
	ws.Remove(w)
}

// serve runs after each whole command, transaction or script, and after any other change.
// It ends by publishing the events that are still held.
func (ws *waiters) serve() {
	if ws.AnyReady() {
		ws.Serve(ws)
	}
	ws.engine.publisher.flush()
}

// KindAt implements wait.Server.
func (ws *waiters) KindAt(id slot.ID, key []byte) value.Kind {
	if ws.engine.slots.state[id] != owned {
		return value.None
	}
	item, _ := ws.engine.keys.Slot(id).Get(key)
	return item.Kind
}

// Try implements wait.Server.
func (ws *waiters) Try(w *waiter) bool {
	e, x := ws.engine, &ws.engine.executor
	if w.Deadline != 0 && w.Deadline <= e.clock.now {
		ws.endWait(w, timedOut, 0)
		return true
	}
	if e.slots.state[w.Slot] != owned || e.keys.IsPaused() && w.Request.cmd.Is(command.Write) {
		return false
	}
	p := &w.Request
	x.inner.Parse(p.raw)
	start := x.beginReply(&p.address, p.origin.Peer.Buffer())
	x.slotID, x.MayBlock, x.Woken = w.Slot, true, true
	if err := e.access.authorize(p.origin, acl.ContextTopLevel, p.cmd, x.inner.Args); err != nil {
		x.reject(p.cmd, err)
	} else if err := x.call(p.cmd, &x.inner); err != nil {
		x.changed = true // sent again, the request would get another error or none
	}
	if x.Blocked {
		x.dropReply(&p.address, start)
		return false
	}
	if x.endReply(&p.address, start); e.access.denials != nil {
		e.access.sendDenials()
	}
	ws.unpark(w, served)
	return true
}

// Ignore implements wait.Server. Unless the proxy knows that the waiter was parked, a resend would get WRONGTYPE.
func (ws *waiters) Ignore(w *waiter) { ws.sendParked(w, nil) }

// endWait ends a wait with a nil reply.
func (ws *waiters) endWait(w *waiter, how outcome, flags link.Flags) {
	p := &w.Request
	peer := p.origin.Peer
	start := len(peer.Buffer())
	reply := resp.Writer{Buf: link.AppendReplyHeader(peer.Buffer(), p.id, p.client), Proto: p.flags.Proto()}
	reply.NullArray()
	link.SetSize(reply.Buf[start:], flags)
	peer.Commit(reply.Buf, false)
	ws.unpark(w, how)
}

// Cancel handles a KindCancel.
func (e *Engine) Cancel(origin *Origin, f *link.Frame) {
	w, how := e.waiters.Find(f.Client), cancelled
	if f.Cause == link.CancelUnblocked {
		how = unblocked
	}
	if w != nil && w.Request.origin == origin && w.Request.id == f.ID {
		e.waiters.endWait(w, how, link.FlagCancelled)
	}
}

// redirect ends with KindMoved the waits on slots other than mine, oldest first.
func (ws *waiters) redirect(mine *slot.Set) {
	for _, w := range ws.Select(func(w *waiter) bool { return !mine.Has(w.Slot) }) {
		answer := ws.engine.slots.makeRefusal(w.Slot, w.Request.id, w.Client)
		answer.Flags = link.FlagWasParked
		w.Request.origin.Peer.Send(answer, false)
		ws.unpark(w, moved)
	}
}
