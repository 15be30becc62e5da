package virtual

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/shardd/node"
	"sluice/shardd/record"
)

var errDiskFull = errors.New("no space left on device")

// A Disk is a node's data directory: a snapshot, and the batches after it. It outlives processes.
type Disk struct {
	ID, Cluster string
	// Latency is the longest that a write or a sync takes.
	Latency time.Duration
	// SnapshotBatchCount is the number of batches that makes a snapshot due.
	SnapshotBatchCount int
	// While these are above 0 the disk is full, or completes nothing.
	FullCount, StallCount int

	isBackup     bool
	soleNodeAddr string
	soleNodeTerm uint64

	snapshot        [][]byte
	snapshotAt      record.Position
	snapshotHistory record.History
	batches         []batch
	writtenIndex    uint64 // of the last batch that survives its process
	syncedIndex     uint64 // of the last that survives a power loss
}

type batch struct {
	at          record.Position
	records     []byte
	committedAt time.Duration
}

func (d *Disk) getLast() record.Position {
	if len(d.batches) == 0 {
		return d.snapshotAt
	}
	return d.batches[len(d.batches)-1].at
}

// BackUp returns a backup of all batches so far, on a disk without faults.
func (d *Disk) BackUp() *Disk {
	clone := *d
	clone.batches, clone.isBackup, clone.soleNodeAddr, clone.FullCount, clone.StallCount = slices.Clone(d.batches), true, "", 0, 0
	return &clone
}

// IsBackup reports whether BackUp has made the disk, and no node has verified it since.
func (d *Disk) IsBackup() bool { return d.isBackup }

// Crash drops what the end of a process, or a power loss, may cost: a random
// suffix of the batches that are not written, or not synced. If that takes a
// batch that was written, it returns when the first was committed.
func (d *Disk) Crash(w *World, powerLoss bool) (lostSince time.Duration, lostWritten bool) {
	safeIndex := d.writtenIndex
	if powerLoss {
		safeIndex = d.syncedIndex
	}
	keptIndex := safeIndex
	if w.Chance(0.5) {
		keptIndex += w.Rand.Uint64N(d.getLast().Index - safeIndex + 1)
	}
	keptCount := keptIndex - d.snapshotAt.Index
	if lostWritten = keptIndex < d.writtenIndex; lostWritten {
		lostSince = d.batches[keptCount].committedAt
	}
	d.batches, d.writtenIndex = d.batches[:keptCount], keptIndex
	return lostSince, lostWritten
}

// A Journal is a Disk that a process has open. It implements node.Journal.
type Journal struct {
	// OnProgress gets the last batch that is written, which is durable under every mode, and the last that is synced.
	OnProgress func(durableIndex, syncedIndex uint64)

	disk         *Disk
	process      *Process
	syncsAlways  bool
	busy         bool
	mustSync     bool
	syncTimerSet bool
	snapshotting bool
	installCount int
	closed       bool
}

var _ node.Journal = (*Journal)(nil)

// Open opens the disk. Unless syncsAlways is set, batches are synced once a second.
func (d *Disk) Open(p *Process, syncsAlways bool) *Journal {
	d.writtenIndex, d.syncedIndex = d.getLast().Index, d.getLast().Index
	return &Journal{disk: d, process: p, syncsAlways: syncsAlways}
}

// Close stops the journal's progress. A new journal finds all its batches.
func (j *Journal) Close() { j.closed = true }

func (j *Journal) isOpen() bool { return !j.closed && !j.process.dead }

// Replay passes apply the snapshot's chunks and then the batches.
func (j *Journal) Replay(apply func(records []byte) error) error {
	for i, chunk := range j.disk.snapshot {
		if err := apply(bytes.Clone(chunk)); err != nil {
			return fmt.Errorf("snapshot chunk %d: %w", i, err)
		}
	}
	for _, b := range j.disk.batches {
		if err := apply(bytes.Clone(b.records)); err != nil {
			return fmt.Errorf("batch %v: %w", b.at, err)
		}
	}
	return nil
}

// History implements node.Journal.
func (j *Journal) History() record.History {
	history := j.disk.snapshotHistory
	for _, b := range j.disk.batches {
		if err := history.Advance(b.at); err != nil {
			panic(err)
		}
	}
	return history
}

// ReadTail implements node.Journal.
func (j *Journal) ReadTail(add func(record.Position, []byte)) error {
	batches := j.disk.batches
	for _, b := range batches[max(len(batches)-j.process.world.Choose(1, 30, len(batches)), 0):] {
		add(b.at, b.records)
	}
	return nil
}

// IsRestored implements node.Journal.
func (j *Journal) IsRestored() bool { return j.disk.isBackup }

// MarkVerified implements node.Journal.
func (j *Journal) MarkVerified() error {
	j.disk.isBackup = j.disk.isBackup && !j.isOpen()
	return nil
}

// GetSoleNode implements node.Journal.
func (j *Journal) GetSoleNode() (addr string, term uint64) {
	return j.disk.soleNodeAddr, j.disk.soleNodeTerm
}

// SetSoleNode implements node.Journal.
func (j *Journal) SetSoleNode(addr string, term uint64) error {
	if j.isOpen() {
		j.disk.soleNodeAddr, j.disk.soleNodeTerm = addr, term
	}
	return nil
}

// ClearSoleNode implements node.Journal.
func (j *Journal) ClearSoleNode() error { return j.SetSoleNode("", 0) }

// Full implements node.Journal.
func (j *Journal) Full() bool { return j.disk.FullCount > 0 }

