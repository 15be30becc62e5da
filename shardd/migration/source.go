package migration

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"sluice/router/slot"
	"sluice/shardd/stream"
	"sluice/wire/link"
)

const (
	// stallTimeout is how long the target may neither read nor send anything.
	stallTimeout = 30 * time.Second
	// leaseTimeout is how long frozen slots wait for their leases to end.
	leaseTimeout = time.Second
	// frozenTimeout is below the time for which proxies hold a frozen slot's requests.
	frozenTimeout = 5 * time.Second

	// The slots freeze after a round that leaves at most maxFreezeBytes of changes, or after maxRounds.
	maxFreezeBytes = 1 << 20
	maxRounds      = 32

	// During a round the slots' writers may add an allowance, plus half of what the
	// round has sent. The allowance halves with each round, so the rounds shrink
	// however fast clients write, and light writers are never slowed down.
	initialAllowance = 64 << 20
	minAllowance     = maxFreezeBytes / 4
)

type sourceState uint8

const (
	sourceConnecting     sourceState = iota // until the target is ready
	sourceCopying                           // sending the snapshot
	sourceCatchingUp                        // sending changes in rounds, each ending with a sync of both shards
	sourceAwaitingLeases                    // frozen
	sourceSealed                            // the last round
	sourceResolving                         // committing or aborting, until a map shows the outcome
)

// A source is one try at sending a move's slots.
type source struct {
	mover  *Mover
	move   *slot.Move
	state  sourceState
	stream *stream.Stream
	export Export

	targetReady, targetSynced bool

	round      int      // 0 is the snapshot
	roundBytes int      // sent in this round
	pieces     [][]byte // of this round, yet to be sent
	localSync  *syncRequest

	transferred  int64         // the stream's bytes in both directions, as of progressedAt
	progressedAt time.Duration // this and frozenAt are on the mover's clock
	frozenAt     time.Duration

	resolution *mapUpdate
}

func newSource(m *Mover, move *slot.Move) *source {
	s := &source{mover: m, move: move, progressedAt: m.clock.Now()}
	switch target := m.current.Shard(move.To); {
	case move.ID <= m.firstEpoch:
		s.abort(errors.New("its source has restarted"))
	case target == nil:
		s.abort(errors.New("its target is not in the slot map"))
	default:
		s.stream = stream.Dial(m.config.Loop, link.Handshake{
			Addr: target.Addr, Nonce: m.config.NewNonce(), Password: m.config.Password,
			Request: []string{link.PurposeImport, m.current.Cluster, target.ID, strconv.FormatUint(move.ID, 10)},
		})
	}
	return s
}

func (s *source) step() {
	if s.state != sourceResolving {
		if err := s.transfer(); err != nil {
			s.abort(err)
		}
	}
	if s.state == sourceResolving {
		s.resolution.step()
	}
}

func (s *source) transfer() error {
	if err := s.receive(); err != nil {
		return err
	}
	for {
		next, err := s.advance()
		if err != nil {
			return err
		}
		if next == s.state {
			return s.checkTimeouts()
		}
		if s.state = next; next == sourceResolving {
			return nil
		}
	}
}

// advance does the work of the current state, and returns the next one.
func (s *source) advance() (next sourceState, err error) {
	host := s.mover.config.Host
	switch s.state {
	case sourceConnecting:
		if !s.targetReady {
			break
		}
		export, err := host.BeginExport(s.move)
		if err == nil {
			s.export = export
		}
		return sourceCopying, err
	case sourceCopying:
		if s.sendPiece(messageSnapshot, s.export) {
			s.beginRound()
			return sourceCatchingUp, nil
		}
	case sourceCatchingUp:
		if !s.continueRound() {
			break
		}
		if s.export.PendingBytes() <= maxFreezeBytes || s.round >= maxRounds {
			s.frozenAt = s.mover.clock.Now()
			return sourceAwaitingLeases, s.export.Freeze()
		}
		s.beginRound()
	case sourceAwaitingLeases:
		if host.CountLeases(&s.move.Slots) == 0 {
			s.export.Seal()
			s.beginRound()
			return sourceSealed, nil
		}
	case sourceSealed:
		if s.continueRound() {
			s.release()
			s.resolution = newCommit(s.mover, s.move.ID)
			return sourceResolving, nil
		}
	}
	return s.state, nil
}

