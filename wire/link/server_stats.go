package link

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// ServerStats are the parts of ShardStats that only INFO, MEMORY and LASTSAVE read.
type ServerStats struct {
	WatchingClients int `json:"watching_clients,omitzero"`
	WatchedKeys     int `json:"watched_keys,omitzero"`
	TimedWaiters    int `json:"timed_waiters,omitzero"`

	TrackedKeys     int `json:"tracked_keys,omitzero"`
	TrackedReaders  int `json:"tracked_readers,omitzero"`  // summed over those keys
	TrackedPrefixes int `json:"tracked_prefixes,omitzero"` // every shard knows them all

	ScriptBytes    int64 `json:"script_bytes,omitzero"`
	LibraryBytes   int64 `json:"library_bytes,omitzero"`
	EvictedScripts int64 `json:"evicted_scripts,omitzero"`

	ExpiredFields int64         `json:"expired_fields,omitzero"`
	ExpiryTime    time.Duration `json:"expiry_ns,omitzero"`
	LoadedKeys    int64         `json:"loaded_keys,omitzero"` // when it began to serve

	Expiries  map[int]ExpiryStats          `json:"expiries,omitempty"`  // by database, with StatsExpiries
	Durations map[string]DurationHistogram `json:"durations,omitempty"` // by command, with StatsDurations
	Latency   map[string]LatencyEvent      `json:"latency,omitempty"`   // by event, with StatsLatency

	// The rest come with StatsProcess.
	HeapAllocated int64         `json:"heap_allocated,omitzero"` // bytes of objects, including garbage
	HeapActive    int64         `json:"heap_active,omitzero"`    // of the pages that hold them
	HeapResident  int64         `json:"heap_resident,omitzero"`  // with the free pages that the system has not got back
	SystemMemory  int64         `json:"system_memory,omitzero"`
	UserTime      time.Duration `json:"user_ns,omitzero"`
	SystemTime    time.Duration `json:"system_ns,omitzero"`

	JournalBacklog int64     `json:"journal_backlog,omitzero"` // bytes that are not written yet
	SnapshotBytes  int64     `json:"snapshot_bytes,omitzero"`
	Save           SaveStats `json:"save,omitzero"`
}

// ExpiryStats describes the expiry times of one database.
type ExpiryStats struct {
	AverageTTL int64 `json:"average_ttl_ms"` // estimated from a sample of the keys that have one
	HashCount  int64 `json:"hashes"`         // with a field that expires
}

// A SnapshotRequest is a set of the commands that have asked for a snapshot.
type SnapshotRequest uint8

// The requests.
const (
	RequestSave    SnapshotRequest = 1 << iota // SAVE or BGSAVE
	RequestRewrite                             // BGREWRITEAOF
)

// SaveStats describes a node's snapshots since its start. Times are Unix seconds.
type SaveStats struct {
	Pending     SnapshotRequest `json:"pending,omitzero"` // those whose snapshot has not ended
	SaveCount   int64           `json:"saves,omitzero"`   // of the RequestSave that were accepted
	ChangeCount int64           `json:"changes,omitzero"` // of the writes that the last snapshot lacks

	LastTime          int64 `json:"last_time"`           // of the last success, or else of the start
	TimeBeforeRequest int64 `json:"time_before_request"` // LastTime at the last RequestSave

	CompletedCount  int64         `json:"completed,omitzero"`
	FailureCount    int64         `json:"failures,omitzero"` // since the last success
	LastDuration    time.Duration `json:"last_ns,omitzero"`
	CurrentDuration time.Duration `json:"current_ns,omitzero"`
}

// LatencyThresholdSetting is the cluster's setting with the milliseconds from which the latency monitor records an event.
const LatencyThresholdSetting = "config/latency-monitor-threshold"

// A LatencyEvent is the history of one kind of delay, with at most one sample for each second.
type LatencyEvent struct {
	Max     int64           `json:"max_ms"`
	Samples []LatencySample `json:"samples"` // oldest first
}

// A LatencySample is the longest delay in one second.
type LatencySample struct {
	Time         int64 `json:"time"` // in Unix seconds
	Milliseconds int64 `json:"ms"`
}

// Add adds a sample, and keeps as many as Redis does.
func (e *LatencyEvent) Add(sample LatencySample) {
	const maxSampleCount = 160
	e.Max = max(e.Max, sample.Milliseconds)
	index, found := slices.BinarySearchFunc(e.Samples, sample.Time, func(s LatencySample, time int64) int { return int(s.Time - time) })
	if found {
		e.Samples[index].Milliseconds = max(e.Samples[index].Milliseconds, sample.Milliseconds)
	} else if e.Samples = slices.Insert(e.Samples, index, sample); len(e.Samples) > maxSampleCount {
		e.Samples = slices.Delete(e.Samples, 0, 1)
	}
}

// A DurationHistogram has the counts of a DurationCounts that are not 0, by the upper bound of their bucket.
type DurationHistogram map[time.Duration]int64

// ListBounds returns the upper bounds in ascending order.
func (h DurationHistogram) ListBounds() []time.Duration { return slices.Sorted(maps.Keys(h)) }

const (
	subBucketBits   = 4  // each power of two has 16 buckets, so a bound is at most 6% too high
	maxDurationBits = 30 // longer durations count as about 1 s, as in Redis
)

type durationBuckets [(maxDurationBits - subBucketBits + 1) << subBucketBits]int64

// DurationCounts counts the durations of commands by their ID. It allocates only for a command's first.
type DurationCounts struct {
	byCommand []*durationBuckets
}

// Add counts a duration count times.
func (c *DurationCounts) Add(commandID int, duration time.Duration, count int64) {
	if commandID >= len(c.byCommand) || c.byCommand[commandID] == nil {
		c.addCommand(commandID)
	}
	nanoseconds := uint32(min(max(duration, 0), 1<<maxDurationBits-1))
	shift := max(bits.Len32(nanoseconds)-subBucketBits-1, 0)
	c.byCommand[commandID][shift<<subBucketBits+int(nanoseconds>>shift)] += count
}

func (c *DurationCounts) addCommand(id int) {
	for id >= len(c.byCommand) {
		c.byCommand = append(c.byCommand, nil)
	}
	c.byCommand[id] = new(durationBuckets)
}

// Collect returns the histogram of each command that has been counted, under the name that getName gives its ID.
func (c *DurationCounts) Collect(getName func(id int) string) map[string]DurationHistogram {
	histograms := map[string]DurationHistogram{}
	for id, buckets := range c.byCommand {
		if buckets == nil {
			continue
		}
		histogram := DurationHistogram{}
		for index, count := range buckets {
			if shift := max(index>>subBucketBits-1, 0); count > 0 {
				histogram[time.Duration(index-shift<<subBucketBits+1)<<shift-1] = count
			}
		}
		histograms[getName(id)] = histogram
	}
	return histograms
}