// Append implements node.Journal.
func (j *Journal) Append(at record.Position, records []byte) { j.addBatch(at, records, false) }

// Commit implements node.Journal.
func (j *Journal) Commit(at record.Position, records []byte) (durable bool) {
	return j.addBatch(at, records, true)
}

func (j *Journal) addBatch(at record.Position, records []byte, mayWrite bool) (durable bool) {
	d, w := j.disk, j.process.world
	if !j.isOpen() {
		return false
	}
	if last := d.getLast(); at.Index != last.Index+1 || at.Term < last.Term {
		panic(fmt.Sprintf("batch %v does not follow batch %v", at, last))
	}
	d.batches = append(d.batches, batch{at, bytes.Clone(records), w.now})
	j.traceWrite("batch", at, records)
	if mayWrite && !j.busy && d.StallCount == 0 && w.Chance(0.3) {
		j.complete(at.Index, j.syncsAlways)
		return true
	}
	j.startWrite()
	return false
}

func (j *Journal) traceWrite(kind string, at record.Position, records []byte) {
	w := j.process.world
	if w.addToDigest(records); w.Tracing() {
		w.Tracef(j.process.Name, "disk: %s %d.%d, %d bytes, hash %016x", kind, at.Term, at.Index, len(records), xxh3.Hash(records))
	}
}

// Sync implements node.Journal.
func (j *Journal) Sync() {
	j.mustSync = true
	j.startWrite()
}

func (j *Journal) startWrite() {
	d := j.disk
	if j.busy || !j.isOpen() || !j.mustSync && d.writtenIndex == d.getLast().Index {
		return
	}
	index, syncs := d.getLast().Index, j.mustSync || j.syncsAlways
	j.busy, j.mustSync = true, false
	installCount := j.installCount
	j.afterLatency(func() {
		if j.installCount != installCount {
			return // the batches have been replaced
		}
		j.complete(index, syncs)
		writtenIndex, syncedIndex := d.writtenIndex, d.syncedIndex
		j.post(func() { j.OnProgress(writtenIndex, syncedIndex) })
		j.busy = false
		j.startWrite()
	})
}

func (j *Journal) complete(index uint64, syncs bool) {
	if j.disk.writtenIndex = max(j.disk.writtenIndex, index); syncs {
		j.disk.syncedIndex = max(j.disk.syncedIndex, index)
	} else if !j.syncTimerSet {
		j.syncTimerSet = true
		j.process.world.After(time.Second, func() {
			j.syncTimerSet = false
			j.Sync()
		})
	}
}

func (j *Journal) afterLatency(run func()) {
	const stallCheckInterval = 100 * time.Millisecond
	w := j.process.world
	w.After(w.DrawDuration(j.disk.Latency/4, j.disk.Latency), func() {
		switch {
		case !j.isOpen():
		case j.disk.StallCount > 0:
			w.After(stallCheckInterval, func() { j.afterLatency(run) })
		default:
			run()
		}
	})
}

func (j *Journal) post(task func()) {
	j.process.Post(func() {
		if j.isOpen() {
			task()
		}
	})
}

// Backlog implements node.Journal.
func (j *Journal) Backlog() (size int) {
	d := j.disk
	for _, b := range d.batches[d.writtenIndex-d.snapshotAt.Index:] {
		size += len(b.records)
	}
	return size
}

// SnapshotDue implements node.Journal.
func (j *Journal) SnapshotDue(int64) bool {
	return !j.Full() && len(j.disk.batches) >= j.disk.SnapshotBatchCount
}

// BeginSnapshot implements node.Journal.
func (j *Journal) BeginSnapshot() node.SnapshotWriter { return j.beginSnapshot(j.History(), false) }

// BeginInstall implements node.Journal.
func (j *Journal) BeginInstall(history record.History) node.SnapshotWriter {
	return j.beginSnapshot(history, true)
}

func (j *Journal) beginSnapshot(history record.History, isCopy bool) node.SnapshotWriter {
	if j.snapshotting {
		panic("a snapshot began before the previous one had ended")
	}
	j.snapshotting = true
	return &snapshotWriter{journal: j, at: history.Last(), history: history, isCopy: isCopy}
}

type snapshotWriter struct {
	journal *Journal
	at      record.Position
	history record.History
	isCopy  bool // of another node's state
	chunks  [][]byte
}

func (s *snapshotWriter) Write(chunk []byte, done func(error)) {
	s.complete(done, func() {
		s.journal.traceWrite("snapshot chunk", s.at, chunk)
		s.chunks = append(s.chunks, bytes.Clone(chunk))
	})
}

func (s *snapshotWriter) Commit(done func(error)) {
	j, d := s.journal, s.journal.disk
	s.complete(done, func() {
		if s.isCopy {
			d.batches, d.writtenIndex, d.syncedIndex, j.busy = nil, s.at.Index, s.at.Index, false
			j.installCount++
		} else {
			j.complete(s.at.Index, true)
			d.batches = d.batches[s.at.Index-d.snapshotAt.Index:]
		}
		d.snapshot, d.snapshotAt, d.snapshotHistory, j.snapshotting = s.chunks, s.at, s.history, false
	})
}

func (s *snapshotWriter) complete(done func(error), apply func()) {
	j := s.journal
	j.afterLatency(func() {
		var err error
		if j.Full() {
			j.snapshotting, err = false, errDiskFull
		} else {
			apply()
		}
		j.post(func() { done(err) })
	})
}
