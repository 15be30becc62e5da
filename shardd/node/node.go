// Package node is one shardd process as a state machine. It joins the engine, the
// sessions, replication and slot moves, and decides when each may run. It has no
// sockets, files, goroutines or clock of its own.
package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/shardd/engine"
	"sluice/shardd/migration"
	"sluice/shardd/replication"
	"sluice/shardd/session"
	"sluice/shardd/wait"
	"sluice/wire/link"
	"sluice/wire/transport"
)

// tickInterval is the unit in which a node counts its peers' silence. It counts
// ticks, not time, so that its own pause expires nothing.
const tickInterval = 100 * time.Millisecond

// A role says what a node may do.
type role uint8

const (
	loading     role = iota // replaying its journal
	joining                 // waiting for etcd; it only describes itself
	replica                 // replaying the primary's batches, or waiting for a primary; it only describes itself
	primary                 // serving
	verifying               // after a pause: reading the map, in case it has been replaced
	handingOver             // letting the last replies leave, and then waiting for its successor
	reloading               // after a rollback: letting the last replies leave
	stopping                // likewise, before the process ends
	fenced                  // replaced or failed: it does nothing more
)

// transitions lists the roles that may follow each. A primary never becomes a
// replica: its state is more than its log, so a new node loads that.
var transitions = [...][]role{
	loading:     {joining, replica, fenced},
	joining:     {replica, fenced},
	replica:     {primary, fenced},
	primary:     {verifying, handingOver, reloading, stopping, fenced},
	verifying:   {primary, reloading, stopping, fenced},
	handingOver: {primary, stopping, fenced},
	reloading:   {stopping, fenced},
	stopping:    {fenced},
	fenced:      {fenced},
}

// A Node belongs to the goroutine of its loop.
type Node struct {
	config Config
	policy acl.Policy
	role   role

	engine     *engine.Engine
	sessions   *session.Table
	mover      *migration.Mover
	member     *replication.Member
	log        commitLog
	membership membership
	snapshots  snapshotter
	ports      ports
	transfers  transfers

	now                    time.Duration // as of the current event
	tickTimer, engineTimer transport.Timer
	engineTimerAt          time.Duration // 0 unless it is armed
	tickMissed             bool          // the last tick could not use the engine
	resumeScript           func()
	resumePosted           bool
	onStopped              func() // while it is stopping
}

// New returns a node that is loading. It may be called on any goroutine, as may Replay.
func New(config Config) *Node {
	n := &Node{config: config, policy: acl.Policy{Password: config.Password, Users: acl.NewUsers()}}
	n.log.node, n.membership.node, n.snapshots.node, n.ports.node = n, n, n, n
	n.createState()
	return n
}

// createState makes an empty engine and session table.
func (n *Node) createState() {
	config := &n.config
	durable := config.Journal != nil
	n.sessions = session.NewTable(session.Config{
		Records: &n.log.batch, RetainReplies: durable, Timeout: cmp.Or(config.SessionTimeout, DefaultSessionTimeout),
		Incarnation: uint32(config.Seed>>32) ^ uint32(config.Seed), Log: config.Log,
		Requeue: func(pop *link.Frame) bool { return n.engine.Requeue(pop) },
	})
	n.engine = engine.New(engine.Config{
		ShardID: config.Entry.ID, Records: &n.log.batch, Hub: n.sessions, Durable: durable, IsRestored: durable && config.Journal.IsRestored(),
		MaxMemory: config.MaxMemory, DiskFull: n.isDiskFull,
		Waiters: wait.Limits{
			Total:  cmp.Or(config.MaxWaiters, DefaultMaxWaiters),
			PerKey: cmp.Or(config.MaxWaitersPerKey, DefaultMaxWaitersPerKey),
		},
		ScriptTimeout:      cmp.Or(config.ScriptTimeout, DefaultScriptTimeout),
		ScriptWriteTimeout: cmp.Or(config.ScriptWriteTimeout, DefaultScriptWriteTimeout),
		Clock:              config.Loop.Now, Seed: config.Seed, AddStats: n.addStats, Process: engineProcess{n}, Log: config.Log,
	})
}

func (n *Node) isDiskFull(requestSize int) bool {
	c := &n.config
	return c.Journal != nil && (c.Journal.Full() || c.Reserve != nil && !c.Reserve(requestSize))
}

