//go:build external

package frameworks

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/e2e/harness"
)

const group = "workers"

var promoteDue = redis.NewScript(`
for _, job in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1])) do
  redis.call('XADD', KEYS[2], '*', 'job', job)
  redis.call('ZREM', KEYS[1], job)
end
return 0`)

// A streamQueue is a job queue as people write it on consumer groups with go-redis.
type streamQueue struct {
	t   *testing.T
	ctx context.Context
	rdb *redis.Client

	high, low, results, dead, delayed string

	lastResult string
	finished   map[string]int

	mu   sync.Mutex
	runs map[string]int
}

// runStreams has three workers block on two streams, with a delayed job, retries,
// a crashed consumer, a dead-letter stream, and results through XREAD BLOCK.
func runStreams(t *testing.T, target Target) {
	prefix := target.Tag + "streams:"
	q := &streamQueue{
		t: t, ctx: t.Context(), rdb: redis.NewClient(&redis.Options{Addr: target.Addr, DB: target.DB}),
		high: prefix + "high", low: prefix + "low", results: prefix + "results", dead: prefix + "dead", delayed: prefix + "delayed",
		lastResult: "0", finished: map[string]int{}, runs: map[string]int{},
	}
	defer q.rdb.Close()
	q.createGroups()
	q.abandonTwoJobs()
	want := map[string]int{"orphan-low": 1, "orphan-high": 1, "delayed": 1, "flaky": 2, "doomed": 2}

	stopWorkers := sync.OnceFunc(q.startWorkers(3))
	defer stopWorkers()
	due := time.Now().Add(700 * time.Millisecond).UnixMilli()
	q.ok(q.rdb.ZAdd(q.ctx, q.delayed, redis.Z{Score: float64(due), Member: "delayed"}))
	q.add(q.high, "flaky")
	q.add(q.high, "doomed")
	for i := range 40 {
		job := "bulk" + strconv.Itoa(i)
		want[job] = 1
		q.add([]string{q.high, q.low}[i%2], job)
	}
	harness.WaitUntil(t, "all jobs but the abandoned and the failing ones", func() bool {
		q.ok(promoteDue.Run(q.ctx, q.rdb, []string{q.delayed, q.low}, time.Now().UnixMilli()))
		q.collect()
		return len(q.finished) == len(want)-4 || t.Failed()
	})
	stopWorkers()
	q.reclaim()
	q.collect()

	if !maps.Equal(q.runs, want) {
		t.Errorf("ran %v, want %v", q.runs, want)
	}
	for job := range want {
		if job != "doomed" && q.finished[job] != 1 {
			t.Errorf("%s has %d results", job, q.finished[job])
		}
	}
	if letters := q.rdb.XRange(q.ctx, q.dead, "-", "+").Val(); len(letters) != 1 || letters[0].Values["job"] != "doomed" {
		t.Errorf("dead letters: %v", letters)
	}
	q.expectDrained(q.high)
	q.expectDrained(q.low)
}

func (q *streamQueue) ok(cmd redis.Cmder) {
	q.t.Helper()
	if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
		q.t.Errorf("%v", cmd)
	}
}

func (q *streamQueue) createGroups() {
	q.ok(q.rdb.XGroupCreateMkStream(q.ctx, q.high, group, "$"))
	q.ok(q.rdb.XGroupCreateMkStream(q.ctx, q.low, group, "$"))
	if again := q.rdb.XGroupCreate(q.ctx, q.high, group, "$"); !redis.HasErrorPrefix(again.Err(), "BUSYGROUP") {
		q.t.Errorf("%v, want BUSYGROUP", again)
	}
}

// abandonTwoJobs plays a consumer that crashes before it acknowledges.
func (q *streamQueue) abandonTwoJobs() {
	q.add(q.low, "orphan-low")
	q.add(q.high, "orphan-high")
	if got := q.read("crashed"); len(got) != 2 || got[0].Stream != q.high || got[1].Stream != q.low {
		q.t.Errorf("reading two streams gave %v", got)
	}
}

