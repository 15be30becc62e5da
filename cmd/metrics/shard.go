package metrics

import (
	"cmp"
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/wire/link"
)

// Shard collects the metrics of the node in this process.
func Shard(shardID, nodeID string, stats func(context.Context) (link.ShardStats, error)) prometheus.Collector {
	return collector(func(ctx context.Context, out samples) {
		s, err := stats(ctx)
		out = out.with("shard", shardID)
		// Only a primary reports on its shard, so that a sum counts each key once.
		if writeNode(out.with("node", nodeID), &s.Replication, err); err != nil || s.Replication.Role == link.RolePrimary {
			writeShard(out, &s, err)
		}
	})
}

// AllShards collects the metrics of every node in the map, by asking them.
func AllShards(cluster *admin.Cluster, getLastMap func() *slot.Map) prometheus.Collector {
	return collector(func(ctx context.Context, out samples) {
		m := getLastMap()
		if m == nil {
			return // the map's watcher has logged why
		}
		for i, nodes := range cluster.Shards.QueryAllNodes(ctx, m.Shards) {
			out := out.with("shard", m.Shards[i].ID)
			for _, node := range nodes {
				writeNode(out.with("node", node.ID), &node.Stats.Replication, node.Err)
			}
			writeShard(out, &nodes[0].Stats, cmp.Or(nodes[0].Err, admin.CheckServing(&nodes[0].Stats)))
		}
	})
}

func writeNode(out samples, s *link.ReplicationStats, err error) {
	out.gauge("node_up", "1 if the node answered, and 0 while it is loading, stuck or gone.", flag(err == nil))
	if err == nil {
		out.gauge("node_primary", "1 if the node is its shard's primary, and 0 if it is a replica.", flag(s.Role == link.RolePrimary))
		out.gauge("node_term", "The shard's term, which grows with each failover and each start of a primary.", float64(s.Term))
	}
}

func writeReplicas(out samples, replicas []link.ReplicaStats) {
	var inSyncCount float64
	for _, replica := range replicas {
		out := out.with("node", replica.Node)
		out.gauge("replica_in_sync", "1 if the replica could take over without losing a write.", flag(replica.InSync))
		out.gauge("replica_lag_batches", "Batches of the primary's log that the replica has not acknowledged.", float64(replica.LagBatches))
		inSyncCount += flag(replica.InSync)
	}
	out.gauge("shard_replicas", "Replicas in the slot map.", float64(len(replicas)))
	out.gauge("shard_replicas_in_sync", "Replicas that could take over without losing a write.", inSyncCount)
}

func writeShard(out samples, s *link.ShardStats, err error) {
	out.gauge("shard_up", "1 if the shard answered, and 0 while it is loading, stuck or gone.", flag(err == nil))
	if err != nil {
		return
	}
	writeReplicas(out, s.Replication.Replicas)
	out.gauge("shard_uptime_seconds", "Time since the shard started.", s.Uptime.Seconds())
	out.gauge("shard_map_epoch", "Epoch of the last slot map that the shard saw.", float64(s.Epoch))
	out.gauge("shard_links", "Links from proxies.", float64(s.Links))
	out.counter("shard_moved_bytes_total", "Bytes sent to other shards by slot moves.", float64(s.MovedBytes))
	writeData(out, s)
	writeCommands(out, s)
	writeWaits(out, s)

	out.counter("shard_syncs_total", "Syncs of the journal.", float64(s.Syncs))
	out.counter("shard_sync_seconds_total", "Time spent syncing the journal.", s.SyncTime.Seconds())
	out.counter("shard_snapshots_total", "Snapshots written.", float64(s.Snapshots))
	out.gauge("shard_snapshotting", "1 while a snapshot is being written.", flag(s.Snapshotting))
	out.gauge("shard_journal_bytes", "Size of the journal and its snapshot on disk.", float64(s.JournalBytes))
}

func writeData(out samples, s *link.ShardStats) {
	out.gauge("shard_memory_bytes", "Memory that the data takes.", float64(s.Memory))
	out.gauge("shard_max_memory_bytes", "Memory past which the data may not grow.", float64(s.MaxMemory))
	out.gauge("shard_scripts", "Scripts in the cache.", float64(s.Scripts))
	out.counter("shard_key_hits_total", "Reads that found their key.", float64(s.Hits))
	out.counter("shard_key_misses_total", "Reads that did not find their key.", float64(s.Misses))
	out.counter("shard_expired_keys_total", "Keys that expired.", float64(s.Expired))
	out.counter("shard_evicted_keys_total", "Keys that were evicted.", float64(s.Evicted))
	for db, keys := range s.Databases {
		out := out.with("db", strconv.Itoa(db))
		out.gauge("database_memory_bytes", "Memory that a database's keys take on a shard.", float64(keys.Memory))
		out.gauge("database_memory_limit_bytes", "The lower of a database's quota and its current share of the shard.", float64(keys.MemoryLimit))
		out.counter("database_commands_total", "Commands run, by database.", float64(keys.Commands))
		out.counter("database_evicted_keys_total", "Keys that were evicted, by database.", float64(keys.Evicted))
		out.counter("database_refused_writes_total", "Writes that got OOM, by database.", float64(keys.Refused))
		out.gauge("shard_keys", "Keys, by database.", float64(keys.Keys))
		out.gauge("shard_expiring_keys", "Keys with an expiry time, by database.", float64(keys.Expiring))
	}
}

// writeCommands leaves out errors by code, because a script can make up any code.
func writeCommands(out samples, s *link.ShardStats) {
	for name, command := range s.Commands {
		out := out.with("command", name)
		out.counter("shard_commands_total", "Commands run.", float64(command.Calls))
		out.counter("shard_command_seconds_total", "Time spent running commands, without waits.", command.Time.Seconds())
		out.counter("shard_commands_failed_total", "Commands that ran and gave an error.", float64(command.Failed))
		out.counter("shard_commands_rejected_total", "Commands refused before they ran, as for lack of memory.", float64(command.Rejected))
	}
}

// writeWaits writes zeros too, so that a rate sees the first event.
func writeWaits(out samples, s *link.ShardStats) {
	for _, kind := range []string{"list", "zset", "stream"} {
		out.with("kind", kind).gauge("shard_waiters", "Clients parked now, by the kind of key.", float64(s.Waiters[kind]))
	}
	for _, outcome := range []string{"served", "timed_out", "unblocked", "cancelled", "moved"} {
		out.with("outcome", outcome).counter("shard_waits_total", "Waits that ended, by outcome.", float64(s.Waits[outcome]))
	}
	out.gauge("shard_waited_keys", "Keys with a waiter.", float64(s.WaitedKeys))
	out.counter("shard_put_backs_total", "Pops requeued because they could not be delivered.", float64(s.Requeues))
	out.counter("shard_lost_put_backs_total", "Pops requeued under another key, because their own had changed type.", float64(s.DisplacedRequeues))
}
