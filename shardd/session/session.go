// Package session is the shard's half of the session protocol, without I/O. It
// numbers and retains frames, holds them until the records made before them are
// committed, keeps popped elements as leases, and knows who has subscribed to what.
//
// Its invariant: a request that changed anything has its answer in the same
// journal batch, and that answer is repeated until the proxy acknowledges it.
package session

import (
	"time"

	"sluice/shardd/record"
	"sluice/wire/link"
)

// A Conn is the connection that a session's frames are written to.
type Conn interface {
	// Write queues bytes without blocking, and keeps no reference to them.
	Write(frames []byte)
	// Unsent counts the bytes still queued.
	Unsent() int
	// Close closes the connection, whose session has been detached from it.
	Close()
}

// state is where a session is in its life.
type state uint8

const (
	connected    state = iota
	disconnected       // its proxy may return, and find everything
	expired            // its proxy may return, but loses its leases and subscriptions
	ending             // nobody returns: it is forgotten once its leases are requeued
	ended
)

// A Session is one worker of one proxy, across its connections, or else one
// client of the shard's own port.
type Session struct {
	table *Table
	id    int64 // 0 while a local session has never held a lease
	local bool
	state state
	conn  Conn // nil unless connected

	// Both count only the time in which the shard serves.
	silence  time.Duration // since the proxy last sent anything
	idleTime time.Duration // the same, or since the session last connected or disconnected

	out    outbox
	leases leaseList
	order  clientOrder
	subscriptions

	// unretainedEnd is the last frame from before Table.RetainReplies, or 0 once the proxy has it.
	unretainedEnd int64

	acknowledged int64  // the proxy's last cumulative acknowledgement
	endedLeases  []byte // not yet journaled, as in a KindAck
	congested    bool   // by isCongested, when last measured
	sending      bool   // in Table.sending
	unrecorded   bool   // in Table.unrecorded
}

// enter is the only place where a session changes state.
func (s *Session) enter(next state, conn Conn) {
	if former := s.conn; former != nil {
		s.conn = nil
		s.table.broadcasts.forgetConnection(s)
		former.Close()
	}
	wasExpired := s.state == expired
	s.state, s.conn, s.idleTime = next, conn, 0
	switch next {
	case expired:
		s.dropSubscriptions()
		s.recordState()
	case connected:
		if wasExpired {
			s.recordState()
		}
	case ended:
		s.table.forget(s)
	case disconnected, ending:
	}
}

// NoteInput says that bytes have arrived from the proxy.
func (s *Session) NoteInput() { s.silence, s.idleTime = 0, 0 }

// Detach says that a connection has closed.
func (s *Session) Detach(conn Conn) {
	switch {
	case s.conn != conn:
	case s.local:
		s.End()
	default:
		s.enter(disconnected, nil)
	}
}

// End ends the session for good. Table.Expire requeues its remaining leases.
func (s *Session) End() {
	if s.enter(ending, nil); s.leases.activeCount == 0 {
		s.enter(ended, nil)
	}
}

// Buffer lends the output buffer, so that a reply is written once, in place.
// Nothing may be sent until it is given back through Commit.
func (s *Session) Buffer() []byte { return s.out.buf }

// Commit takes the buffer back, with one numbered frame appended or none. If
// changed is set, the frame reports a change, and is journaled with it.
func (s *Session) Commit(buffer []byte, changed bool) {
	start := len(s.out.buf)
	if s.out.buf = buffer; len(buffer) == start {
		return
	}
	if len(buffer)>>20 != start>>20 { // once per MiB, since one run of requests can ask for any amount
		s.MeasureBacklog()
	}
	s.order.countReply(link.ClientOf(buffer[start:]), len(buffer)-start)
	if s.out.number(start); changed && s.out.retains {
		s.out.markDurable()
		s.markUnrecorded()
	}
	s.markSending()
}

// Send adds a frame to the output. A KindPop becomes a lease.
func (s *Session) Send(f *link.Frame, changed bool) {
	switch {
	case f.Kind == link.KindPop:
		s.sendPop(f)
	case f.Kind.Numbered():
		s.Commit(f.Append(s.out.buf), changed)
	case s.conn != nil:
		s.out.buf = f.Append(s.out.buf)
		s.markSending()
	}
}

// Refuse answers a request that did not run, and with it those that its client has sent behind it.
func (s *Session) Refuse(answer *link.Frame) {
	if s.Send(answer, false); !s.local {
		s.order.noteRefusal(answer.Client, s.out.sequence)
	}
}

// Acknowledge handles a KindAck.
func (s *Session) Acknowledge(f *link.Frame) {
	if s.acknowledged = f.Sequence; s.unretainedEnd != 0 && f.Sequence >= s.unretainedEnd {
		s.unretainedEnd = 0
		s.recordState()
	}
	s.out.confirm(f.Sequence)
	s.order.confirm(f.Sequence)
	s.MeasureBacklog()
	s.EndLeases(f.Body)
}

// EndLeases ends the leases in the body of a KindAck. It may be called again with the same body.
func (s *Session) EndLeases(body []byte) {
	for lease, rest, ok := link.CutLease(body); ok; lease, rest, ok = link.CutLease(rest) {
		s.EndLease(lease)
	}
}

// Pending counts the bytes that have not been written to the connection.
func (s *Session) Pending() int { return len(s.out.buf) - s.out.written }

// MeasureBacklog must precede each run of requests. Measuring for every request would cost too much.
func (s *Session) MeasureBacklog() { s.congested = s.isCongested() }

// backlog counts the bytes that the proxy has yet to receive or acknowledge.
func (s *Session) backlog() int {
	if s.conn == nil {
		return s.out.size()
	}
	return max(s.out.size(), s.Pending()+s.conn.Unsent())
}

func (s *Session) markSending() {
	if !s.sending {
		s.sending = true
		s.table.sending = append(s.table.sending, s)
	}
}

func (s *Session) markUnrecorded() {
	if !s.unrecorded {
		s.unrecorded = true
		s.table.unrecorded = append(s.table.unrecorded, s)
	}
}

func (s *Session) record(r *record.Record) {
	if r.Session = s.id; s.id != 0 {
		s.table.config.Records.Add(r)
	}
}
