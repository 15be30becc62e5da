package client

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/proxy/upstream"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestOnlyUnansweredRequestsAreResent(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("INCR b", "DECR b", "XREAD BLOCK 0 STREAMS b $")
	ran := shard.expectCommand("INCR b")
	shard.expectCommand("DECR b")
	wait := shard.expectWait("XREAD BLOCK 0 STREAMS b $")
	resolved := resp.AppendCommand(nil, "XREAD", "BLOCK", "0", "STREAMS", "b", "5-0")
	shard.restart(makeReply(ran, ":1"), link.Frame{Kind: link.KindParked, ID: wait.ID, Body: resolved})
	first, second := shard.expectCommand("DECR b"), shard.expectWait("XREAD BLOCK 0 STREAMS b 5-0")
	if first.Flags != link.FlagResent || second.Flags != link.FlagResent|link.FlagFollows|link.FlagWasParked {
		t.Fatalf("resent as %+v and %+v", first, second)
	}
	shard.send(makeReply(ran, ":99"), makeReply(first, ":0"), makeReply(second, "*-1"))
	c.expectOutput(":1 :0 *-1")
}

func TestSequenceNumbers(t *testing.T) {
	f := newFixture(t)
	shard, message := f.shards[0], makeMessage("news", "x")
	shard.acceptConnection()
	shard.send(link.Frame{Kind: link.KindResumed, Session: 78, Sequence: 40}, message, link.Frame{Kind: link.KindScriptsDropped}, message)
	if f.advanceTime(time.Second); shard.lastAck != 42 {
		t.Fatalf("acknowledged %d", shard.lastAck)
	}
	shard.acceptConnection()
	shard.send(link.Frame{Kind: link.KindSequence, Sequence: 45}, message, link.Frame{Kind: link.KindSequence, Sequence: 3}, makePop(link.Frame{}, 3, "job"))
	if shard.acceptConnection(); !slices.Equal(shard.handshakeArgs, []string{"78", "45"}) {
		t.Fatalf("came back with %v", shard.handshakeArgs)
	}
}

func TestWhatEachHistoryResends(t *testing.T) {
	histories := []link.History{link.HistoryComplete, link.HistoryLeases, link.HistoryUnknown, link.HistoryErased}
	for command, expected := range map[string][4]bool{
		"GET b":                       {true, true, true, true},
		"BLPOP b 0":                   {true, true, true, true},
		"XREAD BLOCK 0 STREAMS b 0-0": {true, true, true, true},
		"BRPOPLPUSH b b 0":            {true, false, false, true},
		"INCR b":                      {true, false, false, false},
	} {
		for i, history := range histories {
			f := newFixture(t)
			shard, c := f.shards[0], f.connect("PING", command)
			shard.reconnect(history)
			if resent := len(shard.frames) > 0; resent != expected[i] || c.closed == resent || c.takeOutput() != "+PONG" {
				t.Errorf("%s after history %d: resent: %v, closed: %v", command, history, resent, c.closed)
			}
		}
	}
}

func TestRunningRequestIsNotResent(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("EVALSHA 0 1 b", "INCR b")
	running := shard.expectCommand("EVALSHA 0 1 b")
	shard.acceptConnection()
	shard.send(link.Frame{Kind: link.KindResumed, Session: 77, ID: running.ID})
	resent := shard.expectCommand("INCR b")
	if shard.send(makeReply(running, ":1"), makeReply(resent, ":2")); resent.Flags&link.FlagFollows == 0 {
		t.Fatalf("resent with flags %b", resent.Flags)
	}
	c.expectOutput(":1 :2")
}

func TestOvertakenReadClosesItsClient(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("GET a", "GET b", "INCR b")
	shard.expectCommand("GET b")
	shard.restart(makeReply(shard.expectCommand("INCR b"), ":1"))
	shard.expectNothing()
	f.shards[1].answer(f.shards[1].expectCommand("GET a"), ":7")
	c.expectClosedAfter(":7")
	f.expectNoRequestsLeft()
}

