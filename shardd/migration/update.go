package migration

import (
	"errors"
	"slices"
	"time"

	"sluice/router/slot"
)

const (
	retryInterval   = 100 * time.Millisecond
	warningInterval = 10 * time.Second
)

var errSuperseded = errors.New("the move was committed or aborted concurrently")

// A mapUpdate changes one move in the slot map. It repeats until its owner has
// seen the outcome in a map, because an unanswered change may or may not apply.
type mapUpdate struct {
	mover     *Mover
	moveID    uint64
	committed bool // the state that the move must still be in
	change    func(next *slot.Map, move *slot.Move)
	warning   string

	inFlight      bool
	err           error         // of the last attempt, until it is logged
	nextAttemptAt time.Duration // this and nextWarningAt are on the mover's clock
	nextWarningAt time.Duration
}

func newCommit(m *Mover, moveID uint64) *mapUpdate {
	return &mapUpdate{mover: m, moveID: moveID, change: commitMove,
		warning: "etcd has not accepted a move's commit, and its slots stay frozen until it does"}
}

func newAbort(m *Mover, moveID uint64) *mapUpdate {
	return &mapUpdate{mover: m, moveID: moveID, change: removeMove,
		warning: "etcd has not accepted a move's abort; if its slots are frozen, they stay so until it does"}
}

func newRemoval(m *Mover, moveID uint64) *mapUpdate {
	return &mapUpdate{mover: m, moveID: moveID, committed: true, change: removeMove,
		warning: "etcd has not accepted the end of a move, and its source keeps a copy of the slots until it does"}
}

func (u *mapUpdate) step() {
	config, now := &u.mover.config, u.mover.clock.Now()
	if u.err != nil && !errors.Is(u.err, errSuperseded) && now >= u.nextWarningAt {
		config.Log.Warn(u.warning, "move", u.moveID, "err", u.err)
		u.nextWarningAt = now + warningInterval
	}
	if u.err = nil; u.inFlight || now < u.nextAttemptAt {
		return
	}
	u.inFlight, u.nextAttemptAt = true, now+retryInterval
	config.Host.UpdateMap(u.apply, func(err error) {
		u.inFlight, u.err = false, err
		config.Loop.ArmFlush()
	})
}

// apply may run on any goroutine, so it reads only fields that never change.
func (u *mapUpdate) apply(next *slot.Map) error {
	move := next.Move(u.moveID)
	if move == nil || move.Committed != u.committed {
		return errSuperseded
	}
	u.change(next, move)
	return nil
}

func commitMove(next *slot.Map, move *slot.Move) {
	from, to := next.Shard(move.From), next.Shard(move.To)
	if from == nil || to == nil {
		removeMove(next, move)
		return
	}
	move.Committed = true
	for id := range move.Slots.All() {
		from.Slots.Remove(id)
		to.Slots.Add(id)
	}
}

func removeMove(next *slot.Map, move *slot.Move) {
	id := move.ID
	next.Moves = slices.DeleteFunc(next.Moves, func(other slot.Move) bool { return other.ID == id })
}
