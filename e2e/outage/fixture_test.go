package outage

import (
	"flag"
	"log"
	"os"
	"testing"
	"time"

	"sluice/e2e/harness"
)

const (
	// Values of --shard-timeout: one that every outage passes, and one that none reaches.
	shortTimeout, longTimeout = "1s", "10m"

	// outageDuration is longer than the 10 s after which a shard requeues a silent proxy's leases.
	outageDuration = 12 * time.Second
)

// The tests mostly wait, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func startCluster(t *testing.T, shardCount int, shardTimeout string, shardFlags ...string) *harness.Cluster {
	t.Helper()
	t.Parallel()
	return harness.NewClusterWithTimeout(t, shardTimeout).Separate(shardCount, shardFlags...)
}

// A relayedCluster has one shard, which its proxy reaches through a relay.
type relayedCluster struct {
	*harness.Cluster
	relay *harness.Relay
	shard *harness.Server
}

func startRelayedCluster(t *testing.T) relayedCluster {
	t.Helper()
	t.Parallel()
	c := harness.NewClusterWithTimeout(t, longTimeout)
	c.StartControl()
	relay := c.AddShardBehindRelay("1")
	c.Init()
	return relayedCluster{c, relay, c.Shards["1"]}
}

// startWaiter returns a new client that has sent BLPOP on key, without a timeout.
func startWaiter(proxy *harness.Server, key string) *harness.Client {
	waiter := proxy.Dial()
	waiter.Send("BLPOP", key, "0")
	return waiter
}

// holdPop has the shard pop element from "jobs" for a new waiter, while the relay holds the reply.
func (c relayedCluster) holdPop(element string) (waiter *harness.Client) {
	waiter = startWaiter(c.Server, "jobs")
	c.Dial().AwaitBlocked(1)
	c.relay.Hold()
	c.shard.Dial().Expect("1", "RPUSH", "jobs", element)
	return waiter
}

// awaitReply repeats a command until its reply's String is expected.
func awaitReply(t *testing.T, client *harness.Client, expected string, args ...string) {
	t.Helper()
	harness.WaitUntil(t, args[0]+" to return "+expected, func() bool { return client.Do(args...).String() == expected })
}
