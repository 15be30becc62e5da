package session

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"sluice/shardd/record"
	"sluice/wire/link"
)

const (
	// reconnectGrace is how long publishers and broadcasts wait for a proxy that is likely to be back at once.
	reconnectGrace = 500 * time.Millisecond

	// Past either limit the oldest expired session is forgotten before its timeout.
	maxExpiredCount = 1024
	maxExpiredSize  = 64 << 20
)

// Config is what a Table needs.
type Config struct {
	Records       *record.Batch
	RetainReplies bool          // otherwise only leases and the replies to requeues are kept
	Timeout       time.Duration // for which an absent proxy's session is kept
	Incarnation   uint32        // random; it starts the ids that this table issues
	// Requeue undoes a pop, and returns false if its slot cannot be written to now.
	Requeue func(pop *link.Frame) bool
	Log     *slog.Logger
}

// A Table is the sessions of one shard.
type Table struct {
	config     Config
	sessions   []*Session // those with an id, oldest first
	byID       map[int64]*Session
	lastID     int64
	sending    []*Session // those with frames to write
	unrecorded []*Session // those with frames or acknowledgements to journal
	broadcasts broadcasts
	excerpts   record.ExcerptFinder

	awaitedCount int    // see AwaitsSubscribers
	message      []byte // scratch space for Publish
}

// NewTable returns a table without sessions.
func NewTable(config Config) *Table {
	return &Table{config: config, byID: map[int64]*Session{}, lastID: int64(config.Incarnation>>1) << 32}
}

// RetainReplies turns Config.RetainReplies on. A session's history is complete
// once its proxy has acknowledged the frames before that.
func (t *Table) RetainReplies() {
	t.config.RetainReplies = true
	for _, s := range t.sessions {
		if !s.local && !s.out.retains {
			s.out.retains, s.unretainedEnd = true, s.out.sequence
		}
	}
}

func (t *Table) newSession() *Session {
	return &Session{table: t, state: disconnected, out: outbox{retains: t.config.RetainReplies}, order: newClientOrder()}
}

// register gives a session an id, and journals it.
func (t *Table) register(s *Session) {
	for t.lastID++; t.byID[t.lastID] != nil; {
		t.lastID++
	}
	t.insert(t.lastID, s)
	s.recordState()
}

func (t *Table) insert(id int64, s *Session) {
	s.id, t.byID[id], t.sessions = id, s, append(t.sessions, s)
}

func (t *Table) forget(s *Session) {
	if s.id == 0 {
		return
	}
	s.stopAwaiting()
	s.record(&record.Record{Type: record.EndSession})
	delete(t.byID, s.id)
	t.sessions = slices.DeleteFunc(t.sessions, func(other *Session) bool { return other == s })
	s.id = 0 // so that nothing more is journaled for it
}

// OpenLocal starts a session for a client of the shard's own port. It retains only leases.
func (t *Table) OpenLocal(conn Conn) *Session {
	s := &Session{table: t, local: true}
	s.enter(connected, conn)
	return s
}

// Find returns the session that a proxy asks to resume, or else a new one, and
// what is known of the requests that the proxy has sent before.
func (t *Table) Find(id int64) (*Session, link.History) {
	s := t.byID[id]
	switch {
	case s != nil && !s.local && s.state != ending && t.config.RetainReplies && s.unretainedEnd == 0:
		return s, link.HistoryComplete
	case s != nil && !s.local && s.state != ending:
		return s, link.HistoryLeases
	}
	s = t.newSession()
	t.register(s)
	if id != 0 && id>>32 != t.lastID>>32 && !t.config.RetainReplies {
		return s, link.HistoryErased
	}
	return s, link.HistoryUnknown
}

// Attach joins a connection to a session from Find. It repeats the frames after
// lastReceived and all leases, then sends KindResumed. runningID is the session's
// request that is running, or 0.
func (s *Session) Attach(conn Conn, history link.History, lastReceived, runningID int64) {
	if history != link.HistoryComplete && history != link.HistoryLeases {
		lastReceived = 0 // it counts another session's frames
	}
	s.table.RecordPending()
	s.enter(connected, conn)
	s.out.confirm(lastReceived)
	s.out.sequence = max(s.out.sequence, lastReceived) // a restart forgets the numbers of frames that were not journaled
	s.unretainedEnd = min(s.unretainedEnd, max(s.out.sequence, 1))
	s.order = newClientOrder()
	s.repeat()
	s.markSubscriptionsStale()
	s.Send(&link.Frame{Kind: link.KindResumed, ID: uint64(runningID), Session: s.id, Sequence: s.out.sequence, History: history}, false)
	s.table.broadcasts.sendQueries(s)
}

