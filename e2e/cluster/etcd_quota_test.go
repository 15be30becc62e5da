//go:build external

package cluster

import (
	"net/http"
	"testing"

	"sluice/e2e/harness"
)

func runEtcdctl(endpoint string, args ...string) error {
	return harness.Command([]string{"ETCDCTL_API=3"}, "etcdctl", append([]string{"--endpoints", endpoint}, args...)...).Run()
}

// raiseQuotaAlarm makes a write that would not fit, which leaves the space free.
func raiseQuotaAlarm(t *testing.T, endpoint string) {
	oversized := harness.Command([]string{"ETCDCTL_API=3"}, "sh", "-c", `head -c 600000 /dev/zero | tr '\0' x | etcdctl --endpoints "$0" put filler`, endpoint)
	if oversized.Run() == nil {
		t.Fatal("etcd accepted a value larger than its quota")
	}
}

func TestEtcdReachesItsQuotaDuringAMove(t *testing.T) {
	t.Parallel()
	_, endpoint, _ := startEtcd(t, 1, "http", "--quota-backend-bytes=500000")
	c := harness.NewCluster(t, "SLUICE_ETCD="+endpoint)
	source := c.AddShard("1")
	c.Init()
	targetPort := c.AddShardBehindRelay("2")
	client := c.DialDatabase(1)
	client.Expect("+OK", "SET", "cargo", cargo)
	resumeCopy := targetPort.Catch(cargo, harness.Requests, harness.Requests, func() { c.Begin("move", "--db", "1", "--to", "2") })
	raiseQuotaAlarm(t, endpoint)
	resumeCopy()
	source.AwaitOutput("etcd has not accepted a move's")
	source.AwaitOutput("space quota is exceeded")

	harness.Must(t, runEtcdctl(endpoint, "alarm", "disarm"))
	harness.WaitUntil(t, "the move ends", func() bool { return len(c.Status().Moves) == 0 })
	client.Expect(`"`+cargo+`"`, "GET", "cargo")
}

func TestEtcdAtItsQuota(t *testing.T) {
	t.Parallel()
	_, endpoint, _ := startEtcd(t, 1, "http", "--quota-backend-bytes=500000")
	c := harness.NewCluster(t, "SLUICE_ETCD="+endpoint)
	c.AddShard("1")
	c.AddShard("2")
	c.Init()
	fillKeys(c.Dial(), 50)
	raiseQuotaAlarm(t, endpoint)

	addr := harness.FreeAddr(t)
	proxy := harness.Start(t, c.Env, harness.Binary(t, "sluice"), "proxy", "--listen", addr, "--metrics=0")
	waitForReadiness(t, proxy, http.StatusOK, "ok")
	checkKeys(t, harness.Dial(t, addr), 50)
	proxy.AwaitOutput("space quota is exceeded")
	waitForMetric(t, proxy, "sluice_etcd_quota_exceeded 1")
	expectRefusal(t, c, "space quota is exceeded", "drain", "2")
	c.Shards["1"].Restart()
	c.Shards["1"].AwaitOutput("no node can join")

	harness.Must(t, runEtcdctl(endpoint, "alarm", "disarm"))
	c.AwaitServing()
	moveAll(c, 0)
	checkKeys(t, harness.Dial(t, addr), 50)
}

func TestEtcdCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	pair, files := newCertificate(t), newCertificate(t)
	_, endpoint, _ := startEtcd(t, 1, "https", "--cert-file", pair.cert, "--key-file", pair.key, "--client-cert-auth", "--trusted-ca-file", pair.cert)
	shard := harness.Start(t, nil, harness.Binary(t, "shardd"), "--id=1", "--listen=0", "--data", harness.TempDir(t),
		"--etcd", endpoint, "--etcd-ca", files.cert, "--etcd-cert", files.cert, "--etcd-key", files.key)
	shard.AwaitOutput("waiting for etcd")
	concatenateFiles(t, files.cert, pair.cert)
	concatenateFiles(t, files.key, pair.key)
	sendReload(shard, reloadedMessage, 1)
	shard.AwaitOutput("is listening")
}
