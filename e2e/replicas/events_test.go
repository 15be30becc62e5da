package replicas

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

// An eventFault is something that happens to the shards of a fixture with two shards and one replica of each.
type eventFault struct {
	name string
	run  func()
	// isTransparent says that no link is lost, so no client may be disconnected.
	isTransparent bool
}

func listEventFaults(f *fixture) []eventFault {
	return []eventFault{
		{"a slot move", func() { f.MustRun("move", "--slots", "0-8191", "--to", "2") }, true},
		{"a move back", func() { f.MustRun("move", "--slots", "0-8191", "--to", "1") }, true},
		{"a hand-over", func() { f.MustRun("failover", "1") }, false},
		{"a crash of a primary", func() {
			primaryID, _ := f.awaitNodes("2")
			f.Shards[primaryID].Restart()
		}, false},
		{"a crash of a whole shard", func() {
			primaryID, replicaID := f.awaitNodes("1")
			f.Shards[replicaID].Kill()
			f.Shards[primaryID].Restart()
			f.Shards[replicaID].Restart()
		}, false},
	}
}

func TestExpiryEventsThroughFaults(t *testing.T) {
	t.Parallel()
	const timerCount = 300
	f := startFixture(t, 2, 1)
	proxies, writer := []*harness.Server{f.Server, f.AddProxy()}, f.Dial()
	writer.Expect("+OK", "CONFIG", "SET", "notify-keyspace-events", "Ex")
	subscribers, received := make([]*harness.Client, len(proxies)), make([]map[string]bool, len(proxies))
	for round, fault := range listEventFaults(f) {
		for i, proxy := range proxies {
			if subscribers[i] == nil {
				subscribers[i], received[i] = proxy.Dial(), map[string]bool{}
				subscribers[i].Do("SUBSCRIBE", "__keyevent@0__:expired")
			}
		}
		var commands [][]string
		for n := range timerCount {
			commands = append(commands, []string{"SET", fmt.Sprint("timer:", round, ":", n), "", "PX", strconv.Itoa(1 + 3*n)})
		}
		writer.Pipeline(commands)
		fault.run()
		f.AwaitInSync(1)
		for i, subscriber := range subscribers {
			switch err := receiveExpiries(t, subscriber, received[i], commands); {
			case errors.Is(err, os.ErrDeadlineExceeded), err != nil && fault.isTransparent:
				t.Fatalf("%s: subscriber %d lacks events: %v", fault.name, i, err)
			case err != nil:
				t.Logf("%s: subscriber %d was disconnected", fault.name, i)
				subscribers[i] = nil
			}
		}
		harness.WaitUntil(t, "the timers to expire", func() bool { return writer.Do("DBSIZE").Int() == 0 })
	}
}

// receiveExpiries reads events until received has the key of each SET, and fails the test on a duplicate.
func receiveExpiries(t *testing.T, subscriber *harness.Client, received map[string]bool, commands [][]string) error {
	for _, args := range commands {
		for !received[args[1]] {
			message, err := subscriber.TryReceive()
			if err != nil {
				return err
			}
			key := message.Texts()[2]
			if received[key] {
				t.Fatalf("got a second event for %s", key)
			}
			received[key] = true
		}
	}
	return nil
}

// A cacheClient has read keys with CLIENT TRACKING, and gets their invalidations on target.
type cacheClient struct{ source, target *harness.Client }

func TestInvalidationsThroughFaults(t *testing.T) {
	t.Parallel()
	keys := []string{"a", "b", "c", "d", "e", "f"}
	f := startFixture(t, 2, 1)
	second, writer := f.AddProxy(), f.Dial()
	for _, fault := range listEventFaults(f) {
		caches := []cacheClient{
			openCache(second, second), openCache(f.Server, f.Server, "BCAST"), openCache(second, f.Server, "REDIRECT"),
		}
		for _, c := range caches {
			c.source.Do(append([]string{"MGET"}, keys...)...)
		}
		fault.run()
		f.AwaitInSync(1)
		for _, key := range keys {
			writer.Expect("+OK", "SET", key, fault.name)
		}
		for i, c := range caches {
			if missing := c.awaitInvalidations(keys); len(missing) > 0 {
				t.Fatalf("%s: cache %d still holds %q", fault.name, i, missing)
			}
			c.source.Close()
			c.target.Close()
		}
	}
}

// openCache redirects to a client of targetProxy if that is another than sourceProxy.
func openCache(sourceProxy, targetProxy *harness.Server, options ...string) cacheClient {
	source := sourceProxy.Dial()
	c := cacheClient{source, source}
	if sourceProxy != targetProxy {
		c.target = targetProxy.Dial()
		options = append(options, c.target.Do("CLIENT", "ID").Text)
	}
	c.target.Do("HELLO", "3")
	c.source.Expect("+OK", append([]string{"CLIENT", "TRACKING", "ON"}, options...)...)
	return c
}

// awaitInvalidations returns the keys that are not invalidated in time.
func (c cacheClient) awaitInvalidations(keys []string) (missing []string) {
	for missing = slices.Clone(keys); len(missing) > 0; {
		push, err := c.target.TryReceive()
		if err != nil {
			break
		}
		missing = slices.DeleteFunc(missing, func(key string) bool { return push.Elems[1].Nil || slices.Contains(push.Elems[1].Texts(), key) })
	}
	return missing
}

func TestPauseAndMonitorThroughFaults(t *testing.T) {
	t.Parallel()
	f := startFixture(t, 2, 1)
	second, admin, writer, scripter := f.AddProxy(), f.Dial(), f.Dial(), f.Dial()
	// The keys expire during the pause, but after its start.
	for isPaused := false; !isPaused; {
		admin.Expect("+OK", "CLIENT", "UNPAUSE")
		admin.Pipeline([][]string{{"SET", "a", "", "PX", "500"}, {"SET", "b", "", "PX", "500"}, {"CLIENT", "PAUSE", "600000", "WRITE"}})
		isPaused = admin.Do("EXISTS", "a", "b").Int() == 2
	}
	writer.Send("INCR", "counter")
	scripter.Send("EVAL", "return redis.call('INCR', KEYS[1])", "1", "scripted")
	harness.WaitUntil(t, "the keys to expire", func() bool { return admin.Do("EXISTS", "a", "b").Int() == 0 })

	var monitor *harness.Client
	for _, fault := range listEventFaults(f) {
		if monitor == nil {
			monitor = second.Dial()
			monitor.Expect("+OK", "MONITOR")
		}
		fault.run()
		f.AwaitInSync(1)
		admin.Expect("2", "DBSIZE")
		admin.Do("ECHO", fault.name)
		switch err := awaitLine(monitor, fault.name); {
		case errors.Is(err, os.ErrDeadlineExceeded), err != nil && fault.isTransparent:
			t.Fatalf("%s: the monitor lacks a line: %v", fault.name, err)
		case err != nil:
			monitor = nil
		}
	}
	admin.Expect("+OK", "CLIENT", "UNPAUSE")
	writer.ExpectReply("1")
	scripter.ExpectReply("1")
	harness.WaitUntil(t, "the expired keys to be deleted", func() bool { return admin.Do("DBSIZE").Int() == 2 })
}

func awaitLine(monitor *harness.Client, text string) error {
	for {
		if line, err := monitor.TryReceive(); err != nil || strings.Contains(line.Text, text) {
			return err
		}
	}
}
