package replication

import (
	"errors"
	"fmt"
	"time"

	"sluice/shardd/record"
	"sluice/shardd/stream"
	"sluice/wire/link"
)

const (
	redialInterval = 100 * time.Millisecond
	// maxStepBytes bounds the records that one step applies, so that heartbeats do not wait behind them.
	maxStepBytes = 256 << 10
	// Past these a replica stops reading, which slows the primary down.
	maxUnjournaledBytes = 4 * stream.Window
	maxJournalBacklog   = 16 << 20
)

type followerState uint8

const (
	followerDisconnected followerState = iota
	followerDialing                    // until the handshake has ended
	followerWaiting                    // until the primary has answered its hello
	followerStreaming                  // it takes batches, and perhaps a snapshot
)

// A follower is a replica's side of replication: it journals, acknowledges and
// applies what the primary sends, and notices when the primary has failed.
type follower struct {
	member       *Member
	state        followerState
	channel      *channel
	installation *installation // of a snapshot, which has replaced the node's state
	election     election

	appliedIndex  uint64
	appliedOffset int    // within the next batch
	verifyIndex   uint64 // where the primary's log ended when they connected

	barrier   message // the last on this connection
	lastAck   message
	ackSentAt time.Duration

	heardAt, dialedAt time.Duration
	nextDialAt        time.Duration
	isRefused         bool // the last connection ended before the primary had said anything
}

func newFollower(m *Member) *follower {
	now := m.clock.Now()
	return &follower{member: m, election: election{member: m, startedAt: now}, appliedIndex: m.log.getLast().Index, heardAt: now}
}

func (f *follower) getState() link.ReplicaState {
	switch {
	case f.installation != nil:
		return link.ReplicaCopying
	case f.state == followerStreaming:
		return link.ReplicaStreaming
	}
	return link.ReplicaDisconnected
}

func (f *follower) matchesJournal() bool {
	return f.installation == nil && f.appliedOffset == 0 && f.appliedIndex == f.member.log.journaledIndex
}

// switchPrimary follows the primary of the member's map, and acknowledges nothing more of the former.
func (f *follower) switchPrimary() {
	f.close()
	f.heardAt, f.nextDialAt, f.isRefused = f.member.clock.Now(), 0, false
}

func (f *follower) close() {
	f.closeChannel()
	f.election.withdraw()
}

func (f *follower) closeChannel() {
	if f.channel != nil {
		f.channel.Close()
	}
	f.state, f.channel, f.barrier.kind = followerDisconnected, nil, 0
}

func (f *follower) step() {
	m := f.member
	if err := f.communicate(); m.state == stateClosed {
		return
	} else if err != nil {
		f.disconnect(err)
	}
	if f.installation != nil {
		f.continueInstallation()
	} else {
		f.applyLog()
	}
	if m.state == stateClosed {
		return
	}
	if f.state == followerStreaming && f.installation == nil && m.log.durableIndex >= f.verifyIndex && !f.election.verified {
		f.election.verified = true
		m.markVerified()
	}
	f.acknowledge()
	isPrimaryAbsent := f.isRefused || m.clock.Now()-f.heardAt > f.getSilenceTimeout() || m.shard.PrimaryID() == m.config.Self.ID
	switch isAsked := f.barrier.kind == typeTakeOver; {
	case f.installation != nil || m.isDiskStalled() || !isAsked && !isPrimaryAbsent:
		f.election.withdraw()
	default:
		f.election.campaign(isAsked)
	}
}

func (f *follower) getSilenceTimeout() time.Duration {
	if f.barrier.kind == typeBusy {
		return f.member.timeouts.lag
	}
	return f.member.timeouts.failover
}