func (s *source) receive() error {
	for message, ok := s.stream.Peek(); ok; message, ok = s.stream.Peek() {
		switch message.Type {
		case messageWaiting:
		case messageReady:
			s.targetReady = true
		case messageSynced:
			s.targetSynced = true
		case messageError:
			return fmt.Errorf("its target says: %s", message.Body)
		default:
			return fmt.Errorf("its target sent a message of unknown type %d", message.Type)
		}
		s.stream.Discard()
	}
	if err := s.stream.Err(); err != nil {
		return fmt.Errorf("the connection to its target failed: %w", err)
	}
	return nil
}

// beginRound takes the pending changes. The local sync covers them, and in the last round the freeze too.
func (s *source) beginRound() {
	s.round++
	s.pieces, s.roundBytes, s.targetSynced = s.export.TakeChanges(), 0, false
	s.localSync = s.mover.requestSync()
	s.updateLimit()
	if len(s.pieces) == 0 {
		s.stream.Send(messageSync)
	}
	s.mover.config.Loop.ArmFlush()
}

// continueRound sends a piece of the round, and reports whether both shards have synced all of it.
func (s *source) continueRound() (done bool) {
	if len(s.pieces) > 0 && s.sendPiece(messageChanges, (*pieceQueue)(&s.pieces)) {
		s.stream.Send(messageSync)
	}
	return s.targetSynced && s.localSync.done
}

func (s *source) sendPiece(messageType stream.Type, pieces stream.Snapshot) (done bool) {
	size, done := s.stream.SendPiece(messageType, pieces)
	s.roundBytes += size
	s.mover.sentBytes += int64(size)
	s.updateLimit()
	return done
}

func (s *source) updateLimit() {
	s.export.SetLimit(max(initialAllowance>>s.round, minAllowance) + s.roundBytes/2)
}

func (s *source) checkTimeouts() error {
	now := s.mover.clock.Now()
	if transferred := s.stream.Sent() + s.stream.Received(); transferred != s.transferred {
		s.transferred, s.progressedAt = transferred, now
	}
	switch {
	case s.state == sourceAwaitingLeases && now-s.frozenAt >= leaseTimeout:
		return fmt.Errorf("a proxy has not acknowledged a pop from its slots within %s", leaseTimeout)
	case s.state == sourceSealed && now-s.frozenAt >= frozenTimeout:
		return fmt.Errorf("the two shards have not synced its frozen slots within %s", frozenTimeout)
	case now-s.progressedAt >= stallTimeout:
		return fmt.Errorf("it has made no progress for %s", stallTimeout)
	}
	return nil
}

func (s *source) abort(cause error) {
	s.mover.config.Log.Warn("a move failed, and its slots stay here: run it again", "move", s.move.ID, "to", s.move.To, "err", cause)
	s.release()
	s.state, s.resolution = sourceResolving, newAbort(s.mover, s.move.ID)
}

// release closes the stream and the export.
func (s *source) release() {
	if s.stream != nil {
		s.stream.Close()
	}
	if s.export != nil {
		s.export.Close()
	}
	s.stream, s.export, s.pieces = nil, nil, nil
}

// A pieceQueue yields a round's changes, and drops each piece so that its memory is freed.
type pieceQueue [][]byte

// Next implements stream.Snapshot.
func (q *pieceQueue) Next() (records []byte, done bool) {
	records, (*q)[0] = (*q)[0], nil
	*q = (*q)[1:]
	return records, len(*q) == 0
}
