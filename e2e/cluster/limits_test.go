package cluster

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/cmd/admin"
	"sluice/e2e/harness"
)

// writeKeys stores count values of 1 KiB, and returns how many were refused.
func writeKeys(client *harness.Client, prefix string, count int) (refusedCount int) {
	var commands [][]string
	for n := range count {
		commands = append(commands, []string{"SET", prefix + strconv.Itoa(n), strings.Repeat("v", 1024)})
	}
	for _, reply := range client.Pipeline(commands) {
		if strings.HasPrefix(reply.Text, "OOM") {
			refusedCount++
		}
	}
	return refusedCount
}

func listDatabases(t *testing.T, c *harness.Cluster) map[int]admin.DatabaseStatus {
	var report admin.Databases
	harness.Must(t, json.Unmarshal([]byte(c.MustRun("db", "--json")), &report))
	byNumber := map[int]admin.DatabaseStatus{}
	for _, status := range report.Databases {
		byNumber[status.Database] = status
	}
	return byNumber
}

func TestLimitsFollowDatabase(t *testing.T) {
	t.Parallel()
	const quota, errOOM = 1 << 20, "-OOM command not allowed when used memory > 'maxmemory'."
	c := harness.Up(t, "--shards=2", "--replicas=1", "--max-memory=400mb")
	harness.ExpectIn(t, c.MustRun("db", "--db=3", "--max-memory=1mb"), "1.0 MiB", "noeviction")
	c.MustRun("db", "--db=4", "--max-memory=1mb")
	harness.ExpectIn(t, c.MustRun("db", "--db=4", "--eviction=allkeys-lru"), "1.0 MiB", "allkeys-lru")
	c.MustRun("db", "--db=0", "--max-memory=1mb")

	queue, cache, neighbour := c.DialDatabase(3), c.DialDatabase(4), c.DialDatabase(5)
	queue.Expect("1", "LPUSH", "jobs", "job")
	if writeKeys(queue, "key", 1500) == 0 || writeKeys(c.Dial(), "key", 1500) == 0 || writeKeys(cache, "key", 1500)+writeKeys(neighbour, "key", 1500) > 0 {
		t.Fatal("expected OOM in databases 0 and 3 only")
	}
	databases := listDatabases(t, c)
	for _, db := range []int{0, 3, 4} {
		if memory := databases[db].Memory; memory < quota-4096 || memory > quota+4096 || databases[db].MaxMemory != quota {
			t.Errorf("database %d: %+v", db, databases[db])
		}
	}
	if len(databases) != 4 || len(databases[0].Shards) != 2 || databases[3].Refused == 0 || databases[4].Keys+databases[4].Evicted != 1500 || databases[5].Keys != 1500 {
		t.Errorf("got %+v", databases)
	}
	harness.WaitUntil(t, "the proxy to have the limits", func() bool {
		return cache.Do("CONFIG", "GET", "maxmemory*").String() == `["maxmemory", "1048576", "maxmemory-policy", "allkeys-lru"]`
	})
	neighbour.Expect(`["maxmemory", "104857600", "maxmemory-policy", "noeviction"]`, "CONFIG", "GET", "maxmemory*")
	info := cache.Info()
	for name, expected := range map[string]string{
		"maxmemory": "1048576", "maxmemory_policy": "allkeys-lru",
		"used_memory": strconv.FormatInt(databases[4].Memory, 10), "evicted_keys": strconv.FormatInt(databases[4].Evicted, 10),
	} {
		if info[name] != expected {
			t.Errorf("INFO has %s:%s, expected %s", name, info[name], expected)
		}
	}

	cache.Expect("+OK", "CONFIG", "SET", "notify-keyspace-events", "Ee")
	subscriber := c.Dial()
	subscriber.Expect(`["subscribe", "__keyevent@4__:evicted", 1]`, "SUBSCRIBE", "__keyevent@4__:evicted")
	tracker := c.DialDatabase(4)
	tracker.Do("HELLO", "3")
	tracker.Expect("+OK", "CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", "key")
	writeKeys(cache, "notified", 2)
	evictedKey := subscriber.Receive().Texts()[2]
	cache.Expect("0", "EXISTS", evictedKey)
	harness.ExpectIn(t, tracker.Receive().String(), "invalidate", evictedKey)

	listCachedKeys := func() []string { return slices.Sorted(slices.Values(cache.Do("KEYS", "*").Texts())) }
	target := map[string]string{"1": "2", "2": "1"}[databases[3].Shards[0]]
	for name, disturb := range map[string]func(){
		"a move":     func() { c.MustRun("move", "--db=3,4", "--to="+target) },
		"a failover": func() { c.AwaitInSync(1); c.MustRun("failover", c.Status().Owner(4, "").ID) },
	} {
		before := listCachedKeys()
		if disturb(); !slices.Equal(listCachedKeys(), before) {
			t.Errorf("%s changed the cache's keys", name)
		}
		queue.Expect(errOOM, "LPUSH", "jobs", "job")
		if writeKeys(cache, name, 500) > 0 || cache.GetUsedMemory() > quota {
			t.Errorf("after %s the cache does not evict", name)
		}
	}
	c.Stop()
	queue = c.Up("--max-memory=400mb").DialDatabase(3)
	queue.Expect(errOOM, "LPUSH", "jobs", "job")
	queue.Expect(`["jobs", "job"]`, "BRPOP", "jobs", "0")
	c.MustRun("db", "--db=3", "--max-memory=none")
	if writeKeys(queue, "more", 100) > 0 {
		t.Error("the quota was not removed")
	}

	for flags, expected := range map[string]string{
		"--max-memory=1mb": "need --db N", "--db=1024": "from 0 to 1023", "--db=1 --max-memory=much": "such as 512mb", "--db=1 --eviction=lru": "allkeys-lru",
	} {
		if output, err := c.Run("db", strings.Fields(flags)...); err == nil || !strings.Contains(output, expected) {
			t.Errorf("sluice db %s: got %q, expected a failure with %q", flags, output, expected)
		}
	}
}
