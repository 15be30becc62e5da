package replication

import (
	"errors"
	"fmt"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/stream"
	"sluice/wire/link"
)

type replicaState uint8

const (
	replicaExpected     replicaState = iota // it has not connected in this term
	replicaDisconnected                     //
	replicaDiverged                         // it needs a snapshot, which it gets once it is not required
	replicaCopying                          // it gets a snapshot, and the batches after that
	replicaStreaming                        // it gets batches
)

// A replica is another node, as its primary sees it.
type replica struct {
	primary  *primary
	node     slot.Node
	state    replicaState
	channel  *channel // nil unless it is connected
	snapshot Snapshot

	isJoining  bool   // it is waited for, so that it can be added to the in-sync set
	joinIndex  uint64 // the last batch when that began
	isProposed bool   // a compare-and-swap that adds it may yet apply

	nextIndex     uint64 // of the batch to send
	usefulIndex   uint64 // of the first batch that it might ask for after a crash
	lastBarrier   message
	acknowledged  progress
	heardAt       time.Duration
	progressedAt  time.Duration // when it last acknowledged more, or had nothing left to acknowledge
	barrierSentAt time.Duration
	laggedAt      time.Duration // when it was last too far behind to join
}

func (r *replica) isRequired() bool { return r.node.InSync || r.isJoining || r.isProposed }

// isHealthy reports whether the replica is worth waiting for.
func (r *replica) isHealthy() bool {
	m := r.primary.member
	now := m.clock.Now()
	return now-r.heardAt <= m.timeouts.failover &&
		(r.state == replicaExpected || r.state == replicaStreaming && now-r.progressedAt <= m.timeouts.lag)
}

// checkCaughtUp is called at each step while the replica is neither in sync nor joining.
func (r *replica) checkCaughtUp() bool {
	m, next := r.primary.member, r.acknowledged.durableIndex+1
	lag := m.log.measureFrom(next)
	// Without a batch of this term it could be the former primary, with the stalled disk for which it was replaced.
	if r.state != replicaStreaming || !r.isHealthy() || next <= r.primary.termStartIndex || next < m.log.getFirstIndex() || lag > maxJoinLag {
		r.laggedAt = m.clock.Now()
		return false
	}
	return lag <= closeJoinLag || m.clock.Now()-r.laggedAt >= m.timeouts.failover
}

func (r *replica) getState() link.ReplicaState {
	switch r.state {
	case replicaStreaming:
		return link.ReplicaStreaming
	case replicaDiverged, replicaCopying:
		return link.ReplicaCopying
	default:
		return link.ReplicaDisconnected
	}
}

// attach starts on a new connection, from a replica whose log ends at end.
func (r *replica) attach(c *channel, end record.Position) {
	m := r.primary.member
	r.disconnect(nil)
	now := m.clock.Now()
	r.channel, r.acknowledged, r.heardAt, r.progressedAt = c, progress{}, now, now
	r.lastBarrier = message{}
	if !m.log.history.HasPrefix(end) || end.Index+1 < m.log.getFirstIndex() {
		r.state, r.usefulIndex = replicaDiverged, 0
		m.transfers.DivergedCount++
		return
	}
	r.state, r.nextIndex, r.usefulIndex = replicaStreaming, end.Index+1, end.Index+1
	m.transfers.ResumedCount++
	c.queue(message{kind: typeStart, position: m.log.getLast()})
}

// disconnect logs cause, unless that is nil.
func (r *replica) disconnect(cause error) {
	if r.channel == nil {
		return
	}
	if cause != nil {
		r.primary.member.config.Log.Warn("lost the connection to a replica", "replica", r.node.ID, "err", cause)
	}
	if r.snapshot != nil {
		r.snapshot.Close()
		r.usefulIndex = 0
	}
	r.channel.Close()
	r.state, r.channel, r.snapshot, r.isJoining = replicaDisconnected, nil, nil, false
}

