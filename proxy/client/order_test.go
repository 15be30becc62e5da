package client

import (
	"strings"
	"testing"
	"time"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
)

func TestEveryLocalCommandHasAHandler(t *testing.T) {
	for _, cmd := range command.Commands() {
		if cmd.Route == command.Local && cmd.Subcommands == nil && localCommands[cmd.ID].run == nil {
			t.Errorf("%s has none", cmd.Name)
		}
	}
}

func TestRepliesLeaveInOrderAndInOneWrite(t *testing.T) {
	f := newFixture(t)
	c := f.connect("GET b", "PING", "GET a", "ECHO x")
	f.shards[0].answer(f.shards[0].expectCommand("GET b"), ":1")
	f.shards[1].answer(f.shards[1].expectCommand("GET a"), ":2")
	if c.expectOutput(":1 +PONG :2 $1 x"); c.writeCount != 1 {
		t.Fatalf("%d writes", c.writeCount)
	}
	f.expectNoRequestsLeft()
}

func TestSlowShardHoldsBackNoEarlierReply(t *testing.T) {
	f := newFixture(t)
	c := f.connect("GET b", "GET a")
	f.shards[0].answer(f.shards[0].expectCommand("GET b"), ":1")
	f.advanceTime(maxReplyDelay)
	c.expectOutput(":1")
}

func TestReturnedRequestsAreRetriedInOrder(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("INCR b", "DECR b")
	first, second := shard.expectCommand("INCR b"), shard.expectCommand("DECR b")
	if first.Flags != 0 || second.Flags != link.FlagFollows {
		t.Fatalf("flags %b and %b", first.Flags, second.Flags)
	}
	shard.send(makeMoved(first, "2", 1)) // no newer than the map
	c.send("GET b")
	f.advanceTime(time.Second)
	shard.expectNothing()
	shard.send(makeRetry(second, link.RetryOrder))
	if first = shard.expectCommand("INCR b"); first.Flags != link.FlagResent {
		t.Fatalf("resent with flags %b", first.Flags)
	}
	shard.send(makeReply(first, ":1"), makeReply(shard.expectCommand("DECR b"), ":0"), makeReply(shard.expectCommand("GET b"), ":2"))
	c.expectOutput(":1 :0 :2")
}

func TestRedirectIsFollowedBeforeTheMapArrives(t *testing.T) {
	f := newFixture(t)
	c := f.connect("BLPOP b 0")
	parked := f.shards[0].expectWait("BLPOP b 0")
	f.advanceTime(time.Second)
	f.shards[0].send(withFlags(makeMoved(parked, "2", 2), link.FlagWasParked))
	resent := f.shards[1].expectWait("BLPOP b 0")
	if resent.Arrival != parked.Arrival || resent.Waited != int64(time.Second) || resent.Flags != link.FlagResent|link.FlagWasParked {
		t.Fatalf("parked as %+v, and again as %+v", parked, resent)
	}
	f.shards[1].send(makePop(resent, 5, "job"))
	c.expectOutput(jobReply)
}

func TestRedirectToAnUnknownShardWaitsForTheMap(t *testing.T) {
	f := newFixture(t)
	f.connect("GET b")
	f.shards[0].send(makeMoved(f.shards[0].expectCommand("GET b"), "9", 2))
	f.shards[0].expectNothing()
	f.moveKeyB()
	f.shards[1].expectCommand("GET b")
}

func TestNewMapWaitsForOlderRequests(t *testing.T) {
	f := newFixture(t)
	c := f.connect("INCR b")
	older := f.shards[0].expectCommand("INCR b")
	f.moveKeyB()
	c.send("GET b")
	f.shards[1].expectNothing()
	f.shards[0].send(makeRetry(older, link.RetryOrder))
	f.shards[1].answer(f.shards[1].expectCommand("INCR b"), ":1")
	f.shards[1].answer(f.shards[1].expectCommand("GET b"), ":2")
	c.expectOutput(":1 :2")
}

func TestBacklogRetryWaitsForTheClientToRead(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("GET b", "GET c")
	c.socketFull = true
	shard.send(makeReply(shard.expectCommand("GET b"), ":1"), makeRetry(shard.expectCommand("GET c"), link.RetryBacklog))
	f.advanceTime(2 * shardTimeout)
	shard.expectNothing()
	c.drainSocket()
	shard.answer(shard.expectCommand("GET c"), ":2")
	c.expectOutput(":1 :2")
}

func TestSlotWithoutOwner(t *testing.T) {
	f := newFixture(t)
	f.changeMap(func(m *slot.Map) { m.Shards[0].Slots = slot.Set{} })
	reader, waiter := f.connect("PING", "GET b", "PING"), f.connect("BLPOP b 20")
	f.advanceTime(shardTimeout + time.Second)
	reader.expectClosedAfter("+PONG")
	waiter.expectOutput("")
	f.advanceTime(shardTimeout)
	waiter.expectOutput("*-1")
	f.expectNoRequestsLeft()
}

func TestSignalWaitsForItsPayload(t *testing.T) {
	for signal, kind := range map[string]link.Kind{
		"LPUSH b x": link.KindCommand, "ZADD b 1 x": link.KindCommand, "XADD b * k v": link.KindCommand,
		"EVALSHA 0 1 b": link.KindCommand, "PUBLISH news x": link.KindCommand, "MULTI\r\nINCR b\r\nEXEC": link.KindExec,
	} {
		t.Run(signal, func(t *testing.T) {
			f := newFixture(t)
			f.connect("HSET a k v", signal, "GET c")
			payload := f.shards[1].expectCommand("HSET a k v")
			f.shards[0].expectCommand("GET c")
			f.shards[0].expectNothing()
			f.shards[1].answer(payload, ":1")
			f.shards[0].expectFrame(kind, strings.TrimSuffix(strings.TrimPrefix(signal, "MULTI\r\n"), "\r\nEXEC"))
		})
	}
}

