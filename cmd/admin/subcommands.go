package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/cmd/placement"
	"sluice/router/slot"
)

// Move brings slots to a shard, wherever they are now.
func (c *Cluster) Move(ctx context.Context, slots *slot.Set, to string) error {
	m, err := c.servingMap(ctx)
	if err != nil {
		return err
	}
	if err := checkKnown(m, to); err != nil {
		return err
	}
	if err := checkIdle(m, slots); err != nil {
		return err
	}
	moves := placement.Gather(m, slots, to)
	if len(moves) == 0 {
		c.say("Shard %s already has %s.", to, describe(slots))
	}
	return c.runMoves(ctx, m, moves)
}

// Rebalance evens out memory and slots over the running shards, or only prints how.
func (c *Cluster) Rebalance(ctx context.Context, dryRun bool) error {
	m, err := c.settledMap(ctx)
	if err != nil {
		return err
	}
	shards, sizes, err := c.survey(ctx, m)
	if err != nil {
		return err
	}
	moves := placement.Balance(shards, sizes)
	if len(moves) == 0 {
		c.say("The cluster is balanced.")
	}
	if !dryRun {
		return c.runMoves(ctx, m, moves)
	}
	for _, move := range moves {
		c.say("Would move %s (%s).", describeMove(&move), size(sizes.Of(&move.Slots)))
	}
	return nil
}

// Drain moves all slots off some shards, and removes those from the map.
func (c *Cluster) Drain(ctx context.Context, ids []string) error {
	m, err := c.settledMap(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := checkKnown(m, id); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(ids, func(id string) bool { return m.Shard(id).Slots.Len() > 0 }) {
		if err := c.empty(ctx, m, ids); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := c.update(ctx, func(m *slot.Map) error { return forget(m, id) }); err != nil {
			return err
		}
		c.say("Shard %s has left the cluster, and can be switched off.", id)
	}
	return nil
}

func (c *Cluster) empty(ctx context.Context, m *slot.Map, ids []string) error {
	shards, sizes, err := c.survey(ctx, m)
	if err != nil {
		return err
	}
	moves, err := placement.Drain(shards, sizes, ids)
	if err != nil {
		return err
	}
	return c.runMoves(ctx, m, moves)
}

func forget(m *slot.Map, id string) error {
	shard := m.Shard(id)
	if shard == nil {
		return errNothingToDo
	}
	if shard.Slots.Len() > 0 || slices.ContainsFunc(m.Moves, func(mv slot.Move) bool { return mv.From == id || mv.To == id }) {
		return fmt.Errorf("shard %s was given slots meanwhile: drain it again", id)
	}
	m.Shards = slices.DeleteFunc(m.Shards, func(s slot.Shard) bool { return s.ID == id })
	return nil
}

// settledMap returns a map to plan on, once earlier moves have ended.
func (c *Cluster) settledMap(ctx context.Context) (*slot.Map, error) {
	for {
		m, err := c.servingMap(ctx)
		if err != nil || len(m.Moves) == 0 {
			return m, err
		}
		c.say("Waiting for the move of %s.", describeMove(&m.Moves[0]))
		if _, err := c.follow(ctx, &m.Moves[0], func(int64) {}); err != nil {
			return nil, err
		}
	}
}

// survey returns the shards that can take part in moves, and the size of each slot.
func (c *Cluster) survey(ctx context.Context, m *slot.Map) (usable []slot.Shard, sizes *placement.Sizes, err error) {
	sizes = new(placement.Sizes)
	for i, answer := range AskAll(ctx, m.Shards, followFailover(c, c.Shards.Slots)) {
		shard := &m.Shards[i]
		canReceive := slices.ContainsFunc(m.Shards, func(from slot.Shard) bool {
			return from.Slots.Len() > 0 && placement.MayMove(&from, shard)
		})
		switch {
		case answer.Err != nil && (shard.Slots.Len() > 0 || errors.Is(answer.Err, errPassword)):
			return nil, nil, answer.Err
		case answer.Err != nil:
			c.say("Left out: %s.", answer.Err)
		case !canReceive:
			c.say("Left out: shard %s (%s) is less durable than the others.", shard.ID, shard.Durability)
		default:
			usable = append(usable, *shard)
			noteSizes(sizes, shard, answer.Value)
		}
	}
	return usable, sizes, nil
}

func checkKnown(m *slot.Map, id string) error {
	if m.Shard(id) == nil {
		return fmt.Errorf("there is no shard %q: the cluster has %s", id, list(m.Shards, func(s slot.Shard) string { return s.ID }))
	}
	return nil
}

func checkIdle(m *slot.Map, slots *slot.Set) error {
	for _, move := range m.Moves {
		if move.Slots.Overlaps(slots) {
			return fmt.Errorf("another move is under way, of %s: try again when it has ended", describeMove(&move))
		}
	}
	return nil
}
