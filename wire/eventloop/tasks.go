package eventloop

import (
	"context"
	"sync"
)

// A taskQueue is an unbounded FIFO queue with many producers and one consumer.
type taskQueue struct {
	mu      sync.Mutex
	pending []func()
	closed  bool

	recycled []func() // owned by the consumer
}

// Post runs task on the loop, after the tasks posted before it and the I/O that
// is ready. It never blocks, and may be called from any goroutine. A task posted
// by a task waits for the next poll, so work that posts its continuation starves no I/O.
func (l *Loop) Post(task func()) { l.enqueue(task, false) }

// Call posts task and waits for it, from any goroutine but the loop's. If ctx
// ends first, the task may still run.
func (l *Loop) Call(ctx context.Context, task func()) error {
	done := make(chan struct{})
	if !l.enqueue(func() { task(); close(done) }, false) {
		return ErrStopped
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// enqueue reports whether task will run. No task is accepted after the last.
func (l *Loop) enqueue(task func(), isLast bool) bool {
	q := &l.tasks
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return false
	}
	q.pending, q.closed = append(q.pending, task), isLast
	isFirst := len(q.pending) == 1
	q.mu.Unlock()
	if isFirst {
		l.poller.wake()
	}
	return true
}

func (q *taskQueue) runPending() {
	q.mu.Lock()
	tasks := q.pending
	q.pending = q.recycled
	q.mu.Unlock()
	for _, task := range tasks {
		task()
	}
	clear(tasks)
	q.recycled = tasks[:0]
}