func entry(stream, job string) *redis.XAddArgs {
	return &redis.XAddArgs{Stream: stream, MaxLen: 1000, Approx: true, Values: []string{"job", job}}
}

func (q *streamQueue) add(stream, job string) { q.ok(q.rdb.XAdd(q.ctx, entry(stream, job))) }

func (q *streamQueue) read(consumer string) []redis.XStream {
	cmd := q.rdb.XReadGroup(q.ctx, &redis.XReadGroupArgs{
		Group: group, Consumer: consumer, Streams: []string{q.high, q.low, ">", ">"}, Count: 2, Block: time.Second,
	})
	q.ok(cmd)
	return cmd.Val()
}

// startWorkers returns a function that lets the workers finish what they hold, and waits for that.
func (q *streamQueue) startWorkers(n int) (stop func()) {
	var stopping atomic.Bool
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() {
			for !stopping.Load() && !q.t.Failed() {
				for _, s := range q.read("worker" + strconv.Itoa(i)) {
					q.process(s.Stream, s.Messages)
				}
			}
		})
	}
	return func() {
		stopping.Store(true)
		workers.Wait()
	}
}

// process leaves a failed job pending. It acknowledges and reports any other in one transaction.
func (q *streamQueue) process(stream string, messages []redis.XMessage) {
	for _, m := range messages {
		job := m.Values["job"].(string)
		q.mu.Lock()
		q.runs[job]++
		first := q.runs[job] == 1
		q.mu.Unlock()
		if first && (job == "flaky" || job == "doomed") {
			continue
		}
		to := q.results
		if job == "doomed" {
			to = q.dead
		}
		tx := q.rdb.TxPipeline()
		tx.XAck(q.ctx, stream, group, m.ID)
		tx.XAdd(q.ctx, entry(to, job))
		if _, err := tx.Exec(q.ctx); err != nil {
			q.t.Errorf("finishing %s: %v", job, err)
		}
	}
}

// reclaim runs what is still pending.
func (q *streamQueue) reclaim() {
	for _, stream := range []string{q.high, q.low} {
		cmd := q.rdb.XAutoClaim(q.ctx, &redis.XAutoClaimArgs{Stream: stream, Group: group, Consumer: "reaper", Start: "0"})
		q.ok(cmd)
		messages, _ := cmd.Val()
		q.process(stream, messages)
	}
}

func (q *streamQueue) collect() {
	cmd := q.rdb.XRead(q.ctx, &redis.XReadArgs{Streams: []string{q.results, q.lastResult}, Block: 100 * time.Millisecond})
	q.ok(cmd)
	for _, s := range cmd.Val() {
		for _, m := range s.Messages {
			q.lastResult = m.ID
			q.finished[m.Values["job"].(string)]++
		}
	}
}

// expectDrained checks that the group has read and acknowledged the whole stream, then takes the group apart.
func (q *streamQueue) expectDrained(stream string) {
	pending, groups, info := q.rdb.XPending(q.ctx, stream, group), q.rdb.XInfoGroups(q.ctx, stream), q.rdb.XInfoStream(q.ctx, stream)
	if err := errors.Join(pending.Err(), groups.Err(), info.Err()); err != nil {
		q.t.Fatal(err)
	}
	if g := groups.Val(); pending.Val().Count != 0 || len(g) != 1 || g[0].Lag != 0 || g[0].EntriesRead != info.Val().Length {
		q.t.Errorf("%s is not drained:\n%v\n%v\n%v", stream, pending, groups, info)
	}
	consumers := q.rdb.XInfoConsumers(q.ctx, stream, group)
	q.ok(consumers)
	for _, consumer := range consumers.Val() {
		q.ok(q.rdb.XGroupDelConsumer(q.ctx, stream, group, consumer.Name))
	}
	q.ok(q.rdb.XGroupDestroy(q.ctx, stream, group))
}
