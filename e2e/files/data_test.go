//go:build external

package files

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
)

func dialDatabase(server *harness.Server, database int) *harness.Client {
	c := server.Dial()
	c.Expect("+OK", "SELECT", strconv.Itoa(database))
	return c
}

// fillRandomly leaves small keys of every type, and many strings.
func fillRandomly(c *harness.Client, seed uint64, reference random.Reference) {
	c.Expect("+OK", "CONFIG", "SET", "hz", "500") // for the timeouts of blocking commands
	for _, family := range []string{"string", "list", "set", "sorted-set", "hash", "stream"} {
		g := random.New(seed, family, 3)
		g.Reference = reference
		c.Pipeline(g.Batch(300))
	}
	var commands [][]string
	for i := range 100 {
		commands = append(commands, []string{"SET", fmt.Sprint("string:", i), strings.Repeat(strconv.Itoa(i), i*i/2), "EX", "100000"})
	}
	c.Pipeline(commands)
}

// fillLargeKeys adds a key of each type that is transferred in several parts.
func fillLargeKeys(t *testing.T, c *harness.Client) {
	source := rand.New(rand.NewPCG(1, 2))
	commands := [][]string{
		{"SET", "large:string", strings.Repeat("0123456789", 100_000)},
		{"RPUSH", "large:list", strings.Repeat("x", 400_000)},
		{"XGROUP", "CREATE", "large:stream", "workers", "0", "MKSTREAM"},
	}
	for i := range 3000 {
		text := fmt.Sprintf("%d:%0*x", i, source.IntN(500), source.Uint64())
		commands = append(commands,
			[]string{"RPUSH", "large:list", text, strconv.Itoa(i)},
			[]string{"SADD", "large:set", text},
			[]string{"ZADD", "large:zset", fmt.Sprint(source.NormFloat64()), text},
			[]string{"HSET", "large:hash", strconv.Itoa(i), text},
			[]string{"HSET", "large:expiring-hash", strconv.Itoa(i), text},
			[]string{"HEXPIRE", "large:expiring-hash", strconv.Itoa(100_000 + i), "FIELDS", "1", strconv.Itoa(i / 3 * 3)},
			[]string{"XADD", "large:stream", fmt.Sprint(i+1, "-1"), "job", text})
	}
	commands = append(commands,
		[]string{"XREADGROUP", "GROUP", "workers", "a", "COUNT", "1500", "STREAMS", "large:stream", ">"},
		[]string{"XREADGROUP", "GROUP", "workers", "b", "COUNT", "700", "STREAMS", "large:stream", ">"},
		[]string{"XDEL", "large:stream", "5-1", "3000-1"},
		[]string{"EXPIRE", "large:zset", "100000"})
	for i, reply := range c.Pipeline(commands) {
		if reply.IsError() {
			t.Fatalf("%.100q: %s", commands[i], reply)
		}
	}
}

func makeLibrary(name string) string {
	return "#!lua name=" + name + "\nredis.register_function('one', function() return 1 end)"
}

// saveFile returns the path of a Redis's RDB file.
func saveFile(c *harness.Client) string {
	c.Expect("+OK", "SAVE")
	return filepath.Join(c.Do("CONFIG", "GET", "dir").Texts()[1], "dump.rdb")
}

func expectFailure(t *testing.T, cluster *harness.Cluster, subcommand string, args []string, parts ...string) {
	t.Helper()
	output, err := cluster.Run(subcommand, args...)
	if err == nil {
		t.Fatalf("sluice %s %q succeeded: %s", subcommand, args, output)
	}
	harness.ExpectIn(t, output, parts...)
}
