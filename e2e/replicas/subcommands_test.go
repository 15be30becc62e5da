package replicas

import (
	"os"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestFailoverKeepsWaitersBlocked(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 2)
	waiter, client := f.Dial(), f.Dial()
	waiter.Send("BLPOP", "jobs", "0")
	client.AwaitBlocked(1)
	harness.ExpectIn(t, f.MustRun("failover", "1", "--to", "1b"), "Node 1b is now the primary")
	expectPrimary(t, f.Cluster, "1", "1b")
	client.AwaitBlocked(1)
	client.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply(`["jobs", "job"]`)

	harness.ExpectIn(t, f.MustRun("failover", "1", "--to", "1b"), "already")
	expectFailure(t, f.Cluster, "no shard", "failover", "7")
	expectFailure(t, f.Cluster, "1a is a node of shard 1", "failover", "1a")
	expectFailure(t, f.Cluster, `no node "7"`, "failover", "1", "--to", "7")
	expectFailure(t, f.Cluster, "needs the id", "failover")
	f.Shards["1a"].Kill()
	expectFailure(t, f.Cluster, "node 1a of shard 1 is not running", "failover", "1", "--to", "1a", "--accept-data-loss")
}

func TestMoveFollowsFailover(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	writeKeys(f.Cluster)
	f.Shards["1a"].Pause() // so that the map names a dead primary when the move begins
	f.Shards["1"].Kill()
	move := f.Begin("move", "--db", "1", "--to", "2")
	f.Status() // it waits for the paused node
	f.Shards["1a"].Resume()
	if code := move.Wait(); code != 0 {
		t.Fatalf("the move exited with %d", code)
	}
	expectKeys(f.Server)
}

func TestFailoverToStaleReplicaNeedsConsent(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	f.DialDatabase(1).Expect("+OK", "SET", "key", "old")
	f.Shards["1a"].Kill()
	f.awaitOutOfSync("1a")
	f.DialDatabase(1).Expect("+OK", "SET", "key", "new")
	f.MustRun("move", "--db", "2", "--to", "1") // the replica misses both moves
	f.MustRun("move", "--db", "3", "--to", "2")
	f.wipe("1")
	f.Shards["1a"].Restart()
	harness.WaitUntil(t, "the replica to run", func() bool { return f.Status().Shard("1").Replicas[0].State == "disconnected" })

	expectFailure(t, f.Cluster, "the slots of shard 1 are not served", "status")
	expectFailure(t, f.Cluster, "add --accept-data-loss", "failover", "1")
	expectFailure(t, f.Cluster, "still the primary", "remove", "1", "--accept-data-loss")
	f.MustRun("failover", "1", "--accept-data-loss")
	f.DialDatabase(1).Expect(`"old"`, "GET", "key")
	f.DialDatabase(2).Expect("1", "INCR", "count")
	f.Shards["1"].Restart()
	f.AwaitInSync(1)
	f.MustRun("failover", "1")
	f.DialDatabase(2).Expect("2", "INCR", "count")
}

func TestLostShardRestartsEmptyWithConsent(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 0)
	f.Dial().Expect("1", "INCR", "count")
	f.wipe("1")
	expectFailure(t, f.Cluster, "no other shard", "remove", "1", "--accept-data-loss")
	harness.ExpectIn(t, f.MustRun("failover", "1", "--accept-data-loss"), "Start node 1")
	f.Shards["1"].Restart()
	f.Dial().Expect("1", "INCR", "count")
}

func TestRemoveReplicaAndLostShard(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 3, 1)
	writeKeys(f.Cluster)
	f.DialDatabase(3).Expect("+OK", "SET", "key", "lost")
	expectFailure(t, f.Cluster, "is running", "remove", "1a")
	expectFailure(t, f.Cluster, "no node or shard", "remove", "7")
	f.Shards["1a"].Kill()
	f.MustRun("remove", "1a")
	if nodes := f.Status().Shard("1").Nodes; len(nodes) != 1 {
		t.Fatalf("shard 1 has the nodes %+v", nodes)
	}

	waiter := f.DialDatabase(3)
	waiter.Send("BLPOP", "jobs", "0")
	f.Dial().AwaitBlocked(1)
	f.wipe("3a")
	f.wipe("3")
	expectFailure(t, f.Cluster, "--accept-data-loss", "remove", "3")
	harness.ExpectIn(t, f.MustRun("remove", "3", "--accept-data-loss"), "Shard 1 now has", "Shard 2 now has", "Shard 3 has left")
	client := f.DialDatabase(3)
	client.Expect("nil", "GET", "key")
	client.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply(`["jobs", "job"]`)
	harness.WaitUntil(t, "the shards to journal their new slots", func() bool { return len(f.Status().Moves) == 0 })
	f.CrashShard("1")
	f.Shards["2"].Kill()
	expectKeys(f.Server)
	f.Dial().Expect("0", "DBSIZE")
}

