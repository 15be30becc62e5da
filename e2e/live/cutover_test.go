//go:build external

package live

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// A producer pushes 0, 1, 2 and so on to the list "queue" until it gets an error.
type producer struct {
	acknowledgedCount atomic.Int64
	refusal           chan string
}

func startProducer(client *harness.Client) *producer {
	p := &producer{refusal: make(chan string, 1)}
	go func() {
		for range time.Tick(time.Millisecond) { // which leaves the processor to other tests
			reply, err := client.TryDo("RPUSH", "queue", strconv.FormatInt(p.acknowledgedCount.Load(), 10))
			if err != nil || reply.IsError() {
				p.refusal <- reply.Text
				return
			}
			p.acknowledgedCount.Add(1)
		}
	}()
	return p
}

func TestCutoverAfterFaultsKeepsEachAcknowledgedWriteOnce(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis(t, append(disklessFlags, "--repl-backlog-size", "1mb")...), harness.NewCluster(t)
	c.StartControl()
	links := map[string]*harness.Relay{"1": c.AddShardBehindRelay("1"), "2": c.AddShardBehindRelay("2")}
	c.Init()
	relay, client := harness.NewRelay(t, "tcp", source.Addr), source.Dial()
	pushes := startProducer(source.Dial())
	p := startFollowing(t, c, relay.Addr, "--map", "0:3")
	awaitProgress := func() {
		t.Helper()
		count, target := pushes.acknowledgedCount.Load(), c.AwaitServing()
		runCommands(t, target, "SELECT 3")
		p.Await("later pushes are applied", func() bool { return int64(target.Do("LLEN", "queue").Int()) > count+20 })
	}

	relay.Cut()
	p.AwaitOutput("Resumed replication")
	awaitProgress()
	owner := c.Status().Owner(3, "queue").ID
	links[owner].Catch("RPUSH", harness.Requests, harness.Replies, func() {})
	links[owner].Cut() // with a write's reply
	awaitProgress()
	c.CrashShard(owner)
	awaitProgress()
	c.MustRun("move", "--db", "3", "--to", map[string]string{"1": "2", "2": "1"}[owner])
	awaitProgress()
	if strings.Contains(p.Output(), "Starting again") {
		t.Errorf("a fault that allows resumption caused a new copy")
	}

	relay.Disconnect()
	harness.WaitUntil(t, "the source has lost its replica", func() bool { return client.Info("replication")["connected_slaves"] == "0" })
	for range 30 {
		client.Expect("+OK", "SET", "padding", strings.Repeat("x", 100<<10))
	}
	relay.Reconnect()
	p.AwaitOutput("repl-backlog-size is too small")
	awaitProgress()

	blocked := source.Dial()
	blocked.Send("BLPOP", "empty", "0")
	client.AwaitBlocked(1)
	p.cutOver()
	harness.ExpectIn(t, p.Output(), "database 0: redis://"+c.Addr+"/3", "REPLICAOF NO ONE")
	harness.ExpectIn(t, blocked.Receive().Text, "UNBLOCKED")
	harness.ExpectIn(t, <-pushes.refusal, "READONLY")
	for _, args := range [][]string{{"LPOP", "queue"}, {"BLPOP", "queue", "0"}, {"EVAL", "return redis.call('LPOP', 'queue')", "0"}} {
		harness.ExpectIn(t, client.Do(args...).Text, "READONLY")
	}
	var expected []string
	for i := range pushes.acknowledgedCount.Load() {
		expected = append(expected, strconv.FormatInt(i, 10))
	}
	if actual := c.DialDatabase(3).Do("LRANGE", "queue", "0", "-1").Texts(); !slices.Equal(actual, expected) {
		t.Errorf("the queue has %d elements, expected 0 to %d in order", len(actual), len(expected)-1)
	}

	startImport(t, c, source.Addr, "--map", "0:4", "--follow").expectExit(1, "an earlier cutover")
	runCommands(t, client, "REPLICAOF NO ONE", "LPOP queue")
}

func TestFailedCutoverLeavesJobsOnTheSource(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis8(t, disklessFlags...), harness.Separate(t, 1)
	client, target := source.Dial(), c.DialDatabase(3)
	runCommands(t, client, "RPUSH queue a b", "SET lock v EX 1000", "XADD s 1 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >")
	expectRollback := func(p *importProcess, cause string) {
		t.Helper()
		p.expectExit(1, cause, "The source has all the data, and Sluice's copy is deleted.")
		target.Expect("0", "DBSIZE")
		runCommands(t, client, "INCR writes")
	}
	for change, expected := range map[string]string{
		"LSET queue 0 x": `key "queue" of source database 0: its value differs`,
		"XACK s g 1":     `key "s" of source database 0: its value differs`,
		"PERSIST lock":   "its expiry differs",
		"DEL queue":      "Sluice lacks it",
		"SET extra v":    "the source lacks it",
	} {
		p := startFollowing(t, c, source.Addr, "--map", "0:3")
		runCommands(t, target, change)
		p.answer("y")
		expectRollback(p, expected)
	}

	p := startFollowing(t, c, source.Addr, "--map", "0:3")
	p.answer("")
	expectRollback(p, "declined")

	p = startFollowing(t, c, source.Addr, "--map", "0:3")
	c.Shards["1"].Pause()
	p.answer("y")
	p.AwaitOutput("The source is read-only")
	p.Signal(syscall.SIGINT)
	p.AwaitOutput("The source takes writes again")
	c.Shards["1"].Resume()
	expectRollback(p, "interrupted")

	sentinel := source.Dial()
	sentinel.Do("SUBSCRIBE", "__sentinel__:hello")
	startImport(t, c, source.Addr, "--map", "0:3", "--cutover").expectExit(1, "SENTINEL REMOVE", "Nothing was imported")
	sentinel.Do("UNSUBSCRIBE")

	p = startFollowing(t, c, source.Addr, "--map", "0:3")
	source.Kill()
	p.Signal(syscall.SIGINT)
	p.expectExit(1, "Sluice keeps its copy")
	target.Expect("2", "LLEN", "queue")
}
