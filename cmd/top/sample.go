package top

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	// The view matters most when something is stuck, so it waits only briefly.
	mapTimeout   = time.Second
	shardTimeout = 2 * time.Second

	maxQueueCount  = 100
	longestHistory = 60
	unknown        = -1
)

// A view is what is known of the cluster at one moment. It is never modified.
type view struct {
	shards   []shardView
	queues   admin.QueueList
	problems []string
}

type shardView struct {
	id    string
	up    bool
	stats link.ShardStats

	rate, memory, waiters history
}

// A history holds one figure of each sample, or unknown. The newest is last.
type history []int64

func (h history) with(value int64) history {
	return append(slices.Clone(h[max(len(h)-longestHistory+1, 0):]), value)
}

func (h history) last() int64 { return h[len(h)-1] }

// A sampler asks the shards. It remembers them, so that it outlasts etcd.
type sampler struct {
	cluster *admin.Cluster
	shards  []slot.Shard
}

type report struct {
	stats  link.ShardStats
	queues admin.QueueList
}

func (s *sampler) next(ctx context.Context, before view) view {
	mapErr := s.findShards(ctx)
	ctx, cancel := context.WithTimeout(ctx, shardTimeout)
	defer cancel()
	v := before.advance(s.shards, admin.AskAll(ctx, s.shards, s.ask))
	if mapErr != nil {
		v.problems = append(v.problems, mapErr.Error())
	}
	return v
}

func (s *sampler) findShards(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mapTimeout)
	defer cancel()
	m, err := s.cluster.Map(ctx)
	if err == nil {
		s.shards = m.Shards
	}
	return err
}

func (s *sampler) ask(ctx context.Context, shard *slot.Shard) (r report, err error) {
	if r.stats, err = s.cluster.Shards.Stats(ctx, shard); err == nil {
		err = admin.CheckServing(&r.stats)
	}
	if err == nil {
		r.queues, err = s.cluster.Shards.ScanQueues(ctx, shard, admin.QueueFilter{Limit: maxQueueCount})
	}
	return r, err
}

// advance returns the view that follows v, given each shard's answer.
func (v view) advance(shards []slot.Shard, answers []admin.Answer[report]) (next view) {
	for i, answer := range answers {
		shard := shardView{id: shards[i].ID}
		if at := slices.IndexFunc(v.shards, func(s shardView) bool { return s.id == shard.id }); at >= 0 {
			shard = v.shards[at]
		}
		next.shards = append(next.shards, shard.advance(answer.Value.stats, answer.Err == nil))
		if answer.Err != nil {
			next.problems = append(next.problems, answer.Err.Error())
		}
		for _, replica := range answer.Value.stats.Replication.Replicas {
			if !replica.InSync {
				next.problems = append(next.problems, fmt.Sprintf("node %s of shard %s is %s, and not in sync", replica.Node, shard.id, replica.State))
			}
		}
		next.queues.Merge(answer.Value.queues, maxQueueCount)
	}
	return next
}

func (s shardView) advance(stats link.ShardStats, up bool) shardView {
	var rate, memory, waiters int64 = unknown, unknown, unknown
	if up {
		memory, waiters = stats.Memory, int64(stats.TotalWaiters())
		// By the shard's own clock, a late answer does not bend the rate. A restart sets both figures back.
		elapsed, ran := stats.Uptime-s.stats.Uptime, calls(&stats)-calls(&s.stats)
		if s.up && elapsed > 0 && ran >= 0 {
			rate = int64(float64(ran)/elapsed.Seconds() + 0.5)
		}
	}
	return shardView{s.id, up, stats, s.rate.with(rate), s.memory.with(memory), s.waiters.with(waiters)}
}

func calls(stats *link.ShardStats) (total int64) {
	for _, command := range stats.Commands {
		total += command.Calls
	}
	return total
}
