//go:build external

package files

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/e2e/workload"
)

func TestImportIsJournaledAndReplicated(t *testing.T) {
	redis := harness.Redis(t)
	for _, database := range []int{0, 3} {
		fillRandomly(dialDatabase(redis, database), uint64(database), random.Redis7)
	}
	fillLargeKeys(t, dialDatabase(redis, 3))
	redis.Dial().Expect("1", "RPUSH", "queue:default", "job")
	path, expected := saveFile(redis.Dial()), workload.TakeDump(t, redis.Addr, 0, 3)

	cluster := harness.Up(t, "--shards", "2", "--replicas", "1")
	cluster.AwaitInSync(1)
	harness.ExpectIn(t, cluster.MustRun("import", "--from", path), "Sidekiq", "CROSSSLOT", "from database 3 to database 3")
	expected.Expect(t, workload.TakeDump(t, cluster.Addr, 0, 3))
	expectFailure(t, cluster, "import", []string{"--from", path}, "database 0 is not empty")

	cluster.MustRun("failover", cluster.Status().Owner(3, "").ID)
	expected.Expect(t, workload.TakeDump(t, cluster.Addr, 0, 3))
	cluster.Stop()
	expected.Expect(t, workload.TakeDump(t, cluster.Up().Addr, 0, 3))
}

func measureMemory(c *harness.Client) int {
	size, _ := strconv.Atoi(c.Info("memory")["used_memory"])
	return size
}

func TestFailedImportChangesNothing(t *testing.T) {
	source := harness.Redis(t, "--rdbcompression", "no").Dial()
	fillLargeKeys(t, source)
	source.Do("FUNCTION", "LOAD", makeLibrary("jobs"))
	path := saveFile(source)
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	cluster := harness.Up(t, "--shards", "1", "--max-memory", "20MB")
	c, worker := dialDatabase(cluster.Server, 3), dialDatabase(cluster.Server, 3)
	worker.Send("BRPOP", "large:list", "0")
	c.AwaitBlocked(1)
	emptySize := measureMemory(c)
	expectEmpty := func() {
		t.Helper()
		c.Expect("0", "DBSIZE")
		harness.WaitUntil(t, "the stage to be dropped", func() bool { return measureMemory(c) == emptySize })
	}

	for message, damaged := range map[string][]byte{
		"of database 0: at offset": content[:len(content)*9/10],
		"the file is damaged":      bytes.Replace(content, []byte("01234567890"), []byte("91234567890"), 1),
		"not an RDB file":          []byte("*1\r\n$4\r\nPING\r\n"),
		"data follows the end":     append(bytes.Clone(content), "*1\r\n"...),
	} {
		damagedPath := filepath.Join(t.TempDir(), "damaged.rdb")
		harness.Must(t, os.WriteFile(damagedPath, damaged, 0o600))
		expectFailure(t, cluster, "import", []string{"--from", damagedPath, "--map", "0:3"}, message, "nothing was imported")
		expectEmpty()
	}

	// beginImport returns once an import has staged a part of the file, and waits for the rest.
	beginImport := func() (*harness.Process, *os.File) {
		pipePath := filepath.Join(t.TempDir(), "pipe")
		harness.Must(t, syscall.Mkfifo(pipePath, 0o600))
		importer := cluster.Begin("import", "--from", pipePath, "--map", "0:3")
		pipe, err := os.OpenFile(pipePath, os.O_WRONLY, 0)
		harness.Must(t, err)
		t.Cleanup(func() { pipe.Close() })
		_, err = pipe.Write(content[:len(content)-1])
		harness.Must(t, err)
		importer.Await("keys are staged", func() bool { return measureMemory(c) > emptySize })
		return importer, pipe
	}
	finishImport := func(importer *harness.Process, pipe *os.File, message string) {
		t.Helper()
		_, err := pipe.Write(content[len(content)-1:])
		harness.Must(t, err)
		harness.Must(t, pipe.Close())
		if importer.Wait() == 0 {
			t.Fatalf("the import succeeded: %s", importer.Output())
		}
		harness.ExpectIn(t, importer.Output(), message)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		importer, _ := beginImport()
		importer.Signal(signal)
		importer.Wait()
		expectEmpty()
	}
	importer, pipe := beginImport()
	cluster.CrashShard("1")
	finishImport(importer, pipe, "lost the connection to shard 1")
	expectEmpty()

	importer, pipe = beginImport()
	c.Expect("+OK", "SET", "written", "meanwhile")
	finishImport(importer, pipe, "database 3 is not empty")
	c.Expect("1", "DEL", "written")
	expectEmpty()

	c.Do("FUNCTION", "LOAD", makeLibrary("other"))
	expectFailure(t, cluster, "import", []string{"--from", path, "--map", "0:3"}, `library "jobs" does not load`, "Function one already exists")
	c.Expect("+OK", "FUNCTION", "FLUSH")
	expectEmpty()

	cluster.MustRun("import", "--from", path, "--map", "0:3")
	harness.ExpectIn(t, worker.Receive().String(), "2999")

	for i := range 30 {
		source.Expect("+OK", "SET", fmt.Sprint("filler:", i), strings.Repeat("x", 500_000))
	}
	expectFailure(t, cluster, "import", []string{"--from", saveFile(source), "--map", "0:4"}, "does not fit: it needs about", "on shard 1")
	dialDatabase(cluster.Server, 4).Expect("0", "DBSIZE")
}