// communicate connects to the primary, and takes its messages.
func (f *follower) communicate() error {
	m := f.member
	now := m.clock.Now()
	if f.state == followerDisconnected {
		if now < f.nextDialAt || f.installation != nil || m.isDiskStalled() || m.shard.PrimaryID() == m.config.Self.ID {
			return nil
		}
		f.state, f.channel, f.dialedAt = followerDialing, m.dial(m.shard.PrimaryNode()), now
	}
	if f.state == followerDialing && f.channel.IsOpen() {
		self := &m.config.Self
		f.state, f.lastAck, f.barrier.ticket = followerWaiting, message{}, 0
		f.channel.send(message{kind: typeHello, term: m.shard.Term, position: m.log.getLast(), body: []byte(makeIdentity(self.ID, self.Directory))})
	}
	if f.channel.hasNewInput() {
		f.heardAt, f.isRefused = now, false
	}
	for next, ok := f.channel.peek(); ok && f.canTake(next); next, ok = f.channel.peek() {
		if err := f.take(next); err != nil || m.state == stateClosed {
			return err
		}
		f.channel.Discard()
	}
	switch {
	case m.isDiskStalled():
		return fmt.Errorf("this node's disk has written nothing for %s", m.timeouts.stall)
	case now-max(f.heardAt, f.dialedAt) > max(m.timeouts.stall, f.getSilenceTimeout()):
		return fmt.Errorf("it has been silent for %s", (now - f.heardAt).Round(time.Millisecond))
	}
	return f.channel.Err()
}

// disconnect dials again at once after a connection that worked, to tell a dead primary from a lost connection.
func (f *follower) disconnect(cause error) {
	m := f.member
	hasWorked := f.channel.Received() > 0
	if (hasWorked || !f.isRefused) && !m.shard.Halted {
		m.config.Log.Warn("no connection to the shard's primary", "primary", m.shard.PrimaryID(), "err", cause)
	}
	if f.isRefused, f.nextDialAt = !hasWorked, f.dialedAt+redialInterval; hasWorked {
		m.config.Loop.ArmFlush()
	}
	f.closeChannel()
}

func (f *follower) canTake(next message) bool {
	m := f.member
	switch {
	case next.kind == typeSnapshotStart:
		return !m.config.Host.IsWritingSnapshot() && (m.config.Journal == nil || !m.config.Journal.Full())
	case next.kind == typeSnapshotPiece || next.kind == typeSnapshotEnd:
		return f.installation == nil || f.installation.canTakePiece()
	case next.kind == typeBatch && f.installation == nil:
		return m.log.measureFrom(m.log.journaledIndex+1) < maxUnjournaledBytes
	}
	return true
}

func (f *follower) take(next message) error {
	m := f.member
	switch isStreaming, isCopying := f.state == followerStreaming, f.installation != nil; {
	case next.kind == typeBarrier || next.kind == typeBusy || next.kind == typeTakeOver:
		f.barrier = next
		f.barrier.body = nil
	case next.kind == typeStart && !isStreaming:
		f.state, f.verifyIndex = followerStreaming, next.position.Index
	case next.kind == typeSnapshotStart && !isStreaming:
		return f.beginInstallation(next.body)
	case next.kind == typeSnapshotPiece && isCopying:
		f.installation.addPiece(next.body)
	case next.kind == typeSnapshotEnd && isCopying:
		f.installation.commit()
	case next.kind == typeBatch && isStreaming:
		const minCopyBuffer = 512 << 20
		if isCopying && m.log.measureFrom(0) > minCopyBuffer+m.config.Host.Size() {
			return errors.New("its clients write faster than this node takes its snapshot")
		}
		if err := m.log.history.Advance(next.position); err != nil {
			return err
		}
		m.log.retain(next.position, next.body)
	default:
		return errBadMessage
	}
	return nil
}

func (f *follower) beginInstallation(encodedHistory []byte) error {
	m := f.member
	var history record.History
	if err := history.Decode(encodedHistory); err != nil {
		return err
	}
	m.config.Log.Info("copying the primary's snapshot", "primary", m.shard.PrimaryID())
	m.config.Host.ClearState()
	m.log.reset(history)
	f.state, f.installation, f.election.verified = followerStreaming, newInstallation(m, history), false
	f.verifyIndex, f.appliedIndex, f.appliedOffset = history.Last().Index, history.Last().Index, 0
	return nil
}

