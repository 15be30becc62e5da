//go:build external

package live

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/e2e/random"
)

func TestFollowAppliesRandomCommands(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) *harness.Server{
		"Redis 7 by disk":  func(t *testing.T) *harness.Server { return harness.Redis(t, diskFlags...) },
		"Redis 8 diskless": func(t *testing.T) *harness.Server { return harness.Redis8(t, disklessFlags...) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, c := start(t), harness.Up(t, "--durability", "none")
			// Database 2 goes to database 0, where its commands span slots.
			clients := map[int]*harness.Client{1: source.DialDatabase(1), 2: source.DialDatabase(2)}
			runBatch := func(family string, seed uint64, count int) {
				for db, client := range clients {
					commands := random.New(seed+uint64(db), family, db).Batch(count)
					client.Pipeline(slices.DeleteFunc(commands, func(args []string) bool { return !isFollowable(args, db) }))
				}
			}
			for _, family := range random.Families {
				runBatch(family, 10, 100)
			}
			p, target := startFollowing(t, c, source.Addr, "--map", "1:3,2:0"), c.DialDatabase(3)
			for _, family := range random.Families {
				runBatch(family, 20, 300)
				p.awaitApplied(clients[1], target)
				expectEqual(t, source, 1, c, 3)
				expectEqual(t, source, 2, c, 0)
			}
			p.cutOver()
			harness.ExpectIn(t, p.Output(), "will get CROSSSLOT errors")
		})
	}
}

// isFollowable leaves out SORT's patterns on database 0, and distances, whose last bits depend on the C library.
// It keeps other commands off the HyperLogLogs, since Redis does not replicate a partial write to a corrupt one.
func isFollowable(args []string, sourceDB int) bool {
	isHyperLogLogCommand := strings.HasPrefix(strings.ToUpper(args[0]), "PF")
	if slices.ContainsFunc(random.Keys(args), func(key string) bool { return strings.Contains(key, "}p") != isHyperLogLogCommand }) {
		return false
	}
	hasWord := func(word string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, word) })
	}
	return !hasWord("STOREDIST") && (sourceDB != 2 || !hasWord("SORT") || !hasWord("BY") && !hasWord("GET"))
}

func TestFollowAcrossDatabases(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis(t, disklessFlags...), harness.Up(t)
	client, target, neighbor, subscriber := source.Dial(), c.DialDatabase(3), c.DialDatabase(2), c.Dial()
	library := func(name string) string {
		return "#!lua name=" + name + "\nredis.register_function('" + name + "', function() return 1 end)"
	}
	runCommands(t, neighbor, "SET neighbor 1")
	neighbor.Expect(`"kept"`, "FUNCTION", "LOAD", library("kept"))
	subscriber.Do("SUBSCRIBE", "channel")
	client.Do("FUNCTION", "LOAD", library("copied"))
	p := startFollowing(t, c, source.Addr, "--map", "0:3,1:4")
	checkAfter := func(lines ...string) {
		t.Helper()
		runCommands(t, client, append(lines, "SELECT 0")...)
		p.awaitApplied(client, target)
		expectEqual(t, source, 0, c, 3)
		expectEqual(t, source, 1, c, 4)
		neighbor.Expect(`["neighbor"]`, "KEYS", "*")
	}
	checkAfter("MULTI", "RPUSH a 0", "SELECT 1", "RPUSH a 1", "SELECT 2", "RPUSH a 2", "PUBLISH channel x", "EXEC")
	checkAfter("SET b 1 EX 1000", "MOVE b 1", "SET c 1", "MOVE c 2", "COPY a d DB 1", "COPY a e DB 2", "COPY a f", "SELECT 2", "FLUSHDB", "SWAPDB 2 5")
	client.Expect("1", "EVAL", "redis.call('INCR', 'n') redis.call('SELECT', 1) return redis.call('INCR', 'n')", "0")
	checkAfter("FLUSHALL", "SET after 1")
	if strings.Contains(p.Output(), "Starting again") {
		t.Errorf("a command that can be applied caused a new copy")
	}
	checkAfter("SELECT 2", "SET outside 1", "MOVE outside 0")
	p.AwaitOutput(`MOVE on key "outside"`)
	checkAfter("SWAPDB 0 1")
	p.AwaitOutput("the source ran SWAPDB")

	if client.Do("FUNCTION", "LOAD", library("later")).Text == "later" { // Redis 6.2 has no functions
		checkAfter()
		target.Expect("1", "FCALL", "copied", "0")
		target.Expect("1", "FCALL", "later", "0")
		checkAfter("FUNCTION FLUSH")
		p.Await("only the neighbor's library is left", func() bool { return len(target.Do("FUNCTION", "LIST").Elems) == 1 })
		target.Expect("1", "FCALL", "kept", "0")
	}
	subscriber.Expect(`["pong", ""]`, "PING")
	p.cutOver()
}

