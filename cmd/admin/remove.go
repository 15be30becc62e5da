package admin

import (
	"context"
	"fmt"
	"slices"

	"sluice/cmd/placement"
	"sluice/router/slot"
)

// Remove forgets a node that is not running. With acceptDataLoss, the id of a shard
// without a running node removes that whole shard, and gives its slots, empty, to the others.
func (c *Cluster) Remove(ctx context.Context, id string, acceptDataLoss bool) error {
	m, err := c.mapWithin(ctx, operationTimeout)
	if err != nil {
		return err
	}
	shard := m.ShardOfNode(id)
	if shard == nil {
		if shard = m.Shard(id); shard == nil {
			return fmt.Errorf("there is no node or shard %q: `sluice status` lists them", id)
		}
	}
	nodes := c.Shards.QueryNodes(ctx, shard)
	isRunning := func(n NodeReport) bool { return running(n.Err) }
	switch isLost := !slices.ContainsFunc(nodes, isRunning); {
	case isLost && id == shard.ID && (acceptDataLoss || shard.Slots.Len() == 0):
		return c.removeShard(ctx, m, shard)
	case slices.ContainsFunc(nodes, func(n NodeReport) bool { return n.ID == id && isRunning(n) }):
		return fmt.Errorf("node %s is running, and would join again: stop it first. `sluice drain` removes a shard, "+
			"and `sluice up --replicas` its own replicas", id)
	case shard.Replica(id) != nil:
		return c.removeReplica(ctx, shard.ID, id, acceptDataLoss || nodes[0].IsServing())
	case isLost:
		return fmt.Errorf("no node of shard %s is running, and it has slots or other nodes. If its data is lost for good, "+
			"`sluice remove %[1]s --accept-data-loss` gives its slots, empty, to the other shards", shard.ID)
	case id == shard.PrimaryID():
		return fmt.Errorf("node %s is still the primary of shard %s. If no replica takes over by itself, "+
			"run `sluice failover %[2]s --accept-data-loss` first", id, shard.ID)
	}
	return fmt.Errorf("shard %s has running nodes, but no node %[1]s: `sluice drain %[1]s` removes the shard", id)
}

// removeReplica keeps a replica that is in sync unless mayBeInSync: it could be the only node with some writes.
func (c *Cluster) removeReplica(ctx context.Context, shardID, id string, mayBeInSync bool) error {
	err := c.updateShard(ctx, shardID, func(_ *slot.Map, shard *slot.Shard) error {
		switch node, found := shard.FindNode(id); {
		case !found:
			return errNothingToDo
		case node.InSync && !mayBeInSync:
			return fmt.Errorf("shard %s is not served, and node %s may have its only complete copy: start it, or add --accept-data-loss", shardID, id)
		}
		return shard.RemoveReplica(id)
	})
	if err == nil {
		c.say("Node %s has left shard %s.", id, shardID)
	}
	return err
}

func (c *Cluster) removeShard(ctx context.Context, checked *slot.Map, lost *slot.Shard) error {
	// An empty shard that is not running gets no slots.
	var excluded []string
	for i, answer := range AskAll(ctx, checked.Shards, c.Shards.Stats) {
		if shard := &checked.Shards[i]; shard.Slots.Len() == 0 && !running(answer.Err) {
			excluded = append(excluded, shard.ID)
		}
	}
	var moves []slot.Move
	err := c.update(ctx, func(m *slot.Map) (err error) {
		switch shard := m.Shard(lost.ID); {
		case shard == nil:
			return errNothingToDo
		case shard.Term != lost.Term || shard.Slots != lost.Slots:
			return fmt.Errorf("shard %s has changed meanwhile, so it was not removed: see `sluice status`", lost.ID)
		}
		moves, err = reassignSlots(m, lost.ID, excluded)
		return err
	})
	if err != nil {
		return err
	}
	for _, move := range moves {
		c.say("Shard %s now has %s, without data.", move.To, describe(&move.Slots))
	}
	c.say("Shard %s has left the cluster.", lost.ID)
	return nil
}

// reassignSlots takes a lost shard out of the map. It returns which shards got its slots.
func reassignSlots(m *slot.Map, id string, excluded []string) ([]slot.Move, error) {
	lost := m.Shard(id)
	m.AbortMoves(id)
	m.Moves = slices.DeleteFunc(m.Moves, func(move slot.Move) bool {
		// The source of a committed move has kept its frozen copy, which it serves again.
		if source := m.Shard(move.From); move.To == id && source != nil {
			for slotID := range move.Slots.All() {
				lost.Slots.Remove(slotID)
				source.Slots.Add(slotID)
			}
		}
		return move.To == id
	})
	var moves []slot.Move
	if lost.Slots.Len() > 0 {
		lost.Durability = placement.Durabilities[0] // any shard may take slots without data
		shards := slices.DeleteFunc(slices.Clone(m.Shards), func(s slot.Shard) bool { return s.Slots.Len() == 0 && slices.Contains(excluded, s.ID) })
		if len(shards) == 1 {
			return nil, fmt.Errorf("no other shard can take the slots of shard %s: add one, or run `sluice failover %[1]s --accept-data-loss` "+
				"and start it with an empty directory", id)
		}
		placement.Sort(shards)
		var err error
		if moves, err = placement.Drain(shards, new(placement.Sizes), []string{id}); err != nil {
			return nil, err
		}
	}
	for i := range moves {
		m.AcceptLoss(moves[i].To, &moves[i].Slots)
	}
	m.Shards = slices.DeleteFunc(m.Shards, func(s slot.Shard) bool { return s.ID == id })
	return moves, nil
}
