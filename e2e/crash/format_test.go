package crash

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

// A released format's fixtures must stay as they are. To write a missing one with the binaries of that release:
//
//	SLUICE_BIN=DIRECTORY go test ./e2e/crash -run TestReleasedFormats/NAME -update
var update = flag.Bool("update", false, "write the fixtures instead of checking them")

// The first is in the snapshot, and the second in the journal after it.
var fixtureScripts = map[string]string{
	"e0e1f9fabfc9d4800c877a703b823ac0578ff8db": "return 1",
	"7f923f79fe76194c868d7e1d0820de36700eb649": "return 2",
}

func TestReleasedFormats(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"format-1", "format-1-crashed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fixture := filepath.Join("testdata", name)
			if *update {
				writeFixture(t, fixture)
				return
			}
			checkFixture(t, fixture)
		})
	}
}

func checkFixture(t *testing.T, fixture string) {
	var expected workload.Dump
	text, err := os.ReadFile(fixture + ".json")
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &expected))

	c := harness.NewCluster(t)
	copyDirectory(t, fixture, c.ShardDir("1"))
	backUpShard(t, c, "1", filepath.Join(t.TempDir(), "backup"))
	c.StartControl()
	shard := startRestored(t, c, "1")
	c.MustRun("init", "--recover")
	proxy := c.AddProxy()
	expected.Expect(t, workload.TakeDump(t, proxy.Addr, 0, 1))
	client := proxy.Dial()
	for sha, source := range fixtureScripts {
		client.Expect(strings.TrimPrefix(source, "return "), "EVALSHA", sha, "1", "key")
	}

	// The upgraded directory now has batches of both formats in one segment.
	shard.Kill()
	shard.Restart()
	awaitServing(proxy)
	expected.Expect(t, workload.TakeDump(t, proxy.Addr, 0, 1))
	identity, err := os.ReadFile(filepath.Join(c.ShardDir("1"), "identity"))
	harness.Must(t, err)
	harness.ExpectIn(t, string(identity), `"format":2`)
}

func writeFixture(t *testing.T, fixture string) {
	c := harness.Separate(t, 1)
	client := c.Dial()
	fillFixture(t, client, "{snapshot}", "return 1")
	forceSnapshot(t, client, c.ShardDir("1"))
	client.Pipeline([][]string{{"SELECT", "1"}, {"SET", "flushed", "x"}, {"FLUSHDB"}})
	fillFixture(t, client, "journal:", "return 2")
	text, err := json.MarshalIndent(workload.TakeDump(t, c.Addr, 0, 1), "", "\t")
	harness.Must(t, err)
	if strings.HasSuffix(fixture, "-crashed") {
		c.Shards["1"].Kill()
		for _, segment := range filesOf(t, c.ShardDir("1"), "journal") {
			rewrite(t, segment, func(data []byte) []byte { // a torn tail, and no padding after it
				return append(data[:len(bytes.TrimRight(data, "\x00"))+64], "half a write"...)
			})
		}
	} else {
		c.Shards["1"].Stop()
	}
	harness.Must(t, os.RemoveAll(fixture))
	harness.Must(t, os.MkdirAll(filepath.Dir(fixture), 0o755))
	copyDirectory(t, c.ShardDir("1"), fixture)
	harness.Must(t, os.WriteFile(fixture+".json", append(text, '\n'), 0o644))
}

// fillFixture stores every type, in its small and its large form. In a command, @ stands for the prefix.
func fillFixture(t *testing.T, c *harness.Client, prefix, script string) {
	var many strings.Builder
	for i := range 130 {
		many.WriteString(" " + strconv.Itoa(i) + " m" + strconv.Itoa(i))
	}
	for _, command := range []string{
		"SET @string text", "SET @expiring x PXAT 9999999999999", "INCRBYFLOAT @number 1.5", "SETBIT @bits 9000 1",
		"SET @expired x PX 1",
		"RPUSH @list a b c", "BLMOVE @list @working LEFT RIGHT 0", "PEXPIREAT @list 9999999999999",
		"RPUSH @long-list" + many.String(),
		"ZADD @zset 1.5 a -inf b", "ZADD @large-zset" + many.String(),
		"HSET @hash f 1 g 2", "HSET @large-hash long " + strings.Repeat("x", 100) + many.String(),
		"SADD @integers 3 1 2", "SADD @set b a", "SADD @large-set" + many.String(), "SPOP @large-set 3",
		"XADD @stream 1-1 f 1", "XADD @stream 2-1 f 2 g 3", "XADD @stream * f 3", "XDEL @stream 2-1",
		"XGROUP CREATE @stream workers 0", "XREADGROUP GROUP workers alice STREAMS @stream >",
		"XCLAIM @stream workers bob 0 1-1", "XGROUP CREATE @empty-stream idle $ MKSTREAM",
	} {
		if reply := c.Do(strings.Fields(strings.ReplaceAll(command, "@", prefix))...); reply.IsError() {
			t.Fatalf("%.100s: %s", command, reply)
		}
	}
	c.Do("SCRIPT", "LOAD", script)
	harness.WaitUntil(t, "a key to expire", func() bool { return c.Do("EXISTS", prefix+"expired").Int() == 0 })
}
