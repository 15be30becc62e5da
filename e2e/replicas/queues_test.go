package replicas

import (
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestAgesOutlastRestartsMovesAndFailovers(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	client := f.DialDatabase(1)
	startTime := time.Now()
	client.Expect("1", "RPUSH", "list", "old")
	client.Expect("1", "ZADD", "zset", "1", "old")
	client.Do("XADD", "stream", "*", "job", "old")
	pushTime := time.Now()
	checkAges := func(event string) {
		t.Helper()
		var queues map[string]harness.Queue
		minAge := time.Since(pushTime).Seconds()
		harness.WaitUntil(t, "the queues after "+event, func() bool { queues = f.ListQueues(); return len(queues) == 3 })
		for name, q := range queues {
			if age := q["oldest_age_seconds"].(float64); age < minAge-0.1 || age > time.Since(startTime).Seconds()+2 {
				t.Fatalf("after %s, %s is %v s old, expected %v s", event, name, age, minAge)
			}
		}
	}
	harness.WaitUntil(t, "a lost age to be noticeable", func() bool { return time.Since(pushTime) > 1500*time.Millisecond })
	client.Expect("2", "RPUSH", "list", "new")
	client.Expect("1", "ZADD", "zset", "0", "new")

	source, target := "1", "2"
	if f.Status().Owner(1, "").ID == target {
		source, target = target, source
	}
	f.MustRun("failover", source)
	checkAges("a failover")
	f.MustRun("move", "--db", "1", "--to", target)
	checkAges("a move")
	primaryID, replicaID := f.awaitNodes(target)
	f.Shards[primaryID].Kill()
	f.Shards[replicaID].Kill()
	f.Shards[primaryID].Restart()
	f.Shards[replicaID].Restart()
	checkAges("a crash of all nodes")
}