// A repeatedFrame is a lease or a retained frame.
type repeatedFrame struct {
	retainedFrame
	isLease, durable bool
}

// listRetained returns the leases and the frames of out, in order.
func (s *Session) listRetained(out *outbox) (frames []repeatedFrame) {
	for _, l := range s.leases.all {
		if l.frame != nil {
			frames = append(frames, repeatedFrame{retainedFrame: l, isLease: true, durable: true})
		}
	}
	for _, reply := range out.requeueReplies {
		frames = append(frames, repeatedFrame{retainedFrame: reply, durable: true})
	}
	for i := out.confirmed; i < len(out.entries); i++ {
		if e := &out.entries[i]; link.KindOf(out.frameOf(e)) != link.KindPop { // the leases know better
			frames = append(frames, repeatedFrame{retainedFrame: retainedFrame{e.sequence, out.frameOf(e)}, durable: e.durable})
		}
	}
	slices.SortFunc(frames, func(a, b repeatedFrame) int { return cmp.Compare(a.sequence, b.sequence) })
	return frames
}

func (s *Session) repeat() {
	former := s.out.reset()
	if s.out.retains {
		s.out.requeueReplies = nil // from before RetainReplies; they become ordinary frames
	}
	for _, r := range s.listRetained(&former) {
		s.out.buf = (&link.Frame{Kind: link.KindSequence, Sequence: r.sequence}).Append(s.out.buf)
		if r.isLease {
			s.out.buf = append(s.out.buf, r.frame...)
		} else {
			s.out.restore(r.sequence, r.frame, r.durable)
		}
	}
}

// Tick counts elapsed time in which the shard has served, and closes idle connections.
func (t *Table) Tick(elapsed time.Duration) {
	for _, s := range t.sessions {
		if s.local {
			continue
		}
		s.silence, s.idleTime = s.silence+elapsed, s.idleTime+elapsed
		if s.out.shrink(); s.silence >= reconnectGrace {
			s.stopAwaiting()
		}
		if s.state == connected && s.idleTime > link.IdleTimeout {
			t.config.Log.Warn("closing the link of an unresponsive proxy", "session", s.id, "timeout", link.IdleTimeout)
			s.enter(disconnected, nil)
		}
	}
	t.broadcasts.tick(elapsed)
}

// Expire requeues the leases of sessions that have been silent for too long, and forgets old sessions.
func (t *Table) Expire() {
	count, size := 0, 0
	for _, s := range slices.Backward(slices.Clone(t.sessions)) {
		if s.state == disconnected && s.silence > link.LeaseTimeout {
			s.enter(expired, nil)
		}
		if s.state != expired && s.state != ending {
			continue
		}
		if s.leases.activeCount > 0 {
			s.expireLeases()
		}
		count, size = count+1, size+s.out.size()
		if s.leases.activeCount == 0 && (s.state == ending || s.silence > t.config.Timeout || count > maxExpiredCount || size > maxExpiredSize) {
			s.enter(ended, nil)
		}
	}
}

// Flush is the commit gate. The frames made since the last call get issuedTicket,
// and it writes those whose ticket is at most releasedTicket.
func (t *Table) Flush(issuedTicket, releasedTicket uint64) {
	waiting := 0
	for i := 0; i < len(t.sending); i++ { // a write can add to the list
		s := t.sending[i]
		if s.conn != nil {
			if frames := s.out.release(issuedTicket, releasedTicket); len(frames) > 0 {
				s.conn.Write(frames)
				if s.out.trim(); s.local { // no tick comes to it
					s.out.shrink()
				}
			}
		}
		t.sending[i] = nil
		if s.sending = s.conn != nil && s.Pending() > 0; s.sending {
			t.sending[waiting] = s
			waiting++
		}
	}
	t.sending = t.sending[:waiting]
}

// HasUngatedFrames reports whether frames have been made since the last Flush.
func (t *Table) HasUngatedFrames() bool {
	return slices.ContainsFunc(t.sending, func(s *Session) bool { return s.conn != nil && s.out.hasUngatedBytes() })
}

// CountLinks counts the connected proxies' sessions.
func (t *Table) CountLinks() (count int) {
	for _, s := range t.sessions {
		if s.state == connected && !s.local {
			count++
		}
	}
	return count
}

// NotifyScriptsDropped makes the proxies send their scripts again.
func (t *Table) NotifyScriptsDropped() {
	for _, s := range t.sessions {
		if !s.local {
			s.Send(&link.Frame{Kind: link.KindScriptsDropped}, false)
		}
	}
}
