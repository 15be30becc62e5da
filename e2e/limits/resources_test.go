package limits

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
)

func TestAStoppedShard(t *testing.T) {
	for _, durability := range []string{"always", "none"} {
		t.Run(durability, func(t *testing.T) {
			c := start(t, 64, "--shard-timeout", "2s", "--durability", durability)
			worker, writer := c.Dial(), c.Dial()
			worker.Expect("1", "RPUSH", "a", "job")
			pid := c.SignalShard(c.Status().Owner(0, "a").ID, syscall.SIGSTOP)
			defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
			harness.WaitUntil(t, "the shard is absent", func() bool { return strings.Contains(c.Output(), "a shard is absent") })

			worker.Send("BLPOP", "a", "0")
			c.bystander.Expect("1", "INCR", "b")
			c.write(writer, strings.Repeat("INCR {a}count\r\n", 2000))
			writer.ExpectClosed()
			c.bystander.Expect("0", "PUBLISH", "news", "x")

			_ = syscall.Kill(pid, syscall.SIGCONT)
			worker.ExpectReply(`["a", "job"]`)
			worker.Expect("nil", "GET", "{a}count")
		})
	}
}

func TestMaxClients(t *testing.T) {
	c := start(t, 32, "--max-clients", "5", "--loops", "2")
	var last *harness.Client
	for range 4 {
		harness.WaitUntil(t, "a client is let in", func() bool {
			last = c.Dial()
			reply, _ := last.TryDo("PING")
			return reply.Text == "PONG"
		})
	}
	refused := c.Dial()
	expectError(t, refused.Receive(), "max number of clients reached")
	expectClosed(t, refused)
	if got := c.bystander.Info()["connected_clients"]; got != "5" {
		t.Fatalf("connected_clients is %s", got)
	}
	last.Do("QUIT")
	harness.WaitUntil(t, "another is let in", func() bool {
		reply, _ := c.Dial().TryDo("PING")
		return reply.Text == "PONG"
	})
}

func TestRunningOutOfDescriptors(t *testing.T) {
	const limit = 64
	t.Parallel()
	c := &cluster{Cluster: harness.Up(t), t: t}
	c.bystander = c.Dial()
	c.stillServes()
	if err := unix.Prlimit(c.Status().Proxies[0].PID, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil); err != nil {
		t.Fatal(err)
	}
	var clients []*harness.Client
	for range 2 * limit {
		clients = append(clients, c.Dial())
	}
	expectError(t, clients[len(clients)-1].Receive(), "max number of clients reached")
	harness.WaitUntil(t, "the proxy says what to do", func() bool { return strings.Contains(c.Output(), "raise the limit") })
	c.SignalShard("1", syscall.SIGKILL) // its link needs a descriptor again
	c.stillServes()
	for _, client := range clients {
		client.Close()
	}
	harness.WaitUntil(t, "new clients are served", func() bool {
		reply, _ := c.Dial().TryDo("PING")
		return reply.Text == "PONG"
	})
}

func TestProducersAtAPausedShardGetBackpressure(t *testing.T) {
	const producerCount, valueCount = 100, 100
	c := start(t, 512, "--durability", "none", "--shard-timeout", "1m")
	pipeline := []byte(strings.Repeat(encode("SET", "a", strings.Repeat("v", mb/10)), valueCount))
	var producers []*harness.Client
	for range producerCount {
		producers = append(producers, c.Dial())
	}
	pid := c.SignalShard(c.Status().Owner(0, "a").ID, syscall.SIGSTOP)
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	var writers sync.WaitGroup
	for _, producer := range producers {
		// A write that was in flight when the link closed closes its client.
		writers.Go(func() { _ = producer.TryWrite(pipeline) })
	}
	c.bystander.AwaitAbsent("a")
	_ = syscall.Kill(pid, syscall.SIGCONT)
	writers.Wait()
}
