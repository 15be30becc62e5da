// Package replication keeps a shard's log on several nodes: primary-backup
// replication with an in-sync set. Every change of role is a compare-and-swap on the slot map.
//
// Its invariant: every node that the map calls in sync has every committed batch,
// unless it has restarted since, and then it is not promoted until it is verified.
// A primary releases output only after each of those nodes has acknowledged both
// the earlier batches and a later message, so a deposed primary answers nothing.
//
// A log is never truncated. A node whose log is not a prefix of the primary's
// leaves the in-sync set, and takes a snapshot.
//
// Events only note what has happened and arm the loop's flush. Member.Step does the work.
package replication

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/stream"
	"sluice/wire/link"
	"sluice/wire/transport"
)

type state uint8

const (
	stateJoining  state = iota // until Start
	stateReplica               // following the primary, or finding out which node is to be that
	statePromoted              // applying the rest of its log
	statePrimary
	stateClosed
)

// A Member is one node's part in its shard. It owns the node's log.
type Member struct {
	transfers link.TransferStats

	config   Config
	timeouts timeouts
	clock    *stream.ActiveClock
	wakeup   transport.Timer // for waits shorter than a tick
	state    state
	log      batchLog

	current *slot.Map
	shard   *slot.Shard // in current
	term    uint64      // that it serves; a replica's is that of the map that it joined

	follower *follower // until the node is primary
	primary  *primary  // nil until then, and while the shard has never had a replica
	callers  []*caller

	diskProgressAt    time.Duration
	diskProgressIndex uint64
}

// A caller is an accepted connection that is not, or not yet, a replica's stream.
type caller struct {
	*channel
	activeAt time.Duration
}

// New returns a member whose journal has been replayed.
func New(config Config) *Member {
	m := &Member{config: config, timeouts: makeTimeouts(config.FailoverTimeout), wakeup: config.Loop.NewTimer(config.Loop.ArmFlush)}
	m.clock = stream.NewActiveClock(config.Loop, m.timeouts.tick)
	m.log = batchLog{journal: config.Journal, syncsAlways: config.Self.Durability == durabilityAlways}
	if config.Journal != nil {
		m.log.reset(config.Journal.History())
	}
	return m
}

const durabilityAlways = "always"

// Start gives the member the map that topology.Admit has made for it. If that has
// made it the primary, it calls Host.OnPromoted at once.
func (m *Member) Start(joined *slot.Map) {
	// The shard is missing only after the reload of a node whose shard has been drained.
	m.current, m.shard = joined, cmp.Or(joined.Shard(m.config.ShardID), &slot.Shard{Primary: m.config.Self.ID})
	m.term = max(m.shard.Term, m.log.getLast().Term, 1)
	if len(m.shard.Replicas) > 0 && m.config.Journal != nil {
		if err := m.config.Journal.ReadTail(m.log.retain); err != nil {
			m.config.Host.Fail(err)
			return
		}
	}
	if m.shard.PrimaryID() == m.config.Self.ID && m.shard.CountInSyncReplicas() == 0 {
		m.serve()
		return
	}
	m.clock.Advance()
	m.state, m.term, m.follower = stateReplica, m.shard.Term, newFollower(m)
	m.config.Loop.ArmFlush()
}

// BeginTerm raises the term of a primary that has no replicas, and has joined after Start.
func (m *Member) BeginTerm(term uint64) { m.term = max(m.term, term) }

func (m *Member) serve() {
	hasFollowed := m.follower != nil
	m.state, m.follower = statePrimary, nil
	if m.markVerified(); hasFollowed || len(m.shard.Replicas) > 0 {
		m.startReplicating()
	}
	m.config.Host.OnPromoted(m.term)
}

func (m *Member) markVerified() {
	if journal := m.config.Journal; journal != nil && journal.IsRestored() {
		if err := journal.MarkVerified(); err != nil {
			m.config.Log.Warn("cannot record that the restored data directory is up to date", "err", err)
		}
	}
}

func (m *Member) startReplicating() {
	m.clock.Advance()
	if m.config.Host.RecordAllChanges(); m.config.Journal == nil && m.log.getLast().Index == 0 {
		m.Append(nil) // stands for the changes that made no batches, so it is not retained
	}
	m.primary = newPrimary(m)
	if m.log.getLast().Term < m.term {
		m.Append(nil)
	}
	m.primary.termStartIndex = m.log.getLast().Index
}

