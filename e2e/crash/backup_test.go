package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

func TestBackupOfARunningCluster(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	for db := range 4 {
		churn(c.Dial(), 1, db+1)
	}
	want := workload.TakeDump(t, c.Addr, 1, 2, 3, 4)
	restored, pushed := harness.NewCluster(t), 0
	workload.HandOff(t, workload.Target{Addrs: []string{c.Addr}, Faults: 1, Fault: func(int) {
		pushed = c.Dial().Do("GET", workload.Keys[0]+":count").Int()
		c.MustRun("backup", "--to", restored.Dir)
	}}, workload.Multi, 2000, 8)
	c.Stop()

	restored.Up()
	want.Expect(t, workload.TakeDump(t, restored.Addr, 1, 2, 3, 4))
	if count := restored.Dial().Do("GET", workload.Keys[0]+":count").Int(); count < pushed || pushed == 0 {
		t.Fatalf("the backup holds %d pushes, and %d came before it", count, pushed)
	}
}

func backUpShard(t *testing.T, c *harness.Cluster, id, to string) {
	t.Helper()
	harness.Output(t, harness.Command(nil, harness.Binary(t, "shardd"), "backup", "--data", c.ShardDir(id), "--to", to))
}

func TestRestoreOneShardWhileTheClusterRuns(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	client, saved := c.Dial(), filepath.Join(t.TempDir(), "backup")
	client.Expect("1", "RPUSH", "jobs", "saved")
	backUpShard(t, c, "1", saved)
	for i := range 20 {
		client.Expect(fmt.Sprint(i+2), "RPUSH", "jobs", "too late")
	}
	c.Shards["1"].Kill()
	harness.Must(t, os.RemoveAll(c.ShardDir("1")))
	copyDirectory(t, saved, c.ShardDir("1"))
	c.Shards["1"].Restart()
	awaitServing(c.Server)
	client.Expect("2", "RPUSH", "jobs", "new")
	c.CrashShard("1")
	client.Expect(`["saved", "new"]`, "LRANGE", "jobs", "0", "-1")
}

func TestRestoreShardsOnNewMachines(t *testing.T) {
	t.Parallel()
	old, fresh := harness.Separate(t, 2), harness.NewCluster(t)
	old.MustRun("move", "--slots", "0-4095", "--to", "2")
	for db := range 3 {
		churn(old.Dial(), 2, db)
	}
	want := workload.TakeDump(t, old.Addr, 0, 1, 2)
	fresh.StartControl()
	for id := range old.Shards {
		backUpShard(t, old, id, fresh.ShardDir(id))
		startRestored(t, fresh, id)
	}
	fresh.MustRun("init", "--recover")
	want.Expect(t, workload.TakeDump(t, fresh.AddProxy().Addr, 0, 1, 2))
}

// startRestored starts a shard whose cluster has no map yet.
func startRestored(t *testing.T, c *harness.Cluster, id string) *harness.Process {
	t.Helper()
	addr := harness.FreeAddr(t)
	p := harness.Start(t, nil, harness.Binary(t, "shardd"), "--dir", c.Dir, "--id", id, "--listen", addr, "--data", c.ShardDir(id))
	p.Await("the shard asks for the map", func() bool { return strings.Contains(p.Output(), "init --recover") })
	return p
}
