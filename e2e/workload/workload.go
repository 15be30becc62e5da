// Package workload holds self-checking loads that run while a test does harm
// to a cluster. No client retries anything, and any error reply fails the test.
package workload

import (
	"fmt"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/e2e/harness"
)

// A Target says where a load goes, and what happens to it meanwhile.
type Target struct {
	Addrs []string // of proxies; clients take turns
	DB    int

	// Fault is called Faults times, in the test's goroutine, with the load
	// running. The load makes progress between calls, and outlasts the last.
	Fault  func(n int)
	Faults int
	// HasOutages says that faults make shards absent. A proxy then ends a wait at its
	// deadline whatever the queue holds, so Linearizable sets no deadlines.
	HasOutages bool
}

// Keys are the queues that the loads use. On database 0 each quarter of the slots has one.
var Keys = []string{"{b}:jobs", "{c}:jobs", "{d}:jobs", "{a}:jobs"}

// A run is the clients of one load.
type run struct {
	Target
	t        harness.T
	clients  []*harness.Client
	group    errgroup.Group
	progress atomic.Int64
	failed   atomic.Bool
	ending   atomic.Bool
}

func (r *run) dial() *harness.Client {
	r.t.Helper()
	c := harness.Dial(r.t, r.Addrs[len(r.clients)%len(r.Addrs)])
	c.Expect("+OK", "SELECT", strconv.Itoa(r.DB))
	r.clients = append(r.clients, c)
	return c
}

func (r *run) start(work func() error) {
	r.group.Go(func() error {
		err := work()
		if err != nil {
			r.failed.Store(true)
		}
		return err
	})
}

// await waits for a condition, and ends the test as soon as a client has failed.
func (r *run) await(what string, done func() bool) {
	r.t.Helper()
	harness.WaitUntil(r.t, what, func() bool { return r.failed.Load() || done() })
	if r.failed.Load() {
		r.abort()
		r.t.Fatalf("%v", r.group.Wait())
	}
}

// drive spreads the faults over at least total units of progress, and then
// tells the clients to end.
func (r *run) drive(total int) {
	r.t.Helper()
	step := int64((total + r.Faults) / (r.Faults + 1))
	for n := 0; n <= r.Faults; n++ {
		goal := r.progress.Load() + step
		r.await(fmt.Sprintf("progress after %d faults", n), func() bool { return r.progress.Load() >= goal })
		if n < r.Faults {
			r.Fault(n)
		}
	}
	r.ending.Store(true)
}

// finish waits for the clients.
func (r *run) finish() {
	r.t.Helper()
	if err := r.group.Wait(); err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *run) abort() {
	r.ending.Store(true)
	for _, c := range r.clients {
		c.Close()
	}
}

// do turns an error reply into an error.
func do(c *harness.Client, args ...string) (harness.Reply, error) {
	reply, err := c.TryDo(args...)
	if err == nil && reply.IsError() {
		return reply, fmt.Errorf("%q: %s", args, reply)
	}
	return reply, err
}

func expect(c *harness.Client, want string, args ...string) error {
	reply, err := do(c, args...)
	if err == nil && reply.String() != want {
		return fmt.Errorf("%q: got %s, want %s", args, reply, want)
	}
	return err
}

// element follows a path of indexes into a reply.
func element(reply harness.Reply, path ...int) harness.Reply {
	for _, i := range path {
		if i >= len(reply.Elems) {
			return harness.Reply{}
		}
		reply = reply.Elems[i]
	}
	return reply
}

// exactlyOnce checks that got holds each number from 1 to n once.
func exactlyOnce(got []int, n int) error {
	seen := make([]bool, n+1)
	for _, job := range got {
		if job < 1 || job > n {
			return fmt.Errorf("job %d was never pushed", job)
		}
		if seen[job] {
			return fmt.Errorf("job %d was delivered twice", job)
		}
		seen[job] = true
	}
	for job := 1; job <= n; job++ {
		if !seen[job] {
			return fmt.Errorf("%d of %d jobs are lost, first job %d", n-len(got), n, job)
		}
	}
	return nil
}
