package node

import (
	"time"

	"sluice/shardd/engine"
)

// maxSnapshotDelay is how long a move or a bulk load postpones a snapshot, which would slow it
// down and write out keys that may be about to be deleted.
const maxSnapshotDelay = 10 * time.Second

// A snapshotter writes the engine's state to the journal, a piece in each poll round.
type snapshotter struct {
	node      *Node
	state     snapshotState
	source    *engine.Snapshot
	writer    SnapshotWriter
	postponed time.Duration
	save      saveState
}

type snapshotState uint8

const (
	noSnapshot snapshotState = iota
	reading                  // the next piece is due
	writing                  // the writer has a call
	committing               // all pieces are written
	failed
)

func (s *snapshotter) active() bool { return s.state != noSnapshot }

// beginIfDue is called at each tick.
func (s *snapshotter) beginIfDue() {
	n := s.node
	journal := n.config.Journal
	if journal == nil || s.active() || !journal.SnapshotDue(n.engine.Size()) && s.save.queued == 0 {
		return
	}
	if s.postponed += tickInterval; n.mover.Active() && (s.postponed < maxSnapshotDelay || n.engine.Importing()) {
		return
	}
	if n.engine.HasStages() && s.postponed < maxSnapshotDelay {
		return
	}
	s.noteBegin()
	s.source = n.beginSnapshot()
	s.state, s.writer, s.postponed = reading, journal.BeginSnapshot(), 0
}

// beginSnapshot ends the batch, and opens a snapshot of the state after it.
func (n *Node) beginSnapshot() *engine.Snapshot {
	n.log.endBatch()
	return n.engine.BeginSnapshot(n.sessions.AppendSnapshot(nil))
}

func (s *snapshotter) step() {
	switch s.state {
	case reading:
		records, done := s.source.Next()
		next := reading
		if done {
			next = committing
		}
		if s.state = writing; len(records) == 0 {
			s.enterAfter(next)(nil)
		} else {
			s.writer.Write(records, s.enterAfter(next))
		}
	case committing:
		s.state, s.source = writing, nil
		s.writer.Commit(s.enterAfter(noSnapshot))
	case failed:
		if s.source != nil {
			s.source.Close()
		}
		s.state, s.source = noSnapshot, nil
		s.noteEnd(true)
	case noSnapshot, writing:
	}
}

// enterAfter returns the callback for a call of the writer.
func (s *snapshotter) enterAfter(next snapshotState) func(error) {
	return func(err error) {
		if s.state = next; err != nil && s.node.role != fenced {
			s.state = failed
			s.node.config.Log.Error("a snapshot failed, so the data directory keeps growing: check its disk", "err", err)
		} else if next == noSnapshot {
			s.noteEnd(false)
		}
		s.node.config.Loop.ArmFlush()
	}
}
