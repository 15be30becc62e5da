package cluster

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"sluice/e2e/harness"
)

// A notifySocket stands in for systemd, and keeps what a service tells it.
type notifySocket struct {
	env []string

	mu    sync.Mutex
	heard []string
}

func newNotifySocket(t *testing.T) *notifySocket {
	path := filepath.Join(harness.TempDir(t), "notify")
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	s := &notifySocket{env: []string{"NOTIFY_SOCKET=" + path, "WATCHDOG_USEC=400000"}}
	go func() {
		for message := make([]byte, 256); ; {
			n, _, err := conn.ReadFrom(message)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.heard = append(s.heard, string(message[:n]))
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *notifySocket) count(state string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(strings.Join(s.heard, "\n"), state)
}

func TestReadinessAndWatchdog(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t)
	start := func(dir, program string, args ...string) (*harness.Process, *notifySocket) {
		systemd := newNotifySocket(t)
		return harness.Start(t, systemd.env, harness.Binary(t, program), append(args, "--dir", dir)...), systemd
	}
	awaitFed := func(p *harness.Process, systemd *notifySocket) {
		p.Await("the watchdog is fed", func() bool { return systemd.count("WATCHDOG=1") >= 2 })
		if systemd.count("READY=1") != 1 {
			t.Errorf("%s said it was ready %d times", p, systemd.count("READY=1"))
		}
	}
	// They start in the wrong order, and wait for each other.
	proxy, proxySystemd := start(c.Dir, "sluice", "proxy", "--listen=0")
	shard, shardSystemd := start(c.Dir, "shardd", "--id=1", "--listen=0")
	control, controlSystemd := start(c.Dir, "sluice", "control")
	up, upSystemd := start(harness.TempDir(t), "sluice", "up", "--listen=0")
	awaitFed(control, controlSystemd)
	awaitFed(shard, shardSystemd)
	if proxySystemd.count("READY=1") > 0 {
		t.Error("the proxy was ready before any slot was served")
	}
	c.MustRun("init")
	awaitFed(proxy, proxySystemd)
	awaitFed(up, upSystemd)

	for i, p := range []*harness.Process{up, proxy, shard, control} {
		systemd := []*notifySocket{upSystemd, proxySystemd, shardSystemd, controlSystemd}[i]
		if code := p.Stop(); code != 0 {
			t.Errorf("%s exited with %d", p, code)
		}
		harness.WaitUntil(t, "word of the stop", func() bool { return systemd.count("STOPPING=1") == 1 })
	}
}

func TestPassedSocketOutlivesTheProxy(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards=1")
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()

	for _, want := range []string{"1", "2", "3"} {
		client := harness.Dial(t, listener.Addr().String()) // while no proxy runs
		client.Send("INCR", "starts")
		proxy := harness.Command([]string{"LISTEN_FDS=1"}, "sh", "-c", `LISTEN_PID=$$ exec "$@"`, "sh", harness.Binary(t, "sluice"), "proxy", "--dir", c.Dir)
		proxy.ExtraFiles, proxy.Stderr = []*os.File{socket}, t.Output()
		if err := proxy.Start(); err != nil {
			t.Fatal(err)
		}
		got, err := client.TryReceive()
		_ = proxy.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		if stopErr := proxy.Wait(); got.String() != want || stopErr != nil {
			t.Fatalf("got %s (%v), and the proxy ended with %v", got, err, stopErr)
		}
	}
}

// fetch returns the status and body of a path on the first metrics port that a process has logged.
func fetch(t *testing.T, p *harness.Process, path string) (int, string) {
	t.Helper()
	var base string
	p.Await("metrics are served", func() bool {
		base = regexp.MustCompile(`http://[0-9.:]+`).FindString(p.Output())
		return base != ""
	})
	response, err := http.Get(base + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--metrics=0")
	client := onDatabase(c.Server, 1)
	client.Expect("nil[]", "BLPOP", "jobs", "0.001")
	client.Do("EVAL", "return redis.error_reply('\\255\"\\n')", "0")
	client.Expect("+OK", "SET", "k", "v")
	client.Send("BZPOPMIN", "delayed", "0")
	c.Dial().AwaitBlocked(1)
	c.Dial().Do("BLPOP", "a", "b", "0")
	moveAll(c, 0)
	harness.Dial(t, c.Status().Shard("2").Addr).AwaitBlocked(1)

	_, page := fetch(t, c.Process, "/metrics")
	for _, want := range []string{
		`sluice_shard_waits_total{outcome="timed_out",shard="1"} 1`, `sluice_shard_waits_total{outcome="moved",shard="1"} 1`,
		`sluice_shard_waiters{kind="zset",shard="2"} 1`, `sluice_shard_commands_total{command="set",shard="1"} 1`,
		`sluice_shard_keys{db="1",shard="2"} 1`, `sluice_proxy_crossslot_total 1`, `sluice_proxy_links_down{shard="2"} 0`,
	} {
		if !slices.Contains(strings.Split(page, "\n"), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("the metrics have problems: %v %v", problems, err)
	}
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/debug/pprof/": http.StatusNotFound} {
		if got, _ := fetch(t, c.Process, path); got != want {
			t.Errorf("%s gave %d, want %d", path, got, want)
		}
	}
}

func TestShardIsHealthyBeforeItIsReady(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t)
	shard := harness.Start(t, nil, harness.Binary(t, "shardd"), "--id=1", "--listen=0", "--metrics=0", "--pprof", "--dir", c.Dir)
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/debug/pprof/": http.StatusOK} {
		if got, _ := fetch(t, shard, path); got != want {
			t.Errorf("%s gave %d, want %d", path, got, want)
		}
	}
	c.StartControl()
	shard.Await("it is ready", func() bool { code, _ := fetch(t, shard, "/readyz"); return code == http.StatusOK })
	if _, page := fetch(t, shard, "/metrics"); !strings.Contains(page, `sluice_shard_up{shard="1"} 1`) {
		t.Errorf("the metrics are:\n%s", page)
	}
}

func TestProxyGetsReadyWithoutOneShard(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	c.Shards["2"].Kill()
	proxy := c.AddProxy("--shard-timeout=1s", "--metrics=0")
	proxy.Await("it is ready", func() bool { code, _ := fetch(t, proxy.Process, "/readyz"); return code == http.StatusOK })
	onDatabase(proxy, 1).Expect("+OK", "SET", "k", "v")
	if status := c.Status(); !status.Shard("1").Up || status.Shard("2").Up {
		t.Errorf("the status is %+v", status)
	}
}