func TestCommandThatKeepsCrashingItsShardIsGivenUp(t *testing.T) {
	f := newFixture(t)
	waiter, _ := f.startWaiter()
	shard, crasher, other := f.shards[0], f.connect("INCR b"), f.connect("DECR b")
	crash := func() {
		f.changeMap(func(m *slot.Map) { m.Shards[0].Term++ })
		shard.restart()
	}
	for range 4 {
		crash()
		shard.expectWait("BLPOP b 0")
		shard.expectCommand("INCR b")
	}
	crash()
	crasher.expectClosedAfter("")
	wait := shard.expectWait("BLPOP b 0")
	shard.send(makeReply(shard.expectCommand("DECR b"), ":-1"), makeReply(wait, "*-1"))
	other.expectOutput(":-1")
	waiter.expectOutput("*-1")
}

func TestFlappingLinkGivesUpNoCommand(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("INCR b")
	for range 10 {
		shard.reconnect(link.HistoryComplete)
		shard.expectCommand("INCR b")
	}
	f.changeMap(func(m *slot.Map) { m.Shards[0].Term += 2 }) // only one of these processes can have got the command
	shard.reconnect(link.HistoryComplete)
	shard.answer(shard.expectCommand("INCR b"), ":1")
	c.expectOutput(":1")
}

func TestWaiterSurvivesAnyNumberOfRestarts(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	for range 10 {
		f.shards[0].expectNothing()
		f.shards[0].restart()
		wait = f.shards[0].expectWait("BLPOP b 0")
	}
	f.shards[0].send(makePop(wait, 5, "job"))
	c.expectOutput(jobReply)
}

func TestPartlyReturnedPipelineKeepsItsOrderAfterRestarts(t *testing.T) {
	for restartCount := range 3 { // the last is resent one request at a time
		f := newFixture(t)
		shard := f.shards[0]
		f.connect("INCR b", "DECR b", "BLPOP b 0")
		for range restartCount {
			shard.restart()
		}
		shard.restart(makeRetry(shard.expectCommand("INCR b"), link.RetryOrder))
		shard.expectCommand("INCR b")
		shard.expectCommand("DECR b")
		shard.expectWait("BLPOP b 0")
	}
}

func TestResentWaitSaysWhetherItWasParked(t *testing.T) {
	for _, test := range []struct {
		name     string
		expected bool
		run      func(*fixture, *fakeShard, link.Frame)
	}{
		{"nothing", false, func(*fixture, *fakeShard, link.Frame) {}},
		{"a later reply", true, func(f *fixture, shard *fakeShard, _ link.Frame) {
			f.connect("GET b")
			shard.answer(shard.expectCommand("GET b"), ":1")
		}},
		{"a pong", true, func(f *fixture, _ *fakeShard, _ link.Frame) { f.advanceTime(time.Second) }},
		{"a busy pong", false, func(f *fixture, shard *fakeShard, _ link.Frame) {
			shard.busy = true
			f.advanceTime(time.Second)
		}},
		{"KindParked", true, func(_ *fixture, shard *fakeShard, wait link.Frame) {
			shard.send(link.Frame{Kind: link.KindParked, ID: wait.ID})
		}},
	} {
		f := newFixture(t)
		_, wait := f.startWaiter()
		test.run(f, f.shards[0], wait)
		f.shards[0].restart()
		if got := f.shards[0].expectWait("BLPOP b 0").Flags&link.FlagWasParked != 0; got != test.expected {
			t.Errorf("after %s FlagWasParked is %v", test.name, got)
		}
	}
}

func TestShardTimeoutClosesClientsButNotWaiters(t *testing.T) {
	for name, makeAbsent := range map[string]func(*fakeShard){
		"disconnected": (*fakeShard).disconnect,
		"paused":       func(s *fakeShard) { s.paused = true },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			sent, waiter := f.connect("PING", "INCR b", "PING"), f.connect("BLPOP b 0")
			makeAbsent(f.shards[0])
			f.advanceTime(shardTimeout - time.Second)
			held, lateWaiter := f.connect("INCR b"), f.connect("BLPOP c 0")
			sent.expectOutput("+PONG")
			f.advanceTime(2 * time.Second)
			sent.expectClosedAfter("")
			held.expectOutput("")
			f.advanceTime(time.Minute)
			held.expectClosedAfter("")
			waiter.expectOutput("")
			lateWaiter.expectOutput("")
			f.shards[0].paused = false
			f.shards[0].restart()
			f.shards[0].expectWait("BLPOP b 0")
			f.shards[0].expectWait("BLPOP c 0")
			f.shards[0].expectNothing()
		})
	}
}

