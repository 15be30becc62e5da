package upstream

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/wire/link"
)

// maxPromptDelay is how long a shard may be unresponsive before work that any shard can do goes elsewhere.
const maxPromptDelay = time.Second

// reconnectGrace is how long a shard must be absent before the proxy times out its waits. After a cut
// link, a restart or a failover the shard is back sooner, and may have served the wait or have data for it.
const reconnectGrace = time.Second

var (
	errUnresponsive = fmt.Errorf("no answer for %v", link.FenceTimeout)
	errPaused       = errors.New("this process was paused")
	errWriteFailed  = errors.New("no answer to a write whose client has been disconnected")
)

type availability uint8

const (
	undetermined availability = iota // the first dial is under way
	available
	absent // disconnected, or unresponsive
)

// health is the part of a link that tells whether its shard is there.
type health struct {
	availability availability
	busy         bool // by the last pong
	awaitingPong bool

	unresponsiveDuration time.Duration // for which this connection has owed an answer and made no progress
	absentDuration       time.Duration // the same, over all connections since one was last open
	lastSentBytes        int64

	lastPingTime    time.Duration // by BootTime
	sentCountAtPing uint64
}

// IsAvailable reports whether the shard is connected and answers pings. It may be busy with a script.
func (l *Link) IsAvailable() bool { return l.availability == available }

// IsAbsent reports whether the shard is known not to be available.
func (l *Link) IsAbsent() bool { return l.availability == absent }

// IsPrompt reports whether the shard can be expected to answer at once.
func (l *Link) IsPrompt() bool {
	return l.IsAvailable() && !l.busy && l.unresponsiveDuration < maxPromptDelay
}

// AbsentDuration returns for how long the shard has not answered.
func (l *Link) AbsentDuration() time.Duration { return l.absentDuration }

// HasTimedOut reports whether the shard has been absent for longer than the shard timeout.
func (l *Link) HasTimedOut() bool {
	return l.IsAbsent() && l.absentDuration > l.pool.config.ShardTimeout
}

func (l *Link) setAvailability(next availability) {
	if l.availability == next {
		return
	}
	if l.IsAbsent() {
		l.pool.absentCount--
	}
	if l.availability = next; l.IsAbsent() {
		l.pool.absentCount++
	}
	l.pool.listener.OnAvailabilityChanged(l)
}

// noteProgress notes that bytes have moved. A shard that takes each connection and then fails stays absent.
func (l *Link) noteProgress() {
	if l.unresponsiveDuration, l.awaitingPong = 0, false; l.CanSend() {
		l.absentDuration, l.connection.hasFailedWrite = 0, false
		l.setAvailability(available)
	}
}

func (l *Link) sendPing() {
	l.lastPingTime, l.sentCountAtPing, l.awaitingPong = l.pool.getBootTime(), l.sentCount, true
	l.output = (&link.Frame{Kind: link.KindPing, SentAt: int64(l.lastPingTime)}).Append(l.output) // Send would drop it during the repeats
	l.markDirty()
}

func (l *Link) handlePong(f *link.Frame) {
	sentAt := time.Duration(f.SentAt)
	if l.busy = f.Flags&link.FlagBusy != 0; !l.busy && sentAt == l.lastPingTime {
		l.noteHandled(l.sentCountAtPing)
	}
	l.isShared = f.Flags&link.FlagShared != 0
	l.extendFence(sentAt)
}

// IsShared reports whether the last pong had link.FlagShared.
func (l *Link) IsShared() bool { return l.isShared }

// HasSharedShard reports whether any link's IsShared is true.
func (p *Pool) HasSharedShard() bool { return slices.ContainsFunc(p.links, (*Link).IsShared) }

// tick pings, and drops a connection whose fence has lapsed. While bytes move, a
// pong may be behind a large frame, so the connection stays and only pops are held.
func (l *Link) tick(interval time.Duration, paused bool) {
	if !l.mapped && l.HasTimedOut() {
		l.abandonSession()
	}
	if !l.mapped && l.requestCount+len(l.requeuedLeases) == 0 {
		l.retire()
		return
	}
	if l.CanSend() {
		conn := l.connection.conn
		if conn.Unsent() > 0 && conn.Sent() != l.lastSentBytes {
			l.noteProgress()
		}
		l.lastSentBytes = conn.Sent()
	}
	if !l.CanSend() || l.awaitingPong {
		l.unresponsiveDuration += interval
		l.absentDuration += interval
	}
	switch {
	case l.state == linkDown:
		l.setAvailability(absent)
	case paused:
		l.disconnect(errPaused)
	case l.unresponsiveDuration >= link.FenceTimeout:
		l.disconnect(errUnresponsive)
	case l.CanSend() && l.IsAbsent() && l.connection.hasFailedWrite:
		l.disconnect(errWriteFailed)
	case l.unresponsiveDuration >= min(link.IdleTimeout, l.pool.config.ShardTimeout):
		l.setAvailability(absent)
	}
	if l.state >= linkRepeating && l.pool.getBootTime()-l.lastPingTime > link.PingInterval-interval/2 {
		l.sendPing()
	}
	if l.mapped && l.HasTimedOut() {
		cause := l.lastError
		if l.CanSend() || cause == nil {
			cause = fmt.Errorf("no answer for %v", l.absentDuration)
		}
		l.logWarningOnce("a shard is absent for longer than --shard-timeout; clients that need it are disconnected", cause)
	}
}

// expireRequests ends or reroutes the requests that cannot wait for their absent shard.
func (p *Pool) expireRequests() {
	for i := 0; i < len(p.requests.all) && p.absentCount > 0; i++ {
		p.expireRequest(p.requests.all[i])
	}
}

func (p *Pool) expireRequest(r *Request) {
	l := r.link
	if l == nil || !l.IsAbsent() || r.IsDone() || r.Is(orphaned) {
		return
	}
	timedOut := l.HasTimedOut() && p.now-r.submitTime > p.config.ShardTimeout
	switch {
	case r.kind == link.KindRequeue:
		if r.state == stateQueued && r.details.leaseLink == nil && p.Route(r.slot) != l {
			p.scheduleRetry(r, link.RetryOrder)
		}
	case r.pipeline != nil:
		p.expireClientRequest(r, timedOut)
	case r.Is(endsWithConnection):
		if !l.CanSend() {
			p.fail(r)
		}
	case timedOut || r.Is(FailsIfAbsent):
		p.fail(r)
	}
}

func (p *Pool) expireClientRequest(r *Request, timedOut bool) {
	l, owner := r.link, p.Route(r.slot)
	harmless := r.state == stateQueued || classifyRequest(r, link.HistoryUnknown, 0) == hadNoEffect
	isOverdue := l.absentDuration >= reconnectGrace && p.isPastDeadline(r)
	switch {
	case r.pipeline.closed || r.pipeline.failed || r.Is(abandoned):
		p.fail(r)
	case harmless && r.Is(unblocked):
		p.endWait(r, link.FlagCancelled)
	case harmless && owner != nil && owner != l && !l.CanSend() && (r.state == stateQueued || r.Is(Blocks) || r.slot == NoSlot):
		p.withdraw(r)
		p.scheduleRetry(r, link.RetryOrder)
	case harmless && isOverdue:
		p.endWait(r, 0)
	case isOverdue, timedOut && (r.Is(unblocked) || !p.isValidWait(r)):
		p.fail(r)
	}
}
