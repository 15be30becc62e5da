package outage

import (
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestWaitersOutlastShardTimeout(t *testing.T) {
	c := startCluster(t, 1, shortTimeout)
	waiter, mover, reader := startWaiter(c.Server, "jobs"), c.Dial(), c.Dial()
	mover.Send("BLMOVE", "{q}jobs", "{q}active", "LEFT", "LEFT", "0")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "events", "$")
	c.Dial().AwaitBlocked(3)

	c.Shards["1"].Kill()
	for _, args := range [][]string{{"GET", "key"}, {"INCR", "counter"}, {"DBSIZE"}} {
		client := c.Dial()
		client.Send(args...)
		client.ExpectClosed()
	}
	c.Dial().Expect("nil[]", "BLPOP", "other", "1.5")

	c.Shards["1"].Restart()
	client := c.AwaitServing()
	client.Expect("nil", "GET", "counter")
	client.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply(`["jobs", "job"]`)
	client.Expect("1", "RPUSH", "{q}jobs", "job")
	mover.ExpectReply(`"job"`)
	client.Expect(`"1-0"`, "XADD", "events", "1", "field", "value")
	reader.ExpectReply(`[["events", [["1-0", ["field", "value"]]]]]`)
}

func TestAbandonedWriteIsDropped(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	first, second := c.Dial(), c.Dial()
	c.Shards["1"].Kill()
	first.AwaitAbsent("other")
	first.Send("RPUSH", "jobs", "job")
	first.CloseWrite()
	first.ExpectClosed()
	second.Send("RPUSH", "jobs", "job")
	c.Shards["1"].Restart()
	second.ExpectReply("1")
	second.Expect("1", "LLEN", "jobs")
}

func TestInfoWaitsForRestartingShard(t *testing.T) {
	c := startCluster(t, 2, longTimeout)
	status, client := c.Status(), c.Dial()
	client.Expect("+OK", "MSET", status.FindKey("1", "key"), "value", status.FindKey("2", "key"), "value")
	c.Shards["2"].Kill()
	client.Send("INFO", "keyspace")
	c.Dial().AwaitAbsent(status.FindKey("2", "other"))
	c.Shards["2"].Restart()
	harness.ExpectIn(t, client.Receive().Text, "db0:keys=2,")
}

func TestResentWaitIgnoresKeyOfAnotherType(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	client, waiter := c.Dial(), startWaiter(c.Server, "jobs")
	client.AwaitBlocked(1)
	client.Expect("+OK", "SET", "jobs", "text")
	c.CrashShard("1")
	client.AwaitBlocked(1)
	client.Expect("1", "DEL", "jobs")
	client.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply(`["jobs", "job"]`)
}

func TestClientUnblockDuringRestart(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	for _, proxy := range []*harness.Server{c.Server, c.AddProxy()} {
		client, waiter := proxy.Dial(), c.Dial()
		id := waiter.Do("CLIENT", "ID").Text
		waiter.Send("BLPOP", "jobs", "0")
		client.AwaitBlocked(1)

		c.Shards["1"].Kill()
		client.AwaitAbsent("other")
		client.Send("CLIENT", "UNBLOCK", id, "ERROR")
		c.Shards["1"].Restart()
		client.ExpectReply("1")
		waiter.ExpectReply("-UNBLOCKED client unblocked via CLIENT UNBLOCK")
		client.Expect("1", "RPUSH", "jobs", "job")
		client.Expect(`"job"`, "LPOP", "jobs")
	}
}

func TestReplacedShardServesNothing(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	client, original, backupDirectory := c.Dial(), c.Shards["1"], filepath.Join(t.TempDir(), "backup")
	client.Expect("1", "RPUSH", "jobs", "job")
	harness.Output(t, harness.Command(nil, harness.Binary(t, "shardd"), "backup", "--data", c.ShardDir("1"), "--to", backupDirectory))
	direct := original.Dial()
	direct.Expect("1", "LLEN", "jobs")

	original.Pause()
	direct.Send("LPOP", "jobs") // the first thing that it reads when it resumes
	c.AddShard("1", "--data", backupDirectory)
	client.Expect(`"job"`, "LPOP", "jobs")
	original.Resume()
	if reply, err := direct.TryReceive(); !harness.IsClosed(err) && !reply.IsError() {
		t.Errorf("the replaced process answered %s, %v", reply, err)
	}
	client.Expect("1", "RPUSH", "jobs", "next")
	c.Shards["1"].Dial().Expect(`["next"]`, "LRANGE", "jobs", "0", "-1")
}

// The commands are those of Sidekiq's scheduler, and of a Celery worker that starts and takes a job.
func TestConsumersDrainFullShard(t *testing.T) {
	const maxMemory, jobCount = 4 << 20, 20
	c := startCluster(t, 1, longTimeout, "--max-memory=4mb")
	client, job := c.DialDatabase(1), strings.Repeat("j", 4<<10)
	for n := range jobCount {
		client.Expect("1", "ZADD", "schedule", "0", job+string(rune('a'+n)))
	}
	harness.StartProducers(t, c.Addr, 1)
	const errOOM = "-OOM command not allowed when used memory > 'maxmemory'."
	client.Expect(errOOM, "SET", "key", "value")
	client.Expect(errOOM, "LPUSH", "jobs", "job")

	scheduler, fetcher, bookkeeper := c.DialDatabase(1), c.DialDatabase(1), c.DialDatabase(1)
	bookkeeper.Expect("1", "SADD", "workers", "new")
	for _, member := range client.Do("ZRANGE", "schedule", "0", "-1").Texts() {
		scheduler.Expect("1", "ZREM", "schedule", member)
		scheduler.Expect("1", "LPUSH", "jobs", member)
		fetcher.Expect(`["jobs", "`+member+`"]`, "BRPOP", "jobs", "0")
		for _, transaction := range [][][]string{
			{{"MULTI"}, {"ZADD", "unacked_index", "0", "tag"}, {"HSET", "unacked", "tag", member}, {"EXEC"}},
			{{"MULTI"}, {"ZREM", "unacked_index", "tag"}, {"HDEL", "unacked", "tag"}, {"EXEC"}},
		} {
			if reply := bookkeeper.Pipeline(transaction)[3]; reply.String() != "[1, 1]" {
				t.Fatalf("%.20q: got %s", transaction, reply)
			}
		}
	}
	if used := client.GetUsedMemory(); used > maxMemory*5/4 {
		t.Errorf("used_memory is %d, expected at most 125%% of %d", used, maxMemory)
	}
}
