package cluster

import (
	"bytes"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

func TestThrottledPipelinesRunOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const floodCount, pipelineLength = 4, 500
	c := harness.Up(t, "--shards=2", "--loops=2", "--shard-timeout=1m")
	var stopped atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stopped.Store(true)
	increment := func(db int, key string, length int) {
		client, pipeline := c.DialDatabase(db), bytes.Repeat(resp.AppendCommand(nil, "INCR", key), length)
		running.Go(func() {
			for count := 0; !stopped.Load(); {
				err := client.TryWrite(pipeline)
				for range length {
					var reply harness.Reply
					if count++; err == nil {
						reply, err = client.TryReceive()
					}
					if err != nil || reply.Text != strconv.Itoa(count) {
						t.Errorf("INCR %s: got %v, %v, expected %d", key, reply, err, count)
						return
					}
				}
			}
		})
	}
	increment(2, "neighbour", 1)
	for n := range floodCount {
		increment(1, "flood"+strconv.Itoa(n), pipelineLength)
	}
	for _, shardID := range []string{"1", "2"} {
		c.MustRun("move", "--db=1,2", "--to="+shardID)
		c.CrashShard(shardID)
	}
}
