package node

import (
	"time"

	"sluice/shardd/record"
	"sluice/wire/transport"
)

// ackDelay is how long acknowledgements wait for a batch to join. One of their
// own would cost a sync, and hold up the next reply.
const ackDelay = 10 * time.Millisecond

// A commitLog turns a primary's records into batches, and opens the sessions'
// gate as those are committed. Its batch is disabled in any other role.
type commitLog struct {
	node         *Node
	batch        record.Batch
	awaitedSyncs []awaitedSync
	ackTimer     transport.Timer
}

type awaitedSync struct {
	index uint64
	done  func()
}

func (l *commitLog) start() {
	loop := l.node.config.Loop
	l.ackTimer = loop.NewTimer(func() {
		// A batch that the successor has missed would cost this node a whole snapshot.
		if l.node.role != fenced && l.node.role != handingOver && l.node.sessions.HasPendingRecords() {
			l.endBatch()
			loop.ArmFlush()
		}
	})
}

// endBatch appends all that has been recorded, and reports whether there was any.
func (l *commitLog) endBatch() (appended bool) {
	l.node.sessions.RecordPending()
	records := l.batch.Take()
	if len(records) > 0 {
		l.node.member.Append(records)
	}
	return len(records) > 0
}

// flush ends a poll round, or a part of one that made large replies.
func (l *commitLog) flush() {
	sessions, member, appended := l.node.sessions, l.node.member, false
	switch {
	case len(l.batch.Encoded) > 0 || sessions.HasPendingFrames():
		appended = l.endBatch()
	case sessions.HasPendingRecords() && !l.ackTimer.Armed():
		l.ackTimer.Reset(ackDelay)
	}
	if !appended && member.NeedsBarriers() && sessions.HasUngatedFrames() {
		member.AddBarrier()
	}
	sessions.Flush(member.GetTickets())
}

// sync calls done in a later flush, once all that has been recorded is on disk on
// every node in sync, in any mode that keeps data.
func (l *commitLog) sync(done func()) {
	l.endBatch()
	l.awaitedSyncs = append(l.awaitedSyncs, awaitedSync{l.node.member.RequestSync(), done})
	l.node.config.Loop.ArmFlush()
}

func (l *commitLog) completeSyncs() {
	for len(l.awaitedSyncs) > 0 && l.node.role != fenced && l.awaitedSyncs[0].index <= l.node.member.GetSyncedIndex() {
		done := l.awaitedSyncs[0].done
		l.awaitedSyncs = l.awaitedSyncs[1:]
		done()
	}
}

func (l *commitLog) backlog() int { return l.node.member.GetBacklog() + len(l.batch.Encoded) }
