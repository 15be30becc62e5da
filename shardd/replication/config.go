package replication

import (
	"log/slog"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/stream"
	"sluice/wire/auth"
	"sluice/wire/transport"
)

// Config is what a Member needs.
type Config struct {
	ShardID string
	Self    slot.Node
	// FailoverTimeout is how long another node may be silent before this one acts on it.
	FailoverTimeout time.Duration

	Loop     transport.Loop
	Journal  Journal // nil if nothing is kept
	Host     Host
	Password *auth.Password
	NewNonce func() string
	Log      *slog.Logger
}

// A Host is the node whose log is replicated.
type Host interface {
	// Apply replays on a replica the whole records of batch from offset on. They may refer to the bytes before it.
	Apply(batch []byte, offset int) error
	// ClearState drops a replica's data and sessions, before another node's snapshot is applied.
	ClearState()
	// IsWritingSnapshot reports whether the node has a snapshot of its own open in the journal.
	IsWritingSnapshot() bool
	// Size estimates the bytes of memory that the data takes.
	Size() int64

	// OnPromoted says that the whole log is applied, and the node is to serve.
	OnPromoted(term uint64)
	// IsServing reports whether the node serves and has no script suspended.
	// RecordAllChanges and BeginSnapshot are called only then, or right before OnPromoted.
	IsServing() bool
	// RecordAllChanges has a node without a journal make batches from now on.
	RecordAllChanges()
	// BeginSnapshot ends the current batch, and opens a snapshot of the state after it.
	BeginSnapshot() Snapshot

	// UpdateMap is topology.Store.Update. The host passes a published map to SetMap.
	UpdateMap(change func(*slot.Map) error, done func(error))
	// Restart closes the node, and has a new one load the journal and join.
	Restart()
	// Fail closes the node, and ends the process.
	Fail(err error)
}

// A Snapshot is the state of a primary at one position.
type Snapshot interface {
	stream.Snapshot
	// Close ends the snapshot, finished or not.
	Close()
}

// A Journal is a node's log on disk. Its progress is passed to Member.OnJournalProgress.
type Journal interface {
	// History describes the batches that were replayed or appended.
	History() record.History
	// ReadTail passes add some of the last batches, in order. Nothing may have been appended yet.
	ReadTail(add func(at record.Position, batch []byte)) error
	// Append appends a copy of a batch, and never waits for the disk.
	Append(at record.Position, batch []byte)
	// Commit is Append, but may write the batch itself. It reports whether that is durable already.
	Commit(at record.Position, batch []byte) (durable bool)
	// Sync asks for all batches to be synced, in any mode. Progress is reported even if they were.
	Sync()
	// Backlog counts the bytes that are appended but not yet written.
	Backlog() int
	// Full reports whether the disk has only its reserve left.
	Full() bool
	// BeginInstall starts a snapshot of another node's state. Its Commit replaces
	// the whole journal by that, and history. Nothing is appended meanwhile.
	BeginInstall(history record.History) SnapshotWriter
	// IsRestored reports whether the directory was written by a backup, and not verified since.
	IsRestored() bool
	// MarkVerified durably records that the directory has all that its node acknowledged.
	MarkVerified() error
}

// A SnapshotWriter takes one call at a time, and calls done later, on the loop.
// After an error the snapshot has been aborted.
type SnapshotWriter interface {
	// Write adds a chunk of records, which stays valid until done is called.
	Write(chunk []byte, done func(error))
	// Commit makes the snapshot durable, and deletes the batches that it replaces.
	Commit(done func(error))
}

// timeouts derives the periods of the protocol from the failover timeout.
type timeouts struct {
	failover  time.Duration
	tick      time.Duration
	heartbeat time.Duration
	// stall is how long a disk or a connection may do nothing before it is given up.
	stall time.Duration
	// lag is how long a replica that sends heartbeats may leave a batch
	// unacknowledged, and how long a primary may be silent after typeBusy.
	lag time.Duration
}

func makeTimeouts(failover time.Duration) timeouts {
	return timeouts{
		failover: failover, tick: failover / 16, heartbeat: failover / 8,
		stall: max(4*failover, 2*time.Second), lag: max(8*failover, 10*time.Second),
	}
}