func TestShardThatKeepsDisconnectingIsAbsent(t *testing.T) {
	f := newFixture(t)
	c := f.connect("INCR b")
	for range 12 {
		f.shards[0].acceptConnection()
		f.advanceTime(time.Second)
	}
	c.expectClosedAfter("")
}

func TestBusyShardIsNotAbsent(t *testing.T) {
	f := newFixture(t)
	c := f.connect("INCR b")
	f.shards[0].busy = true
	f.advanceTime(time.Minute)
	f.shards[0].answer(f.shards[0].expectCommand("INCR b"), ":1")
	c.expectOutput(":1")
}

func TestDeadlinesDuringAnAbsence(t *testing.T) {
	f := newFixture(t)
	shard, popper, mover := f.shards[0], f.connect("BLPOP b 2"), f.connect("BRPOPLPUSH b b 2")
	wait := shard.expectWait("BLPOP b 2")
	shard.disconnect()
	unsentMover := f.connect("BRPOPLPUSH b b 2")
	f.advanceTime(2*time.Second - 1)
	popper.expectOutput("")
	f.advanceTime(100 * time.Millisecond)
	popper.expectOutput("*-1")
	unsentMover.expectOutput("*-1")
	mover.expectClosedAfter("")
	shard.restart(makePop(wait, 5, "job"))
	shard.answer(shard.expectRequeue(5, "job"), "+OK")
	shard.expectNothing()
	f.expectNoRequestsLeft()
}

func TestPipelineThatNeedsAnAbsentShardIsHeldWhole(t *testing.T) {
	for _, last := range []string{"LPUSH b x", "SELECT 3\r\nGET a", "MULTI\r\nBLPOP b 0\r\nEXEC", "DEL a b", "DBSIZE"} {
		f := newFixture(t)
		f.shards[0].disconnect()
		closing := f.connect("LPUSH a closing", last)
		f.connect("LPUSH a staying", last)
		f.connect("LPUSH a unaffected", "BLPOP b 0", last)
		f.shards[1].expectCommand("LPUSH a unaffected")
		closing.receiveEOF()
		closing.expectClosedAfter("")
		f.shards[1].expectNothing()
		f.shards[0].restart()
		f.shards[1].expectCommand("LPUSH a staying")
	}
}

func TestInputBehindASuspendedCommandIsScreenedAtClose(t *testing.T) {
	for _, closeConn := range []func(*fakeClient){(*fakeClient).receiveEOF, (*fakeClient).receiveReset} {
		for _, key := range []string{"a", "b"} {
			f := newFixture(t)
			f.shards[0].disconnect()
			c := f.connect("SCRIPT KILL")
			c.send("LPUSH " + key + " x")
			closeConn(c)
			f.shards[0].restart()
			kill := f.shards[1].expectFrame(link.KindKillScript, "")
			f.shards[1].send(link.Frame{Kind: link.KindKillResult, ID: kill.ID, Body: notBusyReply})
			if key == "a" { // its shard was available
				f.shards[1].answer(f.shards[1].expectCommand("LPUSH a x"), ":1")
			}
			f.shards[0].expectNothing()
			f.expectNoRequestsLeft()
		}
	}
}

func TestRequestOfAClientThatGaveUpIsNotResent(t *testing.T) {
	for _, closesFirst := range []bool{false, true} {
		f := newFixture(t)
		shard, c := f.shards[0], f.connect("LPUSH b x", "BLPOP b 0")
		if !closesFirst {
			shard.disconnect()
		}
		c.receiveEOF()
		shard.restart()
		shard.expectNothing()
		c.expectClosedAfter("")
		f.expectNoRequestsLeft()
	}
}

func TestWaitFollowsItsSlotAwayFromAnAbsentShard(t *testing.T) {
	f := newFixture(t)
	c, _ := f.startWaiter()
	f.shards[0].disconnect()
	f.moveKeyB()
	f.shards[1].send(makePop(f.shards[1].expectWait("BLPOP b 0"), 5, "job"))
	c.expectOutput(jobReply)
	f.changeMap(func(m *slot.Map) { m.Shards = m.Shards[1:] })
	if f.advanceTime(2 * shardTimeout); f.worker.pool.HasAbsentShard() || len(f.loop.dials) > 0 {
		t.Fatal("the link to the removed shard was not retired")
	}
}

