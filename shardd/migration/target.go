package migration

import (
	"fmt"
	"time"

	"sluice/shardd/stream"
	"sluice/wire/transport"
)

const (
	// maxBacklog keeps an import from filling the journal's queue, which the shard's own clients wait behind.
	maxBacklog          = 2 << 20
	backlogPollInterval = time.Millisecond

	// A piece of the snapshot that takes longer than slowPieceDuration shows that the
	// machine is busy or short of memory. The import then pauses for as long, up to maxDelay.
	slowPieceDuration = 2 * time.Millisecond
	maxDelay          = 20 * time.Millisecond

	heartbeatInterval = time.Second
	refusalTimeout    = 5 * time.Second
)

type targetState uint8

const (
	targetQueued    targetState = iota // until the map has the move, and no other import runs
	targetImporting                    // applying records
	targetSyncing                      // until Host.Sync is done
	targetRefusing                     // until the source has read why; closing first could reset the connection
	targetClosed
)

// A target receives a move's slots. They stay unserved until a map shows the move committed.
type target struct {
	mover  *Mover
	moveID uint64
	state  targetState
	stream *stream.Stream

	heartbeatAt, refusedAt time.Duration   // on the mover's clock
	delay                  transport.Timer // no records are applied while it is armed
	sync                   *syncRequest
}

func (t *target) step() {
	m := t.mover
	if t.stream.Err() != nil {
		t.close() // the source has logged why, or has all that it needs
		return
	}
	if t.state != targetRefusing && m.current.Epoch >= t.moveID && !m.hasMove(t.moveID, false) {
		t.refuse(fmt.Errorf("move %d was committed or aborted concurrently", t.moveID))
		return
	}
	next, err := t.advance()
	if err != nil {
		m.config.Log.Warn("slots could not be moved here", "move", t.moveID, "err", err)
		t.refuse(err)
	} else if next != t.state {
		t.state = next
		m.config.Loop.ArmFlush()
	}
}

// advance does the work of the current state, and returns the next one.
func (t *target) advance() (next targetState, err error) {
	m := t.mover
	switch t.state {
	case targetQueued:
		if m.current.Epoch < t.moveID || m.isImporting() {
			t.sendHeartbeat()
			break
		}
		if err := m.config.Host.BeginImport(t.moveID); err != nil {
			return t.state, err
		}
		t.delay = m.config.Loop.NewTimer(m.config.Loop.ArmFlush)
		t.stream.Send(messageReady)
		return targetImporting, nil
	case targetImporting:
		message, ok := t.stream.Peek()
		switch {
		case !ok || t.delay.Armed():
		case message.Type == messageSync:
			t.stream.Discard()
			t.sync = m.requestSync()
			return targetSyncing, nil
		case message.Type != messageSnapshot && message.Type != messageChanges:
			return t.state, fmt.Errorf("the source sent a message of unknown type %d", message.Type)
		case m.config.Host.Backlog() > maxBacklog:
			t.delay.Reset(backlogPollInterval)
		default:
			return t.state, t.apply(message)
		}
	case targetSyncing:
		if t.sync.done {
			t.stream.Send(messageSynced)
			return targetImporting, nil
		}
	case targetRefusing:
		for _, ok := t.stream.Peek(); ok; _, ok = t.stream.Peek() {
			t.stream.Discard()
		}
		if m.clock.Now()-t.refusedAt >= refusalTimeout {
			t.close()
		}
	}
	return t.state, nil
}

func (m *Mover) isImporting() bool {
	for _, t := range m.targets {
		if t.state == targetImporting || t.state == targetSyncing {
			return true
		}
	}
	return false
}

func (t *target) sendHeartbeat() {
	if now := t.mover.clock.Now(); now-t.heartbeatAt >= heartbeatInterval {
		t.heartbeatAt = now
		t.stream.Send(messageWaiting)
	}
}

// apply imports one piece. Changes are never delayed: the move's end waits for them.
func (t *target) apply(message stream.Message) error {
	loop := t.mover.config.Loop
	start := loop.Now()
	err := t.mover.config.Host.Import(t.moveID, message.Body)
	if elapsed := loop.Now() - start; message.Type == messageSnapshot && elapsed > slowPieceDuration {
		t.delay.Reset(min(elapsed, maxDelay))
	}
	t.stream.Discard()
	loop.ArmFlush()
	return err
}

func (t *target) refuse(cause error) {
	t.state, t.refusedAt = targetRefusing, t.mover.clock.Now()
	t.stream.Send(messageError, []byte(cause.Error()))
	t.mover.config.Loop.ArmFlush()
}

func (t *target) close() {
	t.state = targetClosed
	t.stream.Close()
	if t.delay != nil {
		t.delay.Stop()
	}
	t.mover.config.Loop.ArmFlush() // for the next import in the queue
}

// A completion ends a committed move, whose slots the engine has adopted. The
// source deletes its copy when the move leaves the map, so that must be synced first.
type completion struct {
	moveID  uint64
	sync    *syncRequest
	removal *mapUpdate
}

func newCompletion(m *Mover, moveID uint64) *completion {
	return &completion{moveID: moveID, sync: m.requestSync(), removal: newRemoval(m, moveID)}
}

func (c *completion) step() {
	if c.sync.done {
		c.removal.step()
	}
}
