package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/cmd/placement"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	moveAttempts  = 5
	probeInterval = 250 * time.Millisecond
)

// runMoves checks all moves, and then makes them one after the other.
func (c *Cluster) runMoves(ctx context.Context, m *slot.Map, moves []slot.Move) error {
	bytes, err := c.checkMoves(ctx, m, moves)
	if err != nil {
		return err
	}
	for i := range moves {
		if err := c.runMove(ctx, &moves[i], bytes[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkMoves refuses moves that cannot work, and returns the size of each. Moves
// need no password: without it their sizes are unknown, and given as 0.
func (c *Cluster) checkMoves(ctx context.Context, m *slot.Map, moves []slot.Move) (bytes []int64, err error) {
	sizes := new(placement.Sizes)
	asked, gain := map[string]bool{}, map[string]int64{}
	for _, move := range moves {
		if err := checkMove(m, &move); err != nil {
			return nil, err
		}
		if !asked[move.From] {
			asked[move.From] = true
			slots, err := followFailover(c, c.Shards.Slots)(ctx, m.Shard(move.From))
			if !running(err) {
				return nil, err
			}
			noteSizes(sizes, m.Shard(move.From), slots)
		}
		moved := sizes.Of(&move.Slots)
		bytes = append(bytes, moved)
		gain[move.To] += moved
		gain[move.From] -= moved
	}
	for id, gained := range gain {
		stats, err := followFailover(c, c.Shards.Stats)(ctx, m.Shard(id))
		if !running(err) {
			return nil, err
		}
		if gained > 0 && stats.MaxMemory > 0 && stats.Memory+gained > stats.MaxMemory {
			return nil, fmt.Errorf("shard %s has no room for %s more: it holds %s, and its --max-memory is %s",
				id, size(gained), size(stats.Memory), size(stats.MaxMemory))
		}
	}
	return bytes, nil
}

func noteSizes(sizes *placement.Sizes, owner *slot.Shard, slots []link.SlotStats) {
	for _, held := range slots {
		if slotID := slot.ID(held.Slot); slotID < slot.Count && owner.Slots.Has(slotID) {
			sizes[slotID] = held.Memory
		}
	}
}

// checkMove tells whether the map can take a move.
func checkMove(m *slot.Map, move *slot.Move) error {
	if err := errors.Join(checkKnown(m, move.From), checkKnown(m, move.To), checkIdle(m, &move.Slots)); err != nil {
		return err
	}
	from, to := m.Shard(move.From), m.Shard(move.To)
	if !placement.MayMove(from, to) {
		return fmt.Errorf("shard %s (--durability %s) is less durable than shard %s (%s), so it cannot take its slots",
			to.ID, to.Durability, from.ID, from.Durability)
	}
	for slot := range move.Slots.All() {
		if !from.Slots.Has(slot) {
			return fmt.Errorf("another move took slots from shard %s meanwhile: try again", from.ID)
		}
	}
	return nil
}

// runMove makes one move, again if the shards give it up. If it fails, it takes the move back.
func (c *Cluster) runMove(ctx context.Context, move *slot.Move, bytes int64) error {
	started := time.Now()
	for attempt := 1; ; attempt++ {
		done, err := c.attemptMove(ctx, move, bytes)
		switch {
		case err != nil:
			return c.withdraw(ctx, move, err)
		case done:
			c.say("Moved %s (%s) in %s.", describeMove(move), size(bytes), time.Since(started).Round(time.Millisecond))
			return nil
		case attempt == moveAttempts:
			return fmt.Errorf("the move of %s was rolled back %d times: the logs of these shards say why", describeMove(move), attempt)
		}
		c.say("The move of %s was rolled back, and is tried again.", describeMove(move))
		if err := sleep(ctx, time.Duration(attempt*attempt)*probeInterval); err != nil {
			return err
		}
	}
}

func (c *Cluster) attemptMove(ctx context.Context, move *slot.Move, bytes int64) (done bool, err error) {
	m, err := c.mapWithin(ctx, operationTimeout)
	if err != nil {
		return false, err
	}
	sentBefore, _ := c.probe(ctx, m, move) // follow deals with a shard that is down
	if err := c.submit(ctx, move); err != nil {
		return false, err
	}
	progress := NewProgress(c.Out, "Moving", describeMove(move), bytes)
	defer progress.Close()
	return c.follow(ctx, move, func(sent int64) { progress.Show(sent - sentBefore) })
}

// submit adds a move to the map, and sets its ID.
func (c *Cluster) submit(ctx context.Context, move *slot.Move) error {
	move.ID = 0
	var unanswered bool
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	for {
		_, err := c.Topology.Update(ctx, func(m *slot.Map) error {
			if unanswered && (holds(m, move) || arrived(m, move)) {
				return errNothingToDo
			}
			if err := checkMove(m, move); err != nil {
				move.ID = 0 // a lost race: the id is the winner's
				return err
			}
			move.ID = m.Epoch
			m.Moves = append(m.Moves, *move)
			return nil
		})
		if again, err := retry(ctx, err); !again {
			return err
		}
		unanswered = true
	}
}

// holds reports whether this very move is in the map.
func holds(m *slot.Map, move *slot.Move) bool {
	found := m.Move(move.ID)
	return found != nil && found.To == move.To && found.Slots == move.Slots
}

// arrived reports whether the move's slots have left its source. They all leave at once.
func arrived(m *slot.Map, move *slot.Move) bool {
	from := m.Shard(move.From)
	return from == nil || !from.Slots.Overlaps(&move.Slots)
}

// follow waits until a move has left the map, and tells whether it was made or
// rolled back. It fails if etcd or one of the two shards stays away.
func (c *Cluster) follow(ctx context.Context, move *slot.Move, onSent func(bytes int64)) (done bool, err error) {
	probed, healthy := time.Now(), time.Now()
	for pace := (pacer{}); ; {
		m, err := c.mapWithin(ctx, operationTimeout)
		if err != nil {
			return false, err
		}
		if !holds(m, move) {
			return arrived(m, move), nil
		}
		if time.Since(probed) > probeInterval {
			sent, err := c.probe(ctx, m, move)
			if probed = time.Now(); err == nil {
				healthy = probed
				onSent(sent)
			} else if probed.Sub(healthy) > operationTimeout {
				return false, err
			}
		}
		if err := pace.wait(ctx); err != nil {
			return false, err
		}
	}
}

// probe checks that both shards of a move run and that etcd has space for its commit, and returns the bytes that its source has ever sent.
func (c *Cluster) probe(ctx context.Context, m *slot.Map, move *slot.Move) (sent int64, err error) {
	sourceID := move.From
	if m.Shard(sourceID) == nil { // it is lost, and the target ends the move alone
		sourceID = move.To
	}
	if err := checkKnown(m, move.To); err != nil {
		return 0, err
	}
	answers := AskAll(ctx, []slot.Shard{*m.Shard(sourceID), *m.Shard(move.To)}, c.Shards.Stats)
	for _, answer := range answers {
		if !running(answer.Err) {
			return 0, answer.Err
		}
	}
	return answers[0].Value.MovedBytes, c.Topology.CheckQuota(ctx)
}

// withdraw aborts a move unless it is committed, and adds where that leaves the slots to the cause.
func (c *Cluster) withdraw(ctx context.Context, move *slot.Move, cause error) error {
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	if move.ID == 0 {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstContact)
	defer cancel()
	var committed bool
	err := c.update(ctx, func(m *slot.Map) error {
		if committed = arrived(m, move); committed {
			return errNothingToDo
		}
		if holds(m, move) {
			m.Moves = slices.DeleteFunc(m.Moves, func(other slot.Move) bool { return other.ID == move.ID })
		}
		return nil // even without a change: a new epoch keeps a late submission out
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w; the shards will finish the move of %s, or roll it back, once they reach etcd", cause, describeMove(move))
	case committed:
		return fmt.Errorf("%w; the move of %s is decided, and the shards will finish it", cause, describeMove(move))
	}
	return fmt.Errorf("%w; the move of %s was rolled back", cause, describeMove(move))
}
