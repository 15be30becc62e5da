package topology

import (
	"cmp"
	"fmt"

	"sluice/router/slot"
)

// Admit is the change by which a node's process joins. entry is the shard as it
// would be with that node as its primary, and entry.Term the last term in the node's
// journal. cluster is what its directory records. A shard's first node with none
// may found newCluster, and any node with one gets ErrNoMap if the map is lost.
//
// A primary without a replica in sync starts a new term. Any other node only
// records its address and directory, and the shard's nodes then decide which serves.
func Admit(m *slot.Map, entry slot.Shard, cluster, newCluster string) error {
	if m.Cluster == "" && cluster != "" {
		return ErrNoMap
	}
	m.Cluster = cmp.Or(m.Cluster, newCluster)
	if cluster != "" && cluster != m.Cluster {
		return fmt.Errorf("%w: that of shard %s belongs to cluster %s, but etcd holds cluster %s; check --data, and --dir or --etcd",
			ErrMismatch, entry.ID, cluster, m.Cluster)
	}
	node, shard := entry.PrimaryNode(), m.Shard(entry.ID)
	if other := cmp.Or(m.ShardOfNode(node.ID), m.Shard(node.ID)); other != nil && other != shard {
		return fmt.Errorf("the id %s belongs to shard %s, not to shard %s: check --id and --replica-of", node.ID, other.ID, entry.ID)
	}
	if shard != nil {
		shard.Halted = false
	}
	switch {
	case shard == nil && node.ID != entry.ID:
		return ErrNoShard
	case shard == nil:
		m.Shards = append(m.Shards, slot.Shard{ID: entry.ID})
		m.Shard(entry.ID).Promote(node, entry.Term)
		return nil
	case node.ID == shard.PrimaryID():
		return admitPrimary(m, shard, node, entry.Term)
	}
	return admitReplica(shard, node, entry.Term)
}

func admitPrimary(m *slot.Map, shard *slot.Shard, node slot.Node, lastTerm uint64) error {
	hasSpareCopy := shard.CountInSyncReplicas() > 0
	switch {
	case m.AcceptsDirectory(shard, node.Directory):
	case node.Directory == "":
		return fmt.Errorf("%w: shard %s keeps its slots in a journal, which --durability none would drop", ErrMismatch, shard.ID)
	case !hasSpareCopy || lastTerm > 0:
		return makeDirectoryError(shard, shard.Directory, node.Directory)
	}
	if hasSpareCopy {
		// Directory and Durability still describe the copy that is in sync.
		shard.Addr, shard.Socket = node.Addr, node.Socket
	} else {
		shard.Promote(node, lastTerm)
	}
	return nil
}

func admitReplica(shard *slot.Shard, node slot.Node, lastTerm uint64) error {
	known := cmp.Or(shard.Replica(node.ID), new(slot.Node))
	switch {
	case node.Directory == "" && shard.Directory != "":
		return fmt.Errorf("shard %s keeps its slots in a journal, so its replicas cannot have --durability none", shard.ID)
	case known.Directory != "" && known.Directory != node.Directory && lastTerm > 0:
		return makeDirectoryError(shard, known.Directory, node.Directory)
	}
	// Only a journal that was written in the same mode can still hold what the node acknowledged.
	node.InSync = known.InSync && node.Directory != "" && node.Directory == known.Directory && node.Durability == known.Durability
	shard.SetReplica(node)
	return nil
}

func makeDirectoryError(shard *slot.Shard, expected, actual string) error {
	return fmt.Errorf("%w: shard %s keeps its slots in directory %s, but this is directory %s; is its volume mounted, and --data right?",
		ErrMismatch, shard.ID, expected, actual)
}
