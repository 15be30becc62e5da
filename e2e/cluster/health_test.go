package cluster

import (
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func waitForMetric(t *testing.T, p *harness.Process, sample string) {
	t.Helper()
	p.Await("it reports "+sample, func() bool {
		_, page := fetch(t, p, "/metrics")
		return slices.Contains(strings.Split(page, "\n"), sample)
	})
}

func waitForReadiness(t *testing.T, p *harness.Process, expectedStatus int, expectedText string) {
	t.Helper()
	p.Await("/readyz says "+expectedText, func() bool {
		status, text := fetch(t, p, "/readyz")
		return status == expectedStatus && strings.Contains(text, expectedText)
	})
}

func TestProxyListensOnlyOnceItCanServe(t *testing.T) {
	t.Parallel()
	c, addr := harness.NewCluster(t, "SLUICE_PASSWORD=right"), harness.FreeAddr(t)
	file := writeSecret(t, "password", []byte("wrong"))
	proxy := harness.Start(t, nil, harness.Binary(t, "sluice"),
		"proxy", "--dir", c.Dir, "--listen", addr, "--metrics=0", "--password-file", file, "--shard-timeout=200ms")
	expectClosedPort := func(reason string) {
		t.Helper()
		waitForReadiness(t, proxy, http.StatusServiceUnavailable, reason)
		if status, _ := fetch(t, proxy, "/healthz"); status != http.StatusOK || harness.Listening(addr) {
			t.Fatalf("%s: /healthz gave %d, or the port is open", reason, status)
		}
	}
	expectClosedPort("waiting for etcd")
	c.StartControl()
	shard := c.AddShard("1")
	expectClosedPort("waiting for the slots")
	c.MustRun("init")
	proxy.AwaitOutput("a shard is absent")
	expectClosedPort("no shard is reachable")
	for line := range strings.Lines(proxy.Output()) {
		if strings.Contains(line, "shard=1") && !strings.Contains(line, "the passwords differ") {
			t.Errorf("the log names another cause: %s", line)
		}
	}

	writeFile(t, file, "right")
	sendReload(proxy, reloadedMessage, 1)
	waitForReadiness(t, proxy, http.StatusOK, "ok")
	harness.Dial(t, addr).Expect("+OK", "AUTH", "right")
	shard.Kill()
	waitForReadiness(t, proxy, http.StatusServiceUnavailable, "no shard is reachable")
	shard.Restart()
	waitForReadiness(t, proxy, http.StatusOK, "ok")
}

func TestPassedSocketIsRefusedUntilTheProxyCanServe(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	harness.Must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	harness.Must(t, err)
	defer socket.Close()
	proxy := harness.Command(nil, harness.Binary(t, "sluice"), "proxy", "--dir", c.Dir, "--listen=fd:3", "--shard-timeout=200ms")
	proxy.ExtraFiles = []*os.File{socket}
	harness.Must(t, proxy.Start())
	defer func() { _, _ = proxy.Process.Kill(), proxy.Wait() }()

	client := harness.Dial(t, listener.Addr().String())
	harness.ExpectIn(t, client.Receive().String(), "-LOADING")
	client.ExpectClosed()
	c.Up("--shards=1")
	harness.WaitUntil(t, "the proxy to serve", func() bool {
		reply, _ := harness.Dial(t, listener.Addr().String()).TryDo("SET", "k", "v")
		return reply.Text == "OK"
	})
}

func TestMetricsWhileEtcdIsDown(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	proxy := c.AddProxy("--metrics=0", "--shard-metrics")
	waitForMetric(t, proxy.Process, "sluice_etcd_up 1")
	c.Control.Kill()
	_, page := fetch(t, proxy.Process, "/metrics")
	harness.ExpectIn(t, page, "\nsluice_etcd_up 0\n", `sluice_shard_up{shard="1"} 1`)
	waitForReadiness(t, proxy.Process, http.StatusOK, "ok")
}

func TestMetricsCountRestartsAndFailures(t *testing.T) {
	t.Parallel()
	pair := newCertificate(t)
	c := harness.Up(t, "--metrics=0", "--tls-cert", pair.cert, "--tls-key", pair.key)
	for _, lingerSeconds := range []int{-1, 0} { // a check may end with FIN or RST
		check := c.Dial().Conn.(*net.TCPConn)
		harness.Must(t, check.SetLinger(lingerSeconds))
		check.Close()
	}
	c.CrashShard("2")
	client := harness.NewClient(t, pair.dial(t, c.Addr))
	for _, command := range []string{"SELECT 5000", "GET", "NOSUCH", "SET a v", "INCR a"} {
		client.Do(strings.Fields(command)...)
	}
	_, page := fetch(t, c.Process, "/metrics")
	harness.ExpectIn(t, page, `sluice_restarts_total{process="shard 2"} 1`, `sluice_restarts_total{process="shard 1"} 0`,
		`sluice_proxy_commands_failed_total{command="select"} 1`, `sluice_proxy_commands_rejected_total{command="get"} 1`,
		`sluice_proxy_commands_rejected_total{command="unknown"} 1`, "\nsluice_proxy_rejected_connections_total 0\n",
		`sluice_shard_commands_failed_total{command="incr",shard="`+c.Status().Owner(0, "a").ID+`"} 1`)
	if strings.Contains(c.Output(), "TLS handshake") {
		t.Errorf("a TCP check was logged:\n%s", c.Output())
	}
	c.Dial().Send("PING")
	waitForMetric(t, c.Process, "sluice_proxy_rejected_connections_total 1")
}

func TestMetricsShowRolesAndSpareCopies(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1, "--metrics=0", "--failover-timeout=30s")
	replica := c.AddShard("2", "--metrics=0", "--failover-timeout=30s", "--replica-of=1")
	waitForMetric(t, c.Shards["1"].Process, `sluice_shard_replicas_in_sync{shard="1"} 1`)
	waitForMetric(t, c.Shards["1"].Process, `sluice_replica_lag_batches{node="2",shard="1"} 0`)
	waitForMetric(t, replica.Process, `sluice_node_primary{node="2",shard="1"} 0`)
	c.Shards["1"].Kill()
	waitForMetric(t, replica.Process, `sluice_node_primary{node="2",shard="1"} 1`)
	waitForMetric(t, replica.Process, `sluice_shard_replicas_in_sync{shard="1"} 0`)
	waitForMetric(t, replica.Process, `sluice_replica_in_sync{node="1",shard="1"} 0`)
}

func TestSlowlogNamesTheClient(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	reader := c.AddProxy().Dial()
	fill := "for i = 1, 100000 do redis.call('SET', '{k}' .. i, i) end"
	reader.Expect("nil", "EVAL", fill, "1", "{k}")
	for name, command := range map[string][]string{
		"script": {"EVAL", "for i = 1, 1e7 do end", "0"}, "scanner": {"KEYS", "*" + strings.Repeat("[^x]*", 5) + "x"},
	} {
		client := c.Dial()
		client.Expect("+OK", "CLIENT", "SETNAME", name)
		reader.Expect("+OK", "SLOWLOG", "RESET")
		client.Do(command...)
		expected := `"` + client.LocalAddr().String() + `", "` + name + `"]`
		harness.ExpectIn(t, reader.Do("SLOWLOG", "GET").String(), expected)
		client.Close()
		harness.WaitUntil(t, "the client to leave", func() bool { return !strings.Contains(reader.Do("CLIENT", "LIST").Text, "name="+name) })
		harness.ExpectIn(t, reader.Do("SLOWLOG", "GET").String(), expected)
	}
}
