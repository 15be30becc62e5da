package limits

import (
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

func expectPeakBelow(t *testing.T, pid, megabytes int) {
	t.Helper()
	peak := peakMemory(t, pid) / mb
	if t.Logf("the shard peaked at %d MiB", peak); peak >= megabytes && !harness.Race() {
		t.Errorf("expected less than %d MiB", megabytes)
	}
}

func TestManyClientsReadALargeListAtOnce(t *testing.T) {
	t.Parallel()
	const clientCount, elementCount = 40, 1000
	c := harness.Up(t, "--shards", "1", "--loops", "8")
	element, push := strings.Repeat("e", 10*mb/elementCount), []string{"RPUSH", "list"}
	for range elementCount {
		push = append(push, element)
	}
	c.Dial().Expect(strconv.Itoa(elementCount), push...)
	var clients []*harness.Client
	for range clientCount {
		clients = append(clients, c.Dial())
	}
	pid := c.SignalShard("1", syscall.SIGSTOP) // so that all requests arrive in one round
	for _, client := range clients {
		client.Send("LRANGE", "list", "0", "-1")
	}
	harness.Must(t, syscall.Kill(pid, syscall.SIGCONT))
	var readers sync.WaitGroup
	for _, client := range clients {
		readers.Go(func() {
			if reply, err := client.TryReceive(); err != nil || len(reply.Texts()) != elementCount {
				t.Errorf("got %d elements: %v", len(reply.Texts()), err)
			}
		})
	}
	readers.Wait()
	expectPeakBelow(t, pid, 400)
}

func TestMessagesForAKilledProxyAreBounded(t *testing.T) {
	for _, messageSize := range []int{200, 256 << 10} {
		t.Run(strconv.Itoa(messageSize), func(t *testing.T) {
			t.Parallel()
			c := harness.Separate(t, 1, "--max-memory", "64mb")
			victim := c.AddProxy("--loops", "8")
			for range 16 {
				victim.Dial().Expect(`["subscribe", "news", 1]`, "SUBSCRIBE", "news")
			}
			victim.Kill()
			publisher, publish := c.Dial(), []string{"PUBLISH", "news", strings.Repeat("m", messageSize)}
			var batch [][]string
			for range mb / messageSize {
				batch = append(batch, publish)
			}
			for range 40 {
				publisher.Pipeline(batch)
			}
			expectPeakBelow(t, c.Shards["1"].PID(), 96)
		})
	}
}
