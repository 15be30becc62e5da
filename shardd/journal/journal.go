// Package journal keeps a shard's data directory: its identity, the newest
// snapshot, and the numbered segments of batches written since.
//
// Payloads are opaque. The invariant: Replay yields a prefix of what was
// appended, whole batches only, that holds every batch a finished sync covered.
// If the directory cannot give that, Replay fails and names the file and offset.
//
// A snapshot carries its own position and takes effect by one rename, so it can
// come from another node. A journal is never truncated.
package journal

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/shardd/record"
)

// Mode says when a batch counts as durable.
type Mode uint8

const (
	// Always syncs a batch before reporting it.
	Always Mode = iota
	// EverySec reports a batch once it is written, and syncs each second.
	EverySec
	// None keeps nothing.
	None
)

var modeNames = [...]string{Always: "always", EverySec: "everysec", None: "none"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode reads a mode's name, in any letter case.
func ParseMode(name string) (Mode, error) {
	for mode, known := range modeNames {
		if strings.EqualFold(strings.TrimSpace(name), known) {
			return Mode(mode), nil
		}
	}
	return 0, fmt.Errorf("unknown durability %q: use always, everysec or none", name)
}

// Options configure Open. Only Dir and Shard are required.
type Options struct {
	Dir   string
	Shard string
	Node  string // by default, Shard
	Mode  Mode
	FS    FS
	Log   *slog.Logger

	// OnProgress reports, from the writer's goroutine, the last batch that is
	// durable as Mode defines it and the last that is synced. It is called when
	// either advances, unless Commit's result says so, and after every Sync.
	OnProgress func(durableIndex, syncedIndex uint64)
	// OnFailure reports the first failed write or sync. Nothing becomes
	// durable after it. A write that lacks space is retried instead, until Close.
	OnFailure func(error)

	segmentSize int64 // small in tests, to rotate often
}

// Stats are a journal's counters since Open.
type Stats struct {
	Syncs     int64
	SyncTime  time.Duration
	Bytes     int64 // of the snapshot and the batches after it
	Snapshots int64

	SnapshotBytes int64
}

// Journal is an open data directory. Call Replay once, before anything is
// appended. Commit, Last, Sync, Snapshot and SnapshotDue belong to one
// goroutine, and of those only Commit ever waits for the disk.
type Journal struct {
	options   Options
	directory *directory
	lock      io.Closer
	writer    *writer // nil until Replay has succeeded
	policy    policy
	space     spaceMonitor
	history   record.History

	mu      sync.Mutex
	pending group
	wake    chan struct{}

	backlog     atomic.Int64
	syncs       atomic.Int64
	syncTime    atomic.Int64
	longestSync atomic.Int64
	snapshots   atomic.Int64
}

// group is what has gathered for the writer's next round.
type group struct {
	frames    []byte // headers hold only kind and length so far
	sequence  uint64 // counts changes since Open
	lastIndex uint64
	mustSync  bool
	snapshot  *Snapshot // starts a segment at frames[cut:]
	cut       int
	closing   bool
	reported  chan struct{} // closed once OnProgress has returned
}

// Open locks the directory and checks whose it is. A new directory gets an identity
// file and nothing else until the first Commit, so a start that is refused
// leaves nothing in the way of a restore.
func Open(options Options) (*Journal, error) {
	if options.FS == nil {
		options.FS = Disk{}
	}
	d := &directory{fs: options.FS, dir: options.Dir}
	j := newJournal(options, d)
	owner := Identity{Shard: options.Shard}
	if options.Node != options.Shard {
		owner.Node = options.Node
	}
	if options.Mode == None {
		d.identity.Identity = owner
		if err := d.refuseJournal(); err != nil {
			return nil, err
		}
		return j, nil
	}
	lock, err := d.fs.Lock(d.dir)
	if err != nil {
		return nil, explain(err)
	}
	if err := d.claim(owner); err != nil {
		return nil, errors.Join(explain(err), lock.Close())
	}
	j.lock = lock
	return j, nil
}

func newJournal(o Options, d *directory) *Journal {
	if o.Log == nil {
		o.Log = slog.Default()
	}
	if o.OnProgress == nil {
		o.OnProgress = func(_, _ uint64) {}
	}
	if o.OnFailure == nil {
		o.OnFailure = func(error) {}
	}
	if o.segmentSize == 0 {
		o.segmentSize = segmentSize
	}
	return &Journal{options: o, directory: d, space: spaceMonitor{directory: d, log: o.Log}, wake: make(chan struct{}, 1)}
}

// Identity says whose directory this is.
func (j *Journal) Identity() Identity { return j.directory.current().Identity }

// SetCluster durably records the cluster that the shard has joined.
func (j *Journal) SetCluster(id string) error {
	return explain(j.directory.update(func(file *identityFile) { file.Cluster = id }))
}

// IsRestored reports whether Backup wrote the directory, and MarkVerified has not been called since.
func (j *Journal) IsRestored() bool { return j.Identity().Backup }

// MarkVerified durably records that the directory lacks no batch that its node has acknowledged.
func (j *Journal) MarkVerified() error {
	return explain(j.directory.update(func(file *identityFile) { file.Backup = false }))
}

// Last returns the position of the last batch that was replayed or committed.
func (j *Journal) Last() record.Position { return j.history.Last() }

// History describes the batches up to Last.
func (j *Journal) History() record.History { return j.history }

// Commit copies payload into the journal as one batch, which a crash keeps
// whole or not at all. It panics unless at.Index is the last index plus one and
// at.Term is at least the last term.
//
// If the batch is small and the disk idle and lately quick, Commit writes it
// itself and reports it durable, without OnProgress. Waking the writer and being
// woken by it would cost as much as the sync.
func (j *Journal) Commit(at record.Position, payload []byte) (durable bool) {
	w := j.writer
	direct := len(payload) <= maxDirectBatch && w.turn.TryLock()
	if direct {
		defer w.turn.Unlock()
		direct = w.failure == nil && w.segment != nil && w.usualRound <= quickRound && w.completed == j.pending.sequence
	}
	j.addBatch(at, payload)
	if direct {
		if w.round(false); w.failure == nil && w.stalled == nil {
			return true
		}
	}
	j.wakeWriter() // which also reports a failure, and retries a stalled write
	return false
}

// Append is Commit, but never writes the batch itself, so that later batches share its sync.
func (j *Journal) Append(at record.Position, payload []byte) {
	j.addBatch(at, payload)
	j.wakeWriter()
}

func (j *Journal) addBatch(at record.Position, payload []byte) {
	if err := j.history.Advance(at); err != nil {
		panic(err)
	}
	j.backlog.Add(int64(frameHeaderSize + positionSize + len(payload)))
	j.add(func(g *group) { g.frames, g.lastIndex = appendBatch(g.frames, at, payload), at.Index })
}

// Sync requests a sync of every batch so far, in any mode. OnProgress follows,
// even if nothing was pending.
func (j *Journal) Sync() { j.submit(func(g *group) { g.mustSync = true }) }

// submit changes the pending group and wakes the writer.
func (j *Journal) submit(change func(*group)) {
	j.add(change)
	j.wakeWriter()
}

func (j *Journal) add(change func(*group)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.pending)
	j.pending.sequence++
}

