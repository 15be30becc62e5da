package replicas

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"sluice/e2e/harness"
)

// A fixture is a cluster whose nodes are processes of the test. Shard 1's replicas are 1a, 1b and so on.
type fixture struct {
	*harness.Cluster
	t            *testing.T
	replicaCount int
}

// newCluster keeps a pause on a busy machine from causing an error or a failover.
func newCluster(t *testing.T, env ...string) *harness.Cluster {
	return harness.NewClusterWithTimeout(t, "50s", append([]string{"SLUICE_FAILOVER_TIMEOUT=30s"}, env...)...)
}

func startFixture(t *testing.T, shardCount, replicaCount int, env ...string) *fixture {
	f := &fixture{newCluster(t, env...), t, replicaCount}
	f.StartControl()
	for n := range shardCount {
		shardID := strconv.Itoa(n + 1)
		f.AddShard(shardID)
		for i := range replicaCount {
			f.AddShard(shardID+string(rune('a'+i)), "--replica-of", shardID)
		}
	}
	f.Init()
	f.AwaitInSync(replicaCount)
	return f
}

// awaitNodes returns the id of a shard's primary and of its first replica, once all nodes are in sync.
func (f *fixture) awaitNodes(shardID string) (primaryID, replicaID string) {
	f.t.Helper()
	nodes := f.AwaitInSync(f.replicaCount).Shard(shardID).Nodes
	return nodes[0].ID, nodes[1].ID
}

// awaitOutOfSync waits until the shard of a node has gone on without it.
func (f *fixture) awaitOutOfSync(id string) {
	f.t.Helper()
	harness.WaitUntil(f.t, "node "+id+" to be out of sync", func() bool {
		status, _ := f.TryStatus()
		return status.Node(id).Role == "replica" && !status.Node(id).InSync
	})
}

// wipe kills a node, and deletes its data directory.
func (f *fixture) wipe(id string) {
	f.t.Helper()
	f.Shards[id].Kill()
	harness.Must(f.t, os.RemoveAll(f.ShardDir(id)))
}

// backUp returns the path of a copy of a node's directory.
func (f *fixture) backUp(id string) string {
	f.t.Helper()
	path := filepath.Join(harness.TempDir(f.t), "backup")
	harness.Output(f.t, harness.Command(nil, harness.Binary(f.t, "shardd"), "backup", "--data", f.ShardDir(id), "--to", path))
	return path
}

func expectFailure(t *testing.T, c *harness.Cluster, message, subcommand string, args ...string) {
	t.Helper()
	output, err := c.Run(subcommand, args...)
	if err == nil {
		t.Fatalf("sluice %s %q succeeded: %s", subcommand, args, output)
	}
	harness.ExpectIn(t, output, message)
}

func expectPrimary(t *testing.T, c *harness.Cluster, shardID, expected string) {
	t.Helper()
	if actual := c.Status().Shard(shardID).Nodes[0]; actual.ID != expected || actual.Role != "primary" {
		t.Fatalf("the first node of shard %s is %+v, expected the primary %s", shardID, actual, expected)
	}
}
