package eventloop

import (
	"io"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestRoundHandlesReadyInputThenTasksThenFlushesOnce(t *testing.T) {
	var events []string
	flushed := make(chan struct{}, 8)
	l := must(New(Config{Flush: func() {
		events = append(events, "flush")
		flushed <- struct{}{}
	}}))
	defer l.Stop()
	record := func(event string) func() {
		return func() {
			events = append(events, event)
			l.ArmFlush()
		}
	}
	client, server := newConnPair(t, "unix", "") // on which data arrives at once
	must(0, l.Adopt(server, &hook{onData: record("input")}))
	l.Post(func() {
		l.Post(record("task"))
		must(client.Write([]byte("x")))
	})
	<-flushed
	must(0, l.Call(t.Context(), func() {}))
	if expected := []string{"input", "task", "flush"}; !slices.Equal(events, expected) {
		t.Errorf("events = %v; expected %v", events, expected)
	}
}

func TestFlushThatRearmsItselfRunsAgainWithoutEvents(t *testing.T) {
	var l *Loop
	flushCount, done := 0, make(chan struct{})
	l = must(New(Config{Flush: func() {
		if flushCount++; flushCount < 100 {
			l.ArmFlush()
		} else {
			close(done)
		}
	}}))
	defer l.Stop()
	l.Post(l.ArmFlush)
	<-done
}

// The delays straddle idleTimeout, where the loop moves from its own poll to gnet's.
func TestNoWakeupIsLostAroundTheIdleTimeout(t *testing.T) {
	l := startLoop(t)
	client, server := newTCPPair(t)
	must(0, l.Adopt(server, new(echo)))
	for delay := idleTimeout / 2; delay < 2*idleTimeout; delay += idleTimeout / 20 {
		time.Sleep(delay)
		must(0, l.Call(t.Context(), func() {}))
		time.Sleep(delay)
		must(client.Write([]byte("\n")))
		if actual := must(io.ReadAll(io.LimitReader(client, 1))); string(actual) != "\n" {
			t.Fatalf("after %v the echo is %q", delay, actual)
		}
	}
}

func TestEchoAllocatesNothing(t *testing.T) {
	client, server := newTCPPair(t)
	must(0, startLoop(t).Adopt(server, new(echo)))
	line := []byte("ping\n")
	if count := testing.AllocsPerRun(200, func() {
		must(client.Write(line))
		must(io.ReadFull(client, line))
	}); count != 0 {
		t.Errorf("%v allocations per round trip; expected 0", count)
	}
}

func TestClocksAgreeWithTheKernel(t *testing.T) {
	l := startLoop(t)
	before, bootTime := l.Now(), l.BootTime()
	var info unix.Sysinfo_t // its Uptime is CLOCK_BOOTTIME, rounded up to seconds
	must(0, unix.Sysinfo(&info))
	if excess := time.Duration(info.Uptime)*time.Second - bootTime; excess < 0 || excess > time.Second+l.Now()-before || before <= 0 {
		t.Errorf("BootTime() = %v at an uptime of %d s; Now() = %v", bootTime, info.Uptime, before)
	}
}
