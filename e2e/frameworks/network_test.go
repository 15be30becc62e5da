//go:build external

package frameworks

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
)

// enterPrivateNetwork runs the test again in new user and network namespaces, so that it needs
// no privileges and cannot touch the machine's network. It returns true in that process.
func enterPrivateNetwork(t *testing.T) bool {
	const marker = "IN_PRIVATE_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	for _, language := range []string{"node", "python", "ruby"} {
		output(t, "./install", language) // it may need the network
	}
	env := []string{marker + "=1", "SLUICE_BIN=" + filepath.Dir(harness.Binary(t, "sluice"))}
	cmd := harness.Command(env, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET
	cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	log, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skipf("cannot create namespaces: %v", err)
	}
	if t.Logf("%s", log); err != nil {
		t.Fatal(err)
	}
	return false
}

// A host is a network namespace. The test's own routes between the hosts.
type host struct {
	t         *testing.T
	ip        string
	namespace string // its path
}

func runCommandLines(t *testing.T, prefix string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		args := strings.Fields(prefix + " " + line)
		harness.Output(t, harness.Command(nil, args[0], args[1:]...))
	}
}

func startHosts(t *testing.T, count int) (hosts []*host) {
	harness.Must(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	// The rules of a cut come before local delivery, so that they apply to the test's own traffic too.
	runCommandLines(t, "ip", "link set lo up", "rule add pref 100 lookup local", "rule del pref 0")
	for n := 1; n <= count; n++ {
		holder := harness.Command(nil, "sleep", "infinity")
		holder.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		harness.Must(t, holder.Start())
		t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
		pid, device, subnet := strconv.Itoa(holder.Process.Pid), fmt.Sprintf("host%d", n), fmt.Sprintf("10.0.%d.", n)
		h := &host{t, subnet + "2", "/proc/" + pid + "/ns/net"}
		runCommandLines(t, "ip", "link add name "+device+" type veth peer name eth0 netns "+pid,
			"address add "+subnet+"1/24 dev "+device, "link set "+device+" up")
		runCommandLines(t, "nsenter --net="+h.namespace+" ip", "link set lo up",
			"address add "+h.ip+"/24 dev eth0", "link set eth0 up", "route add default via "+subnet+"1")
		hosts = append(hosts, h)
	}
	return hosts
}

func (h *host) start(env []string, program string, args ...string) *harness.Process {
	p := harness.Start(h.t, env, "nsenter", append([]string{"--net=" + h.namespace, program}, args...)...)
	h.t.Cleanup(p.Kill) // a clean stop of etcd waits for its peers
	return p
}

// dial connects from within the host.
func (h *host) dial(addr string) *harness.Client {
	// The thread must return and live on: its end would kill the processes that it has started.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own, err := os.Open("/proc/thread-self/ns/net")
	harness.Must(h.t, err)
	defer own.Close()
	target, err := os.Open(h.namespace)
	harness.Must(h.t, err)
	defer target.Close()
	harness.Must(h.t, unix.Setns(int(target.Fd()), unix.CLONE_NEWNET))
	defer func() { harness.Must(h.t, unix.Setns(int(own.Fd()), unix.CLONE_NEWNET)) }()
	return harness.Dial(h.t, addr)
}

// cut drops the packets in the directions given, "from" the host or "to" it, until heal is called.
func (h *host) cut(directions []string) (heal func()) {
	changeRules := func(action string) {
		for _, direction := range directions {
			runCommandLines(h.t, "ip rule", action+" pref 10 "+direction+" "+h.ip+" blackhole")
		}
	}
	changeRules("add")
	return func() { changeRules("del") }
}