func TestNewAddressIsDialedAtOnce(t *testing.T) {
	f := newFixture(t)
	f.changeMap(func(m *slot.Map) { m.Shards[0].Socket = "@socket" })
	if !f.shards[0].conn.closed || f.loop.dials["@socket"] == nil {
		t.Fatalf("dials: %v", f.loop.dials)
	}
}

func TestWrongPasswordIsLoggedOnce(t *testing.T) {
	f := newFixture(t)
	f.shards[0].password = "other"
	for range 3 {
		f.shards[0].acceptConnection()
	}
	if count := strings.Count(f.log.String(), "the passwords differ"); count != 1 {
		t.Fatalf("logged %d times: %s", count, &f.log)
	}
}

func TestClientUnblock(t *testing.T) {
	const errorReply = "-" + string(errUnblocked)
	t.Run("parked", func(t *testing.T) {
		f := newFixture(t)
		c, wait := f.startWaiter()
		sender := f.connect("CLIENT UNBLOCK " + c.id + " ERROR")
		if cancel := f.shards[0].expectFrame(link.KindCancel, ""); cancel.Cause != link.CancelUnblocked {
			t.Fatalf("cancelled as %+v", cancel)
		}
		f.shards[0].send(withFlags(makeReply(wait, "*-1"), link.FlagCancelled))
		c.expectOutput(errorReply)
		sender.expectOutput(":1")
	})
	t.Run("served first", func(t *testing.T) {
		f := newFixture(t)
		c, wait := f.startWaiter()
		sender := f.connect("CLIENT UNBLOCK " + c.id)
		f.shards[0].send(makePop(wait, 5, "job"))
		c.expectOutput(jobReply)
		sender.expectOutput(":0")
	})
	t.Run("absent shard, through another proxy", func(t *testing.T) {
		f := newFixture(t)
		c, wait := f.startWaiter()
		f.shards[0].disconnect()
		f.shards[1].send(link.Frame{Kind: link.KindQuery, ID: 9, Body: []byte(`{"Action":"unblock","Client":` + c.id + `}`)})
		f.shards[1].expectFrame(link.KindAnswer, `{"AffectedCount":1}`)
		c.expectOutput("*-1")
		f.shards[0].restart(makePop(wait, 5, "job"))
		f.shards[0].expectRequeue(5, "job")
	})
	t.Run("unknown outcome", func(t *testing.T) {
		f := newFixture(t)
		c := f.connect("BRPOPLPUSH b b 0")
		f.shards[0].disconnect()
		sender := f.connect("CLIENT UNBLOCK " + c.id)
		sender.expectOutput("")
		f.shards[0].restart()
		c.expectOutput("*-1")
		sender.expectOutput(":1")
	})
}

func (s *fakeShard) answerKeyCount(kind link.Kind) {
	w := resp.Writer{}
	w.BulkString(`{"databases":{"0":{"keys":2}}}`)
	s.send(link.Frame{Kind: link.KindReply, ID: s.expectFrame(kind, "SLUICE STATS "+strconv.Itoa(int(link.StatsDatabases|link.StatsExpiries))).ID, Body: w.Buf})
}

func TestInfoWaitsASecondForMovingSlots(t *testing.T) {
	f := newFixture(t)
	c := f.connect("INFO keyspace")
	f.shards[0].answerKeyCount(link.KindAllSlots)
	refused := f.shards[1].expectFrame(link.KindAllSlots, "SLUICE STATS "+strconv.Itoa(int(link.StatsDatabases|link.StatsExpiries)))
	f.advanceTime(time.Second)
	f.shards[1].send(makeRetry(refused, link.RetryBusy))
	c.expectOutput("")
	f.advanceTime(upstream.MaxRetryDelay)
	f.shards[0].answerKeyCount(link.KindShard)
	f.shards[1].answerKeyCount(link.KindShard)
	if output := c.takeOutput(); !strings.Contains(output, "db0:keys=4") {
		t.Fatalf("got %q", output)
	}
}