func (f *follower) continueInstallation() {
	m := f.member
	switch i := f.installation; {
	case i.state == installationDone:
		f.installation = nil
		m.config.Loop.ArmFlush()
	case i.state == installationFailed:
		if f.closeChannel(); m.clock.Now() >= i.restartAt {
			m.config.Host.Restart()
		}
	case i.state != installationCommitting && f.channel == nil:
		m.config.Host.Restart() // the journal still holds the former state
	default:
		i.endStep()
	}
}

// applyLog journals and applies some of the batches that have arrived, and reports whether none are left.
func (f *follower) applyLog() (done bool) {
	m, log := f.member, &f.member.log
	last := log.getLast().Index
	if f.appliedIndex == log.journaledIndex && log.getBacklog() < maxJournalBacklog {
		for size := 0; log.journaledIndex < last && size < maxStepBytes; {
			at, records := log.getBatch(log.journaledIndex + 1)
			size += entryOverhead + len(records)
			log.write(at, records, at.Index < last)
		}
	}
	if f.state == followerStreaming {
		log.requestSync(f.barrier.syncIndex)
		f.acknowledge() // the primary need not wait for the records to be applied
	}
	if f.appliedIndex < log.journaledIndex {
		if err := f.applyRecords(); err != nil {
			m.config.Host.Fail(fmt.Errorf("cannot apply batch %d from the primary: %w", f.appliedIndex+1, err))
			return false
		}
		if f.appliedIndex < last || f.channel != nil && f.channel.hasNewInput() {
			m.config.Loop.ArmFlush()
		}
	}
	log.limitTail(f.barrier.position.Index, f.appliedIndex+1, m.config.Host.Size())
	return f.appliedIndex == last
}

func (f *follower) applyRecords() error {
	log := &f.member.log
	for budget := 2 * maxStepBytes; budget > 0 && f.appliedIndex < log.journaledIndex; {
		_, batch := log.getBatch(f.appliedIndex + 1)
		records, err := cutRecords(batch[f.appliedOffset:], budget)
		if err == nil {
			err = f.member.config.Host.Apply(batch[:f.appliedOffset+len(records)], f.appliedOffset)
		}
		if err != nil {
			return err
		}
		if budget, f.appliedOffset = budget-len(records), f.appliedOffset+len(records); f.appliedOffset == len(batch) {
			f.appliedIndex, f.appliedOffset = f.appliedIndex+1, 0
		}
	}
	return nil
}

// cutRecords returns the shortest run of whole records at the start of records that has size bytes, or else all.
func cutRecords(records []byte, size int) (head []byte, err error) {
	if len(records) <= size {
		return records, nil
	}
	rest := records
	for r := new(record.Record); err == nil && len(records)-len(rest) < size; {
		rest, err = r.Parse(rest)
	}
	return records[:len(records)-len(rest)], err
}

// acknowledge sends the node's progress, if that could release a ticket or a heartbeat is due.
func (f *follower) acknowledge() {
	m, log := f.member, &f.member.log
	if f.state < followerWaiting {
		return
	}
	ack, last := message{kind: typeAck}, &f.lastAck
	if f.state == followerStreaming && f.installation == nil {
		ack.ticket, ack.position.Index, ack.syncIndex = f.barrier.ticket, log.durableIndex, log.syncedIndex
	}
	isNews := ack.position != last.position || ack.syncIndex != last.syncIndex || ack.ticket != last.ticket && log.durableIndex == log.getLast().Index
	if now := m.clock.Now(); f.channel.IsWritable() && (isNews || now-f.ackSentAt >= m.timeouts.heartbeat) {
		f.lastAck, f.ackSentAt = ack, now
		f.channel.send(ack)
	}
}