// SetMap passes on a map that is newer than the last.
func (m *Member) SetMap(next *slot.Map) {
	if m.state == stateJoining || m.state == stateClosed {
		return
	}
	self, host := &m.config.Self, m.config.Host
	shard := next.Shard(m.config.ShardID)
	if shard == nil {
		return // a drained shard has no slots, and runs until it is stopped
	}
	entry, found := shard.FindNode(self.ID)
	isPrimary := found && shard.PrimaryID() == self.ID
	switch hasNewTerm := found && shard.Term > m.term; {
	case !found:
		host.Fail(fmt.Errorf("node %s has been removed from shard %s", self.ID, m.config.ShardID))
	case entry.Addr != self.Addr, m.state != stateReplica && hasNewTerm && len(shard.Replicas) == 0:
		host.Fail(fmt.Errorf("another process has taken over shard %s as node %s, at %s", shard.ID, self.ID, entry.Addr))
	case m.state != stateReplica && (hasNewTerm || !isPrimary):
		m.config.Log.Warn("the shard has a new term, so this node stops serving and reloads", "term", shard.Term, "primary", shard.PrimaryID())
		host.Restart()
	case m.state == stateReplica && (!isPrimary || hasNewTerm) && (entry.Directory != self.Directory || entry.Durability != self.Durability),
		m.state == stateReplica && isPrimary && hasNewTerm && m.follower.installation != nil:
		host.Restart() // to record its directory in the map, or to get its data back
	default:
		m.adoptMap(next, shard)
	}
}

func (m *Member) adoptMap(next *slot.Map, shard *slot.Shard) {
	previous := m.shard
	m.current, m.shard = next, shard
	m.config.Loop.ArmFlush()
	switch {
	case m.primary != nil:
		m.primary.adoptMap()
	case m.state != stateReplica:
	case shard.PrimaryID() == m.config.Self.ID && shard.Term > m.term:
		// Joining changed the epoch, so no earlier process can have proposed this term.
		m.config.Log.Info("this node is the shard's primary now", "term", shard.Term, "former_primary", previous.PrimaryID())
		m.state, m.term = statePromoted, shard.Term
		m.follower.close()
	case shard.Term != previous.Term || shard.PrimaryID() != previous.PrimaryID() || shard.Addr != previous.Addr:
		m.follower.switchPrimary()
	}
}

// Accept takes over the connection of another node, after its handshake. The
// caller passes the connection's later events to the handler.
func (m *Member) Accept(conn transport.Conn) transport.Handler {
	c := &caller{channel: &channel{Stream: stream.Accept(m.config.Loop, conn)}, activeAt: m.clock.Now()}
	m.callers = append(m.callers, c)
	m.config.Loop.ArmFlush()
	return c.Stream
}

func (m *Member) dial(node slot.Node) *channel {
	addr := node.Addr
	if node.Socket != "" && m.config.Self.Socket != "" {
		addr = node.Socket
	}
	return &channel{Stream: stream.Dial(m.config.Loop, link.Handshake{
		Addr: addr, Nonce: m.config.NewNonce(), Password: m.config.Password,
		Request: []string{link.PurposeReplicate, m.current.Cluster, m.config.ShardID},
	})}
}

// Step does a bounded amount of the work that is due. It is called at each flush, during a script too.
func (m *Member) Step() {
	if m.state == stateJoining || m.state == stateClosed ||
		m.state == statePrimary && m.primary == nil && len(m.shard.Replicas) == 0 && len(m.callers) == 0 {
		return
	}
	m.clock.Advance()
	if l := &m.log; l.durableIndex == l.journaledIndex || l.durableIndex != m.diskProgressIndex {
		m.diskProgressAt, m.diskProgressIndex = m.clock.Now(), l.durableIndex
	}
	switch {
	case m.state == stateReplica:
		m.follower.step()
	case m.state == statePromoted && m.follower.applyLog():
		m.serve()
	case m.state == statePrimary && m.primary == nil && len(m.shard.Replicas) > 0 && m.config.Host.IsServing():
		m.startReplicating()
	}
	if m.state == stateClosed {
		return
	}
	m.callers = slices.DeleteFunc(m.callers, m.answerCaller)
	if m.primary != nil {
		m.primary.step()
	}
}

// answerCaller reports whether the connection has been closed or passed on.
func (m *Member) answerCaller(c *caller) (done bool) {
	request, ok := c.peek()
	for ; ok && request.kind == typeProbe; request, ok = c.peek() {
		c.Discard()
		c.activeAt = m.clock.Now()
		c.send(message{kind: typeReport, term: m.shard.Term, position: m.getReportedPosition(), body: []byte(m.config.Self.ID)})
	}
	isServing := m.state != stateReplica && request.term == m.term
	switch {
	case !c.IsOpen() || m.clock.Now()-c.activeAt > m.timeouts.stall || c.Unsent() > stream.Window:
	case !ok:
		return false
	case request.kind != typeHello:
	case isServing && m.primary != nil && m.primary.attach(c.channel, request):
		return true
	case isServing || request.term > m.shard.Term:
		return false // the caller's map is newer, or the log is still being applied
	}
	c.Close()
	return true
}

func (m *Member) getReportedPosition() record.Position {
	if m.follower != nil && m.follower.installation != nil {
		return record.Position{}
	}
	return m.log.getLast()
}

func (m *Member) isDiskStalled() bool { return m.clock.Now()-m.diskProgressAt > m.timeouts.stall }

