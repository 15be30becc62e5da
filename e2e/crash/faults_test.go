package crash

import (
	"strconv"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

// patient keeps a restart that is slow, on a busy machine or under the race detector, from becoming an error.
const patient = "SLUICE_SHARD_TIMEOUT=50s"

// crashing is a cluster with two proxies, whose two shards take turns to be killed.
func crashing(t *testing.T, faults int, flags ...string) workload.Target {
	c := harness.NewCluster(t, patient).Up(flags...)
	return workload.Target{
		Addrs:  []string{c.Addr, c.AddProxy().Addr},
		Faults: faults, HasOutages: faults > 0,
		Fault: func(n int) { c.CrashShard(strconv.Itoa(1 + n%2)) },
	}
}

// behindRelays starts a cluster whose links all pass through relays.
func behindRelays(t *testing.T, ids ...string) (*harness.Cluster, []*harness.Relay) {
	c := harness.NewCluster(t, patient)
	c.StartControl()
	var relays []*harness.Relay
	for _, id := range ids {
		relays = append(relays, c.AddShardBehindRelay(id))
	}
	c.Init()
	return c, relays
}

// cutting is a cluster whose links are cut just as replies are on their way.
func cutting(t *testing.T) workload.Target {
	c, relays := behindRelays(t, "1", "2")
	return workload.Target{
		Addrs:  []string{c.Addr, c.AddProxy().Addr},
		Faults: 12,
		Fault: func(n int) {
			relay := relays[n%2]
			relay.Hold()
			harness.WaitUntil(t, "a reply to lose", relay.Holds)
			if n%4 < 2 {
				relay.Cut()
			} else {
				relay.Strand()
			}
		},
	}
}

// awaitServing returns a client once a proxy listens and all its shards answer.
func awaitServing(proxy *harness.Server) *harness.Client {
	proxy.Await("the proxy listens", func() bool { return harness.Listening(proxy.Addr) })
	c := proxy.Dial()
	proxy.Await("the shards answer", func() bool { return !c.Do("DBSIZE").IsError() })
	return c
}
