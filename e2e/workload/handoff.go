package workload

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

const (
	pipelineDepth = 16
	// maxWaitingJobs keeps queues short, so that a fault finds consumers parked.
	maxWaitingJobs = 4 * pipelineDepth
)

// HandOff passes at least the given number of jobs to blocked consumers, through
// each of Keys. Every job must arrive exactly once, and each consumer's in order.
// The keys must not exist yet.
func HandOff(t harness.T, target Target, style Style, jobs, consumers int) {
	t.Helper()
	r := &run{Target: target, t: t}
	defer r.abort()
	admin := r.dial()
	queues := make([]*queue, len(Keys))
	for i, key := range Keys {
		q := &queue{run: r, style: style, key: key, consumers: max(1, consumers/len(Keys))}
		q.begin(admin)
		queues[i] = q
	}
	r.drive(jobs)
	for _, q := range queues {
		r.await("the last jobs of "+q.key, func() bool { return q.stopped.Load() == int64(q.consumers) })
	}
	r.finish()
	for _, q := range queues {
		err := exactlyOnce(q.delivered, q.pushed)
		if err == nil {
			err = style.drained(admin, q.key, q.pushed)
		}
		if err != nil {
			t.Errorf("%s: %v", q.key, err)
		}
	}
}

// A queue has one producer and several consumers.
type queue struct {
	*run
	style     Style
	key       string
	consumers int

	pushed  int          // the producer's
	taken   atomic.Int64 // so far
	lastJob atomic.Int64 // once set, a later job tells its consumer to stop
	stopped atomic.Int64

	mu        sync.Mutex
	delivered []int
}

func (q *queue) begin(admin *harness.Client) {
	if q.style.prepare != nil {
		admin.Expect("+OK", q.style.prepare(q.key)...)
	}
	for i := range q.consumers {
		c := q.dial()
		q.start(func() error { return q.consume(c, "consumer"+strconv.Itoa(i)) })
	}
	c := q.dial()
	q.start(func() error { return q.produce(c) })
}

func (q *queue) produce(c *harness.Client) error {
	for !q.ending.Load() {
		if int64(q.pushed)-q.taken.Load() > maxWaitingJobs {
			time.Sleep(time.Millisecond)
		} else if err := q.push(c, pipelineDepth); err != nil {
			return err
		}
	}
	q.lastJob.Store(int64(q.pushed))
	return q.push(c, q.consumers)
}

// push sends n jobs in one pipeline.
func (q *queue) push(c *harness.Client, n int) error {
	var raw []byte
	var commands [][]string
	for i := range n {
		commands = q.style.push(q.key, strconv.Itoa(q.pushed+1+i))
		for _, args := range commands {
			raw = resp.AppendCommand(raw, args...)
		}
	}
	err := c.TryWrite(raw)
	for ; n > 0 && err == nil; n-- {
		q.pushed++
		err = q.confirm(c, len(commands))
	}
	return err
}

// confirm reads the replies to one job's push.
func (q *queue) confirm(c *harness.Client, replies int) (err error) {
	var reply harness.Reply
	for range replies {
		if reply, err = c.TryReceive(); err != nil {
			return fmt.Errorf("pushing job %d to %s: %w", q.pushed, q.key, err)
		}
		if reply.IsError() {
			return fmt.Errorf("pushing job %d to %s: %s", q.pushed, q.key, reply)
		}
	}
	if q.style.counter != nil && q.style.counter(reply).Int() != q.pushed {
		return fmt.Errorf("push %d to %s was counted as %s", q.pushed, q.key, reply)
	}
	return nil
}

func (q *queue) consume(c *harness.Client, name string) error {
	for previous := 0; ; {
		job, err := q.style.take(c, q.key, name)
		if err != nil {
			return fmt.Errorf("%s of %s: %w", name, q.key, err)
		}
		if job <= previous {
			return fmt.Errorf("%s of %s got job %d after job %d", name, q.key, job, previous)
		}
		previous = job
		q.mu.Lock()
		q.delivered = append(q.delivered, job)
		q.mu.Unlock()
		q.taken.Add(1)
		q.progress.Add(1)
		if last := q.lastJob.Load(); last > 0 && int64(job) > last {
			q.stopped.Add(1)
			return nil
		}
	}
}
