package node

import (
	"log/slog"
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/shardd/replication"
	"sluice/wire/auth"
	"sluice/wire/link"
	"sluice/wire/transport"
)

// The defaults for the limits that Config leaves zero.
const (
	DefaultMaxWaiters         = 1_000_000
	DefaultMaxWaitersPerKey   = 100_000
	DefaultScriptTimeout      = 5 * time.Second
	DefaultScriptWriteTimeout = 5 * time.Minute
	DefaultSessionTimeout     = time.Hour
	DefaultFailoverTimeout    = 800 * time.Millisecond
)

// Config is what a Node needs.
//
// Its user calls New, then Replay for the snapshot's chunks and the batches after
// it, then Start. From then on it passes on the loop's flushes (Flush), accepted
// connections (Accept), watched maps (SetMap) and the journal's progress
// (OnJournalProgress). It ends with Close, perhaps after Stop.
type Config struct {
	// Entry is the shard's entry in the slot map as it would be with this node as
	// its primary, less Slots, Term and Replicas.
	Entry slot.Shard
	// Cluster is the id that the data directory records, or empty.
	Cluster string
	// Map is what Host.Reload was given. Unless it is nil, the node does not join again.
	Map *slot.Map

	Loop    transport.Loop
	Store   topology.Store
	Journal Journal             // nil if nothing is kept
	Reserve func(size int) bool // optional: whether a batch of size bytes fits on the disk
	Host    Host
	// ReleaseMemory is optional, and must not wait. It has free pages returned to the system.
	ReleaseMemory func()

	Limits
	// FailoverTimeout is how long another node of the shard may be silent.
	FailoverTimeout time.Duration

	Password *auth.Password
	Seed     uint64        // differs for each Node
	NewNonce func() string // unpredictable text without spaces
	Version  string
	Log      *slog.Logger
}

// Limits bound what clients can make a node do.
type Limits struct {
	MaxMemory          int64 // 0 is no limit
	MaxWaiters         int
	MaxWaitersPerKey   int
	ScriptTimeout      time.Duration // for a script that has not written
	ScriptWriteTimeout time.Duration // for one that has
	SessionTimeout     time.Duration // for which an absent proxy's replies are kept
}

// A Host is the process around a node. Its methods are called on the loop.
type Host interface {
	// OnMapMissing says that the node waits for the slot map to be recovered. It may be called repeatedly.
	OnMapMissing()
	// OnFirstJoin gives the id of the cluster, if Config had none, before any key is stored.
	// The host records it in the data directory, and seeds the store's hash with it.
	OnFirstJoin(cluster string) error
	// OnJoined says that the node is in the map, and needs each newer map from now on.
	OnJoined()
	// OnReady says that the node serves, as the primary of term. A shard's only node
	// does so before OnJoined while etcd is down, and again with the term that it joins with.
	OnReady(term uint64)
	// Reload asks the host to close this node and its journal, and to start a new
	// node from that journal, with current, which may be nil, as its Config.Map.
	Reload(current *slot.Map)
	// Fail says that the node has stopped serving, and the process must end.
	Fail(err error)
	// AddStats adds what only the process knows.
	AddStats(stats *link.ShardStats)
}

// A Journal is a node's log on disk. It reports its progress through Node.OnJournalProgress.
type Journal interface {
	replication.Journal
	// SnapshotDue reports whether a snapshot should begin, given the size of the data.
	SnapshotDue(liveBytes int64) bool
	// BeginSnapshot starts a snapshot of the state after the last batch.
	BeginSnapshot() SnapshotWriter

	// SetSoleNode durably records that the node, at addr, is the only one of its shard in term.
	SetSoleNode(addr string, term uint64) error
	// GetSoleNode returns that record. addr is empty if there is none, as in a backup.
	GetSoleNode() (addr string, term uint64)
	// ClearSoleNode durably deletes it.
	ClearSoleNode() error
}

// A SnapshotWriter stores one snapshot.
type SnapshotWriter = replication.SnapshotWriter
