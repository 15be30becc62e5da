package replicas

import (
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/e2e/workload"
)

// expectSameAfterFailover kills the primary, and checks that its replica has the same data in database 1.
func (f *fixture) expectSameAfterFailover(t *testing.T) {
	t.Helper()
	primaryID, _ := f.awaitNodes("1")
	before := workload.TakeDump(t, f.Addr, 1)
	f.Shards[primaryID].Kill()
	before.Expect(t, workload.TakeDump(t, f.Addr, 1))
	f.Shards[primaryID].Restart()
}

func (f *fixture) dialDatabase() *harness.Client {
	client := f.Dial()
	client.Expect("+OK", "SELECT", "1")
	return client
}

// Without a journal each former primary takes a snapshot, while the next commands run.
func TestReplicaHasTheEffectsOfEveryCommand(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 1, "SLUICE_DURABILITY=none")
	client, commands := f.dialDatabase(), random.New(1, "all", 1)
	commands.Chancy = true
	for range 3 {
		client.Pipeline(commands.Batch(500))
		f.awaitNodes("1")
		client.Pipeline(commands.Batch(500))
		queued, _ := commands.AtomicBatch(50)
		client.Pipeline(slices.Concat([][]string{{"MULTI"}}, queued, [][]string{{"EXEC"}}))
		f.expectSameAfterFailover(t)
	}
}

func TestReplicaHasTheEffectsOfWaitersAndLargeBatches(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 1)
	client := f.dialDatabase()
	for range 2 {
		f.dialDatabase().Send("BRPOPLPUSH", "jobs", "taken", "0")
	}
	client.AwaitBlocked(2)
	client.Expect("3", "LPUSH", "jobs", "a", "b", "c")
	client.Expect("2", "LLEN", "taken")

	client.Expect("+OK", "XGROUP", "CREATE", "stream", "group", "$", "MKSTREAM")
	client.Do("XREADGROUP", "GROUP", "group", "empty", "STREAMS", "stream", ">")
	client.Do("XADD", "stream", "*", "field", "value")
	client.Do("XREADGROUP", "GROUP", "group", "noack", "NOACK", "STREAMS", "stream", ">")

	// A replica applies this batch in several steps. The waiter's retained reply, in the last, refers to its payload in the first.
	waiter, payload := f.dialDatabase(), strings.Repeat("payload", 300)
	waiter.Send("BLPOP", "large", "0")
	client.AwaitBlocked(1)
	client.Expect("20000", "EVAL", "redis.call('RPUSH', 'large', ARGV[1]) "+
		"for i = 1, 20000 do redis.call('RPUSH', KEYS[1], string.rep(i, 20)) end return redis.call('LLEN', KEYS[1])", "1", "long", payload)
	waiter.ExpectReply(`["large", "` + payload + `"]`)
	f.expectSameAfterFailover(t)
}
