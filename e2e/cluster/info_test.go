package cluster

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func expectInfo(t *testing.T, client *harness.Client, expected map[string]string) {
	t.Helper()
	fields := client.Info()
	for name, value := range expected {
		if fields[name] != value {
			t.Errorf("%s is %q, expected %q", name, fields[name], value)
		}
	}
}

func TestInfoDescribesTheCluster(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	client, watcher := c.Dial(), c.Dial()
	const keyCount = 20
	for i := range keyCount {
		client.Expect("+OK", "SET", "key"+strconv.Itoa(i), "v", "EX", strconv.Itoa(10_000+20_000*(i%2)))
	}
	client.Expect("2", "HSET", "hash", "kept", "v", "expired", "v")
	client.Expect("[1]", "HEXPIRE", "hash", "10000", "FIELDS", "1", "kept")
	client.Expect("[1]", "HPEXPIRE", "hash", "1", "FIELDS", "1", "expired")
	harness.WaitUntil(t, "the field to expire", func() bool { return client.Info("stats")["expired_subkeys"] == "1" })
	client.Expect(`"l"`, "FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', redis.log) redis.register_function('g', redis.log)")
	watcher.Expect("+OK", "WATCH", "{a}1", "{a}2")
	c.Dial().Send("BLPOP", "timed", "10000")
	c.Dial().Send("BLPOP", "untimed", "0")
	client.AwaitBlocked(2)
	for _, options := range [][]string{{"ON"}, {"ON"}, {"ON", "BCAST", "PREFIX", "other:"}} {
		reader := c.Dial()
		reader.Do("HELLO", "3")
		reader.Expect("+OK", append([]string{"CLIENT", "TRACKING"}, options...)...)
		reader.Expect(`"v"`, "GET", "key1")
	}
	expectInfo(t, client, map[string]string{
		"number_of_libraries": "1", "number_of_functions": "2", "watching_clients": "1", "total_watched_keys": "2",
		"tracking_total_keys": "1", "tracking_total_items": "2", "tracking_total_prefixes": "1",
		"clients_in_timeout_table": "1", "rdb_changes_since_last_save": strconv.Itoa(keyCount + 3), "rdb_last_bgsave_time_sec": "-1",
	})
	var averageTTL int
	line := client.Info("keyspace")["db0"]
	if _, err := fmt.Sscanf(line, "keys=21,expires=20,avg_ttl=%d,subexpiry=1", &averageTTL); err != nil || averageTTL < 19_000_000 || averageTTL > 20_000_000 {
		t.Errorf("db0 is %s: %v", line, err)
	}
	watcher.Expect("+OK", "MULTI")
	watcher.Expect("[]", "EXEC")

	t.Log("BGSAVE has each shard write a snapshot, and LASTSAVE changes once all have")
	before := client.Do("LASTSAVE").Int()
	harness.WaitUntil(t, "the next second", func() bool { return time.Now().Unix() > int64(before) })
	client.Expect("+Background saving started", "BGSAVE")
	harness.WaitUntil(t, "LASTSAVE to change", func() bool { return client.Do("LASTSAVE").Int() != before })
	for _, id := range []string{"1", "2"} {
		if names, _ := filepath.Glob(filepath.Join(c.ShardDir(id), "snapshot-*")); len(names) != 1 {
			t.Errorf("shard %s has the snapshots %q", id, names)
		}
	}
	client.Expect("1", "DEL", "key0")
	client.Expect("+OK", "SAVE")
	expectInfo(t, client, map[string]string{
		"rdb_changes_since_last_save": "0", "rdb_bgsave_in_progress": "0", "rdb_saves": "2", "aof_rewrites": "4", "watching_clients": "0",
	})

	c.AddShard("3", "--durability", "none")
	for _, id := range []string{"1", "2"} {
		c.Shards[id].Kill()
		c.Shards[id].Restart()
	}
	client.Expect(strconv.Itoa(keyCount), "DBSIZE")
	expectInfo(t, client, map[string]string{"rdb_last_load_keys_loaded": strconv.Itoa(keyCount)})
	client.Expect("+OK", "SAVE") // shard 3 has no slots
}
