package outage

import (
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// slowMove pops a job, computes until os.clock has advanced by ARGV[1], and pushes the job onto another list.
const slowMove = `local job, start = redis.call('LPOP', KEYS[1]), os.clock()
while os.clock() - start < tonumber(ARGV[1]) do end
return redis.call('RPUSH', KEYS[2], job)`

// startSlowMove returns once slowMove has written, or has ended. Its reply then comes on the channel.
func startSlowMove(t *testing.T, c *harness.Cluster, seconds string) <-chan string {
	t.Helper()
	client, killer, result := c.Dial(), c.Dial(), make(chan string, 1)
	client.Expect("1", "RPUSH", "{q}jobs", "job")
	client.Send("EVAL", slowMove, "2", "{q}jobs", "{q}active", seconds)
	go func() {
		reply, err := client.TryReceive()
		if err != nil {
			result <- err.Error()
			return
		}
		result <- reply.String()
	}()
	harness.WaitUntil(t, "the script to write", func() bool {
		return len(result) > 0 || strings.HasPrefix(killer.Do("SCRIPT", "KILL").Text, "UNKILLABLE")
	})
	return result
}

func expectMoved(t *testing.T, c *harness.Cluster, result <-chan string) {
	t.Helper()
	if reply := <-result; reply != "1" {
		t.Fatalf("the script returned %s, expected 1", reply)
	}
	c.Dial().Expect(`["job"]`, "LRANGE", "{q}active", "0", "-1")
}

func TestScriptThatHasWrittenRunsToItsEnd(t *testing.T) {
	c := startCluster(t, 1, longTimeout, "--script-timeout=10ms")
	expectMoved(t, c, startSlowMove(t, c, "0.1"))
}

// The script outlasts both --shard-timeout and the 2 s after which a silent shard is absent.
func TestClientsWaitForBusyShard(t *testing.T) {
	c := startCluster(t, 1, shortTimeout, "--script-timeout=3s")
	client, waiter := c.Dial(), startWaiter(c.Server, "{q}jobs")
	client.AwaitBlocked(1)
	replies := client.Pipeline([][]string{{"EVAL", "while true do end", "1", "{q}jobs"}, {"RPUSH", "{q}jobs", "job"}})
	harness.ExpectIn(t, replies[0].String(), "time limit")
	if replies[1].String() != "1" {
		t.Fatalf("RPUSH returned %s, expected 1", replies[1])
	}
	waiter.ExpectReply(`["{q}jobs", "job"]`)
}

func TestPauseStopsNoScript(t *testing.T) {
	c := startCluster(t, 1, longTimeout, "--script-timeout=1s")
	result := startSlowMove(t, c, "0.2")
	c.Shards["1"].Pause()
	time.Sleep(3 * time.Second)
	c.Shards["1"].Resume()
	expectMoved(t, c, result)
}

func TestScriptAtMemoryLimitLeavesNoWrite(t *testing.T) {
	c := startCluster(t, 1, longTimeout, "--max-memory=16mb")
	client, waiter := c.Dial(), startWaiter(c.Server, "{q}active")
	client.Expect("2", "RPUSH", "{q}jobs", "a", "b")
	client.AwaitBlocked(1)
	const move = "redis.call('RPUSH', KEYS[2], redis.call('LPOP', KEYS[1])) "
	reply := client.Do("EVAL", move+"local text = 'x' while true do text = text .. text end", "2", "{q}jobs", "{q}active")
	harness.ExpectIn(t, reply.String(), "-ERR", "memory limit")
	client.Expect(`["a", "b"]`, "LRANGE", "{q}jobs", "0", "-1")

	c.CrashShard("1")
	client.Expect(`["a", "b"]`, "LRANGE", "{q}jobs", "0", "-1")
	client.Expect("1", "RPUSH", "{q}active", "c")
	waiter.ExpectReply(`["{q}active", "c"]`)
}
