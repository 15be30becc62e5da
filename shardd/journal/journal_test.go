package journal

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/e2e/allocs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestParseMode(t *testing.T) {
	for expected, name := range map[Mode]string{Always: "always", EverySec: " EverySec\r\n", None: "NONE"} {
		if got, err := ParseMode(name); got != expected || err != nil {
			t.Errorf("ParseMode(%q) = %v, %v", name, got, err)
		}
	}
	_, err := ParseMode("no")
	expectError(t, err, `"no"`, "always, everysec or none")
}

func TestDirectoryKnowsItsOwner(t *testing.T) {
	options := Options{Dir: filepath.Join(t.TempDir(), "new", "directory")}
	s := startShard(t, options)
	must(t, errors.Join(s.SetCluster("c"), s.commit(1)))
	identity := s.Identity()
	_, _, err := recovered(options)
	expectError(t, err, options.Dir, "is locked")
	must(t, s.Close())

	_, err = Open(Options{Dir: options.Dir, Shard: "2"})
	expectError(t, err, options.Dir, `belongs to shard "1"`)
	_, err = Open(Options{Dir: options.Dir, Shard: "1", Mode: None})
	expectError(t, err, options.Dir, "holds a journal")
	if again := startShard(t, options).Identity(); again != identity || again.Cluster != "c" || again.Directory == "" {
		t.Fatalf("the identity %+v became %+v", identity, again)
	}
}

func TestNoneCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "unused")
	j, err := Open(Options{Dir: dir, Shard: "1", Mode: None})
	must(t, err)
	must(t, j.Close())
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("stat gave %v", err)
	}
}

func TestRefusedStartLeavesRoomForARestore(t *testing.T) {
	_, known, count := usedDirectory(t)
	empty := newMemFS()
	wrongID, err := Open(Options{Dir: testDir, Shard: "typo", FS: empty})
	must(t, errors.Join(err, wrongID.Close()))
	expectCount(t, memOptions(empty), 0)
	for path, data := range known.contents() {
		empty.put(path, []byte(data))
	}
	expectCount(t, memOptions(empty), count)
}

func TestPayloadsOfAnySize(t *testing.T) {
	options := Options{Dir: t.TempDir(), Shard: "1"}
	s := startShard(t, options)
	var expected [][]byte
	for i, size := range []int{0, blockSize - 3*frameHeaderSize, 1, 0, 3 * blockSize, 5, segmentSize + 1, blockSize, 0} {
		expected = append(expected, bytes.Repeat([]byte{byte(i)}, size))
		s.appendPayload(expected[i])
	}
	must(t, s.Close())
	if s.Backlog() != 0 {
		t.Errorf("%d bytes of backlog are left", s.Backlog())
	}
	j, err := Open(options)
	must(t, err)
	must(t, j.Replay(func(got []byte) error {
		if !bytes.Equal(got, expected[0]) {
			t.Errorf("got %d bytes, expected %d", len(got), len(expected[0]))
		}
		expected = expected[1:]
		return nil
	}))
	if must(t, j.Close()); len(expected) != 0 {
		t.Fatalf("%d payloads are missing", len(expected))
	}
}

func TestReplayNamesThePlaceOfARefusedPayload(t *testing.T) {
	_, disk, _ := usedDirectory(t)
	j, err := Open(Options{Dir: testDir, Shard: "1", FS: disk})
	must(t, err)
	expectError(t, j.Replay(func([]byte) error { return errors.New("unknown record") }), "snapshot-", "at offset ", "unknown record")
	must(t, j.Close())
}

func TestSteadyAppendDoesNotAllocate(t *testing.T) {
	s := startShard(t, Options{Dir: t.TempDir(), Mode: EverySec})
	batch := make([]byte, 500)
	if allocations := allocs.PerRun(t, 500, func() { _ = s.wait(s.appendPayload(batch)) }); allocations != 0 {
		t.Fatalf("%v allocations per batch", allocations)
	}
}

func TestSnapshotPolicy(t *testing.T) {
	const mib = 1 << 20
	var p policy
	now := time.Now()
	check := func(what string, written, live int64, expected bool) {
		t.Helper()
		if p.written.Add(written); p.due(live, false, now) != expected {
			t.Fatalf("%s: due is %v", what, !expected)
		}
	}
	snapshot := func(size int64) {
		p.begin()
		check("one is running", 0, 0, false)
		p.committed(size, p.written.Load())
	}
	check("a short queue, few jobs", 7*mib, 100, false)
	check("a short queue, more jobs", 2*mib, 100, true)
	snapshot(100)
	check("much data", 45*mib, 100*mib, false)
	now = now.Add(quietAfter)
	check("much data, quiet", 0, 100*mib, true)
	snapshot(80 * mib)
	check("batches of half the data", 51*mib, 100*mib, true)
	p.begin()
	p.aborted(now)
	check("just failed", 0, 100*mib, false)
	now = now.Add(retryAfter)
	check("failed a while ago", 0, 100*mib, true)
	snapshot(80 * mib)
	check("the data has shrunk", 10, mib, true)
	snapshot(50 * mib)
	check("a snapshot far larger than the live data", 10, mib, false)
}

func TestShortQueueKeepsASmallDirectory(t *testing.T) {
	dir := t.TempDir()
	s := startShard(t, Options{Dir: dir})
	batch := make([]byte, 256<<10)
	for range 200 {
		must(t, s.wait(s.appendPayload(batch)))
		if s.SnapshotDue(1000) {
			must(t, s.Snapshot().Commit())
		}
		entries, err := os.ReadDir(dir)
		must(t, err)
		var size int64
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		if size > 20<<20 || s.Stats().Bytes > size {
			t.Fatalf("the directory has %d bytes, and its stats say %d", size, s.Stats().Bytes)
		}
	}
}

func TestBackupOfARunningShard(t *testing.T) {
	dir := t.TempDir()
	s := startShard(t, Options{Dir: dir, segmentSize: 4 << 10})
	must(t, s.commit(1))
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		var err error
		for round := 0; err == nil; round++ {
			select {
			case <-stop:
				stopped <- nil
				return
			default:
			}
			if err = s.commit(2); err == nil && round%100 == 0 {
				err = s.snapshot()
			}
		}
		<-stop
		stopped <- err
	}()
	defer func() { close(stop); must(t, <-stopped) }()
	for range 20 {
		to, acknowledged := t.TempDir(), int(s.acknowledged.Load())
		must(t, Backup(dir, to))
		if count, log, err := recovered(Options{Dir: to, segmentSize: 1}); err != nil || log != "" || count < acknowledged {
			t.Fatalf("the backup holds %d of %d payloads, error %v, log %q", count, acknowledged, err, log)
		}
		expectError(t, Backup(dir, to), "already holds a journal")
	}
}

func TestBackupRefusesDamage(t *testing.T) {
	_, disk, count := usedDirectory(t)
	path, from, _ := lastBatch(t, disk, count)
	copied := newMemFS()
	err := backup(&directory{fs: changed(disk, path, flip(from)), dir: testDir}, &directory{fs: copied, dir: "/backup"})
	expectError(t, err, filepath.Base(path), "damaged")
	if left := copied.contents(); len(left) > 0 {
		t.Fatalf("a bad copy of %d files was left", len(left))
	}
	expectError(t, Backup(t.TempDir(), t.TempDir()), "not a shard's data directory")
}

func BenchmarkAppendAndSync(b *testing.B) {
	s := startShard(b, Options{Dir: b.TempDir()})
	batch := make([]byte, 8<<10)
	b.ReportAllocs()
	for b.Loop() {
		must(b, s.wait(s.appendPayload(batch)))
	}
}
