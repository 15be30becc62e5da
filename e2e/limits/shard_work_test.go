package limits

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/procfs"

	"sluice/e2e/harness"
)

// These tests compare CPU times within one run, which the machine's load does not change.

func getStat(t *testing.T, server *harness.Server) procfs.ProcStat {
	process, err := procfs.NewProc(server.PID())
	harness.Must(t, err)
	stat, err := process.Stat()
	harness.Must(t, err)
	return stat
}

// measureCPU returns the seconds of CPU time that a server uses during work.
func measureCPU(t *testing.T, server *harness.Server, work func()) float64 {
	before := getStat(t, server).CPUTime()
	work()
	return getStat(t, server).CPUTime() - before
}

// startTwoShards returns a cluster, the shard that owns database 1, and the id of the other.
func startTwoShards(t *testing.T) (c *harness.Cluster, source *harness.Server, targetID string) {
	t.Parallel()
	c = harness.Separate(t, 2)
	sourceID := c.Status().Owner(1, "").ID
	return c, c.Shards[sourceID], map[string]string{"1": "2", "2": "1"}[sourceID]
}

// fillList pushes the numbers below count, padded to elementSize.
func fillList(client *harness.Client, count, elementSize int) {
	push := []string{"RPUSH", "list"}
	for i := range count {
		if push = append(push, fmt.Sprintf("%0*d", elementSize, i)); len(push)*elementSize > mb/4 || i == count-1 {
			client.Expect(strconv.Itoa(i+1), push...)
			push = push[:2]
		}
	}
}

func TestMemoryOfARemovedListIsReturned(t *testing.T) {
	for _, removal := range []string{"DEL", "move"} {
		t.Run(removal, func(t *testing.T) {
			c, source, targetID := startTwoShards(t)
			client, before := c.DialDatabase(1), getStat(t, source).ResidentMemory()
			if fillList(client, 100_000, 1000); removal == "DEL" {
				client.Expect("1", "DEL", "list")
			} else {
				c.MustRun("move", "--db", "1", "--to", targetID)
			}
			harness.WaitUntil(t, "the shard returns its memory", func() bool { return getStat(t, source).ResidentMemory() < before+32*mb })
		})
	}
}

const searchedListLength, removalCount = 500_000, 400

// measureSearches runs LREMs that each search the whole list, and returns the shard's CPU time.
func measureSearches(t *testing.T, shard *harness.Server, client *harness.Client) float64 {
	return measureCPU(t, shard, func() {
		for i := range removalCount {
			client.Expect("1", "LREM", "list", "1", fmt.Sprintf("%08d", searchedListLength-1-i))
		}
	})
}

func TestRestartRepeatsNoSearch(t *testing.T) {
	c, shard, _ := startTwoShards(t)
	client := c.DialDatabase(1)
	measureRestart := func(expectedLength int) float64 {
		shard.Kill()
		shard.Restart()
		client.Expect(strconv.Itoa(expectedLength), "LLEN", "list")
		return getStat(t, shard).CPUTime()
	}
	fillList(client, searchedListLength, 8)
	before := measureRestart(searchedListLength)
	searches := measureSearches(t, shard, client)
	after := measureRestart(searchedListLength - removalCount)
	if t.Logf("a restart took %.2f s of CPU, and %.2f s after searches of %.2f s", before, after, searches); after-before > searches/2 {
		t.Error("the restart repeated the searches")
	}
}

func TestMoveRepeatsNoSearchOnTheTarget(t *testing.T) {
	t.Parallel()
	c := harness.Separate(t, 1)
	targetPort, client := c.AddShardBehindRelay("2"), c.DialDatabase(1)
	fillList(client, searchedListLength, 8)
	var move *harness.Process
	resumeCopy := targetPort.Catch("00000001", harness.Requests, harness.Requests, func() { move = c.Begin("move", "--db", "1", "--to", "2") })
	searches := measureSearches(t, c.Shards["1"], client)
	onTarget := measureCPU(t, c.Shards["2"], func() {
		if resumeCopy(); move.Wait() != 0 {
			t.Fatalf("the move failed: %s", move.Output())
		}
	})
	client.Expect(strconv.Itoa(searchedListLength-removalCount), "LLEN", "list")
	if t.Logf("the searches took %.2f s of CPU, and the target %.2f s", searches, onTarget); onTarget > searches/2 {
		t.Error("the target repeated the searches")
	}
}

func TestMoveEndsUnderWritersThatOutrunIt(t *testing.T) {
	const writerCount = 16
	c, source, targetID := startTwoShards(t)
	fillList(c.DialDatabase(1), 50_000, 1000)
	var writers sync.WaitGroup
	var isMoved atomic.Bool
	defer writers.Wait()
	defer isMoved.Store(true)
	for i := range writerCount {
		client, write := c.DialDatabase(1), []string{"SET", strconv.Itoa(i), strings.Repeat("v", mb/4)}
		client.Expect("+OK", write...)
		writers.Go(func() {
			for !isMoved.Load() {
				if reply, err := client.TryDo(write...); err != nil || reply.IsError() {
					t.Errorf("a write got %s and error %v", reply, err)
					return
				}
			}
		})
	}
	c.MustRun("move", "--db", "1", "--to", targetID)
	c.DialDatabase(1).Expect("50000", "LLEN", "list")
	expectPeakBelow(t, source.PID(), 512)
}

func TestScriptsPastTheCacheLimitCostTheSame(t *testing.T) {
	const cacheLimit, batchSize = 10_000, 500
	c, shard, _ := startTwoShards(t)
	client, loadCount := c.DialDatabase(1), 0
	var lastDigest string
	loadScripts := func() {
		for range cacheLimit / batchSize {
			var batch [][]string
			for range batchSize {
				loadCount++
				batch = append(batch, []string{"EVAL", "return " + strconv.Itoa(loadCount), "0"})
			}
			client.Pipeline(batch)
		}
		lastDigest = client.Do("SCRIPT", "LOAD", "return "+strconv.Itoa(loadCount)).Text
	}
	measureLoads := func() (onProxy, onShard float64) {
		onProxy = measureCPU(t, c.Server, func() { onShard = measureCPU(t, shard, loadScripts) })
		return onProxy, onShard
	}
	proxyBelow, shardBelow := measureLoads()
	proxyAbove, shardAbove := measureLoads()
	proxyRestart := measureCPU(t, c.Server, func() {
		shard.Kill()
		shard.Restart()
		client.Expect(strconv.Itoa(loadCount), "EVALSHA", lastDigest, "0")
	})
	below, above, restart := proxyBelow+shardBelow, proxyAbove+shardAbove, proxyRestart+getStat(t, shard).CPUTime()
	if t.Logf("CPU: %.2f s below the limit, %.2f s above it, %.2f s for a restart", below, above, restart); max(above, restart) > 4*below+0.5 {
		t.Error("expected about the same for each")
	}
}
