package harness

import "slices"

// NodeStatus is a node's part of ShardStatus.
type NodeStatus struct {
	ID     string `json:"id"`
	Role   string `json:"role"`
	InSync bool   `json:"in_sync"`
	PID    int    `json:"pid"`
}

// Node returns the node with this id, or the zero value.
func (s Status) Node(id string) NodeStatus {
	for _, shard := range s.Shards {
		if i := slices.IndexFunc(shard.Nodes, func(n NodeStatus) bool { return n.ID == id }); i >= 0 {
			return shard.Nodes[i]
		}
	}
	return NodeStatus{}
}

// AwaitInSync returns the status once every shard is served, and has replicaCount replicas that all follow in sync.
func (c *Cluster) AwaitInSync(replicaCount int) (status Status) {
	c.t.Helper()
	WaitUntil(c.t, "all replicas to be in sync", func() bool {
		status, _ = c.TryStatus()
		return len(status.Shards) > 0 && !slices.ContainsFunc(status.Shards, func(s ShardStatus) bool {
			return !s.Up || len(s.Replicas) != replicaCount ||
				slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return !n.InSync }) ||
				slices.ContainsFunc(s.Replicas, func(r ReplicaStatus) bool { return r.State != "streaming" })
		})
	})
	return status
}

// ReplicaStatus is a replica's progress in ShardStatus.
type ReplicaStatus struct {
	Addr  string `json:"addr"`
	State string `json:"state"`
}
