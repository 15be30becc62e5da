package upstream

import (
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A request that crashes its shard would do so on every resend. After
// maxReconnectCount connections were lost during their resends, requests go one at
// a time, and the one that alone is followed by maxCrashCount restarts is given up.
const (
	maxReconnectCount = 2
	maxCrashCount     = 2
)

// PingCommand is a KindShard request whose reply shows that earlier frames have been handled.
var PingCommand = resp.AppendCommand(nil, "PING")

// An effect is what is known of a request that was sent on an earlier connection, and has no answer.
type effect uint8

const (
	hadNoEffect effect = iota // or none that a second run would double
	isRunning
	mayHaveRun
)

// classifyRequest is the one place that decides whether an unanswered request has run.
func classifyRequest(r *Request, history link.History, runningID uint64) effect {
	switch {
	case r.id == runningID:
		return isRunning
	case history == link.HistoryComplete, !r.Is(Writes):
		return hadNoEffect
	case r.Is(Leases): // the shard has repeated its pop, or requeued it
		return hadNoEffect
	case r.kind == link.KindRequeue: // after HistoryUnknown, forgetLeases leaves only those that nobody else would make
		return hadNoEffect
	case history == link.HistoryErased && r.Is(Blocks):
		return hadNoEffect
	}
	return mayHaveRun
}

// resume takes over a new connection, once the shard has repeated all that it has answered.
func (l *Link) resume(f *link.Frame) {
	p, hadSession, history := l.pool, l.session != 0, f.History
	if history >= link.HistoryUnknown {
		l.forgetLeases()
	}
	l.setState(linkResending)
	l.session, l.lastReceivedSequence, l.nextSequence, l.lastAcknowledgedSequence = f.Session, f.Sequence, f.Sequence+1, -1
	l.redialDelay, l.busy = 0, f.ID != 0
	if l.warnings != nil {
		l.warnings = nil
		p.config.Log.Info("a shard is back", "shard", l.shardID, "addr", l.addr)
	}
	l.sendPing()
	l.acknowledge()
	unanswered := l.listRequests()
	p.listener.OnResumed(l, history, hadSession)
	switch resends := l.classifyUnansweredRequests(unanswered, history, f.ID); {
	case !resends:
		l.reconnectCount = 0
		l.resendAll()
	case l.reconnectCount < maxReconnectCount:
		l.reconnectCount++
		l.resendAll()
		l.AwaitHandled(func() { l.reconnectCount = 0 })
	default:
		l.resendSingly(unanswered)
	}
	l.setAvailability(available)
	p.retryDelayed()
}

// abandonSession gives up a shard that has left the map and does not answer.
func (l *Link) abandonSession() {
	if l.state != linkDown {
		l.disconnect(errUnresponsive)
	}
	l.forgetLeases()
	unanswered := l.listRequests()
	l.classifyUnansweredRequests(unanswered, link.HistoryUnknown, 0)
	for _, ref := range unanswered {
		if r := ref.resolve(stateQueued); r != nil {
			l.pool.scheduleRetry(r, link.RetryOrder)
		}
	}
}

// classifyUnansweredRequests ends the requests that must not be sent again, and
// queues the others. It reports whether it has queued any.
func (l *Link) classifyUnansweredRequests(unanswered []reference, history link.History, runningID uint64) (resends bool) {
	p := l.pool
	lastWrites := map[*Pipeline]map[slot.ID]uint64{}
	for _, ref := range unanswered {
		if pipeline := ref.request.pipeline; pipeline != nil && pipeline.length > 1 && lastWrites[pipeline] == nil {
			lastWrites[pipeline] = pipeline.findLastWrites(history, runningID)
		}
	}
	for _, ref := range unanswered {
		if r := ref.resolve(stateQueued); r != nil && l.IsAbsent() && r.isUnwanted() {
			p.fail(r)
		}
		r := ref.resolve(stateSent)
		if r == nil {
			continue
		}
		effect := classifyRequest(r, history, runningID)
		if effect == isRunning {
			continue
		}
		r.state = stateQueued
		r.noteIfParked()
		overtaken := r.slot != NoSlot && lastWrites[r.pipeline][r.slot] > r.serial
		switch {
		case effect == mayHaveRun || overtaken || r.Is(orphaned) || r.isUnwanted():
			p.fail(r)
		case r.mustEndUnsent():
			p.endWait(r, link.FlagCancelled)
		case r.crashCount >= maxCrashCount && l.getTerm()-r.suspectTerm >= maxCrashCount && r.kind != link.KindRequeue:
			p.config.Log.Error("giving up a command that keeps crashing its shard; see the shard's log", "shard", l.shardID)
			p.fail(r)
		default:
			resends = true
			p.Counters.Resends++
		}
	}
	return resends
}

// isUnwanted reports whether the request's client has been or will be disconnected. It may have repeated the request.
func (r *Request) isUnwanted() bool {
	return r.pipeline != nil && (r.pipeline.closed || r.pipeline.failed)
}

// findLastWrites returns for each slot the serial of the latest write that may have run.
func (p *Pipeline) findLastWrites(history link.History, runningID uint64) map[slot.ID]uint64 {
	last := map[slot.ID]uint64{}
	for r := p.head; r != nil; r = r.next {
		if r.Is(Writes) && (r.IsDone() || r.state == stateSent && classifyRequest(r, history, runningID) != hadNoEffect) {
			last[r.slot] = r.serial
		}
	}
	return last
}

// resendAll sends the queued requests, and opens the link to new ones.
func (l *Link) resendAll() {
	l.setState(linkOpen)
	started := map[*Pipeline]bool{}
	for _, ref := range l.listRequests() {
		pipeline := ref.request.pipeline
		if r := ref.resolve(stateQueued); r != nil {
			l.resend(r, started[pipeline])
		}
		started[pipeline] = pipeline != nil
	}
}

// getTerm returns the low bits of the shard's term, which tell a restart from a connection that the network has broken.
func (l *Link) getTerm() uint32 {
	if shard := l.pool.slotMap.Shard(l.shardID); shard != nil {
		return uint32(shard.Term)
	}
	return 0
}

func (l *Link) resendSingly(unanswered []reference) {
	for i, ref := range unanswered {
		// A wait's earlier requests may have been returned and queued again.
		if r := ref.resolve(stateQueued); r != nil && r.link == l && (!r.Is(Blocks) || !r.pipeline.HasInFlight()) {
			if r.crashCount == 0 {
				r.crashCount, r.suspectTerm = 1, l.getTerm()
			} else if r.suspectTerm != l.getTerm() { // or else only the connection has failed
				r.crashCount = min(r.crashCount+1, maxCrashCount)
			}
			l.resend(r, false)
			l.AwaitHandled(func() {
				if r.serial == ref.serial {
					r.crashCount = 0
				}
				l.resendSingly(unanswered[i+1:])
			})
			return
		}
	}
	l.reconnectCount = 0
	l.resendAll()
}

func (l *Link) resend(r *Request, follows bool) {
	if p := r.pipeline; p != nil && !p.IsAccepting() { // it must not overtake the requests that were returned
		l.pool.scheduleRetry(r, link.RetryOrder)
		return
	}
	if r.flags &^= link.FlagFollows; follows {
		r.flags |= link.FlagFollows
	}
	l.transmit(r)
}

// AwaitHandled calls next once the shard has handled all that was sent so far on this connection.
func (l *Link) AwaitHandled(next func()) {
	connection := l.connection
	l.SendRequest(link.Frame{Kind: link.KindShard, Body: PingCommand}, endsWithConnection, func(Outcome, []byte) {
		if l.connection == connection {
			next()
		}
	})
}