func TestWaitDoesNotTimeOutBeforeAnEarlierPushHasRun(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("LPUSH b job", "BRPOP b 0.1")
	shard.disconnect()
	f.advanceTime(time.Second)
	shard.restart()
	push, wait := shard.expectCommand("LPUSH b job"), shard.expectWait("BRPOP b 0.1")
	shard.send(makeReply(push, ":1"), makePop(wait, 2, "job"))
	if output := c.takeOutput(); c.closed || !strings.Contains(output, "job") {
		t.Fatalf("got %q; closed is %v", output, c.closed)
	}
}

func TestEndedWaitDoesNotUseUpTheNextCommandsTimeout(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("BLPOP b 0")
	for range (shardTimeout + time.Second) / upstream.MaxRetryDelay {
		shard.send(makeRetry(shard.expectWait("BLPOP b 0"), link.RetryBusy))
		f.advanceTime(upstream.MaxRetryDelay)
	}
	shard.send(makeRetry(shard.expectWait("BLPOP b 0"), link.RetryBusy))
	f.connect("CLIENT UNBLOCK " + c.id).expectOutput(":1")
	c.expectOutput("*-1")
	c.send("INCR b")
	f.advanceTime(upstream.MaxRetryDelay)
	shard.answer(shard.expectCommand("INCR b"), ":1")
	c.expectOutput(":1")
}

func TestInfoWaitsForARestartingShard(t *testing.T) {
	f := newFixture(t)
	f.shards[1].disconnect()
	c := f.connect("INFO keyspace")
	answer := func(shard *fakeShard) { shard.answerKeyCount(link.KindAllSlots) }
	answer(f.shards[0])
	f.advanceTime(shardTimeout / 2)
	f.shards[1].restart()
	answer(f.shards[1])
	if output := c.takeOutput(); !strings.Contains(output, "db0:keys=4") {
		t.Fatalf("got %q", output)
	}

	f.shards[1].disconnect()
	c.send("INFO keyspace")
	answer(f.shards[0])
	f.advanceTime(shardTimeout + time.Second)
	c.expectClosedAfter("")
	unaffected := f.connect("SELECT 3", "INFO keyspace")
	if answer(f.shards[0]); !strings.Contains(unaffected.takeOutput(), "# Keyspace") {
		t.Fatal("a client of another shard's database got no reply")
	}
}

// The shard closes a connection on which nothing arrives, and would start the same repeats over.
func TestShardIsPingedDuringSlowRepeats(t *testing.T) {
	f := newFixture(t)
	c, shard := f.connect("GET b"), f.shards[0]
	reply := makeReply(shard.expectCommand("GET b"), ":1")
	shard.acceptConnection()
	shard.paused = true
	for _, b := range reply.Append(nil)[:5] {
		shard.conn.receive([]byte{b})
		if f.advanceTime(link.IdleTimeout / 2); len(shard.conn.output) == 0 {
			t.Fatal("the proxy has sent nothing")
		}
		shard.conn.output = nil
	}
	shard.conn.receive(reply.Append(nil)[5:])
	c.expectOutput(":1")
}

func TestWaitThatPassedItsDeadlineDuringAPauseGetsItsReply(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("BRPOPLPUSH b b 1")
	wait := shard.expectWait("BRPOPLPUSH b b 1")
	f.advanceTime(2 * time.Second)
	f.loop.suspendedDuration += link.LeaseTimeout
	f.advanceTime(100 * time.Millisecond)
	shard.restart(makeReply(wait, "$3 job"))
	c.expectOutput("$3 job")
}

// A paused shard drops the unread frames of a connection that has closed.
func TestAbandonedWriteIsWithdrawnFromAPausedShard(t *testing.T) {
	f := newFixture(t)
	shard := f.shards[0]
	shard.paused = true
	f.connect("LPUSH b abandoned").receiveEOF()
	retrying := f.connect("LPUSH b repeated")
	if f.advanceTime(link.IdleTimeout + time.Second); !shard.conn.closed {
		t.Fatal("the shard can still read the abandoned write")
	}
	shard.paused = false
	shard.restart()
	shard.answer(shard.expectCommand("LPUSH b repeated"), ":1")
	retrying.expectOutput(":1")
	shard.expectNothing()
}