func (j *Journal) wakeWriter() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// take hands the pending group to the writer, in exchange for a used buffer.
func (j *Journal) take(buffer []byte) group {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := j.pending
	j.pending = group{frames: buffer[:0], sequence: taken.sequence, lastIndex: taken.lastIndex}
	return taken
}

func (j *Journal) isClosing() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pending.closing
}

// Backlog is the number of bytes appended but not yet written.
func (j *Journal) Backlog() int { return int(j.backlog.Load()) }

// Stats may be called from any goroutine.
func (j *Journal) Stats() Stats {
	return Stats{
		Syncs:     j.syncs.Load(),
		SyncTime:  time.Duration(j.syncTime.Load()),
		Bytes:     j.policy.bytes(),
		Snapshots: j.snapshots.Load(),

		SnapshotBytes: j.policy.getSnapshotSize(),
	}
}

// TakeLongestSync returns the duration of the longest sync since its last call.
func (j *Journal) TakeLongestSync() time.Duration { return time.Duration(j.longestSync.Swap(0)) }

// Close syncs what was appended, marks the clean stop and unlocks the directory.
// It fails if a batch still lacks space. Commit or abort a running snapshot first.
func (j *Journal) Close() error {
	var err error
	if j.writer != nil {
		j.submit(func(g *group) { g.closing = true })
		<-j.writer.done
		err, j.writer = j.writer.err, nil
	}
	if j.lock != nil {
		err, j.lock = errors.Join(err, j.lock.Close()), nil
	}
	return err
}
