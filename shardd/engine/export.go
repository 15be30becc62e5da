package engine

import (
	"errors"
	"fmt"
	"math"

	"sluice/router/slot"
	"sluice/shardd/record"
)

var errMoveEnded = errors.New("the move is no longer in the slot map")

// An Export is the source's side of a move: a snapshot of its slots, and the changes made since.
type Export struct {
	*Snapshot
	engine *Engine
	move   uint64
	slots  slot.Set
	sealed bool

	changes [][]byte // records, in pieces of about snapshotPieceSize
	size    int
	limit   int
}

// BeginExport starts to collect a move's slots. One export may be open at a time.
func (e *Engine) BeginExport(move *slot.Move) (*Export, error) {
	for id := range move.Slots.All() {
		if e.slots.state[id] != owned {
			return nil, fmt.Errorf("slot %d is not being served here", id)
		}
	}
	if e.slots.current.Move(move.ID) == nil {
		return nil, errMoveEnded
	}
	snapshot := e.newSnapshot(nil, &move.Slots)
	e.executor.export = &Export{Snapshot: snapshot, engine: e, move: move.ID, slots: move.Slots, limit: math.MaxInt}
	return e.executor.export, nil
}

func (x *Export) add(r *record.Record) {
	const maxHeaderSize = 64
	if n := len(x.changes); n == 0 || len(x.changes[n-1])+maxHeaderSize+len(r.Body) > snapshotPieceSize {
		x.changes = append(x.changes, nil)
	}
	last := &x.changes[len(x.changes)-1]
	x.size -= len(*last)
	*last = r.Append(*last)
	x.size += len(*last)
}

// throttles reports whether a slot is changing faster than it can be sent.
func (x *Export) throttles(id slot.ID) bool {
	return x != nil && x.size > x.limit && id != noSlot && x.slots.Has(id)
}

// TakeChanges returns the changes collected since it was last called.
func (x *Export) TakeChanges() [][]byte {
	pieces := x.changes
	x.changes, x.size = nil, 0
	return pieces
}

// PendingBytes returns the size of what TakeChanges would return.
func (x *Export) PendingBytes() int { return x.size }

// SetLimit has the slots' requests retried while more than so many bytes are pending.
func (x *Export) SetLimit(bytes int) { x.limit = bytes }

// Freeze stops serving the slots until a map shows the move's outcome. Requeues still run.
func (x *Export) Freeze() error {
	o := &x.engine.slots
	if o.current.Move(x.move) == nil {
		return errMoveEnded
	}
	o.undecided = true
	o.change(&x.slots, frozen, x.move)
	return nil
}

// Seal stops requeues on the frozen slots too.
func (x *Export) Seal() { x.sealed = true }

// Close stops collecting changes. Frozen slots stay frozen.
func (x *Export) Close() {
	if x.Snapshot.Close(); x.engine.executor.export == x {
		x.engine.executor.export = nil
	}
}

// BeginImport makes room for a move's slots. A move gets one attempt: a second could
// clear the slots while the first one's commit is still on its way to etcd.
func (e *Engine) BeginImport(id uint64) error {
	move := e.slots.current.Move(id)
	if move == nil || move.Committed || move.To != e.config.ShardID {
		return errMoveEnded
	}
	for slotID := range move.Slots.All() {
		if e.slots.state[slotID] != absent {
			return fmt.Errorf("slot %d is already here", slotID)
		}
	}
	e.slots.change(&move.Slots, incoming, id)
	return nil
}

// Import applies and records what the source of a move has sent. After an error
// the move must be aborted, which clears whatever was applied.
func (e *Engine) Import(id uint64, records []byte) error {
	if move := e.slots.current.Move(id); move == nil || move.Committed {
		return errMoveEnded
	}
	if e.config.DiskFull(len(records)) {
		return errors.New("the target's disk is full")
	}
	e.keys.Replaying = true
	err := e.Replay(records, func(*record.Record) error { return record.ErrMalformed })
	e.keys.Replaying = false
	if e.advance(e.clock.now); err != nil {
		return err
	}
	if e.config.Records.AddEncoded(records); e.memory.getExcess() > 0 {
		return errors.New("the slots do not fit in the target's --max-memory")
	}
	return nil
}
