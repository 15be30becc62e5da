package cluster

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const testPassword = "open sesame"

func writeSecret(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(harness.TempDir(t), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A certificate for 127.0.0.1 is its own authority.
type certificate struct {
	cert, key string // paths
	client    *tls.Config
}

func (c certificate) dial(t *testing.T, addr string) *tls.Conn {
	t.Helper()
	conn, err := tls.Dial("tcp", addr, c.client)
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func newCertificate(t *testing.T) certificate {
	cert, key, client := harness.NewCertificate(t)
	return certificate{cert, key, client}
}

func TestPasswordGuardsEveryPort(t *testing.T) {
	t.Parallel()
	file := writeSecret(t, "password", []byte(testPassword+"\r\n"))
	c := harness.Up(t, "--password-file", file, "--log-level=debug")
	addrs := []string{c.Addr}
	for _, shard := range c.Status().Shards {
		addrs = append(addrs, shard.Addr)
	}
	for _, addr := range addrs {
		client := harness.Dial(t, addr)
		for _, command := range []string{"GET k", "PING", "INFO", "KEYS *", "SCRIPT KILL", "AUTH wrong", "HELLO 3 AUTH default wrong", "SET k v"} {
			if got := client.Do(strings.Fields(command)...).String(); !strings.HasPrefix(got, "-NOAUTH") && !strings.HasPrefix(got, "-WRONGPASS") {
				t.Errorf("%s answered %s with %s", addr, command, got)
			}
		}
		client.Expect("+OK", "AUTH", testPassword)
		client.Expect("+PONG", "PING")
	}

	client := c.Dial()
	client.Do("HELLO", "2", "AUTH", "default", testPassword)
	fillKeys(client, 100)
	moveAll(c, 0) // access to etcd is enough
	expectRefusal(t, c, "needs the cluster's password", "rebalance")
	c.MustRun("rebalance", "--password-file", file)
	checkKeys(t, client, 100)

	visible := c.Output() + c.MustRun("status", "--json")
	for _, pid := range append(children(c), c.PID()) {
		arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if err != nil {
			t.Fatal(err)
		}
		visible += string(arguments)
	}
	if strings.Contains(visible, "sesame") {
		t.Errorf("the password shows in %q", visible)
	}
}

func TestPasswordSources(t *testing.T) {
	t.Parallel()
	credentials := filepath.Dir(writeSecret(t, "password", []byte(testPassword+"\n")))
	for _, variable := range []string{"SLUICE_PASSWORD=" + testPassword, "CREDENTIALS_DIRECTORY=" + credentials} {
		client := harness.NewCluster(t, variable).Up("--shards=1").Dial()
		client.Expect("-NOAUTH Authentication required.", "GET", "k")
		client.Expect("+OK", "AUTH", testPassword)
		client.Expect("nil", "GET", "k")
	}
}

func TestTLSForClientsLinksAndMoves(t *testing.T) {
	t.Parallel()
	pair := newCertificate(t)
	c := harness.NewCluster(t, "SLUICE_SHARD_CA="+pair.cert).Up("--tls-cert", pair.cert, "--tls-key", pair.key)
	secure := func(addr string) *harness.Client { return harness.NewClient(t, pair.dial(t, addr)) }
	client, waiter := secure(c.Addr), secure(c.Addr)
	fillKeys(client, 500)
	waiter.Send("BLPOP", "jobs", "0")
	client.AwaitBlocked(1)
	moveAll(c, 0)
	moveAll(c, 1)
	checkKeys(t, client, 500)
	client.Expect("1", "RPUSH", "jobs", "x")
	waiter.ExpectReply(`["jobs", "x"]`)

	for _, addr := range []string{c.Addr, c.Status().Shard("1").Addr} {
		secure(addr).Expect("+PONG", "PING")
		if reply, err := harness.Dial(t, addr).TryDo("PING"); err == nil && !reply.IsError() {
			t.Errorf("%s answered %s without TLS", addr, reply)
		}
	}
	expectRefusal(t, c, "certificate", "rebalance", "--shard-ca", newCertificate(t).cert)
	expectRefusal(t, c, "give --shard-ca", "rebalance", "--shard-ca=")
}

func TestAJobThatATLSClientDidNotTakeGoesBack(t *testing.T) {
	t.Parallel()
	pair := newCertificate(t)
	c := harness.Up(t, "--durability", "none", "--tls-cert", pair.cert, "--tls-key", pair.key)
	producer, stuck := harness.NewClient(t, pair.dial(t, c.Addr)), pair.dial(t, c.Addr)
	harness.NewClient(t, stuck).Send("BLPOP", "jobs", "0")
	producer.AwaitBlocked(1)
	job := strings.Repeat("x", 32<<20) // more than the sockets hold
	producer.Expect("1", "RPUSH", "jobs", job)
	if _, err := stuck.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	_ = stuck.NetConn().Close()
	if got := producer.Do("BLMOVE", "jobs", "jobs", "LEFT", "LEFT", "0"); got.Text != job {
		t.Fatalf("got back %d bytes", len(got.Text))
	}
}
