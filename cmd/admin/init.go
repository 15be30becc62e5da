package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice/cmd/placement"
	"sluice/router/slot"
	"sluice/router/topology"
)

const (
	// announceTime is how long running shards may take to show up in a new etcd.
	announceTime = 3 * time.Second
	// epochGap takes a rebuilt map past any epoch that a proxy saw and no shard did.
	epochGap = 1000
)

// ErrInitialized refuses to spread the slots a second time.
var ErrInitialized = errors.New("the cluster already has its slots: `sluice rebalance` spreads them over new shards")

// Init spreads the slots of a new cluster over the shards that have joined.
func (c *Cluster) Init(ctx context.Context) error {
	checked, err := c.Map(ctx)
	if err != nil {
		return err
	}
	if topology.Initialized(checked) {
		return ErrInitialized
	}
	if err := c.checkEmpty(ctx, checked); err != nil {
		return err
	}
	var tried bool
	return c.update(ctx, func(m *slot.Map) error {
		switch {
		case topology.Initialized(m) && tried:
			return errNothingToDo
		case topology.Initialized(m):
			return ErrInitialized
		case len(m.Shards) == 0:
			return errors.New("no shard has joined: start shardd first")
		}
		tried = true
		placement.Spread(m.Shards)
		return nil
	})
}

// checkEmpty makes sure that the shards run, and that none has a past that the map does not know.
func (c *Cluster) checkEmpty(ctx context.Context, m *slot.Map) error {
	const advice = "if etcd lost its data, run `sluice init --recover`"
	present, err := c.present(ctx, topology.RoleShard)
	if err != nil {
		return err
	}
	for _, p := range present {
		if p.Cluster != "" && p.Cluster != m.Cluster {
			return fmt.Errorf("shard %s belongs to an earlier cluster: %s", p.ID, advice)
		}
	}
	for i, answer := range AskAll(ctx, m.Shards, followFailover(c, c.Shards.Slots)) {
		if answer.Err != nil {
			return answer.Err
		} else if len(answer.Value) > 0 {
			return fmt.Errorf("shard %s already holds slots: %s", m.Shards[i].ID, advice)
		}
	}
	return nil
}

// Recover rebuilds a lost map from what the running shards hold.
func (c *Cluster) Recover(ctx context.Context) error {
	if m, err := c.Map(ctx); err == nil && topology.Initialized(m) {
		return errors.New("etcd still holds the slot map, so there is nothing to recover")
	} else if err != nil && !errors.Is(err, topology.ErrNoMap) {
		return err
	}
	// A shard that is missed could be a slot's newest owner.
	if err := sleep(ctx, announceTime); err != nil {
		return err
	}
	present, err := c.present(ctx, topology.RoleShard)
	if err != nil {
		return err
	}
	return c.restore(ctx, present)
}

// RecoverIfLost waits until these nodes have either founded a cluster, or all
// shown up with a past that etcd has forgotten. In that case it rebuilds the map.
func (c *Cluster) RecoverIfLost(ctx context.Context, ids []string) error {
	for pace := (pacer{}); ; {
		present, err := c.present(ctx, topology.RoleShard)
		if err != nil {
			return err
		}
		if _, err := c.Map(ctx); !errors.Is(err, topology.ErrNoMap) {
			return err
		}
		if !slices.ContainsFunc(ids, func(id string) bool { p := findPresence(present, id); return p == nil || p.Cluster == "" }) {
			c.Log.Warn("etcd has lost the slot map, which is rebuilt from the shards")
			return c.Recover(ctx)
		}
		if err := pace.wait(ctx); err != nil {
			return err
		}
	}
}

func (c *Cluster) restore(ctx context.Context, present []topology.Presence) error {
	var nodes []nodeClaim
	for _, p := range present {
		node := nodeClaim{claim: claim{cluster: p.Cluster, shard: *AddressNode(cmp.Or(p.Shard, p.ID), p.ID, p.Addr)}}
		node.shard.Directory, node.shard.Durability = p.Directory, p.Durability
		stats, err := c.Shards.Stats(ctx, &node.shard)
		if err != nil {
			return err
		}
		node.seen, node.replication = stats.Epoch, stats.Replication
		if node.slots, err = c.Shards.Slots(ctx, &node.shard); err != nil {
			return err
		}
		if node.settings, err = c.Shards.GetSettings(ctx, &node.shard); err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	claims, err := mergeNodeClaims(nodes)
	if err != nil {
		return err
	}
	// A backup may be restored twice, and running proxies must find the second map newer than all that followed the first.
	m, err := rebuild(claims, uint64(time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	if _, err := c.Topology.Restore(ctx, m); err != nil {
		return err
	}
	c.say("Rebuilt the slot map from %s.", count(len(m.Shards), "shard"))
	for _, shard := range m.Shards {
		if len(shard.Replicas) > 0 {
			c.say("Node %s is the primary of shard %s, and is followed by %s.", shard.PrimaryID(), shard.ID, listNodes(shard.Replicas))
		}
	}
	return nil
}
