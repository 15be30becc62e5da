//go:build external

package frameworks

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/e2e/harness"
)

const (
	partitionPassword = "partition"
	hostProxyAddr     = "127.0.0.1:6379"
)

// startThreeMachines has the layout of the operations guide: each host runs a member of
// etcd, a shard, a replica of another host's shard and a proxy. The shards speak TLS.
// The cluster's Server is one more proxy, outside the hosts.
func startThreeMachines(t *testing.T) (*harness.Cluster, []*host) {
	hosts, dir := startHosts(t, 3), harness.TempDir(t)
	var members, endpoints, names []string
	for _, h := range hosts {
		members = append(members, fmt.Sprintf("%s=http://%[1]s:2380", h.ip))
		endpoints, names = append(endpoints, "http://"+h.ip+":2379"), append(names, "IP:"+h.ip)
	}
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	runCommandLines(t, "openssl", "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shards -keyout "+key+" -out "+cert+
		" -addext subjectAltName="+strings.Join(names, ","))
	c := harness.NewClusterWithTimeout(t, "50s", "SLUICE_ETCD="+strings.Join(endpoints, ","), "SLUICE_PASSWORD="+partitionPassword,
		"SLUICE_SHARD_CA="+cert, "SHARDD_TLS_CERT="+cert, "SHARDD_TLS_KEY="+key)
	for i, h := range hosts {
		peerURL := "http://" + h.ip + ":2380"
		h.start(nil, "etcd", "--name", h.ip, "--data-dir", filepath.Join(dir, h.ip), "--log-level", "error",
			"--listen-client-urls", endpoints[i], "--advertise-client-urls", endpoints[i],
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", strings.Join(members, ","))
		shardd := harness.Binary(t, "shardd")
		h.start(c.Env, shardd, "--dir", dir, "--listen", h.ip, "--id", strconv.Itoa(i+1))
		h.start(c.Env, shardd, "--dir", dir, "--listen", h.ip, "--id", strconv.Itoa(i+4), "--replica-of", strconv.Itoa((i+1)%3+1))
		h.start(c.Env, harness.Binary(t, "sluice"), "proxy", "--listen", hostProxyAddr)
	}
	harness.WaitUntil(t, "the shards to join", func() bool { return len(c.AwaitInSync(1).Shards) == len(hosts) })
	c.Init()
	return c, hosts
}

func logIn(client *harness.Client, db int) *harness.Client {
	client.Expect("+OK", "AUTH", partitionPassword)
	client.Expect("+OK", "SELECT", strconv.Itoa(db))
	return client
}

func TestLibrariesThroughPartitions(t *testing.T) {
	if !enterPrivateNetwork(t) {
		return
	}
	c, hosts := startThreeMachines(t)
	// On a busy machine an election in etcd can outlast Sidekiq's own 3 s.
	env := []string{"PASSWORD=" + partitionPassword, "READ_TIMEOUT=50"}
	var drivers []*harness.Process
	for i, script := range []string{"sidekiq/steady.rb", "celery/steady.py", "bullmq/steady.js"} {
		drivers = append(drivers, Start(t, "frameworks/"+script, Target{Addr: c.Addr, DB: i + 1}, env...))
	}
	awaitProgress := func() {
		for _, driver := range drivers {
			countJobPairs := func() int { return strings.Count(driver.Output(), "..") } // a library's log has single dots
			before := countJobPairs()
			driver.Await("more jobs have run", func() bool { return countJobPairs() > before+5 })
		}
	}
	for _, directions := range [][]string{{"from", "to"}, {"from"}, {"to"}} {
		for i, h := range hosts {
			// Database n is on shard n, whose first node is on this host.
			shardID, value := strconv.Itoa(i+1), strings.Join(directions, " and ")
			c.AwaitInSync(1)
			harness.WaitUntil(t, "the hand-over", func() bool { // the end of the last cut can still cause a failover
				_, err := c.Run("failover", shardID, "--to", shardID)
				return err == nil
			})
			c.AwaitInSync(1)
			awaitProgress()
			outside, inside := logIn(c.Dial(), i+1), logIn(h.dial(hostProxyAddr), i+1)
			inside.Expect("+OK", "SET", "probe", "stale")

			heal := h.cut(directions)
			start := time.Now()
			outside.Expect("+OK", "SET", "probe", value)
			t.Logf("without packets %s host %s, a write took %v", value, shardID, time.Since(start).Round(time.Millisecond))
			inside.Send("GET", "probe") // it reaches the deposed primary
			awaitProgress()
			heal()
			inside.ExpectReply(strconv.Quote(value))
		}
	}
	for _, driver := range drivers {
		driver.Signal(syscall.SIGINT)
		Succeed(t, driver)
	}
}
