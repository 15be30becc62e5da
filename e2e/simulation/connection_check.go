package simulation

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"sluice/wire/link"
)

// checkConnections checks what every client may see: which errors, which timeouts and which closes.
func (s *scenario) checkConnections() {
	for _, c := range s.connections {
		for _, sent := range c.calls {
			s.checkError(sent, sent.reply)
			if sent.blocks {
				s.checkTimeout(sent)
			}
		}
		switch unanswered := c.listUnanswered(); {
		case c.isOpen() && len(unanswered) > 0 && (!unanswered[0].blocks || unanswered[0].timeout > 0):
			s.failf("not serving", "%s has no reply", unanswered[0])
		case c.isOpen() || c.closedByClient:
		case !s.mayClose(c):
			s.failf("needless close", "the proxy closed %s at %v, with the unanswered commands %v", c.name, c.closedAt, unanswered)
		}
	}
	for _, dialer := range s.nodeDialers {
		if bytes.Contains(dialer.Output(), []byte(password)) {
			s.failf("password sent", "%s sent it to an address that another user could have bound", dialer.Process.Name)
		}
	}
	for _, unblock := range s.unblocks {
		s.checkUnblock(unblock)
	}
}

func (c *call) getPeriod() period { return period{c.sentAt, c.getEndTime()} }

func (s *scenario) checkError(c *call, r reply) {
	for _, item := range r.items {
		s.checkError(c, item)
	}
	code, _, _ := strings.Cut(r.text, " ")
	isRefusal := strings.Contains(r.text, "No space left") || strings.Contains(r.text, "OOM") && !c.consumes
	switch {
	case !r.isError() || code == c.expectedError:
	case code == "UNBLOCKED" && s.mayBeUnblocked(c):
	case isRefusal && s.hasFault(refusesWrites, c.getPeriod()):
		s.cover("write refused by a full shard")
	default:
		s.failf("forbidden error", "%s got %q", c, r.text)
	}
}

func (s *scenario) mayBeUnblocked(wait *call) bool {
	return slices.ContainsFunc(s.unblocks, func(unblock *call) bool {
		// One that found no client, or has no reply, may still be on its way.
		endAt := unblock.answeredAt
		if !s.isCalm(unblock.getPeriod()) {
			endAt = never
		}
		return unblock.args[2] == wait.connection.clientID && wait.getPeriod().overlaps(period{unblock.sentAt, endAt})
	})
}

func (s *scenario) checkTimeout(wait *call) {
	// A proxy needs FenceTimeout to tell that a shard is absent.
	const maxLateness = link.FenceTimeout + 2*time.Second
	elapsed := wait.getEndTime() - wait.sentAt
	switch {
	case wait.reply.isNil() && (wait.timeout == 0 || elapsed < wait.timeout) && !s.mayBeUnblocked(wait):
		s.failf("early timeout", "%s got nil after %v", wait, elapsed)
	case wait.timeout > 0 && elapsed > wait.timeout+maxLateness && wait.isFirstInPipeline() &&
		!s.hasFault(delaysClients|keepsShardBusy, wait.getPeriod()) && !s.mayStayFrozen(wait, elapsed-maxLateness):
		s.failf("late timeout", "%s still had no reply after %v", wait, elapsed)
	}
}

// mayStayFrozen reports whether a wait may have met a slot whose move could not end. That holds it for up to the shard timeout.
func (s *scenario) mayStayFrozen(wait *call, elapsed time.Duration) bool {
	return elapsed < s.cluster.shardTimeout && s.hasFault(makesShardAbsent, wait.getPeriod()) &&
		slices.ContainsFunc(s.moves, func(m *submittedMove) bool { return m.fault.overlaps(wait.getPeriod()) })
}

func (c *call) isFirstInPipeline() bool {
	index := slices.Index(c.connection.calls, c)
	return c.connection.calls[index-1].answeredAt <= c.sentAt
}

// checkUnblock checks that a CLIENT UNBLOCK that reports success has ended a wait.
func (s *scenario) checkUnblock(unblock *call) {
	if unblock.reply.number != 1 {
		return
	}
	s.cover("client unblocked")
	c := s.connections[slices.IndexFunc(s.connections, func(c *connection) bool { return c.clientID == unblock.args[2] })]
	if !slices.ContainsFunc(c.calls, func(wait *call) bool {
		isEnded := wait.reply.isNil() || wait.reply.isError() || !wait.isAnswered() && !c.isOpen()
		return wait.blocks && isEnded && period{wait.sentAt, wait.answeredAt}.overlaps(unblock.getPeriod())
	}) {
		s.failf("unblock ignored", "%s returned 1, but ended no wait of %s", unblock, c.name)
	}
}

// mayClose reports whether an outage allowed a proxy to close a client's connection when it did.
func (s *scenario) mayClose(c *connection) bool {
	proxy, unanswered := c.conn.Peer.Process, c.listUnanswered()
	waiting := period{c.closedAt, c.closedAt}
	if len(unanswered) > 0 {
		waiting.start = unanswered[0].sentAt
	}
	isEnding := func(f *fault) bool { return f.victim == proxy && f.start <= c.closedAt }
	switch {
	case slices.ContainsFunc(s.faults, isEnding) || s.hasFault(breaksClients, waiting):
		return true
	case c.onMessage != nil, c.onPush != nil:
		return !s.isCalm(waiting)
	case !slices.ContainsFunc(unanswered, func(sent *call) bool { return !sent.leases }):
		return false // a blocking pop stays blocked, however long
	}
	for _, h := range s.links {
		if h.proxy == proxy && h.hasResumedWith(link.HistoryLeases, waiting) && !s.isCalm(waiting) {
			s.cover("closed: the outcome of a write is unknown")
			return true
		}
	}
	timeout := s.cluster.shardTimeout
	switch first := unanswered[0]; {
	case !first.blocks:
	case s.mayBeUnblocked(first) && (first.timeout == 0 || first.timeout > timeout):
	case first.timeout == 0:
		return false
	default:
		timeout = first.timeout
	}
	s.cover("closed: a shard is absent")
	return c.closedAt-waiting.start >= timeout && s.hasFault(makesShardAbsent, waiting)
}
