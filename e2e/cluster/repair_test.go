package cluster

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestUpRebuildsADamagedEtcd(t *testing.T) {
	t.Parallel()
	overwrite := func(content []byte) []byte { return bytes.Repeat([]byte("x"), len(content)) }
	for name, c := range map[string]struct {
		pattern string
		damage  func([]byte) []byte
	}{
		"overwritten database": {"snap/db", overwrite},
		"truncated database":   {"snap/db", func(content []byte) []byte { return content[:2*os.Getpagesize()] }},
		"overwritten log":      {"wal/*.wal", overwrite},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.Up(t, "--shards", "1")
			cluster.Dial().Expect("1", "RPUSH", "jobs", "kept")
			cluster.Stop()
			paths, err := filepath.Glob(filepath.Join(cluster.Dir, "etcd/member", c.pattern))
			harness.Must(t, err)
			content, err := os.ReadFile(paths[0])
			harness.Must(t, err)
			harness.Must(t, os.WriteFile(paths[0], c.damage(content), 0o600))
			cluster.Up().Dial().Expect("1", "LLEN", "jobs")
			harness.ExpectIn(t, cluster.Output(), "damaged")
		})
	}
}

func TestShrinkingAfterAnInterruptedGrowthFillsEveryShard(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1")
	c.Stop()
	// What `--shards 3` leaves if it is stopped before its first move.
	harness.Must(t, os.WriteFile(filepath.Join(c.Dir, "up.json"), []byte(`{"shards":["1","2","3"],"growing":true}`), 0o600))
	c.Up("--shards", "2")
	harness.WaitUntil(t, "two shards with slots", func() bool {
		status := c.Status()
		return len(status.Shards) == 2 && len(status.Shard("1").Slots) > 0 && len(status.Shard("2").Slots) > 0
	})
}

func TestBackupOfAClusterWithoutJournalsNamesTheCause(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1", "--durability", "none")
	if output, err := c.Run("backup", "--to", filepath.Join(harness.TempDir(t), "copy")); err == nil || !strings.Contains(output, "--durability none") {
		t.Fatalf("got %v: %s", err, output)
	}
}

func TestAProxyFollowsASecondRestoreOfOneBackup(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	saved := filepath.Join(harness.TempDir(t), "backup")
	c.Dial().Expect("1", "RPUSH", "jobs", "saved")
	shard := c.Shards["1"].Process
	shard.Stop()
	harness.Must(t, os.CopyFS(saved, os.DirFS(c.ShardDir("1"))))
	for range 2 {
		shard.Kill()
		c.Control.Kill()
		removeEtcdData(t, c)
		harness.Must(t, os.RemoveAll(c.ShardDir("1")))
		harness.Must(t, os.CopyFS(c.ShardDir("1"), os.DirFS(saved)))
		c.StartControl()
		shard = harness.Start(t, nil, harness.Binary(t, "shardd"), "--id", "1", "--dir", c.Dir, "--data", c.ShardDir("1"), "--listen", harness.FreeAddr(t))
		shard.Await("the shard is announced", func() bool { return strings.Contains(shard.Output(), "etcd holds no slot map") })
		c.MustRun("init", "--recover")
		c.Dial().Expect("2", "RPUSH", "jobs", "later")
	}
}
