package cluster

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
	"sluice/router/slot"
)

// expectRefusal runs a subcommand that must fail with one line.
func expectRefusal(t *testing.T, c *harness.Cluster, says, subcommand string, args ...string) {
	t.Helper()
	if out, err := c.Run(subcommand, args...); err == nil || !strings.Contains(out, says) || strings.Count(out, "\n") != 1 {
		t.Errorf("sluice %s %s: got %q (%v), want one line with %q", subcommand, args, out, err, says)
	}
}

func removeEtcdData(t *testing.T, c *harness.Cluster) {
	t.Helper()
	if err := os.RemoveAll(filepath.Join(c.Dir, "etcd")); err != nil {
		t.Fatal(err)
	}
}

// layout returns where the slots are, without what a restart changes.
func layout(c *harness.Cluster) map[string][2]any {
	slots := map[string][2]any{}
	for _, shard := range c.Status().Shards {
		slots[shard.ID] = [2]any{shard.Slots, shard.DBs}
	}
	return slots
}

// awaitEven waits until the cluster has n shards, each with about its share of slots.
func awaitEven(t *testing.T, c *harness.Cluster, n int) {
	t.Helper()
	harness.WaitUntil(t, "an even cluster", func() bool {
		status := c.Status()
		for _, shard := range status.Shards {
			slots := len(shard.DBs)
			for _, r := range shard.Slots {
				slots += r[1] - r[0] + 1
			}
			if slots < slot.Count/n*9/10 {
				return false
			}
		}
		return len(status.Shards) == n && len(status.Moves) == 0
	})
}

func TestUpGrowsAndShrinks(t *testing.T) {
	t.Parallel()
	const keys = 1000
	c := harness.Up(t)
	for db := range 4 {
		fillKeys(onDatabase(c.Server, db), keys)
	}
	for _, step := range []struct {
		flags  []string
		shards int
	}{{[]string{"--shards=4"}, 4}, {nil, 4}, {[]string{"--shards=1"}, 1}, {nil, 1}, {[]string{"--shards=3"}, 3}} {
		if code := c.Stop(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		c.Up(step.flags...)
		awaitEven(t, c, step.shards)
		for db := range 4 {
			checkKeys(t, onDatabase(c.Server, db), keys)
		}
	}
}

func TestRebalanceAndDrain(t *testing.T) {
	t.Parallel()
	const keys = 1000
	c := harness.Up(t)
	client, waiter := c.Dial(), c.Dial()
	fillKeys(client, keys)
	waiter.Send("BLPOP", "jobs", "0")
	added := c.AddShard("extra")

	before := layout(c)
	if plan := c.MustRun("rebalance", "--dry-run"); strings.Count(plan, "to shard extra") != 2 || !reflect.DeepEqual(layout(c), before) {
		t.Errorf("the dry run said %q, and left %v", plan, layout(c))
	}
	c.MustRun("rebalance")
	awaitEven(t, c, 3)
	if again := c.MustRun("rebalance"); again != "The cluster is balanced.\n" {
		t.Errorf("a second rebalance said %q", again)
	}

	own := c.Status().Shard("2").PID
	c.MustRun("drain", "extra", "2")
	added.Stop()
	harness.WaitUntil(t, "`sluice up` to stop its drained shard", func() bool { return syscall.Kill(own, 0) != nil })
	awaitEven(t, c, 1)
	checkKeys(t, client, keys)
	client.Expect("1", "RPUSH", "jobs", "x")
	waiter.ExpectReply(`["jobs", "x"]`)
	expectRefusal(t, c, "add one first", "drain", "1")
}

func TestRebalanceWeighsMemory(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--durability=none")
	for _, db := range []int{1, 3} {
		onDatabase(c.Server, db).Expect("+OK", "SET", "big", strings.Repeat("x", 10<<20))
	}
	c.MustRun("rebalance")
	if status := c.Status(); status.Owner(1, "").ID == status.Owner(3, "").ID {
		t.Error("the two large databases are still on one shard")
	}
}

func TestMoveRefusals(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	c.Dial().Expect("+OK", "SET", "big", strings.Repeat("x", 2<<20))
	c.AddShard("loose", "--durability=everysec")
	c.AddShard("small", "--max-memory=1mb")
	c.AddShard("off").Stop()
	before := layout(c)
	for says, args := range map[string]string{
		"less durable":          "--slots 0-16383 --to loose",
		"has no room":           "--slots 0-16383 --to small",
		"is not running":        "--slots 0-16383 --to off",
		`no shard "9"`:          "--slots 1 --to 9",
		"within 0-16383":        "--slots 0-16384 --to small",
		"0 moves by --slots":    "--db 0 --to small",
		"and --to ID":           "--slots 1",
		`unexpected argument "`: "--slots 1 2 --to small",
	} {
		expectRefusal(t, c, says, "move", strings.Fields(args)...)
	}
	expectRefusal(t, c, "already has its slots", "init")
	expectRefusal(t, c, "nothing to recover", "init", "--recover")
	if !reflect.DeepEqual(layout(c), before) {
		t.Errorf("a refusal changed the map to %v", layout(c))
	}
	c.MustRun("drain", "off")
}

func TestRecoverALostMap(t *testing.T) {
	t.Parallel()
	const keys = 500
	c := harness.Separate(t, 2)
	client := c.Dial()
	fillKeys(client, keys)
	c.MustRun("move", "--slots", "100-9000", "--db", "1", "--to", "2")
	before := layout(c)

	c.Control.Kill()
	checkKeys(t, client, keys)
	c.Shards["2"].Kill()
	removeEtcdData(t, c)
	c.Control.Restart()
	c.Control.Await("etcd is back", func() bool { return strings.Count(c.Control.Output(), "serving") == 2 })
	expectRefusal(t, c, "--recover", "init")
	expectRefusal(t, c, "no running shard holds slots 100-16383", "init", "--recover")

	c.Shards["2"].Restart()
	c.MustRun("init", "--recover")
	if after := layout(c); !reflect.DeepEqual(after, before) {
		t.Errorf("the map was %v, and is %v", before, after)
	}
	moveAll(c, 1)
	checkKeys(t, client, keys)
}

func TestUpRestoresABackup(t *testing.T) {
	t.Parallel()
	const keys = 500
	c, restored := harness.Up(t, "--shards=3"), harness.NewCluster(t)
	fillKeys(c.Dial(), keys)
	c.MustRun("move", "--slots", "100-9000", "--to", "3")
	c.MustRun("backup", "--to", restored.Dir)
	expectRefusal(t, c, "not an empty directory", "backup", "--to", restored.Dir)

	if err := os.Remove(filepath.Join(restored.Dir, "up.json")); err != nil { // the shards' directories are enough
		t.Fatal(err)
	}
	restored.Up()
	checkKeys(t, restored.Dial(), keys)
	if got, want := layout(restored), layout(c); !reflect.DeepEqual(got, want) {
		t.Errorf("the map was %v, and is %v", want, got)
	}
}
