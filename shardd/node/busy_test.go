package node

import (
	"strings"
	"testing"
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestTimersRunBetweenConsecutiveScripts(t *testing.T) {
	f := startFixture(t, func(config *Config) { config.ScriptTimeout = time.Second })
	p, killed := f.proxy, &fakeProxy{fixture: f}
	p.expectReply("RPUSH q job", ":1")
	killed.connect()
	killed.send(2, "BLPOP q 0")
	killed.disconnect()
	p.send(3, "BLPOP q 0")
	p.send(4, "BLPOP empty 1")
	for range 30 {
		p.send(1, "eval "+endlessLoop+" 0")
	}
	f.runSlices(link.LeaseTimeout + 2*time.Second)
	arrived := p.readArrived()
	for _, expected := range []string{"3:pop *2 $1 q $3 job", "4:*-1"} {
		if !strings.Contains(arrived, expected) {
			t.Errorf("%q has not arrived", expected)
		}
	}
}

func TestALeaseEndsDuringAScript(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.expectReply("RPUSH q job", ":1")
	p.expectReply("BLPOP q 0", "pop")
	p.send(1, "eval "+endlessLoop+" 0")
	p.acknowledge(p.lastPop.Lease)
	p.disconnect()
	f.advance(link.LeaseTimeout + time.Second)
	p.connect()
	p.read()
	p.expectReply("LLEN q", ":0")
}

func TestADialAfterAPauseDoesNotWaitForAScript(t *testing.T) {
	f := startFixture(t)
	f.proxy.send(1, "eval "+endlessLoop+" 0")
	f.loop.now += link.FenceTimeout
	conn := f.dial()
	conn.receive(resp.AppendCommand(nil, "SLUICE", "LINK", "test", "1", "0", "0"))
	if f.runSlices(3 * tickInterval); !strings.HasPrefix(string(conn.output), "+OK") || !f.engine.Busy() {
		t.Fatalf("the handshake got %q; script running: %v", conn.output, f.engine.Busy())
	}
}

func TestPingsAreAnsweredDuringAPipelineOfSlowCommands(t *testing.T) {
	const commandCount = 200
	f := startFixture(t)
	p := f.proxy
	p.expectReply("RPUSH q job", ":1")
	var frames []byte
	for range commandCount {
		frames = (&link.Frame{Kind: link.KindCommand, Slot: database, Client: 1, Body: resp.AppendCommand(nil, "LPOS", "q", "job")}).Append(frames)
	}
	f.loop.clockStep = 10 * time.Millisecond
	start := f.loop.now
	p.conn.receive((&link.Frame{Kind: link.KindPing}).Append(frames))
	f.step()
	arrived := p.readArrived()
	if elapsed := f.loop.now - start; !strings.Contains(arrived, "pong") || elapsed > link.PingInterval {
		t.Fatalf("after %v got %.100s", elapsed, arrived)
	}
	for f.loop.flushArmed {
		f.step()
	}
	if count := strings.Count(arrived+p.readArrived(), "1::0"); count != commandCount {
		t.Fatalf("%d replies, expected %d", count, commandCount)
	}
}

func TestAScriptsOutputCountsTowardItsMemoryLimit(t *testing.T) {
	for _, call := range []string{"'publish','news',text", "'sunionstore','copy','set'"} {
		p := startFixture(t, func(config *Config) { config.MaxMemory = 16 << 20 }).proxy
		p.expectReply("SADD set "+strings.Repeat("x", 900<<10), ":1")
		p.expectReply("eval local--[[]]n,text=0,('x'):rep(2^20);repeat(redis.call)("+call+");n=n+1;until(n==160) 0", "-ERR Script stopped at the memory limit")
	}
}

func TestRequestsOfALinkThatClosedDuringAPauseAreDropped(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	f.loop.now += link.IdleTimeout
	p.conn.peerClosed = true
	p.send(1, "RPUSH q abandoned")
	f.settle()
	p.connect()
	p.expect("0:resumed complete")
	p.expectReply("LLEN q", ":0")
}
