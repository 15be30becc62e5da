package crash

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

// filesOf lists a data directory's finished files of one kind, oldest first.
func filesOf(t *testing.T, dir, kind string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, kind+"-"+strings.Repeat("[0-9]", 12)))
	harness.Must(t, err)
	return paths
}

// pad writes about so many MiB of journal, and leaves no data.
func pad(c *harness.Client, mebibytes int) {
	for range mebibytes {
		c.Expect("+OK", "SET", "padding", strings.Repeat("x", 1<<20))
		c.Expect("1", "DEL", "padding")
	}
}

// forceSnapshot writes until the client's shard, whose directory is dir, has taken a new snapshot.
func forceSnapshot(t *testing.T, c *harness.Client, dir string) {
	t.Helper()
	before := strings.Join(filesOf(t, dir, "snapshot"), " ")
	pad(c, 8)
	harness.WaitUntil(t, "a snapshot", func() bool {
		snapshots := filesOf(t, dir, "snapshot")
		return len(snapshots) == 1 && snapshots[0] != before
	})
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, change(data), 0o600))
}

func copyDirectory(t *testing.T, from, to string) {
	t.Helper()
	harness.Must(t, os.CopyFS(to, os.DirFS(from)))
}

// wantRefusal starts a shard that has to stop again, and say why.
func wantRefusal(t *testing.T, c *harness.Cluster, id, dir string, flags []string, reasons ...string) {
	t.Helper()
	args := append([]string{"--dir", c.Dir, "--id", id, "--listen", "127.0.0.1:0", "--data", dir}, flags...)
	p := harness.Start(t, nil, harness.Binary(t, "shardd"), args...)
	if code := p.Wait(); code <= 0 {
		t.Fatalf("the shard ended with code %d", code)
	}
	harness.ExpectIn(t, p.Output(), reasons...)
}

func TestSpoiledDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	client, dir := c.Dial(), c.ShardDir("1")
	client.Expect("1", "RPUSH", "jobs", "before the snapshot")
	forceSnapshot(t, client, dir)
	harness.WaitUntil(t, "a second segment in use", func() bool {
		client.Expect("+OK", "SET", "big", strings.Repeat("x", 256<<10))
		return len(filesOf(t, dir, "journal")) > 2
	})
	client.Expect("2", "RPUSH", "jobs", "after it")
	want := workload.TakeDump(t, c.Addr, 0)
	wantRefusal(t, c, "2", dir, nil, dir, "is locked")
	c.Shards["1"].Stop()

	segments := filesOf(t, dir, "journal")
	first, last := filepath.Base(segments[0]), filepath.Base(segments[len(segments)-1])
	snapshot := filepath.Base(filesOf(t, dir, "snapshot")[0])
	flip := func(data []byte) []byte { data[len(data)/2] ^= 1; return data }
	cut := func(data []byte) []byte { return data[:len(data)-1] }
	newer := func(data []byte) []byte { return []byte(strings.Replace(string(data), `"format":2`, `"format":3`, 1)) }
	for _, spoil := range []struct {
		file   string
		change func([]byte) []byte // nil removes it
		reason string
	}{
		{first, flip, "damaged at offset"},
		{last, flip, "damaged at offset"},
		{last, cut, "damaged at offset"},
		{snapshot, flip, "damaged at offset"},
		{"identity", flip, "damaged"},
		{"identity", newer, "newer release"},
		{first, nil, "is missing"},
		{last, nil, "is missing"},
		{snapshot, nil, "is missing"},
		{"identity", nil, "is missing"},
	} {
		spoiled := t.TempDir()
		copyDirectory(t, dir, spoiled)
		if path := filepath.Join(spoiled, spoil.file); spoil.change == nil {
			harness.Must(t, os.Remove(path))
		} else {
			rewrite(t, path, spoil.change)
		}
		wantRefusal(t, c, "1", spoiled, nil, spoil.file, spoil.reason)
	}
	wantRefusal(t, c, "2", dir, nil, dir, "belongs to shard")
	wantRefusal(t, c, "1", dir, []string{"--durability", "none"}, dir, "holds a journal")

	other := harness.Separate(t, 1)
	other.Shards["1"].Stop()
	wantRefusal(t, c, "1", other.ShardDir("1"), nil, "cluster")

	c.Shards["1"].Restart()
	awaitServing(c.Server)
	want.Expect(t, workload.TakeDump(t, c.Addr, 0))
}

func TestEmptyDirectoryInPlaceOfAKnownOne(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	c.Dial().Expect("1", "RPUSH", "jobs", "a")
	c.Shards["1"].Stop()
	dir, volume := c.ShardDir("1"), c.ShardDir("unmounted")
	harness.Must(t, os.Rename(dir, volume))
	for range 2 {
		wantRefusal(t, c, "1", dir, nil, "directory")
	}
	wantRefusal(t, c, "1", dir, []string{"--durability", "none"}, "directory")

	harness.Output(t, harness.Command(nil, "cp", "-a", volume+"/.", dir))
	c.Shards["1"].Restart()
	awaitServing(c.Server).Expect(`["a"]`, "LRANGE", "jobs", "0", "-1")
}

func TestTornTailIsLoggedAndDropped(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	c.Dial().Expect("1", "RPUSH", "jobs", "a")
	shard := c.Shards["1"]
	shard.Kill()
	segment := filesOf(t, c.ShardDir("1"), "journal")[0]
	rewrite(t, segment, func(data []byte) []byte { copy(data[len(data)/2:], "half a write"); return data })
	shard.Restart()
	awaitServing(c.Server).Expect(`["a"]`, "LRANGE", "jobs", "0", "-1")
	if output := shard.Output(); !strings.Contains(output, "torn tail") || !strings.Contains(output, segment) {
		t.Fatal("the torn tail was not logged")
	}
}

func TestBrieflyFullDiskDoesNotEndTheShard(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	client, shard := c.Dial(), c.Shards["1"]
	client.Expect("+OK", "SET", "started", "yes")
	// The shard removes the link when it discards the unfinished segment.
	harness.Must(t, os.Symlink("/dev/full", filepath.Join(c.ShardDir("1"), "journal-000000000002.tmp")))
	const jobCount = 100
	for range jobCount {
		shard.Await("a push is accepted", func() bool { return !client.Do("RPUSH", "jobs", strings.Repeat("x", 64<<10)).IsError() })
	}
	shard.Await("the disk has space", func() bool { return strings.Contains(shard.Output(), "the disk has space again") })
	shard.Restart()
	client.Expect(strconv.Itoa(jobCount), "LLEN", "jobs")
}
