package session

import "sluice/wire/link"

const (
	// A client that was sent this much in a row has to read it before its
	// pipeline goes on. Without that, one small pipeline could ask for gigabytes.
	maxBurstSize = 4 << 20
	// Past maxBacklog of replies over all sessions, each may have only maxBurstSize.
	maxBacklog = 32 << 20
)

// clientOrder keeps each client's requests in order when one is refused, and
// counts the reply bytes of its requests in a row.
type clientOrder struct {
	burstClient uint64
	burstSize   int

	interruptedBursts map[uint64]int  // large ones that another client's request came between
	refusedClients    map[uint64]bool // with a request that did not run
	lastSequence      int64           // of the last frame that either map is about
}

func newClientOrder() clientOrder {
	return clientOrder{interruptedBursts: map[uint64]int{}, refusedClients: map[uint64]bool{}}
}

// Admit reports whether a client's request may run now. If not, it has been refused.
func (s *Session) Admit(f *link.Frame) bool {
	if s.local { // it sends one request at a time
		return true
	}
	o, follows := &s.order, f.Flags&link.FlagFollows != 0
	if !follows || f.Client != o.burstClient {
		o.switchBurst(f.Client, follows, s.out.sequence)
	}
	if len(o.refusedClients) > 0 {
		if follows && o.refusedClients[f.Client] {
			s.Retry(f, link.RetryOrder)
			return false
		}
		delete(o.refusedClients, f.Client)
	}
	if o.burstSize > maxBurstSize || s.congested {
		s.Retry(f, link.RetryBacklog)
		return false
	}
	return true
}

// isCongested reports whether the session's proxy must take some replies before it gets more.
func (s *Session) isCongested() bool {
	own := s.backlog()
	if own <= maxBurstSize || own > maxBacklog {
		return own > maxBacklog
	}
	total := 0
	for _, other := range s.table.sessions {
		if other.state == connected {
			total += other.backlog()
		}
	}
	return total > maxBacklog
}

// Retry refuses a request with KindRetry.
func (s *Session) Retry(f *link.Frame, reason link.RetryReason) {
	s.Refuse(&link.Frame{Kind: link.KindRetry, Slot: f.Slot, ID: f.ID, Client: f.Client, Reason: reason})
}

// switchBurst starts a client's burst, or goes on with one that was interrupted.
func (o *clientOrder) switchBurst(client uint64, follows bool, sequence int64) {
	const minNotedSize = 16 << 10
	if o.burstSize > minNotedSize && o.burstClient != client {
		o.interruptedBursts[o.burstClient], o.lastSequence = o.burstSize, sequence
	}
	o.burstClient, o.burstSize = client, 0
	if len(o.interruptedBursts) > 0 {
		if follows {
			o.burstSize = o.interruptedBursts[client]
		}
		delete(o.interruptedBursts, client)
	}
}

func (o *clientOrder) countReply(client uint64, size int) {
	if client == o.burstClient {
		o.burstSize += size
	}
}

func (o *clientOrder) noteRefusal(client uint64, sequence int64) {
	o.refusedClients[client], o.lastSequence = true, sequence
}

// confirm forgets what the proxy has learned of, since it then holds those clients' requests back itself.
func (o *clientOrder) confirm(sequence int64) {
	if len(o.refusedClients)+len(o.interruptedBursts) > 0 && sequence >= o.lastSequence {
		clear(o.interruptedBursts)
		clear(o.refusedClients)
	}
}
