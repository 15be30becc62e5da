//go:build external

package crash

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

// startOnSmallDisk runs shard 1 on a tmpfs of 64 MiB in a mount namespace of its
// own. It returns the path at which other processes reach that tmpfs.
func startOnSmallDisk(t *testing.T) (c *harness.Cluster, shard *harness.Process, disk string) {
	c, disk = harness.NewCluster(t), t.TempDir()
	c.StartControl()
	shard = harness.Start(t, c.Env, "unshare", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@"`, disk,
		harness.Binary(t, "shardd"), "--dir", c.Dir, "--id", "1", "--listen", harness.FreeAddr(t), "--data", disk+"/data")
	shard.Await("the shard has joined", func() bool {
		status, _ := c.TryStatus()
		return status.Shard("1").PID == shard.PID()
	})
	c.Init()
	return c, shard, fmt.Sprintf("/proc/%d/root%s", shard.PID(), disk)
}

func fillDisk(t *testing.T, path string) {
	if err := os.WriteFile(path, make([]byte, 64<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
}

func expectDiskFullError(t *testing.T, reply harness.Reply) {
	t.Helper()
	if !reply.IsError() || !strings.Contains(reply.String(), "MISCONF") {
		t.Fatalf("got %.100s, expected a MISCONF error", reply)
	}
}

func TestDiskFilledByAnotherProgram(t *testing.T) {
	t.Parallel()
	c, shard, disk := startOnSmallDisk(t)
	client := c.Dial()
	client.Expect("2", "RPUSH", "jobs", "a", "b")
	large := strings.Repeat("x", 12<<20)
	client.Expect("1", "RPUSH", "large", large)

	fillDisk(t, disk+"/filler")
	shard.Await("writes are refused", func() bool { return client.Do("SET", "probe", "x").IsError() })
	expectDiskFullError(t, client.Do("RPUSH", "jobs", "refused"))
	client.Expect(`["jobs", "a"]`, "BLPOP", "jobs", "0")

	// The journal keeps this reply, which is larger than its reserve.
	client.Send("BLPOP", "large", "0")
	shard.Await("the journal waits", func() bool { return strings.Contains(shard.Output(), "replies wait") })
	harness.Must(t, os.Remove(disk+"/filler"))
	if !strings.Contains(client.Receive().String(), large[:100]) {
		t.Fatal("the large job was not delivered")
	}
	shard.Await("writes are accepted", func() bool { return !client.Do("RPUSH", "jobs", "c").IsError() })
	client.Expect(`["b", "c"]`, "LRANGE", "jobs", "0", "-1")
}

func TestDiskFilledByProducers(t *testing.T) {
	t.Parallel()
	c, shard, _ := startOnSmallDisk(t)
	client, job := c.Dial(), strings.Repeat("x", 16<<10)
	expectDiskFullError(t, client.Do("SET", "oversized", strings.Repeat("x", 70<<20)))
	jobCount := 0
	for ; !client.Do("RPUSH", "jobs", job).IsError(); jobCount++ {
	}
	client.Expect(strconv.Itoa(jobCount), "LLEN", "jobs")
	client.Expect("1", "DEL", "jobs")
	shard.Await("a snapshot has freed the space", func() bool { return !client.Do("SET", "large", strings.Repeat("x", 30<<20)).IsError() })
}