func TestRestoreOneShardAfterMoves(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 0)
	writeKeys(f.Cluster)
	f.DialDatabase(3).Expect("+OK", "SET", "key", "old")
	backup := f.backUp("1")
	f.MustRun("move", "--db", "3", "--to", "2")
	f.MustRun("move", "--db", "4", "--to", "1")
	f.DialDatabase(3).Expect("+OK", "SET", "key", "new")

	f.wipe("1")
	harness.Must(t, os.Rename(backup, f.ShardDir("1")))
	f.Shards["1"].Restart()
	expectKeys(f.Server)
	f.DialDatabase(3).Expect(`"new"`, "GET", "key")
	f.DialDatabase(4).Expect("1", "INCR", "count")
	harness.ExpectIn(t, f.Shards["1"].Output(), `start empty" shard=1 slots="database 4"`, `not restored" shard=1 slots="database 3"`)
	f.CrashShard("1")
	f.DialDatabase(4).Expect("2", "INCR", "count")
}

func TestRestoreBackupOfAnotherNode(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 1)
	f.Dial().Expect("1", "INCR", "count")
	backup := f.backUp("1")
	f.Dial().Expect("2", "INCR", "count")
	f.wipe("1a")
	f.Shards["1"].Kill()
	harness.Must(t, os.Rename(backup, f.ShardDir("1a")))
	f.MustRun("failover", "1", "--to", "1a", "--accept-data-loss")
	f.Shards["1a"].Restart()
	f.Shards["1"].Restart() // its later write must not come back
	f.AwaitInSync(1)
	f.MustRun("failover", "1")
	f.Dial().Expect(`"1"`, "GET", "count")
}

func TestRecoverSelectsTheLatestNode(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	f.Shards["1"].Kill() // it misses the writes
	f.MustRun("failover", "2")
	writeKeys(f.Cluster)
	f.Control.Kill()
	harness.Must(t, os.RemoveAll(f.Dir))
	f.Control.Restart()
	f.Shards["1a"].Restart() // shard 1 has no serving primary, and shard 2 has one
	f.Shards["1"].Restart()
	harness.WaitUntil(t, "the map to be rebuilt", func() bool {
		if !strings.Contains(f.Shards["1a"].Output(), "init --recover") || !strings.Contains(f.Shards["1"].Output(), "init --recover") {
			return false
		}
		output, _ := f.Run("init", "--recover")
		return strings.Contains(output, "Rebuilt")
	})
	f.AwaitInSync(1)
	expectPrimary(t, f.Cluster, "1", "1a")
	expectKeys(f.Server)
	f.Shards["1a"].Kill()
	f.Shards["2a"].Kill()
	expectKeys(f.Server)
}

func TestClientsCountReplicas(t *testing.T) {
	t.Parallel()
	for durability, expected := range map[string]string{"always": "[1, 1]", "everysec": "[1, 1]", "none": "-ERR WAITAOF cannot"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			f := startFixture(t, 2, 1, "SLUICE_DURABILITY="+durability)
			client := f.DialDatabase(1)
			client.Expect("+OK", "SET", "key", "value")
			client.Expect("1", "WAIT", "1", "0")
			client.Expect("1", "WAIT", "2", "10")
			harness.ExpectIn(t, client.Do("WAITAOF", "1", "1", "0").String(), expected)
			harness.ExpectIn(t, client.Do("INFO", "replication").Text, "connected_slaves:1\r\nslave0:ip=127.0.0.1,port=")
			harness.ExpectIn(t, client.Do("ROLE").String(), `["master", `, `[["127.0.0.1", "`)

			_, replicaID := f.awaitNodes("1")
			f.Shards[replicaID].Kill()
			client.Expect("+OK", "SET", "key", "value")
			client.Expect("0", "WAIT", "1", "10")
			f.DialDatabase(2).Expect("1", "WAIT", "1", "0")
			harness.ExpectIn(t, client.Do("INFO", "replication").Text, "connected_slaves:0")
			client.Send("WAIT", "1", "0")
			f.Shards[replicaID].Restart()
			client.ExpectReply("1")
		})
	}
}
