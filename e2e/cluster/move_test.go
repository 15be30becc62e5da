package cluster

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
	"sluice/router/slot"
)

func onDatabase(server *harness.Server, db int) *harness.Client {
	client := server.Dial()
	client.Expect("+OK", "SELECT", strconv.Itoa(db))
	return client
}

func fillKeys(client *harness.Client, n int) {
	commands := make([][]string, n)
	for i := range commands {
		commands[i] = []string{"SET", "key:" + strconv.Itoa(i), strconv.Itoa(i)}
	}
	client.Pipeline(commands)
}

// checkKeys checks what fillKeys wrote.
func checkKeys(t *testing.T, client *harness.Client, n int) {
	t.Helper()
	commands := make([][]string, n)
	for i := range commands {
		commands[i] = []string{"GET", "key:" + strconv.Itoa(i)}
	}
	for i, reply := range client.Pipeline(commands) {
		if reply.Text != strconv.Itoa(i) {
			t.Fatalf("key:%d is %s", i, reply)
		}
	}
}

// moveAll moves all of database 0 and database 1 to shard 2 for an even turn, and to shard 1 for an odd one.
func moveAll(c *harness.Cluster, turn int) {
	c.MustRun("move", "--slots", "0-16383", "--db", "1", "--to", strconv.Itoa(2-turn%2))
}

func TestMoveEndsDirectWaitersWithMoved(t *testing.T) {
	t.Parallel()
	for name, host := range map[string]string{"IPv4": "127.0.0.1", "IPv6": "[::1]"} {
		t.Run(name, func(t *testing.T) {
			probe, err := net.Listen("tcp", host+":0")
			if err != nil {
				t.Skipf("no loopback for %s: %v", name, err)
			}
			probe.Close()
			c := harness.Separate(t, 1)
			c.AddShard("2", "--listen", host+":0")
			source, target := c.Shards["1"], c.Status().Shard("2").Addr
			if !strings.HasPrefix(target, host+":") {
				t.Fatalf("shard 2 is at %s", target)
			}

			admin := source.Dial()
			admin.Expect("+OK", "XGROUP", "CREATE", "{q}s", "g", "$", "MKSTREAM")
			var waiters []*harness.Client
			for _, command := range []string{
				"BLPOP {q}a {q}b 0", "BRPOP {q}a 0", "BLMOVE {q}a {q}b LEFT LEFT 0", "BRPOPLPUSH {q}a {q}b 0", "BLMPOP 0 1 {q}a LEFT",
				"BZPOPMIN {q}z 0", "BZPOPMAX {q}z 0", "BZMPOP 0 1 {q}z MIN",
				"XREAD BLOCK 0 STREAMS {q}s $", "XREADGROUP GROUP g c BLOCK 0 STREAMS {q}s >", "BLPOP stays 0",
			} {
				waiters = append(waiters, source.Dial())
				waiters[len(waiters)-1].Send(strings.Fields(command)...)
			}
			admin.AwaitBlocked(len(waiters))
			moved := waiters[:len(waiters)-1]

			slotID := strconv.Itoa(int(slot.ForKey([]byte("q"))))
			c.MustRun("move", "--slots", slotID, "--to", "2")
			want := "-MOVED " + slotID + " " + target + "\r\n+PONG\r\n"
			for i, waiter := range moved {
				waiter.Send("PING")
				got := make([]byte, len(want))
				_ = waiter.SetReadDeadline(time.Now().Add(harness.Timeout))
				if _, err := io.ReadFull(waiter.Conn, got); string(got) != want {
					t.Errorf("waiter %d got %q (%v), want %q", i, got, err, want)
				}
			}
			admin.Expect("-MOVED "+slotID+" "+target, "LPUSH", "{q}a", "x")
			admin.AwaitBlocked(1)
			for _, client := range []*harness.Client{admin, c.Dial()} {
				if got := client.Info()["waits_moved"]; got != strconv.Itoa(len(moved)) {
					t.Errorf("waits_moved is %q, want %d", got, len(moved))
				}
			}
		})
	}
}

func TestMovedWaitersNoticeNothing(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 2)
	other := c.AddProxy()
	admin := c.Dial()
	turn := 0
	move := func() { moveAll(c, turn); turn++ }
	move()

	t.Run("order", func(t *testing.T) {
		var waiters []*harness.Client
		push := []string{"RPUSH", "jobs"}
		for i := range 10 {
			waiters = append(waiters, []*harness.Server{c.Server, other}[i%2].Dial())
			waiters[i].Send("BLPOP", "jobs", "0")
			admin.AwaitBlocked(i + 1)
			push = append(push, strconv.Itoa(i))
		}
		for range 2 {
			move()
			awaitParkedOn(t, c, "jobs", len(waiters))
		}
		admin.Do(push...)
		for i, waiter := range waiters {
			if got, want := waiter.Receive().String(), fmt.Sprintf(`["jobs", "%d"]`, i); got != want {
				t.Errorf("waiter %d got %s", i, got)
			}
		}
	})

	t.Run("a key of another type", func(t *testing.T) {
		waiter := other.Dial()
		waiter.Send("BLPOP", "odd", "0")
		admin.AwaitBlocked(1)
		admin.Expect("+OK", "SET", "odd", "a string")
		move()
		awaitParkedOn(t, c, "odd", 1)
		admin.Expect("1", "DEL", "odd")
		admin.Expect("1", "RPUSH", "odd", "x")
		waiter.ExpectReply(`["odd", "x"]`)
	})

	t.Run("deadline", func(t *testing.T) {
		waiter, started := other.Dial(), time.Now()
		ended := make(chan string, 1)
		go func() {
			reply, err := waiter.TryDo("BLPOP", "nothing", "1")
			ended <- fmt.Sprint(reply, err, time.Since(started) >= time.Second)
		}()
		for len(ended) == 0 { // a timeout that started over with each move would never come
			move()
		}
		if got := <-ended; got != "nil[] <nil> true" {
			t.Errorf("reply, error, waited in full: %s", got)
		}
	})

	t.Run("an entry added before it parks again", func(t *testing.T) {
		admin.Expect(`"1-0"`, "XADD", "events", "1-0", "n", "old")
		waiter := other.Dial()
		waiter.Send("XREAD", "BLOCK", "0", "STREAMS", "events", "$")
		admin.AwaitBlocked(1)
		other.Signal(syscall.SIGSTOP)
		move()
		admin.Expect(`"2-0"`, "XADD", "events", "2-0", "n", "new")
		other.Signal(syscall.SIGCONT)
		waiter.ExpectReply(`[["events", [["2-0", ["n", "new"]]]]]`)
	})
}

