package scenario

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

// runLarge plays the scenarios that are too long to write out.
func (on target) runLarge(t *testing.T) {
	for name, run := range map[string]func(*play){
		"a chain of 1000 moves":                     chainOfMoves,
		"a departed client's pipeline is dropped":   pipelineBehindDepartedClient,
		"a long pipeline waits behind a block":      pipelineBehindServedClient,
		"a half-closed client gets all its replies": repliesAfterHalfClose,
		"a timeout is never early":                  timeoutsAreNotEarly,
		"many waiters are served oldest first":      waitersInOrder,
		"one publisher's messages stay in order":    messagesInOrder,
	} {
		t.Run(name, func(t *testing.T) { run(on.newPlay(t, 0)) })
	}
}

func (p *play) sendRepeated(c *harness.Client, n int, args ...string) {
	if err := c.TryWrite(bytes.Repeat(resp.AppendCommand(nil, args...), n)); err != nil {
		p.Fatal(err)
	}
}

func chainOfMoves(p *play) {
	const links = 1000
	key := func(i int) string { return "{chain}" + strconv.Itoa(i) }
	movers := make([]*harness.Client, links)
	for i := range movers {
		movers[i] = p.dial(i)
		movers[i].Send("BLMOVE", key(i), key(i+1), "LEFT", "RIGHT", "0")
	}
	p.observer.AwaitBlocked(links)
	p.observer.Send("RPUSH", key(0), "job")
	p.observer.Send("LRANGE", key(links), "0", "-1")
	p.observer.ExpectReply("1")
	p.observer.ExpectReply(`["job"]`)
	for _, mover := range movers {
		mover.ExpectReply(`"job"`)
	}
	p.observer.Expect("1", "DBSIZE")
}

func pipelineBehindDepartedClient(p *play) {
	c := p.dial(1)
	c.Send("BLPOP", "jobs", "0")
	p.sendRepeated(c, 200_000, "INCR", "ran")
	p.observer.AwaitBlocked(1)
	c.Close()
	p.observer.AwaitBlocked(0)
	p.observer.Expect("1", "RPUSH", "jobs", "x")
	p.observer.Expect("1", "LLEN", "jobs")
	p.observer.Expect("nil", "GET", "ran")
}

func pipelineBehindServedClient(p *play) {
	const behind = 20_000
	c := p.dial(1)
	c.Send("BLPOP", "jobs", "0")
	p.sendRepeated(c, behind, "INCR", "ran")
	p.observer.AwaitBlocked(1)
	p.observer.Expect("nil", "GET", "ran")
	p.observer.Expect("1", "RPUSH", "jobs", "x")
	c.ExpectReply(`["jobs", "x"]`)
	for i := range behind {
		c.ExpectReply(strconv.Itoa(i + 1))
	}
}

func repliesAfterHalfClose(p *play) {
	if p.redis {
		p.Skip("Redis drops the replies that it has not written when it sees the EOF")
	}
	const commands = 20_000
	c := p.dial(1)
	p.sendRepeated(c, commands, "INCR", "n")
	c.CloseWrite()
	for i := range commands {
		c.ExpectReply(strconv.Itoa(i + 1))
	}
}

func timeoutsAreNotEarly(p *play) {
	for _, timeout := range []time.Duration{1500 * time.Microsecond, 7 * time.Millisecond, 50 * time.Millisecond} {
		start := time.Now()
		p.observer.Expect("nil[]", "BLPOP", "jobs", fmt.Sprint(timeout.Seconds()))
		if waited := time.Since(start); waited < timeout {
			p.Errorf("a wait of %v ended after %v", timeout, waited)
		}
	}
}

func waitersInOrder(p *play) {
	waiters := make([]*harness.Client, 60)
	push := []string{"RPUSH", "jobs"}
	for i := range waiters {
		waiters[i] = p.dial(i)
		waiters[i].Send("BLPOP", "jobs", "0")
		p.observer.AwaitBlocked(i + 1)
		push = append(push, strconv.Itoa(i))
	}
	p.observer.Expect(strconv.Itoa(len(waiters)), push...)
	for i, waiter := range waiters {
		waiter.ExpectReply(fmt.Sprintf(`["jobs", "%d"]`, i))
	}
}

func messagesInOrder(p *play) {
	subscribers := []*harness.Client{p.dial(0), p.dial(1)}
	for _, c := range subscribers {
		c.Expect(`["subscribe", "news", 1]`, "SUBSCRIBE", "news")
	}
	var commands [][]string
	for i := range 2000 {
		// Writes in between spread the pipeline over the shards.
		commands = append(commands, []string{"PUBLISH", "news", strconv.Itoa(i)}, []string{"SET", strconv.Itoa(i), "x"})
	}
	p.observer.Pipeline(commands)
	for _, c := range subscribers {
		for i := range len(commands) / 2 {
			c.ExpectReply(fmt.Sprintf(`["message", "news", "%d"]`, i))
		}
	}
}