func (r *replica) step() {
	if r.channel == nil {
		return
	}
	if err := r.receive(); err != nil {
		r.disconnect(err)
		return
	}
	r.isJoining = r.isJoining && r.isHealthy()
	m := r.primary.member
	switch {
	case r.state != replicaDiverged && r.nextIndex < m.log.getFirstIndex():
		r.disconnect(errors.New("it has fallen behind the batches that are kept in memory"))
	case !m.config.Host.IsServing():
	case r.state == replicaDiverged && !r.isRequired():
		m.config.Log.Info("sending a snapshot to a replica", "replica", r.node.ID)
		r.snapshot = m.config.Host.BeginSnapshot()
		m.transfers.SnapshotCount++
		r.state, r.nextIndex = replicaCopying, m.log.getLast().Index+1
		r.usefulIndex = r.nextIndex
		r.channel.send(message{kind: typeSnapshotStart, body: m.log.history.Encode()})
		m.config.Loop.ArmFlush()
	case r.state == replicaCopying && r.channel.IsWritable():
		size, done := r.channel.SendPiece(typeSnapshotPiece, r.snapshot)
		if m.transfers.SentBytes += int64(size); done {
			r.snapshot.Close()
			r.state, r.snapshot = replicaStreaming, nil
			r.channel.queue(message{kind: typeSnapshotEnd})
		}
		// The piece may have filled the window. Batches go regardless, or they would never get a turn.
		r.transmit()
	}
}

func (r *replica) receive() error {
	m, c := r.primary.member, r.channel
	now, last := m.clock.Now(), m.log.getLast().Index
	if c.hasNewInput() {
		r.heardAt = now
	}
	for ack, ok := c.peek(); ok; ack, ok = c.peek() {
		if ack.kind != typeAck || ack.position.Index > last || ack.ticket > r.primary.issuedTicket {
			return errBadMessage
		}
		if ack.position.Index > r.acknowledged.durableIndex || ack.syncIndex > r.acknowledged.syncedIndex {
			r.progressedAt = now
		}
		r.acknowledged = progress{ack.ticket, ack.position.Index, ack.syncIndex}
		c.Discard()
	}
	switch a := &r.acknowledged; {
	case a.durableIndex == last && a.syncedIndex >= r.primary.syncIndex:
		r.progressedAt, r.usefulIndex = now, max(a.syncedIndex+1, m.log.getFirstIndex())
	case a.durableIndex > 0:
		r.usefulIndex = max(a.syncedIndex+1, m.log.getFirstIndex())
	case r.state != replicaDiverged:
		r.usefulIndex = r.nextIndex
	}
	if now-r.heardAt > m.timeouts.lag {
		return fmt.Errorf("it has been silent for %s", m.timeouts.lag)
	}
	return c.Err()
}

// send writes the batches that the replica lacks and then a barrier, unless its window is full.
func (r *replica) send() {
	if r.channel != nil && r.channel.IsWritable() {
		r.transmit()
	}
}

func (r *replica) transmit() {
	p, m, c := r.primary, r.primary.member, r.channel
	if r.state != replicaDiverged && r.nextIndex >= m.log.getFirstIndex() {
		for size := 0; r.nextIndex <= m.log.getLast().Index; r.nextIndex++ {
			if size >= stream.Window {
				m.config.Loop.ArmFlush()
				break
			}
			at, records := m.log.getBatch(r.nextIndex)
			c.queue(message{kind: typeBatch, position: at, body: records})
			size += headerSize + len(records)
			m.transfers.SentBytes += int64(headerSize + len(records))
		}
	}
	kind, last, now := p.chooseBarrierType(r), &r.lastBarrier, m.clock.Now()
	if kind != last.kind || r.isRequired() && p.issuedTicket != last.ticket || p.syncIndex != last.syncIndex || now-r.barrierSentAt >= m.timeouts.heartbeat {
		*last = message{kind: kind, ticket: p.issuedTicket, syncIndex: p.syncIndex, position: record.Position{Index: m.log.getFirstIndex()}}
		r.barrierSentAt = now
		c.queue(*last)
	}
	c.Flush()
}
