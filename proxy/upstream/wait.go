package upstream

import (
	"time"

	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// Values of details.timeout that are not a timeout.
const (
	unparsedTimeout time.Duration = -1
	invalidTimeout  time.Duration = -2
)

// WasParked reports whether a wait that is done had to wait, or may have.
func (r *Request) WasParked() bool { return r.answerFlags&link.FlagAtOnce == 0 }

// WasCancelled reports whether Abandon or Unblock has ended a wait that is done.
func (r *Request) WasCancelled() bool { return r.answerFlags&link.FlagCancelled != 0 }

// IsAbandoned reports whether Abandon was called.
func (r *Request) IsAbandoned() bool { return r.Is(abandoned) }

// Abandon ends the wait of a client that has left. The command is still tried
// once, and only its shard can tell whether it was served, so it is done later.
func (p *Pool) Abandon(r *Request) { p.cancelWait(r, abandoned) }

// Unblock ends a wait for CLIENT UNBLOCK, unless something else ends it first.
func (p *Pool) Unblock(r *Request) { p.cancelWait(r, unblocked) }

func (p *Pool) cancelWait(r *Request, cause Traits) {
	if r.Is(cause) {
		return
	}
	r.traits |= cause
	switch {
	case r.state == stateSent:
		r.link.sendCancel(r, r.pipeline.clientID)
	case (r.state == stateHeld || r.state == stateQueued) && r.mustEndUnsent():
		p.endWait(r, link.FlagCancelled)
	}
	p.expireRequest(r)
}

// mustEndUnsent reports whether a wait that is on no shard is over.
func (r *Request) mustEndUnsent() bool {
	return r.Is(unblocked) || r.Is(abandoned) && r.flags&link.FlagWasParked != 0
}

func (r *Request) noteIfParked() {
	if r.Is(Blocks) && r.sendIndex <= r.link.handledCount {
		r.flags |= link.FlagWasParked
	}
}

func (l *Link) sendCancel(r *Request, clientID uint64) {
	f := link.Frame{Kind: link.KindCancel, Slot: uint16(r.slot), ID: r.id, Client: clientID}
	if r.Is(unblocked) {
		f.Cause = link.CancelUnblocked
	}
	l.Send(&f)
}

// endWait answers a wait with nil in place of its shard.
func (p *Pool) endWait(r *Request, flags link.Flags) {
	p.withdraw(r)
	w := resp.Writer{Proto: r.flags.Proto()}
	w.NullArray()
	r.setBody(w.Buf)
	r.state, r.answerFlags, r.pipeline.busySince = stateAnswered, flags, 0
	r.traits &^= Writes // so it has overtaken no earlier request
	r.pipeline.owner.OnProgress()
}

// leaveOrphan gives the id of a wait that was sent to another request, which stays
// on the link. If the shard has popped an element for the wait, that is requeued.
func (p *Pool) leaveOrphan(r *Request) {
	l, orphan := r.link, p.requests.allocate()
	r.noteIfParked()
	l.sendCancel(r, r.pipeline.clientID)
	p.requests.swapIDs(r, orphan)
	p.requests.orphanCount++
	orphan.resetDetails()
	orphan.kind, orphan.slot, orphan.state, orphan.traits = link.KindWait, r.slot, stateSent, Blocks|orphaned
	orphan.link = l
	l.requestCount++
}

// getTimeout parses a wait's timeout when it is first needed, which is seldom.
func (p *Pool) getTimeout(r *Request) time.Duration {
	d := r.details
	if d.timeout == unparsedTimeout {
		var req resp.Request
		req.Parse(r.body)
		var err error
		if d.timeout, err = command.Commands()[r.commandID].ParseTimeout(req.Args, d.arrival/1e6); err != nil {
			d.timeout = invalidTimeout
		}
	}
	return d.timeout
}

// isValidWait reports whether r has a timeout of its own, so that the shard timeout does not apply.
func (p *Pool) isValidWait(r *Request) bool { return r.Is(Blocks) && p.getTimeout(r) != invalidTimeout }

// isPastDeadline is false while earlier requests have no reply, since one may add the element that the wait is to get.
func (p *Pool) isPastDeadline(r *Request) bool {
	return r.Is(Blocks) && r == r.pipeline.head && p.getTimeout(r) > 0 && p.now-r.arrivalTime >= p.getTimeout(r)
}
