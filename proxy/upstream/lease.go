package upstream

import (
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

// A pop is written only while its link's fence holds, and its lease is ended only
// once it has reached the client's socket. The owner of the pipeline calls
// BeginWrite, then MarkDelivered, and at any point either Requeue or Free.

// HasPop reports whether a wait that is done has popped elements.
func (r *Request) HasPop() bool { return r.state >= statePopped }

// IsWriting reports whether BeginWrite has succeeded, and MarkDelivered has not been called.
func (r *Request) IsWriting() bool { return r.state == stateWriting }

// IsRevoked reports whether the shard has requeued a pop after BeginWrite.
func (r *Request) IsRevoked() bool { return r.state == stateRevoked }

// StreamEnd returns what SetStreamEnd was given.
func (r *Request) StreamEnd() int64 { return r.details.streamEnd }

// SetStreamEnd records where a pop ends in its client's output.
func (r *Request) SetStreamEnd(offset int64) { r.details.streamEnd = offset }

// BeginWrite reports whether a pop may be written now. If not, OnProgress is called once it may.
func (r *Request) BeginWrite() bool {
	l := r.link
	if l.pool.getBootTime() > l.fenceDeadline {
		l.hasFencedPops = true
		return false
	}
	r.state = stateWriting
	return true
}

// MarkDelivered ends the lease of a pop that has reached its client's socket.
func (r *Request) MarkDelivered() {
	r.link.endLease(r.details.lease)
	r.detach()
	r.state = stateDelivered
}

// On a link whose pops are less than busyPopInterval apart, a few ended leases wait
// for the next frame, or for ackDelay. A write of their own costs 7% of the hand-off rate.
const (
	busyPopInterval       = time.Millisecond
	maxDeferredLeaseCount = 6
)

// endLease ends a lease. Without a connection it waits for the shard to repeat the pop.
func (l *Link) endLease(lease int64) {
	if l.state < linkRepeating {
		return
	}
	p := l.pool
	if len(l.endedLeases) == 0 {
		l.isPoppingOften = l.lastLeaseEndTime != 0 && p.now != l.lastLeaseEndTime && p.now-l.lastLeaseEndTime < busyPopInterval
		l.endedLeaseCount = 0
	}
	l.endedLeases, l.lastLeaseEndTime = link.AppendLease(l.endedLeases, lease), p.now
	if l.endedLeaseCount++; !l.isPoppingOften || l.endedLeaseCount > maxDeferredLeaseCount {
		l.markDirty()
	} else if !p.ackTimer.Armed() {
		p.ackTimer.Reset(ackDelay)
	}
}

// extendFence handles the answer to a ping sent at sentAt.
func (l *Link) extendFence(sentAt time.Duration) {
	l.fenceDeadline = max(l.fenceDeadline, sentAt+link.FenceTimeout)
	if !l.hasFencedPops {
		return
	}
	l.hasFencedPops = false
	for _, ref := range l.listRequests() {
		if ref.resolve(statePopped) != nil {
			l.pool.readyPops = append(l.pool.readyPops, ref)
		}
	}
}

// announcePops reports whether it has told any owner of a pop.
func (p *Pool) announcePops() bool {
	for _, ref := range p.readyPops {
		if r := ref.resolve(statePopped); r != nil {
			r.pipeline.owner.OnProgress()
		}
	}
	announced := len(p.readyPops) > 0
	p.readyPops = p.readyPops[:0]
	return announced
}

// discardPop makes a wait unanswered again. The shard repeats the pop or its expiry.
func (r *Request) discardPop() {
	r.replaceBodyFrom(r.details.popOffset, nil)
	r.state, r.details.leaseLink, r.details.lease = stateSent, nil, 0
}

// ownsLease reports whether r has the pop of a lease.
func (r *Request) ownsLease(l *Link, lease int64) bool {
	return r != nil && r.HasPop() && r.details.leaseLink == l && r.details.lease == lease
}

func (l *Link) handlePop(f *link.Frame) {
	p, r := l.pool, l.pool.requests.find(f.ID)
	switch awaited := r != nil && r.link == l && r.state == stateSent; {
	case awaited && !r.Is(orphaned):
		l.noteHandled(r.sendIndex)
		r.storePop(l, f)
		r.pipeline.busySince = 0
		p.readyPops = append(p.readyPops, r.makeReference())
	case awaited, l.state != linkRepeating: // nobody can have been given it
		if awaited {
			p.endOwnRequest(r, Failed, nil)
		}
		r = p.requests.allocate()
		r.resetDetails()
		r.storePop(l, f)
		p.Requeue(r)
	case l.requeuedLeases[f.Lease], r.ownsLease(l, f.Lease) && r.state != stateDelivered:
	default:
		l.endLease(f.Lease)
	}
}

func (r *Request) storePop(l *Link, f *link.Frame) {
	d := r.details
	d.leaseLink, d.lease, d.expires, d.source, d.popOffset = l, f.Lease, f.Expires, f.Source, len(r.body)
	r.replaceBodyFrom(d.popOffset, f.Body)
	r.state, r.slot, r.answerFlags = statePopped, slot.ID(f.Slot), f.Flags
}

// handleExpiry handles the news that the shard has requeued a pop.
func (l *Link) handleExpiry(f *link.Frame) {
	if l.requeuedLeases[f.Lease] { // ending it would let that requeue add the element again
		return
	}
	l.endLease(f.Lease)
	r := l.pool.requests.find(f.ID)
	if r.ownsLease(l, f.Lease) {
		r.revokePop()
	}
	if r != nil && r.link == l && r.state == stateSent {
		r.flags |= f.Flags & link.FlagWasParked
		l.pool.scheduleRetry(r, link.RetryLeaseExpired)
	}
}

func (r *Request) revokePop() {
	if r.state == statePopped {
		r.discardPop()
		return
	}
	r.detach()
	if r.state = stateRevoked; r.pipeline != nil {
		r.pipeline.owner.OnProgress()
	}
}

// forgetLeases handles the end of a session, with which the shard has requeued
// its leases. Whether one that the proxy had ended was among them is unknown; a
// duplicate is then better than a loss.
func (l *Link) forgetLeases() {
	l.endedLeases = l.endedLeases[:0]
	for _, r := range l.pool.requests.all {
		switch isRequeue := r.kind == link.KindRequeue; {
		case !isRequeue && !r.HasPop() || r.details.leaseLink != l:
		case r.Is(holdsLease):
			l.pool.endOwnRequest(r, Refused, nil)
		case isRequeue || r.state == stateDelivered:
			r.forgetLease()
		default:
			r.revokePop()
		}
	}
}

func (r *Request) forgetLease() {
	if d := r.details; d.leaseLink != nil {
		delete(d.leaseLink.requeuedLeases, d.lease)
		d.leaseLink, d.lease = nil, 0
	}
	r.traits &^= holdsLease
}

// Requeue returns a pop to its key. The request must have left its pipeline, and the caller gives it up.
func (p *Pool) Requeue(r *Request) {
	if r.state == stateRevoked {
		p.Free(r)
		return
	}
	p.Counters.Requeues++
	r.detach()
	r.renewID()
	r.body = r.body[:copy(r.body, r.Reply())]
	if r.traits = Writes; r.state != stateDelivered {
		r.traits |= holdsLease
	}
	p.requests.serial++ // requeues are resent in the order in which they were made
	r.kind, r.flags, r.crashCount, r.serial, r.arrivalTime = link.KindRequeue, 0, 0, p.requests.serial, p.now
	if d := r.details; d.leaseLink != nil {
		d.leaseLink.requeuedLeases[d.lease] = true
	}
	p.submitRequeue(r)
}

func (p *Pool) submitRequeue(r *Request) {
	l := r.details.leaseLink
	if l == nil {
		l = p.Route(r.slot)
	}
	if l == nil {
		p.delayRequeue(r)
	} else {
		l.submit(r)
	}
}

func (p *Pool) endRequeue(r *Request, outcome Outcome, reply []byte) {
	if outcome == Failed || len(reply) > 0 && reply[0] == '-' {
		p.config.Log.Error("could not requeue an element that was popped for a disconnected client", "slot", r.slot, "reply", string(reply))
	}
	r.forgetLease()
}
