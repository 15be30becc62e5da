package crash

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/e2e/workload"
)

// anyCommand runs its arguments as a command, so that scripts do all that clients do.
const anyCommand = "return redis.pcall(unpack(ARGV))"

// churn runs random commands on a database: alone, in a transaction and from scripts.
func churn(c *harness.Client, seed uint64, db int) {
	g := random.New(seed, "all", db)
	g.Chancy = true
	commands := append([][]string{{"SELECT", strconv.Itoa(db)}}, g.Batch(150)...)
	for range 5 {
		queued, _ := g.AtomicBatch(4)
		commands = slices.Concat(commands, [][]string{{"MULTI"}}, queued, [][]string{{"EXEC"}})
	}
	scripted, key := g.AtomicBatch(40)
	for _, args := range scripted {
		commands = append(commands, append([]string{"EVAL", anyCommand, "1", key}, args...))
	}
	c.Pipeline(commands)
}

func TestRestartedShardEqualsTheStoppedOne(t *testing.T) {
	t.Parallel()
	first, _ := strconv.ParseUint(os.Getenv("SLUICE_SEED"), 10, 32)
	c := harness.Separate(t, 1)
	client, shard := c.Dial(), c.Shards["1"]
	// Later commands soon hide what one got wrong, so each database gets only a few a round.
	dbs := make([]int, 24)
	for db := range dbs {
		dbs[db] = db
	}
	const rounds = 8
	compared := 0
	for round := range rounds {
		for _, db := range dbs {
			if churn(client, first<<32|uint64(round*len(dbs)+db), db); round%3 == 1 && db == len(dbs)/2 {
				pad(client, 8) // the snapshot runs beside the next commands
			}
		}
		if round%3 == 2 {
			forceSnapshot(t, client, c.ShardDir("1"))
		}
		before := workload.TakeDump(t, c.Addr, dbs...)
		compared += len(before)
		if round%2 == 0 && shard.Stop() != 0 {
			t.Fatal("the shard did not stop cleanly")
		}
		shard.Restart()
		before.Expect(t, workload.TakeDump(t, c.Addr, dbs...))
	}
	if compared < 3*len(dbs)*rounds { // over all rounds, as one may end on a FLUSHALL
		t.Fatalf("only %d keys to compare", compared)
	}
}

// Replay happens later than the commands did, when their keys have expired.
func TestExpiryReplaysAsItHappened(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1")
	client := c.Dial()
	client.Pipeline([][]string{
		{"MULTI"}, {"SET", "{k}saved", "1", "PX", "1"}, {"INCR", "{k}saved"}, {"PERSIST", "{k}saved"}, {"EXEC"},
		{"RPUSH", "reborn", "old"}, {"PEXPIRE", "reborn", "1"},
		{"SET", "later", "x", "EX", "1000"},
	})
	harness.WaitUntil(t, "the list to expire", func() bool { return client.Do("EXISTS", "reborn").Int() == 0 })
	client.Expect("1", "RPUSH", "reborn", "new")
	before := workload.TakeDump(t, c.Addr, 0)
	c.CrashShard("1")
	before.Expect(t, workload.TakeDump(t, c.Addr, 0))
	client.Expect(`"2"`, "GET", "{k}saved")
}

func TestFieldExpiryReplaysAsItHappened(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1")
	client := c.Dial()
	for _, line := range []string{
		"MULTI", "HSETEX {k}saved PX 1 FIELDS 1 f 1", "HINCRBY {k}saved f 1", "HPERSIST {k}saved FIELDS 1 f",
		"HSET {k}reborn f 7 other 1", "HPEXPIRE {k}reborn 1 FIELDS 1 f", "HEXPIRE {k}reborn 1000 FIELDS 1 other",
		"HSETEX {k}untouched PX 2 FIELDS 1 f 1", "EXEC",
	} {
		client.Do(strings.Fields(line)...)
	}
	harness.WaitUntil(t, "active expiry to delete a hash", func() bool { return client.Do("DBSIZE").Int() == 2 })
	client.Expect("1", "HINCRBY", "{k}reborn", "f", "1")
	before := workload.TakeDump(t, c.Addr, 0)
	c.CrashShard("1")
	before.Expect(t, workload.TakeDump(t, c.Addr, 0))
	client.Expect(`"2"`, "HGET", "{k}saved", "f")
}
