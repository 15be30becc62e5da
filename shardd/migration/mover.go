// Package migration carries out a shard's part of slot moves.
//
// The source sends a snapshot of the slots and the changes made since, freezes
// them, waits for their leases to end, sends the rest, and waits until both shards
// have synced. Only then does it commit the move in the slot map. The target adopts
// the slots when it sees the commit, syncs, and removes the move, which lets the
// source delete its copy. Any failure before the commit removes the move instead.
// Commit and abort are compare-and-swaps on one record, so exactly one of them happens.
//
// Events only note what has happened and arm the loop's flush. All work is done in Mover.Step.
package migration

import (
	"log/slog"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/stream"
	"sluice/wire/auth"
	"sluice/wire/transport"
)

// Config is what a Mover needs.
type Config struct {
	ShardID  string
	Loop     transport.Loop
	Host     Host
	Password *auth.Password
	NewNonce func() string
	Log      *slog.Logger
}

// A Host is the shard whose slots move. Its methods are called only from Step, or for Export.Close from Stop.
type Host interface {
	// BeginExport opens a snapshot of the move's slots, and collects their changes from then on.
	BeginExport(move *slot.Move) (Export, error)
	// BeginImport prepares for a move's slots. It must fail the second time for one
	// move: that could wipe the slots while the first try's commit is on its way to etcd.
	BeginImport(move uint64) error
	// Import applies and journals records that the move's source has sent.
	Import(move uint64, records []byte) error
	// CountLeases counts the pops from slots that may still be requeued by the shard.
	CountLeases(slots *slot.Set) int
	// Sync calls done on the loop once all that the shard has done so far is synced.
	Sync(done func())
	// Backlog counts the bytes that the journal has yet to write.
	Backlog() int
	// UpdateMap is topology.Store.Update. The host passes a published map to SetMap.
	UpdateMap(change func(*slot.Map) error, done func(error))
}

// An Export is the data of slots that are being moved away.
type Export interface {
	// Next returns the next piece of the slots' snapshot, valid until the next call.
	Next() (records []byte, done bool)
	// TakeChanges returns the records of changes since the snapshot began, or since the last call.
	TakeChanges() [][]byte
	// PendingBytes returns the size of those changes.
	PendingBytes() int
	// SetLimit has the slots' writers retry while PendingBytes exceeds bytes.
	SetLimit(bytes int)
	// Freeze stops serving the slots. Requeues still run, and are collected.
	Freeze() error
	// Seal stops requeues too. It is called in a Step in which CountLeases is 0.
	Seal()
	// Close stops collecting changes. Frozen slots stay frozen until a map shows the move's outcome.
	Close()
}

// The messages of a move's stream.
const (
	// From source to target.
	messageSnapshot stream.Type = iota + 1 // records of the snapshot
	messageChanges                         // records of later changes
	messageSync                            // asks for messageSynced

	// From target to source.
	messageWaiting // a heartbeat while the import cannot begin
	messageReady   // the import has begun
	messageSynced  // all earlier records are synced
	messageError   // the body says why the import has failed
)

const tickInterval = 100 * time.Millisecond

// A Mover sends and receives one shard's slots, one move at a time in each direction.
type Mover struct {
	config Config
	clock  *stream.ActiveClock

	current    *slot.Map
	firstEpoch uint64 // of the first map; an earlier process may have begun the moves in it
	involved   bool   // current has a move from or to this shard

	source     *source
	targets    []*target // oldest first
	completion *completion
	sentBytes  int64
}

// New returns a mover that has seen no map.
func New(config Config) *Mover {
	return &Mover{config: config, clock: stream.NewActiveClock(config.Loop, tickInterval), current: new(slot.Map)}
}

// SetMap gives the mover a map that the engine has applied. It ignores an older one.
func (m *Mover) SetMap(next *slot.Map) {
	if next.Epoch <= m.current.Epoch {
		return
	}
	if m.firstEpoch == 0 {
		m.firstEpoch = next.Epoch
	}
	m.current = next
	m.involved = slices.ContainsFunc(next.Moves, func(move slot.Move) bool {
		return move.From == m.config.ShardID || move.To == m.config.ShardID
	})
	m.config.Loop.ArmFlush()
}

// AcceptImport takes over the connection of a move's source, after its handshake.
// The caller passes the connection's later events to the handler.
func (m *Mover) AcceptImport(move uint64, conn transport.Conn) transport.Handler {
	t := &target{mover: m, moveID: move, stream: stream.Accept(m.config.Loop, conn)}
	m.targets = append(m.targets, t)
	m.config.Loop.ArmFlush()
	return t.stream
}

// Active reports whether the map has a move from or to this shard.
func (m *Mover) Active() bool { return m.involved }

// SentBytes counts the bytes of records that have been sent to other shards.
func (m *Mover) SentBytes() int64 { return m.sentBytes }

// Step does a bounded amount of the work that is due, and arms the flush if there is more.
func (m *Mover) Step() {
	if !m.involved && m.source == nil && m.completion == nil && len(m.targets) == 0 {
		return
	}
	m.clock.Advance()
	m.stepSource()
	for _, t := range m.targets {
		t.step()
	}
	m.targets = slices.DeleteFunc(m.targets, func(t *target) bool { return t.state == targetClosed })
	m.stepCompletion()
}

func (m *Mover) stepSource() {
	if m.source != nil && !m.hasMove(m.source.move.ID, false) {
		m.source.release()
		m.source = nil
	}
	if m.source == nil {
		move := m.findMove(func(move *slot.Move) bool { return move.From == m.config.ShardID && !move.Committed })
		if move == nil {
			return
		}
		m.source = newSource(m, move)
	}
	m.source.step()
}

func (m *Mover) stepCompletion() {
	if m.completion != nil && !m.hasMove(m.completion.moveID, true) {
		m.completion = nil
	}
	if m.completion == nil {
		move := m.findMove(func(move *slot.Move) bool { return move.To == m.config.ShardID && move.Committed })
		if move == nil {
			return
		}
		m.completion = newCompletion(m, move.ID)
	}
	m.completion.step()
}

func (m *Mover) hasMove(id uint64, committed bool) bool {
	return m.findMove(func(move *slot.Move) bool { return move.ID == id && move.Committed == committed }) != nil
}

func (m *Mover) findMove(match func(*slot.Move) bool) *slot.Move {
	for i := range m.current.Moves {
		if move := &m.current.Moves[i]; match(move) {
			return move
		}
	}
	return nil
}

// Stop closes the mover's connections and timers. Later calls of Step do nothing.
func (m *Mover) Stop() {
	if m.source != nil {
		m.source.release()
	}
	for _, t := range m.targets {
		t.close()
	}
	m.source, m.targets, m.completion, m.involved = nil, nil, nil, false
	m.clock.Stop()
}

// A syncRequest is one call of Host.Sync.
type syncRequest struct{ done bool }

func (m *Mover) requestSync() *syncRequest {
	request := new(syncRequest)
	m.config.Host.Sync(func() {
		request.done = true
		m.config.Loop.ArmFlush()
	})
	return request
}