func TestHeldSignalHoldsItsSlot(t *testing.T) {
	f := newFixture(t)
	f.connect("SET a 1", "LPUSH b x", "LLEN b")
	f.shards[0].expectNothing()
	f.shards[1].answer(f.shards[1].expectCommand("SET a 1"), "+OK")
	f.shards[0].expectCommand("LPUSH b x")
	f.shards[0].expectCommand("LLEN b")
}

func TestBulkLoadDoesNotWait(t *testing.T) {
	f := newFixture(t)
	f.connect("GET a", "LPUSH a x", "LPUSH b x")
	f.shards[0].expectCommand("LPUSH b x")
}

func TestMessagesThroughDifferentShardsKeepTheirOrder(t *testing.T) {
	f := newFixture(t)
	f.connect("EVALSHA 0 1 a", "EVALSHA 0 1 b")
	first := f.shards[1].expectCommand("EVALSHA 0 1 a")
	if f.shards[0].expectNothing(); first.Flags != link.FlagPublishes {
		t.Fatalf("flags %b", first.Flags)
	}
	f.shards[1].answer(first, ":1")
	f.shards[0].expectCommand("EVALSHA 0 1 b")
}

func TestWatchDoesNotOvertakeAHeldExec(t *testing.T) {
	f := newFixture(t)
	f.connect("SET a 1", "MULTI", "INCR b", "EXEC", "WATCH c", "UNWATCH")
	f.advanceTime(time.Second)
	f.shards[0].expectNothing()
	f.shards[1].answer(f.shards[1].expectCommand("SET a 1"), "+OK")
	f.shards[0].expectFrame(link.KindExec, "INCR b")
	f.shards[0].expectFrame(link.KindWatch, "WATCH c")
}

func TestCommandsSentBeforeACloseStillRun(t *testing.T) {
	for name, closeClient := range map[string]func(*fakeConn){"EOF": (*fakeConn).receiveEOF, "reset": (*fakeConn).receiveReset} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			shard, c := f.shards[0], f.connect("GET b", "HELLO 3", "BLPOP b 0", "INCR b", "BLPOP c 0", "DECR b")
			closeClient(c.fakeConn)
			shard.answer(shard.expectCommand("GET b"), ":1")
			wait := shard.expectWait("BLPOP b 0")
			shard.expectFrame(link.KindCancel, "")
			if shard.send(withFlags(makePop(wait, 5, "job"), link.FlagAtOnce)); name == "reset" {
				shard.answer(shard.expectRequeue(5, "job"), "+OK")
			}
			shard.answer(shard.expectCommand("INCR b"), ":2")
			wait = shard.expectWait("BLPOP c 0")
			shard.expectFrame(link.KindCancel, "")
			shard.send(withFlags(makeReply(wait, "_"), link.FlagCancelled))
			shard.expectNothing()
			if output := c.takeOutput(); !c.closed || name == "EOF" && !strings.HasSuffix(output, jobReply+" :2") {
				t.Fatalf("got %q, closed: %v", output, c.closed)
			}
			f.expectNoRequestsLeft()
		})
	}
}

func TestSplitCommandIsMergedInKeyOrder(t *testing.T) {
	f := newFixture(t)
	c := f.connect("MGET a b {a}2", "MSET a 1 b 2")
	f.shards[0].answer(f.shards[0].expectCommand("MGET b"), "*1 :2")
	f.shards[1].answer(f.shards[1].expectCommand("MGET a {a}2"), "*2 :1 :3")
	f.shards[0].answer(f.shards[0].expectCommand("MSET b 2"), "-OOM")
	f.shards[1].answer(f.shards[1].expectCommand("MSET a 1"), "+OK")
	c.expectOutput("*3 :1 :2 :3 -OOM")
}

func TestCommandOnAllSlotsStartsOverWhenSlotsMove(t *testing.T) {
	f := newFixture(t)
	c := f.connect("DBSIZE")
	f.shards[0].answer(f.shards[0].expectFrame(link.KindAllSlots, "DBSIZE"), ":100")
	f.shards[1].send(makeRetry(f.shards[1].expectFrame(link.KindAllSlots, "DBSIZE"), link.RetryBusy))
	f.advanceTime(time.Millisecond)
	for _, shard := range f.shards {
		shard.answer(shard.expectFrame(link.KindAllSlots, "DBSIZE"), ":2")
	}
	c.expectOutput(":4")
}

func TestLocalRepliesAreSplicedIntoExec(t *testing.T) {
	f := newFixture(t)
	c := f.connect("MULTI", "CLIENT SETNAME me", "INCR b", "INFO cluster", "DECR b", "EXEC", "CLIENT GETNAME")
	c.expectOutput("+OK +QUEUED +QUEUED +QUEUED +QUEUED")
	f.shards[0].answer(f.shards[0].expectFrame(link.KindExec, "INCR b DECR b"), "*2 :1 :0")
	c.expectOutput("*4 +OK :1 $30 # Cluster cluster_enabled:0  :0 $2 me")
}
