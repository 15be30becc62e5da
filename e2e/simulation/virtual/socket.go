package virtual

import "time"

const (
	minRetransmitTimeout = 200 * time.Millisecond
	// MaxRetransmitTimeout is how long a connection can stay stalled after its path is restored.
	MaxRetransmitTimeout = 3200 * time.Millisecond
	// How long unacknowledged bytes are retransmitted without a user timeout, and after a close.
	defaultUserTimeout = 15 * time.Minute
	orphanTimeout      = 100 * time.Second
)

// A socket is the kernel's half of one end of a connection. It keeps all that it
// was ever given, so a segment is only a range of offsets. FIN takes one offset.
type socket struct {
	world   *World
	path    *path
	peer    *socket
	onReady func()

	stream       []byte
	finQueued    bool
	transmitted  int
	acknowledged int
	lastArrival  time.Duration // of its newest segment, which keeps segments in order

	received int // of the peer's stream
	read     int

	timerArmed        bool
	retransmitTimeout time.Duration
	userTimeout       time.Duration
	stalledSince      time.Duration

	orphaned bool  // its process has closed it
	err      error // not nil once it sends and receives nothing more
}

func (s *socket) getEnd() int {
	if s.finQueued {
		return len(s.stream) + 1
	}
	return len(s.stream)
}

func (s *socket) getUnread() []byte {
	return s.peer.stream[s.read:min(s.received, len(s.peer.stream))]
}

func (s *socket) hasReceivedFIN() bool { return s.received > len(s.peer.stream) }

func (s *socket) getFreeSpace() int {
	return s.world.Network.BufferSize - (len(s.stream) - s.acknowledged)
}

// write takes as much of data as fits.
func (s *socket) write(data []byte) (count int) {
	count = min(len(data), s.getFreeSpace())
	s.noteOutput()
	s.stream = append(s.stream, data[:count]...)
	s.transmit()
	return count
}

func (s *socket) shutDown() {
	s.noteOutput()
	s.finQueued = true
	s.transmit()
}

func (s *socket) noteOutput() {
	if s.acknowledged == s.getEnd() {
		s.stalledSince, s.retransmitTimeout = s.world.now, minRetransmitTimeout
	}
}

// close resets the connection if input is unread, as Linux does.
func (s *socket) close() {
	if s.orphaned = true; len(s.getUnread()) > 0 {
		s.abort()
	} else {
		s.shutDown()
	}
}

func (s *socket) abort() {
	if s.err == nil {
		s.destroy(errReset)
		s.sendReset()
	}
}

func (s *socket) destroy(err error) {
	if s.err == nil {
		s.err = err
		s.onReady()
	}
}

func (s *socket) send(arrive func()) {
	s.lastArrival = max(s.lastArrival, s.world.now+s.path.drawLatency())
	s.path.send(s.lastArrival-s.world.now, arrive)
}

func (s *socket) sendReset() { s.send(func() { s.peer.destroy(errReset) }) }

func (s *socket) sendProbe() { s.send(func() { s.peer.receive(0, 0) }) }

func (s *socket) transmit() {
	if s.err != nil {
		return
	}
	w := s.world
	for limit := min(s.getEnd(), s.peer.read+w.Network.BufferSize); s.transmitted < limit; {
		start, end := s.transmitted, limit
		if w.Chance(w.Network.SplitChance) {
			end = start + 1 + w.Rand.IntN(end-start)
		}
		s.transmitted = end
		s.send(func() { s.peer.receive(start, end) })
	}
	if !s.timerArmed && s.acknowledged < s.getEnd() {
		s.timerArmed = true
		w.After(s.retransmitTimeout, s.retransmit)
	}
}

func (s *socket) retransmit() {
	if s.timerArmed = false; s.err != nil || s.acknowledged == s.getEnd() {
		return
	}
	switch stalled := s.world.now - s.stalledSince; {
	case stalled >= s.userTimeout || s.orphaned && stalled >= orphanTimeout:
		s.destroy(errTimedOut)
	case stalled >= s.retransmitTimeout:
		s.transmitted, s.retransmitTimeout = s.acknowledged, min(2*s.retransmitTimeout, MaxRetransmitTimeout)
		s.sendProbe()
	}
	s.transmit()
}

func (s *socket) receive(start, end int) {
	switch {
	case s.err != nil:
		s.sendReset()
		return
	case s.orphaned && min(end, len(s.peer.stream)) > s.received:
		s.abort()
		return
	case start <= s.received && end > s.received:
		s.received = end
		s.onReady()
	}
	received := s.received
	s.send(func() { s.peer.acknowledge(received) })
}

func (s *socket) acknowledge(offset int) {
	if s.err == nil && offset > s.acknowledged {
		s.acknowledged, s.transmitted = offset, max(s.transmitted, offset)
		s.stalledSince, s.retransmitTimeout = s.world.now, minRetransmitTimeout
		s.onReady()
	}
}