func TestFollowAppliesFormsOfReplication(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis8(t, disklessFlags...), harness.Up(t)
	client, target := source.DialDatabase(7), c.DialDatabase(7)
	p := startFollowing(t, c, source.Addr) // database 7 is not in the snapshot
	runCommands(t, client,
		"XADD s MAXLEN ~ 100 LIMIT 10 1 LIMIT 5", "XADD s IDMP producer message * f v", "XADD s * f v", "XADD trimmed * f v", "XTRIM trimmed MAXLEN ~ 0 LIMIT 500",
		"XGROUP CREATE s g 0", "XREADGROUP GROUP g first COUNT 2 STREAMS s >", "XCLAIM s g second 0 1", "XNACK s g FAIL IDS 1 1", "XREADGROUP GROUP g third CLAIM 0 STREAMS s >",
		"HSET h a 1 b 2", "HEXPIRE h 1000 FIELDS 1 a NX", "HINCRBYFLOAT h a 0.5", "HGETEX h EX 2000 FIELDS 1 b")
	p.awaitApplied(client, target)
	expectEqual(t, source, 7, c, 7)
	target.Expect(client.Do("XPENDING", "s", "g").String(), "XPENDING", "s", "g")
	duplicate := []string{"XADD", "s", "IDMP", "producer", "message", "*", "f", "v"}
	target.Expect(client.Do(duplicate...).String(), duplicate...)

	runCommands(t, client, "MSETEX 1 key secret EX 100")
	p.expectExit(1, `the source ran "MSETEX" in database 7, and Sluice lacks that command`, "Sluice's copy is deleted")
	target.Expect("0", "DBSIZE")

	runCommands(t, client, "FLUSHALL")
	p = startFollowing(t, c, source.Addr, "--map", "7:7")
	runCommands(t, target, "SET queue string")
	runCommands(t, client, "RPUSH queue secret")
	p.expectExit(1, `RPUSH on key "queue" failed in Sluice: WRONGTYPE`)
}

func TestKeysExpireOnlyByTheSource(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis(t, append(disklessFlags, "--enable-debug-command", "yes")...), harness.Up(t)
	client, target, neighbor := source.Dial(), c.DialDatabase(3), c.DialDatabase(4)
	runCommands(t, client, "DEBUG SET-ACTIVE-EXPIRE 0", "SET expired v PX 1", "SET template v")
	payload := client.Do("DUMP", "template").Text
	p := startImport(t, c, source.Addr, "--map", "0:3", "--follow")
	p.AwaitOutput("Following: lag")

	// The clock stands still in a transaction. The import applies it after these expiries.
	p.Pause()
	runCommands(t, client, "MULTI", "SET a v PX 1", "PERSIST a", "RPUSH b v", "PEXPIRE b 1", "PEXPIRE b 1000000",
		"HSET h f v", "HPEXPIRE h 1 FIELDS 1 f", "HPERSIST h FIELDS 1 f")
	client.Do("RESTORE", "r", "1", payload)
	runCommands(t, client, "PERSIST r", "EXEC")
	runCommands(t, neighbor, "SET key v PX 5")
	harness.WaitUntil(t, "another database's key expires", func() bool { return neighbor.Do("DBSIZE").Int() == 0 })
	p.Resume()
	p.awaitApplied(client, target)
	target.Expect("5", "EXISTS", "a", "b", "h", "r", "expired")

	client.Expect("+OK", "SET", "last", "v")
	client.Expect("1", "WAIT", "1", strconv.FormatInt(int64(harness.Timeout/time.Millisecond), 10))
	target.Expect(`"v"`, "GET", "last")
	p.Signal(syscall.SIGINT)
	p.expectExit(0, "Stopped following")
	harness.WaitUntil(t, "expiry resumes", func() bool { return target.Do("DBSIZE").Int() == 7 })
	expectEqual(t, source, 0, c, 3)
}
