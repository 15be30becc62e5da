package clients

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/e2e/harness"
)

// go-redis repeats a whole pipeline after a closed connection, and after its own timeout.
func TestGoRedisPipelineAcrossDeadShardRunsAtMostOnce(t *testing.T) {
	t.Parallel()
	c := harness.NewClusterWithTimeout(t, "1s").Separate(2)
	status := c.Status()
	deadKey, liveKey := status.FindKey("1", "jobs"), status.FindKey("2", "jobs")
	c.Shards["1"].Kill()
	c.Dial().AwaitAbsent(deadKey)

	for _, readTimeout := range []time.Duration{300 * time.Millisecond, harness.Timeout} {
		client := redis.NewClient(&redis.Options{Addr: c.Addr, ReadTimeout: readTimeout})
		_, err := client.Pipelined(t.Context(), func(pipeline redis.Pipeliner) error {
			pipeline.LPush(t.Context(), deadKey, readTimeout.String())
			return pipeline.LPush(t.Context(), liveKey, readTimeout.String()).Err()
		})
		if err == nil {
			t.Errorf("ReadTimeout %v: the pipeline succeeded without its shard", readTimeout)
		}
		harness.Must(t, client.Close())
	}

	c.Shards["1"].Restart()
	c.AwaitServing().Expect("0", "EXISTS", deadKey, liveKey)
}
