package replicas

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/link"
)

// writeKeys gives both shards of a new cluster a key, which expectKeys checks.
func writeKeys(c *harness.Cluster) {
	c.DialDatabase(1).Expect("+OK", "SET", "key", "first")
	c.DialDatabase(2).Expect("+OK", "SET", "key", "second")
}

func expectKeys(s *harness.Server) {
	s.DialDatabase(1).Expect(`"first"`, "GET", "key")
	s.DialDatabase(2).Expect(`"second"`, "GET", "key")
}

func stopCleanly(t *testing.T, c *harness.Cluster) {
	t.Helper()
	if code := c.Stop(); code != 0 {
		t.Fatalf("sluice up exited with %d", code)
	}
}

func TestUpGrowsKeepsAndShrinksReplicas(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "SLUICE_MAX_MEMORY=600mb").Up()
	writeKeys(c)
	harness.ExpectIn(t, c.MustRun("status"), "no spare copy of shards 1,2")
	stopCleanly(t, c)

	status := c.Up("--replicas", "2").AwaitInSync(2)
	for _, addr := range []string{status.Shards[0].Addr, status.Shards[1].Replicas[1].Addr} {
		var stats link.ShardStats
		harness.Must(t, json.Unmarshal([]byte(harness.Dial(t, addr).Do("SLUICE", "STATS").Text), &stats))
		if stats.MaxMemory != 100<<20 {
			t.Errorf("node %s may use %d bytes, expected a sixth of 600mb", stats.Replication.Node, stats.MaxMemory)
		}
	}
	harness.ExpectIn(t, c.MustRun("status"), "all nodes of shards 1,2 share a host", "2-r2", "streaming")
	harness.ExpectIn(t, c.MustRun("top", "--interval", "10ms"), "IN SYNC", "2/2")
	c.MustRun("failover", "1", "--to", "1-r2")
	c.AwaitInSync(2)
	stopCleanly(t, c)

	expectKeys(c.Up().Server)
	c.AwaitInSync(2)
	stopCleanly(t, c)

	c.Up("--replicas", "0").AwaitInSync(0)
	expectPrimary(t, c, "1", "1")
	expectKeys(c.Server)
	harness.WaitUntil(t, "the replicas' directories to be deleted", func() bool {
		paths, _ := filepath.Glob(filepath.Join(c.Dir, "shard-*-r*"))
		return len(paths) == 0
	})
}

func TestUpStopsWithEveryNodeInSync(t *testing.T) {
	t.Parallel()
	c := newCluster(t).Up("--replicas", "1", "--failover-timeout", "20s")
	writeKeys(c)
	before := len(c.Output())
	stopCleanly(t, c)
	if output := c.Output()[before:]; strings.Contains(output, "primary now") || strings.Contains(output, "in sync has changed") {
		t.Fatalf("roles changed during the stop:\n%s", output)
	}
	// Either node's directory is enough.
	harness.Must(t, os.RemoveAll(filepath.Join(c.Dir, "shard-1")))
	expectKeys(c.Up().Server)
	expectPrimary(t, c, "1", "1-r1")
	expectPrimary(t, c, "2", "2")
}

func TestUpChangesShardsWithReplicas(t *testing.T) {
	t.Parallel()
	c := newCluster(t).Up("--replicas", "1", "--shards", "1")
	writeKeys(c)
	stopCleanly(t, c)
	c.Up("--shards", "2").AwaitOutput("Moved")
	c.AwaitInSync(1)
	c.MustRun("drain", "1")
	c.AwaitOutput("shard-1-r1")
	if shards := c.AwaitInSync(1).Shards; len(shards) != 1 || shards[0].ID != "2" {
		t.Fatalf("the cluster has %+v, expected only shard 2", shards)
	}
	c.CrashShard("2")
	expectKeys(c.Server)
}

func TestBackupWithReplicas(t *testing.T) {
	t.Parallel()
	c, live, stopped := newCluster(t).Up("--replicas", "1"), newCluster(t), newCluster(t)
	c.MustRun("failover", "1")
	c.AwaitInSync(1)
	writeKeys(c)
	c.MustRun("backup", "--to", live.Dir)
	stopCleanly(t, c)
	c.MustRun("backup", "--to", stopped.Dir)
	for _, restored := range []*harness.Cluster{live, stopped} {
		restored.Up().AwaitInSync(1)
		restored.MustRun("failover", "1")
		expectKeys(restored.Server)
	}
}
