//go:build external

package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/e2e/workload"
)

// loadIntoRedis starts a server on an RDB file, with all of its checks of the encodings.
func loadIntoRedis(t *testing.T, start func(harness.T, ...string) *harness.Server, path string) *harness.Server {
	server := start(t, "--dir", filepath.Dir(path), "--dbfilename", filepath.Base(path), "--sanitize-dump-payload", "yes")
	c := server.Dial()
	server.Await("Redis has loaded the file", func() bool { return !c.Do("DBSIZE").IsError() })
	return server
}

func TestRandomDataRoundTrips(t *testing.T) {
	cluster, path := harness.Up(t, "--durability", "none"), filepath.Join(t.TempDir(), "export.rdb")
	for reference, start := range map[random.Reference]func(harness.T, ...string) *harness.Server{random.Redis7: harness.Redis, random.Redis8: harness.Redis8} {
		source := start(t)
		for database := range 3 {
			fillRandomly(dialDatabase(source, database), uint64(10+database), random.Redis7)
		}
		fillLargeKeys(t, dialDatabase(source, int(reference)%2))
		source.Dial().Expect(`"jobs"`, "FUNCTION", "LOAD", makeLibrary("jobs"))
		cluster.Dial().Expect("+OK", "FLUSHALL")
		harness.ExpectIn(t, cluster.MustRun("import", "--from", saveFile(source.Dial()), "--map", "0:20,1:0"), "of database 2, which --map does not name")
		cluster.MustRun("export", "--to", path, "--map", "20:0", "--map", "0:1")
		target := loadIntoRedis(t, start, path)
		workload.TakeDump(t, source.Addr, 0, 1).Expect(t, workload.TakeDump(t, target.Addr, 0, 1, 2))
		cluster.Dial().Expect("1", "FCALL", "one", "0")
		client := cluster.Dial()
		harness.WaitUntil(t, "INFO to count the imported function", func() bool { return client.Info("memory")["number_of_functions"] == "1" })
		target.Dial().Expect("1", "FCALL", "one", "0")
	}
	harness.ExpectIn(t, cluster.MustRun("export", "--to", path), "to database 20", "`databases 21`")
	expectFailure(t, cluster, "export", []string{"--to", path, "--map", "1024:0"}, "no database 1024")
	expectFailure(t, cluster, "export", []string{"--to", filepath.Dir(path)}, "regular file")
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("the output directory holds %v, %v; expected only the export", entries, err)
	}
}

// TestExportIsOneInstant has a client increment counters on all shards in turn while slots move.
// At any instant those that it has reached in its current round are ahead of the others by one.
func TestExportIsOneInstant(t *testing.T) {
	const counterCount = 8
	cluster := harness.Up(t, "--shards", "2", "--durability", "none")
	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	writer, keys := cluster.Dial(), []string{"MGET"}
	for i := range counterCount {
		keys = append(keys, fmt.Sprint("counter:", i))
		writer.Expect("+OK", "SET", keys[i+1], "0")
	}
	background.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if reply, err := writer.TryDo("INCR", keys[1+i%counterCount]); err != nil || reply.IsError() {
				t.Errorf("INCR: %v, %v", reply, err)
				return
			}
		}
	})
	background.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := cluster.Run("move", "--slots", "4000-12000", "--to", strconv.Itoa(1+i%2)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	path := filepath.Join(t.TempDir(), "export.rdb")
	var paths []string
	for i := range 6 {
		paths = append(paths, path+strconv.Itoa(i))
		cluster.MustRun("export", "--to", paths[i], "--map", "0:0")
	}
	stop()
	for _, path := range paths {
		counters := loadIntoRedis(t, harness.Redis, path).Dial().Do(keys...).Texts()
		first, _ := strconv.Atoi(counters[0])
		text := strings.Join(counters, " ") + " "
		ahead, behind := fmt.Sprint(first, " "), fmt.Sprint(first-1, " ")
		if aheadCount := strings.Count(text, ahead); text != strings.Repeat(ahead, aheadCount)+strings.Repeat(behind, counterCount-aheadCount) {
			t.Errorf("the counters never had the values %s", text)
		}
	}
}
