package limits

import (
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestEventBuffersAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1", "--durability", "none")
	padding := strings.Repeat("x", 1<<20)

	t.Log("a full tracking table invalidates its oldest key")
	reader := c.Dial()
	reader.Pipeline([][]string{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON"}, {"GET", "oldest"}})
	for n := range 64 {
		reader.Expect("null", "GET", strconv.Itoa(n)+padding)
	}
	reader.ExpectReply(`>["invalidate", ["oldest"]]`)
	reader.Close()

	t.Log("an evicted key is invalidated")
	reader = c.Dial()
	reader.Pipeline([][]string{{"HELLO", "3"}, {"SELECT", "1"}, {"SET", "large", strings.Repeat(padding, 8)}, {"CLIENT", "TRACKING", "ON"}, {"EXISTS", "large"}})
	c.MustRun("db", "--db", "1", "--max-memory", "4MiB", "--eviction", "allkeys-random")
	reader.ExpectReply(`>["invalidate", ["large"]]`)

	t.Log("a monitor and a tracking client that do not read are closed")
	monitor, cache, writer := c.Dial(), c.Dial(), c.Dial()
	ids := []string{monitor.Do("CLIENT", "ID").Text, cache.Do("CLIENT", "ID").Text}
	cache.Pipeline([][]string{{"HELLO", "3"}, {"CLIENT", "TRACKING", "ON", "BCAST"}})
	monitor.Expect("+OK", "MONITOR")
	harness.WaitUntil(t, "both to be closed", func() bool {
		for range 4 {
			writer.Expect("+OK", "SET", padding, "")
		}
		return writer.Do("CLIENT", "LIST", "ID", ids[0], ids[1]).Text == ""
	})
}
