//go:build external

package frameworks

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"sluice/e2e/harness"
)

// Each driver enqueues jobs and prints "enqueued". Once the key "hold" is gone it
// starts a worker, which ends up busy with a job that does not finish.
func TestQueueLayouts(t *testing.T) {
	t.Parallel()
	bullMQ := func(prefix string) [2]map[string]string {
		return [2]map[string]string{{
			prefix + ":mail:wait": "bullmq waiting=8 overdue=1 scheduled=1 deferred=1", prefix + ":video:wait": "bullmq waiting=1 paused",
		}, {
			prefix + ":mail:wait":  "bullmq waiting=5 active=1 scheduled=1 retrying=1 deferred=1 dead=1 completed=1 consumed",
			prefix + ":video:wait": "bullmq waiting=1 paused",
		}}
	}
	for _, c := range []struct {
		library, script, tag string
		expected             [2]map[string]string // before and after the worker starts
	}{
		{"sidekiq", "states.rb", "", [2]map[string]string{
			{"queue:default": "sidekiq waiting=6", "schedule": "sidekiq overdue=1 scheduled=2"},
			{"queue:default": "sidekiq waiting=4 consumed", "schedule": "sidekiq scheduled=2", "retry": "sidekiq retrying=1", "dead": "sidekiq dead=1"},
		}},
		{"celery", "states.py", "{q}", [2]map[string]string{
			{"{q}mail": "celery waiting=5"}, {"{q}mail": "celery waiting=3 consumed", "{q}unacked_index": "celery active=1"},
		}},
		{"rq", "states.py", "", [2]map[string]string{
			{"rq:queue:default": "rq waiting=6 overdue=1 scheduled=1 deferred=1"},
			{"rq:queue:default": "rq waiting=2 overdue=1 active=1 scheduled=1 retrying=1 deferred=1 dead=1 completed=1 consumed"},
		}},
		{"bullmq", "states.js", "", bullMQ("bull")},
		{"bullmq", "states.js", "{q}", bullMQ("{q}")},
	} {
		t.Run(c.library+c.tag, func(t *testing.T) {
			t.Parallel()
			cluster := harness.Up(t, "--shards=2")
			target := Target{Addr: cluster.Addr, DB: 1}
			if c.tag != "" {
				target = Target{Addr: cluster.Addr, Tag: c.tag}
			}
			client := cluster.DialDatabase(target.DB)
			client.Expect("+OK", "SET", c.tag+"hold", "")
			driver := Start(t, filepath.Join("frameworks", c.library, c.script), target, "MARKER="+filepath.Join(t.TempDir(), "absent"))
			driver.AwaitOutput("enqueued\n")
			cluster.WaitForQueues(t, c.expected[0])
			client.Do("DEL", c.tag+"hold")
			cluster.WaitForQueues(t, c.expected[1])
			driver.Stop()
			for name, state := range c.expected[1] {
				c.expected[1][name] = strings.TrimSuffix(state, " consumed")
			}
			cluster.WaitForQueues(t, c.expected[1])
		})
	}
}

func TestQueueLayoutOfAsynq(t *testing.T) {
	t.Parallel()
	cluster := harness.Up(t, "--shards=2")
	options := asynq.RedisClientOpt{Addr: cluster.Addr, ReadTimeout: time.Minute}
	client, inspector := asynq.NewClient(options), asynq.NewInspector(options)
	defer client.Close()
	defer inspector.Close()
	enqueue := func(name string, options ...asynq.Option) {
		_, err := client.Enqueue(asynq.NewTask(name, nil), options...)
		harness.Must(t, err)
	}
	enqueue("quick", asynq.Retention(time.Hour))
	enqueue("failing", asynq.MaxRetry(0))
	enqueue("failing")
	enqueue("quick", asynq.ProcessIn(time.Hour))
	enqueue("quick", asynq.ProcessIn(time.Second))
	enqueue("quick", asynq.Queue("video"))
	harness.Must(t, inspector.PauseQueue("video"))
	expected := map[string]string{"asynq:{default}:pending": "asynq waiting=3 overdue=1 scheduled=1", "asynq:{video}:pending": "asynq waiting=1 paused"}
	cluster.WaitForQueues(t, expected)

	server := asynq.NewServer(options, asynq.Config{
		Concurrency: 1, Queues: map[string]int{"default": 1, "idle": 1}, LogLevel: asynq.FatalLevel, ShutdownTimeout: time.Millisecond,
		TaskCheckInterval: 50 * time.Millisecond, DelayedTaskCheckInterval: time.Hour,
		RetryDelayFunc: func(int, error, *asynq.Task) time.Duration { return time.Hour },
	})
	harness.Must(t, server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		if task.Type() == "stuck" {
			<-ctx.Done()
		} else if task.Type() == "failing" {
			return errors.New("planned")
		}
		return nil
	})))
	defer server.Shutdown()
	expected["asynq:{default}:pending"] = "asynq overdue=1 scheduled=1 retrying=1 dead=1 completed=1 consumed"
	expected["asynq:{idle}:pending"] = "asynq consumed"
	cluster.WaitForQueues(t, expected)
	enqueue("stuck")
	enqueue("quick")
	expected["asynq:{default}:pending"] = "asynq waiting=1 overdue=1 active=1 scheduled=1 retrying=1 dead=1 completed=1 consumed"
	cluster.WaitForQueues(t, expected)
}
