package outage

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
)

// A deliveryLog counts what workers have received.
type deliveryLog struct {
	mu    sync.Mutex
	jobs  map[string]bool
	total int
}

func (l *deliveryLog) getCounts() (distinct, total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.jobs), l.total
}

// runWorker pops jobs until ctx ends, and reconnects whenever its connection fails.
func (l *deliveryLog) runWorker(ctx context.Context, t *testing.T, addr string) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			continue
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		for client := harness.NewClient(t, conn); ; {
			reply, err := client.TryDo("BLPOP", "jobs", "0")
			if err != nil {
				break
			}
			if len(reply.Elems) != 2 {
				t.Errorf("BLPOP returned %s", reply)
				return
			}
			l.mu.Lock()
			l.jobs[reply.Elems[1].Text] = true
			l.total++
			l.mu.Unlock()
		}
	}
}

func TestKilledProxyLosesNoJob(t *testing.T) {
	const workerCount, killCount, jobsPerKill = 48, 8, 1000
	c := startCluster(t, 1, longTimeout)
	victim, producer := c.AddProxy(), c.Dial()
	deliveries := deliveryLog{jobs: map[string]bool{}}
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	for range workerCount {
		workers.Go(func() { deliveries.runWorker(t.Context(), t, victim.Addr) })
	}

	for round := range killCount {
		push := []string{"RPUSH", "jobs"}
		for n := range jobsPerKill {
			push = append(push, strconv.Itoa(round*jobsPerKill+n))
		}
		producer.AwaitBlocked(workerCount)
		producer.Do(push...)
		for producer.Do("LLEN", "jobs").Int() > jobsPerKill*3/4 && victim.Running() {
			time.Sleep(time.Millisecond) // the kill must come while jobs flow
		}
		victim.Restart()
		awaitReply(t, producer, "0", "LLEN", "jobs")
	}

	harness.WaitUntil(t, "every job to be delivered", func() bool {
		distinct, _ := deliveries.getCounts()
		return distinct == killCount*jobsPerKill
	})
	if distinct, total := deliveries.getCounts(); total-distinct > killCount*workerCount {
		t.Errorf("%d jobs were delivered again, expected at most one for each worker and kill", total-distinct)
	}
}

func TestPausedProxyGivesUpItsJobs(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	paused, client := c.AddProxy(), c.Dial()
	waiters := []*harness.Client{startWaiter(paused, "jobs"), startWaiter(paused, "jobs"), startWaiter(paused, "jobs")}
	client.AwaitBlocked(3)

	paused.Pause()
	client.Expect("2", "RPUSH", "jobs", "a", "b")
	client.AwaitBlocked(0) // the third waiter is passed over
	client.Do("RPUSH", "jobs", "c")
	awaitReply(t, client, `["a", "b", "c"]`, "LRANGE", "jobs", "0", "-1")
	client.Expect("1", "DEL", "jobs")

	paused.Resume()
	client.AwaitBlocked(3)
	client.Expect("3", "RPUSH", "jobs", "d", "e", "f")
	var received []string
	for _, waiter := range waiters {
		received = append(received, waiter.Receive().Texts()[1])
	}
	if slices.Sort(received); !slices.Equal(received, []string{"d", "e", "f"}) {
		t.Errorf("the waiters received %q, expected only the new jobs", received)
	}
	client.Expect("0", "LLEN", "jobs")
}

// dropIncomingPackets makes a client as silent as a machine that has vanished: it sends no ACK, FIN or RST.
func dropIncomingPackets(t *testing.T, client *harness.Client) {
	t.Helper()
	conn := client.Conn.(*net.TCPConn)
	harness.Must(t, conn.SetKeepAlive(false))
	raw, err := conn.SyscallConn()
	harness.Must(t, err)
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	harness.Must(t, raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	}))
	harness.Must(t, err)
}

func TestJobForVanishedWorkerIsRequeued(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	client, vanished := c.Dial(), startWaiter(c.Server, "jobs")
	client.AwaitBlocked(1)
	dropIncomingPackets(t, vanished)
	client.Expect("1", "RPUSH", "jobs", "job")
	client.Expect("0", "LLEN", "jobs")
	startWaiter(c.Server, "jobs").ExpectReply(`["jobs", "job"]`)
	client.Expect("0", "LLEN", "jobs")
}
