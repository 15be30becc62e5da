package outage

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
)

// findAbstractSocket returns the name of an abstract Unix socket that a process has bound.
func findAbstractSocket(t *testing.T, pid int) string {
	t.Helper()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	harness.Must(t, err)
	isOwned := map[string]bool{}
	for _, descriptor := range descriptors {
		if target, err := os.Readlink(descriptor); err == nil {
			isOwned[target] = true
		}
	}
	table, err := os.ReadFile("/proc/net/unix")
	harness.Must(t, err)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) == 8 && isOwned["socket:["+fields[6]+"]"] && fields[7][0] == '@' {
			return fields[7]
		}
	}
	t.Fatalf("process %d has no abstract socket", pid)
	return ""
}

// listenAsUser binds a Unix socket whose peers see uid as its owner. The raw system call changes only this thread.
func listenAsUser(t *testing.T, uid uintptr, name string) net.Listener {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	setEffectiveUID := func(uid uintptr) {
		const unchanged = ^uintptr(0)
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uid, unchanged); errno != 0 {
			t.Fatalf("setresuid(%d): %v", uid, errno)
		}
	}
	setEffectiveUID(uid)
	defer setEffectiveUID(0)
	listener, err := net.Listen("unix", name)
	harness.Must(t, err)
	return listener
}

func TestSocketOfAnotherUserGetsNoPassword(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("binding a socket as another user needs root")
	}
	t.Parallel()
	const password, nobody = "test password", 65534
	passwordFile := filepath.Join(t.TempDir(), "password")
	harness.Must(t, os.WriteFile(passwordFile, []byte(password), 0o600))
	c := harness.NewClusterWithTimeout(t, longTimeout, "SLUICE_PASSWORD_FILE="+passwordFile).Separate(1)
	client, shard := c.Dial(), c.Shards["1"]
	client.Expect("+OK", "AUTH", password)
	client.Expect("1", "RPUSH", "jobs", "job")

	name := findAbstractSocket(t, shard.PID())
	shard.Kill()
	listener := listenAsUser(t, nobody, name)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer listener.Close()
	readers.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			// Positive replies draw out the whole handshake. A failed write or deadline ends the read too.
			_, _ = io.WriteString(conn, "+OK\r\n+OK\r\n+OK\r\n")
			_ = conn.SetReadDeadline(time.Now().Add(time.Second))
			received, _ := io.ReadAll(conn)
			if conn.Close(); strings.Contains(string(received), password) {
				t.Errorf("the socket %s of user %d received the password", name, nobody)
				return
			}
		}
	})
	client.Expect("nil[]", "BLPOP", "other", "1") // meanwhile the proxy redials
	shard.Restart()
	client.Expect(`"job"`, "LPOP", "jobs")
}