// Replay applies a snapshot's chunk or a batch. After an error the node cannot be started.
func (n *Node) Replay(records []byte) error { return n.engine.Replay(records, n.sessions.Apply) }

// Start ends loading.
func (n *Node) Start() {
	loop := n.config.Loop
	n.mover = migration.New(migration.Config{
		ShardID: n.config.Entry.ID, Loop: loop, Host: moveHost{n},
		Password: n.config.Password, NewNonce: n.config.NewNonce, Log: n.config.Log,
	})
	n.member = replication.New(replication.Config{
		ShardID: n.config.Entry.ID, Self: n.config.Entry.PrimaryNode(), FailoverTimeout: cmp.Or(n.config.FailoverTimeout, DefaultFailoverTimeout),
		Loop: loop, Journal: n.config.Journal, Host: memberHost{n}, Password: n.config.Password, NewNonce: n.config.NewNonce, Log: n.config.Log,
	})
	n.tickTimer, n.engineTimer, n.resumeScript = loop.NewTimer(n.tick), loop.NewTimer(n.tickEngine), n.runScriptSlice
	n.tickTimer.Reset(tickInterval)
	n.log.start()
	n.snapshots.save.stats.LastTime = loop.WallTime().Unix()
	n.beginEvent()
	n.membership.start()
}

// setRole is the only place where a node changes its role.
func (n *Node) setRole(next role) {
	if !slices.Contains(transitions[n.role], next) {
		panic(fmt.Sprintf("node: role %d cannot follow role %d", next, n.role))
	}
	n.role = next
	n.config.Loop.ArmFlush()
}

// available reports whether requests, timers and moves may use the engine now.
func (n *Node) available() bool { return n.role == primary && !n.engine.Busy() }

// beginEvent starts every event that may use the engine: it reads the clock, and sees to the output.
func (n *Node) beginEvent() {
	loop, previous := n.config.Loop, n.now
	n.now = loop.Now()
	n.engine.SetTime(n.now, loop.WallTime())
	loop.ArmFlush()
	if n.now-previous > maxUnverifiedPause && n.role == primary {
		n.membership.verify()
	}
}

func (n *Node) tick() {
	n.tickTimer.Reset(tickInterval)
	if n.beginEvent(); n.role == primary {
		n.sessions.Tick(tickInterval)
		n.engine.RefreshPrefixes()
		n.ports.resumeHandshakes()
	}
	if n.tickMissed = !n.available(); !n.tickMissed {
		n.expireLeases()
		n.snapshots.beginIfDue()
	}
	if n.role != replica {
		return
	}
	if n.ports.resumeWaiting(); n.member.MatchesJournal() {
		n.snapshots.beginIfDue()
	}
}

func (n *Node) expireLeases() {
	n.sessions.Expire()
	n.engine.ServeWaiters()
}

func (n *Node) tickEngine() {
	n.engineTimerAt = 0
	if n.beginEvent(); n.available() {
		n.engine.Tick()
	}
}

func (n *Node) runScriptSlice() {
	n.resumePosted = false
	if n.beginEvent(); n.isPrimary() {
		n.engine.Resume()
		n.beginEvent() // time has stood still for the script
	}
}

// Flush ends a poll round. It goes on with the work that had to wait, then gives
// one batch to the journal and one write to each connection.
func (n *Node) Flush() {
	if n.role == loading || n.role == fenced {
		return
	}
	n.member.Step()
	if n.log.completeSyncs(); n.available() {
		n.runWaitingWork()
	}
	switch {
	case n.role == fenced:
		return
	case n.role == replica:
		n.snapshots.step()
	case !n.isPrimary():
	case n.engine.RolledBack():
		n.reload()
	case n.engine.Busy() && !n.resumePosted:
		n.resumePosted = true
		n.config.Loop.Post(n.resumeScript)
	}
	n.log.flush()
	if n.stepHandOver(); !n.available() {
		return
	}
	if at := n.engine.NextTick(); at != 0 && (n.engineTimerAt == 0 || at < n.engineTimerAt) {
		n.engineTimerAt = at
		n.engineTimer.Reset(at - n.config.Loop.Now())
	}
}