// awaitParkedOn waits until n clients are parked on the shard that now owns a key.
func awaitParkedOn(t *testing.T, c *harness.Cluster, key string, n int) {
	t.Helper()
	harness.Dial(t, c.Status().Owner(0, key).Addr).AwaitBlocked(n)
}

func TestStateFollowsItsSlot(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	client := c.Dial()
	for _, command := range []string{
		"SET string v PXAT 4102444800000", "RPUSH list a b c", "PEXPIREAT list 4102444800001", "ZADD zset 1 a 2.5 b", "HSET hash f v", "SADD set 1",
		"XADD stream 1-0 f v", "XADD stream 2-0 f w", "XGROUP CREATE stream g 0", "XREADGROUP GROUP g worker COUNT 1 STREAMS stream >",
	} {
		if reply := client.Do(strings.Fields(command)...); reply.IsError() {
			t.Fatalf("%s: %s", command, reply)
		}
	}
	sha := client.Do("SCRIPT", "LOAD", "return redis.call('GET', KEYS[1])").Text
	var reads [][]string
	for _, command := range []string{
		"DBSIZE", "PEXPIRETIME string", "PEXPIRETIME list", "LRANGE list 0 -1", "ZRANGE zset 0 -1 WITHSCORES", "HGETALL hash", "SMEMBERS set",
		"XINFO STREAM stream FULL", "EVALSHA " + sha + " 1 string",
	} {
		reads = append(reads, strings.Fields(command))
	}
	before := fmt.Sprint(client.Pipeline(reads))

	c.AddShard("2")
	c.MustRun("drain", "1")
	c.Shards["1"].Stop()
	c.CrashShard("2")
	if after := fmt.Sprint(c.AddProxy().Dial().Pipeline(reads)); after != before {
		t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

func TestScanAcrossMoves(t *testing.T) {
	t.Parallel()
	const keys = 3000
	c := harness.Up(t)
	for db := range 2 {
		client := onDatabase(c.Server, db)
		fillKeys(client, keys)
		seen, turn := map[string]bool{}, 0
		for cursor := "0"; turn == 0 || cursor != "0"; turn++ {
			reply := client.Do("SCAN", cursor, "COUNT", "400")
			if reply.IsError() {
				t.Fatal(reply)
			}
			cursor = reply.Elems[0].Text
			for _, key := range reply.Elems[1].Texts() {
				seen[key] = true
			}
			moveAll(c, turn)
		}
		if len(seen) != keys || turn < 3 {
			t.Errorf("database %d: %d steps saw %d of %d keys", db, turn, len(seen), keys)
		}
	}
}

func TestLoadWhileAllSlotsMove(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	target := workload.Target{Addrs: []string{c.Addr, c.AddProxy().Addr}, Fault: func(turn int) { moveAll(c, turn) }, Faults: 4}
	admin := c.Dial()
	for name, style := range map[string]workload.Style{
		"BLPOP": workload.BLPop, "BLMOVE": workload.BLMove, "BZPOPMIN": workload.BZPopMin,
		"XREADGROUP": workload.XReadGroup, "MULTI": workload.Multi, "Lua": workload.Lua,
	} {
		t.Run(name, func(t *testing.T) { workload.HandOff(t, target, style, 2000, 40) })
		admin.Expect("+OK", "FLUSHALL")
	}
	t.Run("linearizable", func(t *testing.T) { workload.Linearizable(t, target, 2000) })
	admin.Expect("+OK", "FLUSHALL")
	t.Run("pipelines", func(t *testing.T) { workload.Pipelines(t, target, 200) })
	admin.Expect("+OK", "FLUSHALL")
	t.Run("departing clients", func(t *testing.T) { workload.Conserve(t, target, 300) })
}

// Commands over all slots must neither miss nor count twice what is changing hands.
func TestCountsWhileSlotsMove(t *testing.T) {
	t.Parallel()
	const keys = 2000
	c := harness.Up(t)
	client := c.Dial()
	fillKeys(client, keys)
	for turn := range 4 {
		command := c.Begin("move", "--slots", "0-16383", "--to", strconv.Itoa(2-turn%2))
		for command.Running() {
			client.Expect(strconv.Itoa(keys), "DBSIZE")
			if got := len(client.Do("KEYS", "*").Elems); got != keys {
				t.Fatalf("KEYS gave %d of %d", got, keys)
			}
		}
		if command.Wait() != 0 {
			t.Fatal(command.Output())
		}
	}
}
