package link

import "time"

// ShardStats is a shard's reply to SLUICE STATS, as JSON in a bulk string.
// INFO, the metrics and the admin commands all read it.
type ShardStats struct {
	ID         string        `json:"id"`
	Durability string        `json:"durability"`
	Uptime     time.Duration `json:"uptime_ns"`
	Links      int           `json:"links"`
	Epoch      uint64        `json:"epoch"` // of the last slot map it saw

	Memory     int64 `json:"memory"` // bytes that the data takes
	PeakMemory int64 `json:"peak_memory"`
	MaxMemory  int64 `json:"max_memory"`
	Resident   int64 `json:"resident"` // bytes that the whole process takes; 0 if unknown
	Scripts    int   `json:"scripts"`

	Databases map[int]DatabaseStats   `json:"databases"` // those with keys or counts
	Commands  map[string]CommandStats `json:"commands"`  // by lower-case name, such as "xgroup|create"
	Errors    map[string]int64        `json:"errors"`    // by code, such as "WRONGTYPE"

	Hits    int64 `json:"hits"`
	Misses  int64 `json:"misses"`
	Expired int64 `json:"expired"`
	Evicted int64 `json:"evicted"`

	Waiters           map[string]int   `json:"waiters"` // parked now, by kind: list, zset, stream
	WaitedKeys        int              `json:"waited_keys"`
	Waits             map[string]int64 `json:"waits"` // ended, by outcome: served, timed_out, unblocked, cancelled, moved
	Requeues          int64            `json:"put_backs"`
	DisplacedRequeues int64            `json:"lost_put_backs"`

	Channels      int `json:"channels"` // with subscribers; every shard knows them all
	Patterns      int `json:"patterns"`
	ShardChannels int `json:"shard_channels"`

	Syncs        int64         `json:"syncs"`
	SyncTime     time.Duration `json:"sync_ns"`
	JournalBytes int64         `json:"journal_bytes"` // on disk, snapshot included
	Snapshots    int64         `json:"snapshots"`
	Snapshotting bool          `json:"snapshotting"`
	MovedBytes   int64         `json:"moved_bytes"` // sent to other shards

	Replication ReplicationStats `json:"replication"`
	Server      ServerStats      `json:"server"`
}

// The roles of a node.
const (
	RolePrimary = "primary" // it serves
	RoleReplica = "replica" // it follows the primary, or waits to learn which node that is
)

// ReplicationStats is a node's view of its shard. A write that has been answered
// is durable on the primary and on every replica that is in sync.
type ReplicationStats struct {
	Node string `json:"node"`
	Role string `json:"role"`
	Term uint64 `json:"term"` // the highest that it has seen in a map, or 0 before it has joined

	// The position of the last batch in its log.
	LastTerm  uint64 `json:"last_term"`
	LastIndex uint64 `json:"last_index"`
	// SyncedIndex is the last batch that its journal has synced.
	SyncedIndex uint64 `json:"synced_index"`

	// Of a replica: its own state, and whether it could be promoted if it is in sync.
	State    ReplicaState `json:"state,omitempty"`
	Verified bool         `json:"verified,omitempty"`
	// Of a primary: every replica in the map.
	Replicas []ReplicaStats `json:"replicas,omitempty"`

	BacklogBytes int64 `json:"backlog_bytes,omitzero"` // of the batches kept in memory for other nodes
	TransferStats
}

// TransferStats counts what a primary has sent to its replicas.
type TransferStats struct {
	SentBytes     int64 `json:"sent_bytes,omitzero"`
	SnapshotCount int64 `json:"snapshots,omitzero"`
	// A replica that connects resumes after its last batch, or has diverged and needs a snapshot.
	ResumedCount  int64 `json:"resumed,omitzero"`
	DivergedCount int64 `json:"diverged,omitzero"`
}

// A ReplicaState says what the connection between a replica and its primary is doing.
type ReplicaState string

// The states of a replica.
const (
	ReplicaDisconnected ReplicaState = "disconnected"
	ReplicaCopying      ReplicaState = "copying"   // it receives a snapshot
	ReplicaStreaming    ReplicaState = "streaming" // it receives batches
)

// ReplicaStats is a primary's view of one replica.
type ReplicaStats struct {
	Node   string       `json:"node"`
	Addr   string       `json:"addr"`
	State  ReplicaState `json:"state"`
	InSync bool         `json:"in_sync"`
	// DurableIndex is the last batch that it has acknowledged, and LagBatches the number after that.
	DurableIndex uint64 `json:"durable_index"`
	LagBatches   uint64 `json:"lag_batches"`
	// Durability is its mode, and SyncedIndex the last batch that its journal has synced.
	Durability  string `json:"durability"`
	SyncedIndex uint64 `json:"synced_index"`
}

// StatsParts are the costly parts of ShardStats. SLUICE STATS takes a sum of
// them as its argument, and leaves out the others. Without one it gives AllStats.
type StatsParts uint8

// The parts of ShardStats.
const (
	StatsCommands  StatsParts = 1 << iota
	StatsDatabases            // takes a walk over all of them
	StatsProcess              // Durability, Resident, Replication, and the figures of the journal and of moves
	StatsMemory               // Databases, for their memory: a proxy does not wait for moves to get it
	StatsExpiries             // these three are for single commands, so AllStats lacks them
	StatsDurations
	StatsLatency

	AllStats = StatsCommands | StatsDatabases | StatsProcess | StatsMemory
)

// TotalKeys counts the keys of all databases.
func (s *ShardStats) TotalKeys() (total int64) {
	for _, db := range s.Databases {
		total += db.Keys
	}
	return total
}

// TotalWaiters counts the waiters of all kinds.
func (s *ShardStats) TotalWaiters() (total int) {
	for _, waiters := range s.Waiters {
		total += waiters
	}
	return total
}

// DatabaseStats describes one shard's part of a database.
type DatabaseStats struct {
	Keys     int64 `json:"keys"`
	Expiring int64 `json:"expiring"`
	Memory   int64 `json:"memory"`
	// MemoryLimit is the lower of its quota and its current share of the shard.
	MemoryLimit int64 `json:"memory_limit"`
	Commands    int64 `json:"commands"`
	Evicted     int64 `json:"evicted"`
	Refused     int64 `json:"refused"` // writes that got OOM
}

// Add adds another shard's part.
func (s *DatabaseStats) Add(more DatabaseStats) {
	s.Keys += more.Keys
	s.Expiring += more.Expiring
	s.Memory += more.Memory
	s.MemoryLimit += more.MemoryLimit
	s.Commands += more.Commands
	s.Evicted += more.Evicted
	s.Refused += more.Refused
}

// CommandStats counts the calls of one command.
type CommandStats struct {
	Calls    int64         `json:"calls"`
	Time     time.Duration `json:"time_ns"`
	Rejected int64         `json:"rejected"`
	Failed   int64         `json:"failed"`
}

// SlotStats describes a slot that a shard owns. SLUICE SLOTS replies with a JSON array of them.
type SlotStats struct {
	Slot   uint16 `json:"slot"`
	Epoch  uint64 `json:"epoch"` // of the map that gave it to the shard
	Keys   int    `json:"keys,omitempty"`
	Memory int64  `json:"memory,omitempty"`
}

// A shard's slow log has Redis's default settings, which the proxy reports.
const (
	SlowlogThreshold = 10 * time.Millisecond
	SlowlogLength    = 128
)
