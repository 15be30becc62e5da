package metrics

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/cmd/admin"
	"sluice/cmd/options"
	"sluice/router/slot"
)

// maxQueueCount caps the series of one process. The deepest queues are reported.
const maxQueueCount = 1000

// ShardQueues collects the matching queues of the node in this process. A replica has none.
func ShardQueues(shardID string, patterns options.Patterns, readPage admin.QueuePageReader) prometheus.Collector {
	return makeQueueCollector(patterns, func(ctx context.Context, filter admin.QueueFilter) (admin.QueueList, bool) {
		list, err := admin.ScanQueues(ctx, shardID, filter, readPage)
		return list, err == nil
	})
}

// AllQueues collects the matching queues of every shard in the map, by asking their primaries.
func AllQueues(cluster *admin.Cluster, patterns options.Patterns, getLastMap func() *slot.Map) prometheus.Collector {
	return makeQueueCollector(patterns, func(ctx context.Context, filter admin.QueueFilter) (admin.QueueList, bool) {
		m := getLastMap()
		if m == nil {
			return admin.QueueList{}, false
		}
		list, failures := cluster.Shards.ScanAllQueues(ctx, m.Shards, filter)
		return list, len(failures) == 0
	})
}

func makeQueueCollector(patterns options.Patterns, scan func(context.Context, admin.QueueFilter) (_ admin.QueueList, isComplete bool)) prometheus.Collector {
	return collector(func(ctx context.Context, out samples) {
		if len(patterns) == 0 {
			return
		}
		list, isComplete := scan(ctx, admin.QueueFilter{Patterns: patterns, Limit: maxQueueCount})
		out.gauge("queue_metrics_incomplete", "1 if queues are missing, because too many match or a shard did not answer in time.",
			flag(list.IsTruncated || !isComplete))
		for i := range list.Queues {
			writeQueue(out, &list.Queues[i])
		}
	})
}

// writeQueue has no label for the shard, so that a series outlasts a move.
func writeQueue(out samples, q *admin.Queue) {
	out = out.with("db", strconv.Itoa(q.Database)).with("queue", q.Name)
	if q.GroupName != "" {
		out = out.with("group", q.GroupName)
	}
	out.gauge("queue_depth", "Jobs that could run now: those that are waiting or overdue.", float64(q.GetDepth()))
	out.gauge("queue_oldest_age_seconds", "How long the oldest of those jobs has been ready to run.", q.OldestAge.Seconds())
	out.gauge("queue_consumers", "Connections that take jobs from the queue, whether blocked, polling or busy.", float64(q.Consumers))
	out.gauge("queue_paused", "1 if the queue's library has paused it.", flag(q.IsPaused))
	out.counter("queue_pushed_total", "Jobs added.", float64(q.PushCount))
	out.counter("queue_popped_total", "Jobs taken or removed.", float64(q.PopCount))
	if q.Library == "" && q.GroupName == "" && q.Scheduled+q.Completed == 0 {
		return // its depth says it all
	}
	for state, count := range map[string]int{
		"waiting": q.Waiting, "overdue": q.Overdue, "active": q.Active, "scheduled": q.Scheduled,
		"retrying": q.Retrying, "deferred": q.Deferred, "dead": q.Dead, "completed": q.Completed,
	} {
		out.with("state", state).gauge("queue_jobs", "Jobs, by state.", float64(count))
	}
}
