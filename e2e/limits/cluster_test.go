package limits

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

const mb = 1 << 20

// A cluster has a bystander, a well-behaved client that must be served throughout.
type cluster struct {
	*harness.Cluster
	t         *testing.T
	bystander *harness.Client
}

// start starts a cluster, none of whose processes may ever grow by more than so many megabytes.
func start(t *testing.T, megabytes int, flags ...string) *cluster {
	t.Parallel()
	c := &cluster{Cluster: harness.Up(t, flags...), t: t}
	c.bystander = c.Dial()
	status := c.Status()
	pids := map[string]int{"the proxy": status.Proxies[0].PID}
	for _, shard := range status.Shards {
		pids["shard "+shard.ID] = shard.PID
	}
	for name, pid := range pids {
		before := peakMemory(t, pid)
		t.Cleanup(func() {
			grown := (peakMemory(t, pid) - before) / mb
			if t.Logf("%s grew by %d MB", name, grown); grown > megabytes && !harness.Race() {
				t.Errorf("that is more than %d MB", megabytes)
			}
		})
	}
	t.Cleanup(c.stillServes)
	return c
}

// peakMemory fails the test if the process has died.
func peakMemory(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if peak == nil {
		t.Fatalf("process %d is gone: %v", pid, err)
	}
	kilobytes, _ := strconv.Atoi(string(peak[1]))
	return kilobytes << 10
}

// stillServes uses both shards: "a" and "b" are on different ones.
func (c *cluster) stillServes() {
	c.t.Helper()
	c.bystander.Expect("+OK", "MSET", "{a}bystander", "1", "{b}bystander", "2")
}

func (c *cluster) write(client *harness.Client, raw string) {
	c.t.Helper()
	if err := client.TryWrite([]byte(raw)); err != nil {
		c.t.Fatal(err)
	}
}

// awaitClient waits until a field of CLIENT LIST, for the client with this name, is at least so large.
func (c *cluster) awaitClient(name, field string, atLeast int) {
	c.t.Helper()
	pattern := regexp.MustCompile(" name=" + name + " .* " + field + `=(\d+) `)
	harness.WaitUntil(c.t, name+" has a large "+field, func() bool {
		found := pattern.FindStringSubmatch(c.bystander.Do("CLIENT", "LIST").Text)
		if found == nil {
			return false
		}
		n, _ := strconv.Atoi(found[1])
		return n >= atLeast
	})
}

func encode(args ...string) string { return string(resp.AppendCommand(nil, args...)) }

func expectError(t *testing.T, reply harness.Reply, want string) {
	t.Helper()
	if !reply.IsError() || !strings.Contains(reply.Text, want) {
		t.Fatalf("got %.200s, want an error with %q", reply, want)
	}
}

func expectClosed(t *testing.T, client *harness.Client) {
	t.Helper()
	for {
		_, err := client.TryReceive()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
			return
		} else if err != nil {
			t.Fatalf("the connection did not close: %v", err)
		}
	}
}
