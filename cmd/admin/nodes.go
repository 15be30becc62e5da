package admin

import (
	"context"
	"errors"
	"fmt"

	"sluice/router/slot"
	"sluice/wire/link"
)

// A NodeReport is a node's entry in the map and its figures, which are 0 if there is an Err.
type NodeReport struct {
	slot.Node
	ShardID string
	Stats   link.ShardStats
	Err     error
}

// IsServing reports whether the node runs as a primary. Without the password, running must do.
func (r *NodeReport) IsServing() bool { return running(r.checkServing()) }

func (r *NodeReport) checkServing() error {
	if r.Err != nil {
		return r.Err
	}
	return CheckServing(&r.Stats)
}

// CheckServing returns an error unless the figures are those of a primary.
func CheckServing(stats *link.ShardStats) error {
	if stats.Replication.Role != link.RolePrimary {
		return fmt.Errorf("shard %s has no primary: node %s waits for the other nodes that are in sync, or for etcd", stats.ID, stats.Replication.Node)
	}
	return nil
}

// AddressNode returns what a method of Shards takes to query one node of a shard in place of its primary.
func AddressNode(shardID, nodeID, addr string) *slot.Shard {
	return &slot.Shard{ID: shardID, Primary: nodeID, Addr: addr}
}

// QueryNodes queries a shard's nodes at once, for at most statusTimeout. The primary's report is the first.
func (s Shards) QueryNodes(ctx context.Context, shard *slot.Shard) []NodeReport {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return runAll(shard.Nodes(), func(node *slot.Node) NodeReport { return s.queryNode(ctx, shard, *node) })
}

// QueryAllNodes is QueryNodes for several shards at once.
func (s Shards) QueryAllNodes(ctx context.Context, shards []slot.Shard) [][]NodeReport {
	return runAll(shards, func(shard *slot.Shard) []NodeReport { return s.QueryNodes(ctx, shard) })
}

func (s Shards) queryNode(ctx context.Context, shard *slot.Shard, node slot.Node) NodeReport {
	stats, err := s.Stats(ctx, AddressNode(shard.ID, node.ID, node.Addr))
	if err != nil {
		stats = link.ShardStats{}
	}
	return NodeReport{Node: node, ShardID: shard.ID, Stats: stats, Err: err}
}

// running reports whether the outcome of a query shows that the node runs.
func running(err error) bool { return err == nil || errors.Is(err, errPassword) }

// describeNode names the node that a query goes to. A shard's first node has the shard's name.
func describeNode(shard *slot.Shard) string {
	if shard.PrimaryID() == shard.ID {
		return "shard " + shard.ID
	}
	return fmt.Sprintf("node %s of shard %s", shard.Primary, shard.ID)
}

// followFailover returns a query that, if a shard with replicas gives no answer, is repeated
// for up to firstContact on the primary that the map names by then.
func followFailover[T any](c *Cluster, query func(context.Context, *slot.Shard) (T, error)) func(context.Context, *slot.Shard) (T, error) {
	return func(ctx context.Context, shard *slot.Shard) (T, error) {
		value, err := query(ctx, shard)
		if running(err) || len(shard.Replicas) == 0 {
			return value, err
		}
		err = c.awaitShard(ctx, shard.ID, firstContact, func(latest *slot.Shard) (err error) {
			value, err = query(ctx, latest)
			return err
		})
		return value, err
	}
}
