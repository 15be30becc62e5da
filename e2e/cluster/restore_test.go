package cluster

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

// readFiles returns the content of each file under a directory.
func readFiles(t *testing.T, directory string) map[string]string {
	files := map[string]string{}
	harness.Must(t, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func expectRestoreFailure(t *testing.T, c *harness.Cluster, expected string, flags ...string) {
	t.Helper()
	if output, err := c.Run("restore", flags...); err == nil || !strings.Contains(output, expected) {
		t.Errorf("sluice restore %q: got %q, expected a failure with %q", flags, output, expected)
	}
}

func TestOneDatabaseIsRestoredWhileOthersServe(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards=2", "--replicas=1")
	owner := c.Status().Owner(3, "").ID
	other := map[string]string{"1": "2", "2": "1"}[owner]
	c.MustRun("move", "--db=4", "--to="+owner)
	client, neighbour, spread := c.DialDatabase(3), c.DialDatabase(4), c.Dial()
	writeKeys(client, "key", 300)
	writeKeys(neighbour, "key", 10)
	writeKeys(spread, "key", 50)
	client.Pipeline([][]string{
		{"RPUSH", "jobs", "a", "b"}, {"SET", "expiring", "v", "PXAT", "99999999999999"}, {"SET", "large", strings.Repeat("x", 200<<10)},
		{"HSET", "hash", "f", "v"}, {"HPEXPIREAT", "hash", "99999999999999", "FIELDS", "1", "f"}, {"ZADD", "zset", "1", "m"}, {"SADD", "set", "m"},
		{"XADD", "stream", "1-1", "f", "v"}, {"XGROUP", "CREATE", "stream", "g", "0"}, {"XREADGROUP", "GROUP", "g", "c", "STREAMS", "stream", ">"},
	})
	describe := func(client *harness.Client) (text string) {
		for _, reply := range client.Pipeline([][]string{
			{"DBSIZE"}, {"LRANGE", "jobs", "0", "-1"}, {"PEXPIRETIME", "expiring"}, {"STRLEN", "large"}, {"HPEXPIRETIME", "hash", "FIELDS", "1", "f"},
			{"ZSCORE", "zset", "m"}, {"SMEMBERS", "set"}, {"XPENDING", "stream", "g"},
		}) {
			text += reply.String() + " "
		}
		return text
	}
	expectContent := func(client *harness.Client, expected string) {
		t.Helper()
		if actual := describe(client); actual != expected {
			t.Fatalf("the database has %s, expected %s", actual, expected)
		}
	}
	// Moving it there and back puts part of the journal into chunks of keys.
	c.MustRun("move", "--db=3,4", "--to="+other)
	c.MustRun("move", "--db=3,4", "--to="+owner)
	client.Expect("3", "RPUSH", "jobs", "c")
	backup, original := filepath.Join(harness.TempDir(t), "backup,1"), describe(client)
	c.MustRun("backup", "--to", backup)
	from, files := "--from="+backup, readFiles(t, backup)

	c.MustRun("move", "--db=3", "--to="+other)
	client.Expect("2", "DEL", "jobs", "stream")
	client.Expect("+OK", "SET", "later", "v")
	neighbour.Expect("+OK", "SET", "later", "v")
	changed := describe(client)
	expectRestoreFailure(t, c, "--replace", from, "--db=3")
	expectRestoreFailure(t, c, "no keys in database 9", from, "--db=9", "--into=3", "--replace")
	expectRestoreFailure(t, c, `--into: "" is not a database`, from, "--db=3", "--into=", "--replace")
	expectRestoreFailure(t, c, "the path is empty", "--from=", "--db=3", "--replace")
	expectRestoreFailure(t, c, "lacks a shard", "--from="+filepath.Join(backup, "shard-"+other), "--db=3", "--replace")
	expectRestoreFailure(t, c, "not a shard's data directory", "--from="+harness.TempDir(t), "--db=3", "--replace")
	c.MustRun("db", "--db=3", "--max-memory=100kb")
	expectRestoreFailure(t, c, "quota of database 3", from, "--db=3", "--replace")
	c.MustRun("db", "--db=3", "--max-memory=none")
	expectContent(client, changed)

	c.MustRun("restore", from, "--db=3", "--into=7")
	expectContent(c.DialDatabase(7), original)
	worker := c.DialDatabase(3)
	worker.Send("BLMOVE", "jobs", "jobs", "LEFT", "LEFT", "0")
	client.AwaitBlocked(1)
	harness.ExpectIn(t, c.MustRun("restore", from, "--db=3", "--replace"), "Restored 307 keys into database 3")
	worker.ExpectReply(`"a"`)
	expectContent(client, original)
	neighbour.Expect("11", "DBSIZE")
	c.AwaitInSync(1)
	c.MustRun("failover", other)
	expectContent(client, original)

	spread.Expect("+OK", "FLUSHDB")
	c.MustRun("restore", from, "--db=0")
	spread.Expect("50", "DBSIZE")
	if !maps.Equal(readFiles(t, backup), files) {
		t.Error("the backup was modified")
	}

	for path := range files {
		if name := filepath.Base(path); strings.HasPrefix(name, "journal-") || strings.HasPrefix(name, "snapshot-") {
			harness.Must(t, os.Truncate(path, 1000))
		}
	}
	expectRestoreFailure(t, c, "is damaged", from, "--db=3", "--replace")
	expectContent(client, original)
}

func TestRestoreRequeuesUndeliveredJobs(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	shard := c.Shards["1"].Dial()
	shard.Expect("+OK", "SELECT", "3")
	backup := ""
	// A shard unparks a stopped proxy's waiter after 2 s, so on a slow machine the push may come too late.
	for attempt, isLeased := 1, false; !isLeased; attempt++ {
		shard.Expect("+OK", "FLUSHDB")
		worker := c.DialDatabase(3)
		worker.Send("BLPOP", "jobs", "0")
		c.Dial().AwaitBlocked(1)
		c.Signal(syscall.SIGSTOP)
		shard.Expect("2", "RPUSH", "jobs", "leased", "queued")
		isLeased, backup = shard.Do("LLEN", "jobs").String() == "1", filepath.Join(harness.TempDir(t), strconv.Itoa(attempt))
		harness.Output(t, harness.Command(nil, harness.Binary(t, "shardd"), "backup", "--data", c.ShardDir("1"), "--to", backup))
		c.Signal(syscall.SIGCONT)
		worker.Receive()
	}
	c.MustRun("restore", "--from", backup, "--db=3", "--into=4")
	c.DialDatabase(4).Expect(`["leased", "queued"]`, "LRANGE", "jobs", "0", "-1")
}
