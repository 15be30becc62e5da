//go:build external

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

// startEtcd starts n members, whose data is under the directory that it returns.
func startEtcd(t *testing.T, n int, scheme string, flags ...string) (members []*harness.Process, endpoints, dir string) {
	dir = filepath.Join(harness.TempDir(t), "etcd")
	var clients, peers, cluster []string
	for i := range n {
		clients, peers = append(clients, scheme+"://"+harness.FreeAddr(t)), append(peers, "http://"+harness.FreeAddr(t))
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, peers[i]))
	}
	for i := range n {
		name := fmt.Sprintf("m%d", i)
		members = append(members, harness.Start(t, nil, "etcd", append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--log-level", "error",
			"--listen-client-urls", clients[i], "--advertise-client-urls", clients[i],
			"--listen-peer-urls", peers[i], "--initial-advertise-peer-urls", peers[i], "--initial-cluster", strings.Join(cluster, ","),
		}, flags...)...))
	}
	t.Cleanup(func() { each(members, (*harness.Process).Kill) }) // a clean stop waits for the peers
	return members, strings.Join(clients, ","), dir
}

func each(members []*harness.Process, do func(*harness.Process)) {
	for _, member := range members {
		do(member)
	}
}

func TestExternalEtcdOfThree(t *testing.T) {
	t.Parallel()
	const keys = 500
	members, endpoints, data := startEtcd(t, 3, "http")
	c := harness.NewCluster(t, "SLUICE_ETCD="+endpoints)
	c.AddShard("1")
	c.AddShard("2")
	c.Init()
	client := onDatabase(c.Server, 1)
	fillKeys(client, keys)

	// One of them is the leader.
	eachMemberDies := func(turn int) {
		members[turn].Kill()
		moveAll(c, turn)
		members[turn].Restart()
	}
	workload.HandOff(t, workload.Target{Addrs: []string{c.Addr}, Fault: eachMemberDies, Faults: len(members)}, workload.BLPop, 1000, 8)
	c.MustRun("rebalance")
	before := layout(c)

	each(members, (*harness.Process).Kill)
	checkKeys(t, onDatabase(c.Server, 1), keys)
	workload.HandOff(t, workload.Target{Addrs: []string{c.Addr}, DB: 2}, workload.BLPop, 1000, 8)

	if err := os.RemoveAll(data); err != nil {
		t.Fatal(err)
	}
	each(members, (*harness.Process).Restart)
	harness.WaitUntil(t, "etcd to be back", func() bool { out, _ := c.Run("status"); return strings.Contains(out, "no slot map") })
	c.MustRun("init", "--recover")
	if after := layout(c); !reflect.DeepEqual(after, before) {
		t.Errorf("the map was %v, and is %v", before, after)
	}
	moveAll(c, 0)
	moveAll(c, 1)
	checkKeys(t, client, keys)
}

func TestExternalEtcdOverTLS(t *testing.T) {
	t.Parallel()
	pair := newCertificate(t)
	_, endpoint, _ := startEtcd(t, 1, "https", "--cert-file", pair.cert, "--key-file", pair.key, "--client-cert-auth", "--trusted-ca-file", pair.cert)
	env := []string{"SLUICE_ETCD=" + endpoint, "SLUICE_ETCD_CA=" + pair.cert, "SLUICE_ETCD_CERT=" + pair.cert, "SLUICE_ETCD_KEY=" + pair.key}
	first := harness.NewCluster(t, env...).Up()
	second := harness.NewCluster(t, append(env, "SLUICE_ETCD_PREFIX=/second")...).Up("--shards=1")
	fillKeys(first.Dial(), 100)
	moveAll(first, 0)
	checkKeys(t, first.Dial(), 100)
	second.Dial().Expect("0", "DBSIZE")
	expectRefusal(t, first, "certificate", "status", "--etcd-ca", newCertificate(t).cert)
}
