package journal

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"sluice/shardd/record"
)

// snapshotSyncStep keeps each sync of a growing snapshot short, since the
// journal's own syncs queue behind it on the disk.
const snapshotSyncStep = 2 << 20

var errSnapshotEnded = errors.New("the snapshot has already ended")

// Snapshot receives an image of the shard's state. Its methods wait for the
// disk, and belong to one goroutine. After an error the snapshot is aborted,
// and the journal goes on without it.
type Snapshot struct {
	journal *Journal
	writer  *writer
	start   chan snapshotStart

	history  record.History
	isCopy   bool  // of another node's state
	covers   int64 // the value of policy.written that it stands for
	previous location
	draft    *draft
	out      *output
	buffer   []byte
	ended    bool
}

// snapshotStart is the writer's word that a new segment begins at the snapshot.
type snapshotStart struct {
	segment  uint64
	written  int64
	previous location // the end of the segment before, if there is one
	err      error    // why no segment could begin
}

// Snapshot begins a snapshot of the state at Last. The one before it
// must have ended.
func (j *Journal) Snapshot() *Snapshot { return j.beginSnapshot(j.history, false) }

// Install begins a snapshot of another node's state, at the end of history. Its
// Commit replaces the whole journal, and OnProgress has reported the new position
// when that returns. Until then Commit, Append, Last and History must not be called.
func (j *Journal) Install(history record.History) *Snapshot { return j.beginSnapshot(history, true) }

func (j *Journal) beginSnapshot(history record.History, isCopy bool) *Snapshot {
	s := &Snapshot{journal: j, writer: j.writer, history: history, isCopy: isCopy, start: make(chan snapshotStart, 1)}
	j.policy.begin()
	j.submit(func(g *group) { g.snapshot, g.cut = s, len(g.frames) })
	return s
}

// Write adds a chunk, which Replay will pass to apply as it is.
func (s *Snapshot) Write(chunk []byte) error {
	return s.abortOn(s.write(kindData, chunk))
}

// Commit makes the snapshot durable, then deletes the files it replaces.
func (s *Snapshot) Commit() error {
	if err := s.abortOn(s.write(kindEnd, nil)); err != nil {
		return err
	}
	if err := s.abortOn(s.draft.commit()); err != nil {
		return err
	}
	j := s.journal
	s.ended = true
	err := j.directory.prune(s.out.number)
	j.policy.committed(s.out.end, s.covers)
	if j.snapshots.Add(1); s.isCopy {
		s.adoptHistory()
	}
	return err
}

func (s *Snapshot) adoptHistory() {
	j, reported := s.journal, make(chan struct{})
	j.history = s.history
	j.submit(func(g *group) { g.lastIndex, g.mustSync, g.reported = s.history.Last().Index, true, reported })
	select {
	case <-reported:
	case <-s.writer.done:
	}
}

// Abort drops the snapshot. It does nothing if the snapshot has ended.
func (s *Snapshot) Abort() {
	if s.ended {
		return
	}
	s.ended = true
	if s.draft != nil {
		s.draft.discard()
	}
	if s.previous.Segment != 0 {
		s.journal.directory.trimSegment(s.previous)
	}
	s.journal.policy.aborted(time.Now())
}

func (s *Snapshot) abortOn(err error) error {
	if err != nil {
		s.Abort()
	}
	return explain(err)
}

func (s *Snapshot) write(kind frameKind, payload []byte) error {
	if s.ended {
		return errSnapshotEnded
	}
	if s.draft == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	s.buffer = appendFrame(s.buffer[:0], kind, payload)
	if err := s.out.write(s.buffer); err != nil {
		return err
	}
	if s.out.end-s.out.synced >= snapshotSyncStep {
		return s.out.sync()
	}
	return nil
}

// awaitStart gives up on a stalled writer, which may never reach the snapshot.
func (s *Snapshot) awaitStart() (snapshotStart, error) {
	for !s.journal.space.isStalled() {
		select {
		case start := <-s.start:
			return start, start.err
		case <-s.writer.done:
			return snapshotStart{}, errors.New("the journal has stopped")
		case <-time.After(spaceCheckInterval):
		}
	}
	return snapshotStart{}, fmt.Errorf("the journal in %s is waiting for space: %w", s.journal.directory.dir, syscall.ENOSPC)
}

func (s *Snapshot) create() error {
	start, err := s.awaitStart()
	if err != nil {
		return err
	}
	s.covers, s.previous = start.written, start.previous
	d, name := s.journal.directory, fileName{snapshotFile, start.segment}
	if s.draft, err = d.newDraft(name.String()); err != nil {
		return err
	}
	if s.out, err = d.startOutput(s.draft, name); err != nil {
		return err
	}
	return s.out.write(appendFrame(nil, kindHistory, s.history.Encode()))
}