// Append adds a primary's batch to its log, and sends it to the replicas while the journal writes it.
func (m *Member) Append(records []byte) {
	at := record.Position{Term: m.term, Index: m.log.getLast().Index + 1}
	if err := m.log.history.Advance(at); err != nil {
		panic(err)
	}
	if m.primary != nil {
		m.log.retain(at, records)
		m.primary.issueTicket()
	}
	m.log.write(at, records, false)
}

// AnnounceLongWork tells the replicas that the event loop may be about to block, so that they wait longer for it.
func (m *Member) AnnounceLongWork() {
	if p := m.primary; p != nil {
		// That outlasts the round: however long it takes, the clock advances by two ticks at most.
		p.busyUntil = m.clock.Now() + 3*m.timeouts.tick
		p.send()
	}
}

// NeedsBarriers reports whether output that follows no new batch needs a call of AddBarrier.
func (m *Member) NeedsBarriers() bool { return m.primary != nil && m.primary.hasRequiredReplicas() }

// AddBarrier issues a ticket for the output that has been made so far, as Append does.
func (m *Member) AddBarrier() { m.primary.issueTicket() }

// GetTickets returns the last ticket that was issued, and the last whose output may leave.
func (m *Member) GetTickets() (issued, released uint64) {
	switch {
	case m.primary != nil:
		return m.primary.releaseTickets()
	case m.state == statePrimary:
		return m.log.getLast().Index, m.log.durableIndex
	}
	return 0, 0 // a replica only describes itself
}

// RequestSync has all batches synced on every node in sync, and returns what GetSyncedIndex will then reach.
func (m *Member) RequestSync() (index uint64) {
	if m.state != statePrimary {
		return 0
	}
	index = m.log.getLast().Index
	if m.log.requestSync(index); m.primary != nil {
		m.primary.syncIndex = index
	}
	m.config.Loop.ArmFlush()
	return index
}

// GetSyncedIndex returns the last batch that is synced on every node in sync.
func (m *Member) GetSyncedIndex() uint64 {
	if m.primary != nil {
		return m.primary.findQuorum().syncedIndex
	}
	return m.log.syncedIndex
}

// GetBacklog counts the bytes of batches that are not yet written on every node in sync.
func (m *Member) GetBacklog() int {
	if m.primary != nil {
		return int(m.log.measureFrom(m.primary.findQuorum().durableIndex + 1))
	}
	return m.log.getBacklog()
}

// GetLast returns the position of the last batch.
func (m *Member) GetLast() record.Position { return m.log.getLast() }

// OnJournalProgress says up to which index batches are durable, and up to which they are synced.
func (m *Member) OnJournalProgress(durableIndex, syncedIndex uint64) {
	if m.follower == nil || m.follower.installation == nil { // or else the indexes are those of the former log
		m.log.noteProgress(durableIndex, syncedIndex)
	}
	m.config.Loop.ArmFlush()
}

// MatchesJournal reports whether a replica has applied exactly what its journal holds, so that it can take a snapshot.
func (m *Member) MatchesJournal() bool { return m.follower != nil && m.follower.matchesJournal() }

// MayServeSoon reports whether a replica's map names it as the primary, or a newer map might.
func (m *Member) MayServeSoon() bool {
	return m.shard.PrimaryID() == m.config.Self.ID || m.follower != nil && m.follower.election.updater.inFlight
}

// IsHandingOver reports whether a primary is to stop running requests, and then to call ContinueHandOver at each flush.
func (m *Member) IsHandingOver() bool { return m.primary != nil && m.primary.findSuccessor() != nil }

// ContinueHandOver has the successor take over, once all output has been released.
func (m *Member) ContinueHandOver() { m.primary.continueHandOver() }

// GetStats describes the node's part in its shard.
func (m *Member) GetStats() link.ReplicationStats {
	last := m.getReportedPosition()
	stats := link.ReplicationStats{Node: m.config.Self.ID, Role: link.RoleReplica, LastTerm: last.Term, LastIndex: last.Index, SyncedIndex: m.log.syncedIndex}
	stats.BacklogBytes, stats.TransferStats = m.log.measureFrom(0), m.transfers
	switch {
	case m.shard == nil:
		stats.State = link.ReplicaDisconnected
	case m.follower != nil:
		stats.Term, stats.State, stats.Verified = m.shard.Term, m.follower.getState(), m.follower.election.verified
	default:
		stats.Term, stats.Role = m.term, link.RolePrimary
	}
	if m.primary != nil {
		stats.Replicas = m.primary.describeReplicas()
	}
	return stats
}

// Close closes the member's connections and timers.
func (m *Member) Close() {
	m.state = stateClosed
	if m.follower != nil {
		m.follower.close()
	}
	if m.primary != nil {
		m.primary.close()
	}
	for _, c := range m.callers {
		c.Close()
	}
	m.callers = nil
	m.clock.Stop()
	m.wakeup.Stop()
}
