package replicas

import (
	"os"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const (
	servesWithoutEtcd = "serves the slots that its data directory records"
	waitsForEtcd      = "waiting for etcd"
)

// awaitSoleNodeRecord waits until a node has recorded whether it is alone, which it does after it begins to serve.
func (f *fixture) awaitSoleNodeRecord(id string, expected bool) {
	f.t.Helper()
	harness.WaitUntil(f.t, "the record of node "+id, func() bool {
		_, err := os.Stat(f.ShardDir(id) + "/sole-node")
		return (err == nil) == expected
	})
}

func TestOnlyNodeRestartsWithoutEtcd(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 0)
	f.MustRun("move", "--db", "3", "--to", "2")
	writeKeys(f.Cluster)
	waiter, client := f.DialDatabase(1), f.DialDatabase(1)
	waiter.Send("BLPOP", "jobs", "0")
	client.AwaitBlocked(1)
	f.awaitSoleNodeRecord("1", true)
	f.Control.Kill()
	for _, expected := range []string{"1", "2"} {
		f.Shards["1"].Restart()
		client.Expect(expected, "INCR", "count")
	}
	harness.ExpectIn(t, f.Shards["1"].Output(), servesWithoutEtcd)
	client.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply(`["jobs", "job"]`)

	// It joins without a restart, and is then like any other primary.
	f.Control.Restart()
	f.Shards["1"].AwaitOutput("etcd has answered")
	f.AddShard("1a", "--replica-of", "1")
	harness.WaitUntil(t, "the replica to be in sync", func() bool { return f.Status().Node("1a").InSync })
	f.Shards["1"].Kill()
	client.Expect("3", "INCR", "count")
	expectKeys(f.Server)
}

func TestShardWithoutEtcdAnswersForAllItsSlots(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 1, 0)
	client := f.Dial()
	client.Expect("+OK", "SET", "key", "value")
	f.awaitSoleNodeRecord("1", true)
	f.Control.Kill()
	f.Shards["1"].Restart()
	client.Expect(`["key"]`, "KEYS", "*")
	harness.ExpectIn(t, client.Do("INFO").Text, "db0:keys=1")
}

func TestOtherNodesWaitForEtcd(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 0)
	writeKeys(f.Cluster)
	f.awaitSoleNodeRecord("1", true)
	f.AddShard("1a", "--replica-of", "1")
	f.awaitSoleNodeRecord("1", false)
	f.awaitSoleNodeRecord("2", true)
	backup := f.backUp("2")
	f.Control.Kill()
	f.wipe("2")
	harness.Must(t, os.Rename(backup, f.ShardDir("2")))
	for _, id := range []string{"1", "2"} {
		f.Shards[id].Restart()
	}
	for _, id := range []string{"1", "2"} {
		f.Shards[id].AwaitOutput(waitsForEtcd) // which takes longer than a start without it
		f.awaitSoleNodeRecord(id, false)
		if output := f.Shards[id].Output(); strings.Contains(output, servesWithoutEtcd) {
			t.Errorf("node %s has served without etcd:\n%s", id, output)
		}
	}
	f.Control.Restart()
	expectKeys(f.Server)
}
