//go:build external

package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

// mountSmallDisk returns the path of a tmpfs of 64 MiB, which a process holds in its own mount namespace.
func mountSmallDisk(t *testing.T) string {
	directory := harness.TempDir(t)
	holder := harness.Start(t, nil, "unshare", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec sleep 600`, directory)
	holder.AwaitOutput("mounted")
	return fmt.Sprintf("/proc/%d/root%s", holder.PID(), directory)
}

func TestUpSurvivesAFullDisk(t *testing.T) {
	t.Parallel()
	c, disk := harness.NewCluster(t), mountSmallDisk(t)
	c.Dir = filepath.Join(disk, "data")
	c.Up().DialDatabase(1).Expect("3", "RPUSH", "jobs", "a", "b", "c")
	c.Stop()
	fillDisk(t, disk+"/filler")
	client := c.Up().DialDatabase(1) // on etcd's reserve
	client.Expect(`"a"`, "LPOP", "jobs")

	shardPID, etcdPID := c.Status().Shard("2").PID, findEtcdPID(t, c)
	harness.Must(t, os.Rename(filepath.Join(c.Dir, "etcd.reserve"), disk+"/used"))
	fillDisk(t, disk+"/rest")
	harness.Must(t, syscall.Kill(shardPID, syscall.SIGKILL))
	c.AwaitOutput("its disk is full")
	harness.Must(t, syscall.Kill(etcdPID, syscall.SIGKILL))
	c.AwaitOutput("etcd needs 512 KiB to start")
	client.Expect(`"b"`, "LPOP", "jobs")

	harness.Must(t, os.Remove(disk+"/filler"))
	c.AwaitServing()
	c.Await("writes are accepted", func() bool { return !client.Do("RPUSH", "jobs", "d").IsError() })
	client.Expect(`["c", "d"]`, "LRANGE", "jobs", "0", "-1")
	if strings.Contains(c.Output(), "damaged") {
		t.Errorf("a full disk was taken for damage:\n%s", c.Output())
	}
}

// findEtcdPID returns the process that listens on the cluster's etcd socket.
func findEtcdPID(t *testing.T, c *harness.Cluster) int {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	harness.Must(t, err)
	defer syscall.Close(fd)
	harness.Must(t, syscall.Connect(fd, &syscall.SockaddrUnix{Name: filepath.Join(c.Dir, "etcd.sock")}))
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	harness.Must(t, err)
	return int(peer.Pid)
}
