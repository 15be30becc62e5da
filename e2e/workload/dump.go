package workload

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

// A Dump is all that clients can see of some databases, key by key.
type Dump map[string]Entry

// An Entry is one key of a Dump.
type Entry struct {
	Expires int64  `json:"expires"` // Unix milliseconds, or -1
	Value   string `json:"value"`
}

// TakeDump reads every key of the databases.
func TakeDump(t harness.T, addr string, dbs ...int) Dump {
	t.Helper()
	c, dump := harness.Dial(t, addr), Dump{}
	defer c.Close()
	for _, db := range dbs {
		c.Expect("+OK", "SELECT", strconv.Itoa(db))
		keys := c.Do("KEYS", "*")
		if keys.IsError() {
			t.Fatalf("KEYS: %s", keys)
		}
		for _, key := range keys.Texts() {
			kind := c.Do("TYPE", key).Text
			value := readValue(c, kind, key)
			if expires := c.Do("PEXPIRETIME", key).Int(); expires != -2 { // it has expired meanwhile
				dump[fmt.Sprintf("%d %q", db, key)] = Entry{int64(expires), kind + " " + value}
			}
		}
	}
	return dump
}

func readValue(c *harness.Client, kind, key string) string {
	switch kind {
	case "list":
		return c.Do("LRANGE", key, "0", "-1").String()
	case "zset":
		return c.Do("ZRANGE", key, "0", "-1", "WITHSCORES").String()
	case "set":
		return sortedGroups(c.Do("SMEMBERS", key), 1)
	case "hash":
		return readHash(c, key)
	case "stream":
		return withoutIncidentals(c.Do("XINFO", "STREAM", key, "FULL", "COUNT", "0")).String()
	default:
		return c.Do("GET", key).String()
	}
}

// readHash returns the fields and values, and then the expiry of each field that has one.
func readHash(c *harness.Client, key string) string {
	text, fields := sortedGroups(c.Do("HGETALL", key), 2), slices.Sorted(slices.Values(c.Do("HKEYS", key).Texts()))
	for i, expires := range c.Do(append([]string{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(fields))}, fields...)...).Elems {
		if expires.Int() > 0 {
			text += fmt.Sprintf(" %q expires %s", fields[i], expires.Text)
		}
	}
	return text
}

func sortedGroups(reply harness.Reply, size int) string {
	return fmt.Sprintf("%q", slices.SortedFunc(slices.Chunk(reply.Texts(), size), slices.Compare))
}

// withoutIncidentals blanks how a stream is laid out in memory, and when a
// consumer last looked without getting anything, which is no write.
func withoutIncidentals(reply harness.Reply) harness.Reply {
	for i, elem := range reply.Elems {
		if i%2 == 1 && slices.Contains([]string{"radix-tree-keys", "radix-tree-nodes", "seen-time"}, reply.Elems[i-1].Text) {
			elem = harness.Reply{Type: ':', Text: "0"}
		}
		reply.Elems[i] = withoutIncidentals(elem)
	}
	return reply
}

// Expect fails the test unless a later dump is the same, but for keys that have expired since.
func (d Dump) Expect(t harness.T, later Dump) {
	t.Helper()
	all := maps.Clone(later)
	maps.Copy(all, d)
	differences := 0
	for _, key := range slices.Sorted(maps.Keys(all)) {
		want := d[key]
		got, present := later[key]
		if got == want || !present && want.Expires > 0 && want.Expires <= time.Now().UnixMilli() {
			continue
		}
		t.Errorf("key %s\n was %d %.3000s\n  is %d %.3000s", key, want.Expires, want.Value, got.Expires, got.Value)
		if differences++; differences == 3 {
			break
		}
	}
	if differences > 0 {
		t.Fatalf("the data has changed")
	}
}
