package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

// Failover makes another node the primary of a shard: to, or if that is empty, one
// that it selects. With acceptDataLoss, a shard that is down takes a node that is not in sync.
func (c *Cluster) Failover(ctx context.Context, shardID, to string, acceptDataLoss bool) error {
	m, err := c.servingMap(ctx)
	if err != nil {
		return err
	}
	if owner := m.ShardOfNode(shardID); owner != nil && owner.ID != shardID {
		return fmt.Errorf("%s is a node of shard %s: run `sluice failover %[2]s`, with --to NODE to name the new primary", shardID, owner.ID)
	} else if err := checkKnown(m, shardID); err != nil {
		return err
	}
	shard := m.Shard(shardID)
	if _, found := shard.FindNode(to); to != "" && !found {
		return fmt.Errorf("shard %s has no node %q: it has %s", shardID, to, listNodes(shard.Nodes()))
	}
	nodes := c.Shards.QueryNodes(ctx, shard)
	switch isServed := nodes[0].IsServing(); {
	case !isServed && acceptDataLoss:
		return c.forcePrimary(ctx, shard, nodes, to)
	case isServed && to == shard.PrimaryID():
		c.say("Node %s is already the primary of shard %s.", to, shardID)
		return nil
	case !isServed:
		return fmt.Errorf("shard %s is not served, so it cannot hand over (%w). A replica that is in sync takes over by itself. "+
			"If all nodes in sync are lost for good, add --accept-data-loss", shardID, nodes[0].checkServing())
	}
	successor := slices.IndexFunc(nodes[1:], func(n NodeReport) bool { return n.ID == to || to == "" && n.InSync && running(n.Err) })
	if successor < 0 {
		return fmt.Errorf("shard %s has no running replica that is in sync, so its primary stays: see `sluice status`", shardID)
	}
	if err := nodes[1+successor].Err; !running(err) {
		return err
	}
	return c.HandOver(ctx, shardID, nodes[1+successor].ID)
}

// HandOver has a shard's primary hand over to a replica that is in sync, and returns once that serves.
func (c *Cluster) HandOver(ctx context.Context, shardID, to string) error {
	err := c.updateShard(ctx, shardID, func(_ *slot.Map, shard *slot.Shard) error {
		if shard.PrimaryID() == to {
			return errNothingToDo
		}
		return shard.RequestHandOver(to)
	})
	if err == nil {
		err = c.awaitShard(ctx, shardID, operationTimeout, func(shard *slot.Shard) error {
			if shard.Successor == to {
				return fmt.Errorf("node %s has not taken shard %s over", to, shardID)
			}
			return nil
		})
	}
	// The request must not outlast the command, and apply when nobody expects it.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstContact)
	defer cancel()
	var primary string
	cleanupErr := c.updateShard(cleanup, shardID, func(_ *slot.Map, shard *slot.Shard) error {
		if primary = shard.PrimaryID(); shard.Successor != to {
			return errNothingToDo
		}
		shard.Successor = ""
		return nil
	})
	if primary != to {
		return cmp.Or(err, cleanupErr, fmt.Errorf("shard %s did not hand over to node %s: the log of its primary, node %s, says why", shardID, to, primary))
	}
	return c.awaitPrimary(ctx, shardID)
}

// forcePrimary gives a shard that is down to the node named to, or else to the running node with the longest log.
func (c *Cluster) forcePrimary(ctx context.Context, checked *slot.Shard, nodes []NodeReport, to string) error {
	selected := slices.MaxFunc(nodes, func(a, b NodeReport) int {
		return cmp.Or(compareBools(a.ID == to, b.ID == to), compareBools(running(a.Err), running(b.Err)),
			compareLogs(&a.Stats.Replication, &b.Stats.Replication))
	})
	if to == "" && len(nodes) > 1 && selected.Err != nil {
		return fmt.Errorf("no node of shard %s reports its log (%w): name one of %s with --to", checked.ID, selected.Err, listNodes(checked.Nodes()))
	}
	var wasSubmitted bool
	err := c.updateShard(ctx, checked.ID, func(m *slot.Map, shard *slot.Shard) error {
		if shard.Term != checked.Term {
			if wasSubmitted && shard.PrimaryID() == selected.ID {
				return errNothingToDo
			}
			return fmt.Errorf("node %s has taken shard %s over meanwhile, so nothing was forced: see `sluice status`", shard.PrimaryID(), shard.ID)
		}
		if err := shard.ForcePrimary(selected.ID); err != nil {
			return err
		}
		if wasSubmitted = true; !running(selected.Err) {
			shard.Directory = "" // it may start from a backup, or with an empty directory
		}
		m.AbortMoves(shard.ID)
		m.AcceptLoss(shard.ID, &shard.Slots)
		return nil
	})
	if err != nil {
		return err
	}
	c.say("Writes to shard %s that node %s does not have are lost.", checked.ID, selected.ID)
	if !running(selected.Err) {
		c.say("Start node %s: it serves whatever its data directory holds.", selected.ID)
		return nil
	}
	return c.awaitPrimary(ctx, checked.ID)
}

func (c *Cluster) awaitPrimary(ctx context.Context, shardID string) error {
	return c.awaitShard(ctx, shardID, operationTimeout, func(shard *slot.Shard) error {
		report := c.Shards.queryNode(ctx, shard, shard.PrimaryNode())
		if report.IsServing() {
			c.say("Node %s is now the primary of shard %s.", report.ID, shardID)
			return nil
		}
		return report.checkServing()
	})
}

// AwaitInSync returns once the map calls a node of a shard in sync. Copying takes as long as the data needs.
func (c *Cluster) AwaitInSync(ctx context.Context, shardID, nodeID string) error {
	return c.awaitShard(ctx, shardID, 0, func(shard *slot.Shard) error {
		if node, _ := shard.FindNode(nodeID); !node.InSync {
			return fmt.Errorf("node %s is not in sync", nodeID)
		}
		return nil
	})
}

// awaitShard polls the map until check accepts a shard's entry. After timeout it returns check's error; 0 disables the deadline.
func (c *Cluster) awaitShard(ctx context.Context, shardID string, timeout time.Duration, check func(*slot.Shard) error) error {
	for pace, start := (pacer{}), time.Now(); ; {
		m, err := c.mapWithin(ctx, operationTimeout)
		if err != nil {
			return err
		}
		if err := checkKnown(m, shardID); err != nil {
			return err
		}
		if err := check(m.Shard(shardID)); err == nil || timeout > 0 && time.Since(start) > timeout {
			return err
		}
		if err := pace.wait(ctx); err != nil {
			return err
		}
	}
}

// updateShard is update for a change of one shard, which must exist.
func (c *Cluster) updateShard(ctx context.Context, shardID string, change func(*slot.Map, *slot.Shard) error) error {
	return c.update(ctx, func(m *slot.Map) error {
		if err := checkKnown(m, shardID); err != nil {
			return err
		}
		return change(m, m.Shard(shardID))
	})
}

// Halt keeps the primaries of some shards as they are while all their nodes stop.
func (c *Cluster) Halt(ctx context.Context, shardIDs []string) error {
	return c.update(ctx, func(m *slot.Map) error {
		for i := range m.Shards {
			if shard := &m.Shards[i]; len(shard.Replicas) > 0 && slices.Contains(shardIDs, shard.ID) {
				shard.Halted = true
			}
		}
		return nil
	})
}

func compareLogs(a, b *link.ReplicationStats) int {
	return cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex))
}

// compareBools orders false before true.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func listNodes(nodes []slot.Node) string {
	return list(nodes, func(n slot.Node) string { return n.ID })
}