// runWaitingWork may leave the node unable to serve after any step.
func (n *Node) runWaitingWork() {
	if n.membership.applyLatestMap(); n.available() {
		n.mover.Step()
		n.snapshots.step()
		n.stepTransfers()
		n.runMissedTick()
		n.ports.resumeWaiting()
	}
}

// runMissedTick does the timers' work between two scripts. While those follow each other, no timer finds the engine idle.
func (n *Node) runMissedTick() {
	if n.tickMissed && n.available() {
		n.tickMissed = false
		n.engine.Tick()
		n.expireLeases()
		n.snapshots.beginIfDue()
	}
}

// reload replaces the node by one rebuilt from the journal, which lacks the writes that were rolled back.
func (n *Node) reload() {
	n.config.Log.Warn("a script was stopped after it had written; reloading the journal to undo its writes")
	n.setRole(reloading)
	n.drain(func() {
		current := n.membership.latest
		if current != nil {
			if shard := current.Shard(n.config.Entry.ID); shard != nil && len(shard.Replicas) > 0 {
				current = nil // a replica takes over meanwhile
			}
		}
		n.restart(current)
	})
}

// restart has the host replace the node, unless it is stopping.
func (n *Node) restart(current *slot.Map) {
	mayReload := n.role != stopping && n.role != fenced
	if n.Close(); mayReload {
		n.config.Host.Reload(current)
	}
}

// Stop ends serving, and calls done once the replies to what has run have left, so
// that a clean stop leaves nothing in doubt. A replica takes over once the node is
// closed. done is not called if the journal fails, or a replica in sync is absent.
func (n *Node) Stop(done func()) {
	if !n.isPrimary() && n.role != reloading {
		n.Close()
		done()
		return
	}
	n.beginEvent()
	if n.ports.closeLeaseHolders(); n.available() {
		n.sessions.Expire() // it serves no waiters, whose pops could not be delivered
	}
	n.setRole(stopping)
	n.onStopped = done
	n.drain(n.Close)
}

func (n *Node) drain(done func()) {
	n.log.sync(func() {
		n.log.flush()
		done()
	})
}

func (n *Node) fail(err error) {
	if n.role != fenced {
		n.Close()
		n.config.Host.Fail(err)
	}
}

// Close closes the node's connections and timers. Nothing happens afterwards.
func (n *Node) Close() {
	if n.role == fenced {
		return
	}
	if n.role != loading {
		n.tickTimer.Stop()
		n.engineTimer.Stop()
		n.mover.Stop()
		n.member.Close()
	}
	n.role = fenced
	n.ports.closeAll()
	if n.engine.Close(); n.onStopped != nil {
		n.onStopped()
	}
}

// SetMap passes on a map from the store. Older ones are ignored.
func (n *Node) SetMap(m *slot.Map) {
	if n.role != fenced {
		n.membership.receiveMap(m)
	}
}

// OnJournalProgress says up to which index batches are durable, and up to which they are synced.
func (n *Node) OnJournalProgress(durableIndex, syncedIndex uint64) {
	if n.role != fenced {
		n.member.OnJournalProgress(durableIndex, syncedIndex)
	}
}

// Joined reports whether the node has joined, and has not begun to stop.
func (n *Node) Joined() bool { return n.role == replica || n.isPrimary() }

// isPrimary reports whether the node serves, or may do so again.
func (n *Node) isPrimary() bool {
	return n.role == primary || n.role == verifying || n.role == handingOver
}

// Size estimates the bytes of memory that the data takes.
func (n *Node) Size() int64 { return n.engine.Size() }

// Stats returns the shard's counters.
func (n *Node) Stats() link.ShardStats { return n.engine.Stats() }

// ReadQueuePage answers a query for queues. Its page is empty unless the node is a primary.
func (n *Node) ReadQueuePage(query *link.QueueQuery) link.QueuePage {
	if !n.isPrimary() {
		return link.QueuePage{}
	}
	n.beginEvent()
	return n.engine.ReadQueuePage(query)
}

func (n *Node) addStats(stats *link.ShardStats) {
	stats.Durability, stats.MovedBytes, stats.Snapshotting = n.config.Entry.Durability, n.mover.SentBytes(), n.snapshots.active()
	stats.Replication, stats.Server.Save = n.member.GetStats(), n.snapshots.getStats()
	n.config.Host.AddStats(stats)
}
