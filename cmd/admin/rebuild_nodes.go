package admin

import (
	"cmp"
	"fmt"
	"slices"

	"sluice/wire/link"
)

// A nodeClaim is a claim of one node, with that node as its shard's primary.
type nodeClaim struct {
	claim
	replication link.ReplicationStats
}

// mergeNodeClaims returns one claim for each shard, in the order of their first nodes.
func mergeNodeClaims(nodes []nodeClaim) (claims []claim, err error) {
	for len(nodes) > 0 {
		var members, others []nodeClaim
		for _, node := range nodes {
			if node.cluster == nodes[0].cluster && node.shard.ID == nodes[0].shard.ID {
				members = append(members, node)
			} else {
				others = append(others, node)
			}
		}
		merged, err := selectPrimary(members)
		if err != nil {
			return nil, err
		}
		claims, nodes = append(claims, merged), others
	}
	return claims, nil
}

// selectPrimary leaves one of a shard's nodes in sync: the serving primary of the
// highest term that any log has, or else the node with the longest log.
func selectPrimary(nodes []nodeClaim) (claim, error) {
	var loggedTerm, seenTerm, seenEpoch uint64
	for _, node := range nodes {
		loggedTerm = max(loggedTerm, node.replication.LastTerm)
		seenTerm, seenEpoch = max(seenTerm, loggedTerm, node.replication.Term), max(seenEpoch, node.seen)
	}
	getServedTerm := func(node *nodeClaim) uint64 {
		if r := &node.replication; r.Role == link.RolePrimary && r.Term >= loggedTerm {
			return r.Term
		}
		return 0
	}
	primary := slices.MaxFunc(nodes, func(a, b nodeClaim) int {
		return cmp.Or(cmp.Compare(getServedTerm(&a), getServedTerm(&b)), compareLogs(&a.replication, &b.replication))
	})
	merged := primary.claim
	for _, node := range nodes {
		if replica := node.shard.PrimaryNode(); replica.ID != merged.shard.PrimaryID() {
			replica.InSync = false
			merged.shard.SetReplica(replica)
		}
	}
	for _, replica := range primary.replication.Replicas {
		if replica.InSync && merged.shard.Replica(replica.Node) == nil {
			return merged, fmt.Errorf("node %s of shard %s is not running, and may have the latest writes: start every node, then try again",
				replica.Node, merged.shard.ID)
		}
	}
	if merged.shard.Primary == merged.shard.ID {
		merged.shard.Primary = ""
	}
	// A new term would make a serving primary reload, and under --durability none lose its data.
	if merged.seen, merged.shard.Term = seenEpoch, seenTerm; getServedTerm(&primary) < max(seenTerm, 1) {
		merged.shard.Term++
	}
	return merged, nil
}
