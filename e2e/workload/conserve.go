package workload

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"time"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

// Conserve races at least the given number of pushes with pops that time out,
// are unblocked, or whose client leaves. Each element must end up with one
// client or in the queue. The keys must not exist yet.
//
// A client that leaves closes only its sending half and reads on, so that an
// element already written to it is counted, and none at all may be lost.
func Conserve(t harness.T, target Target, pushes int) {
	t.Helper()
	r := &race{run: &run{Target: target, t: t}, key: Keys[0]}
	defer r.abort()
	admin, producer := r.dial(), r.dial()
	var ids []string
	for _, timeout := range []string{"0.0001", "0.001", "0.1", "0.1"} {
		c := r.dial()
		ids = append(ids, c.Do("CLIENT", "ID").Text)
		r.repeat(func() error { return r.pop(c, timeout) })
	}
	unblocker := r.dial()
	r.repeat(func() error {
		_, err := do(unblocker, "CLIENT", "UNBLOCK", ids[rand.IntN(len(ids))], []string{"TIMEOUT", "ERROR"}[rand.IntN(2)])
		return err
	})
	for i := range 4 {
		r.repeat(func() error { return r.popAndLeave(r.Addrs[i%len(r.Addrs)]) })
	}
	r.repeat(func() error {
		_, err := do(producer, "RPUSH", r.key, strconv.FormatInt(r.progress.Add(1), 10))
		return err
	})
	r.drive(pushes)
	r.finish()
	r.settle(admin)
}

type race struct {
	*run
	key string

	mu        sync.Mutex
	delivered []int
}

// repeat runs work until the load ends, with short pauses that vary who comes first.
func (r *race) repeat(work func() error) {
	r.start(func() (err error) {
		for err == nil && !r.ending.Load() {
			time.Sleep(rand.N(500 * time.Microsecond))
			err = work()
		}
		return err
	})
}

func (r *race) pop(c *harness.Client, timeout string) error {
	reply, err := c.TryDo("BLPOP", r.key, timeout)
	if err != nil {
		return err
	}
	return r.count(reply)
}

func (r *race) count(reply harness.Reply) error {
	const unblocked = "UNBLOCKED client unblocked via CLIENT UNBLOCK"
	switch {
	case reply.Nil || reply.Text == unblocked || reply.Text == "OK":
	case len(reply.Elems) == 2:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.delivered = append(r.delivered, reply.Elems[1].Int())
	default:
		return fmt.Errorf("BLPOP gave %s", reply)
	}
	return nil
}

func (r *race) popAndLeave(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	c := harness.NewClient(withoutCleanup{r.t}, conn)
	request := resp.AppendCommand(nil, "SELECT", strconv.Itoa(r.DB))
	if err := c.TryWrite(resp.AppendCommand(request, "BLPOP", r.key, "0")); err != nil {
		return err
	}
	time.Sleep(rand.N(2 * time.Millisecond))
	for err = conn.(*net.TCPConn).CloseWrite(); err == nil; {
		var reply harness.Reply
		if reply, err = c.TryReceive(); err == nil {
			err = r.count(reply)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// withoutCleanup is for connections that are closed long before the test ends.
type withoutCleanup struct{ harness.T }

func (withoutCleanup) Cleanup(func()) {}

// settle gathers what is left in the queue, waiting for elements on their way back.
func (r *race) settle(admin *harness.Client) {
	r.t.Helper()
	pushed := int(r.progress.Load())
	admin.AwaitBlocked(0)
	for deadline := time.Now().Add(harness.Timeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		for _, job := range admin.Do("LPOP", r.key, strconv.Itoa(pushed)).Elems {
			r.delivered = append(r.delivered, job.Int())
		}
		if len(r.delivered) >= pushed {
			break
		}
	}
	if err := exactlyOnce(r.delivered, pushed); err != nil {
		r.t.Errorf("%v", err)
	}
}
