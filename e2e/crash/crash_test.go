package crash

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

func TestCommandsWithoutKeysWaitForTheOnlyShard(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	c.Dial().Expect("0", "DBSIZE")
	c.Shards["1"].Kill()
	clients := map[string]*harness.Client{}
	for _, command := range []string{"SCRIPT LOAD return", "CLIENT UNBLOCK 1", "PUBLISH news x", "EVAL return 0", "DBSIZE", "SCAN 0", "TIME"} {
		clients[command] = c.Dial()
		clients[command].Send(strings.Fields(command)...)
	}
	c.Shards["1"].Restart()
	for command, client := range clients {
		if reply := client.Receive(); reply.IsError() {
			t.Errorf("%s: %s", command, reply)
		}
	}
}

func TestKillEverything(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	acknowledged := make([]int, len(workload.Keys))
	for range 2 {
		var writers sync.WaitGroup
		for i, key := range workload.Keys {
			client := c.Dial()
			writers.Go(func() { acknowledged[i] = pushUntilCut(client, key, acknowledged[i]) })
		}
		watcher := c.Dial()
		for _, key := range workload.Keys {
			goal := watcher.Do("LLEN", key).Int() + 200
			harness.WaitUntil(t, "pushes", func() bool { return watcher.Do("LLEN", key).Int() > goal })
		}
		processes := []*harness.Process{c.Shards["1"].Process, c.Shards["2"].Process, c.Control, c.Process}
		for _, p := range processes {
			p.Kill()
		}
		writers.Wait()
		for _, p := range processes {
			p.Restart()
		}
		client := awaitServing(c.Server)
		for i, key := range workload.Keys {
			acknowledged[i] = checkPushes(t, client, key, acknowledged[i])
		}
	}
}

// pushUntilCut pushes the numbers after last, and returns the last that was acknowledged.
func pushUntilCut(c *harness.Client, key string, last int) int {
	for ; ; last++ {
		if reply, err := c.TryDo("RPUSH", key, strconv.Itoa(last+1)); err != nil || reply.IsError() {
			return last
		}
	}
}

// checkPushes allows for one push that ran but was not acknowledged.
func checkPushes(t *testing.T, c *harness.Client, key string, acknowledged int) int {
	t.Helper()
	list := c.Do("LRANGE", key, "0", "-1").Elems
	if len(list) != acknowledged && len(list) != acknowledged+1 {
		t.Fatalf("%s holds %d elements, and %d were acknowledged", key, len(list), acknowledged)
	}
	for i, element := range list {
		if element.Int() != i+1 {
			t.Fatalf("element %d of %s is %s", i+1, key, element)
		}
	}
	return len(list)
}
