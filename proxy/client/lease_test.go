package client

import (
	"bytes"
	"testing"
	"time"

	"sluice/wire/link"
)

// startWaiter returns a client that is blocked on the first shard, and its request.
func (f *fixture) startWaiter(laterCommands ...string) (*fakeClient, link.Frame) {
	f.Helper()
	c := f.connect(append([]string{"BLPOP b 0"}, laterCommands...)...)
	return c, f.shards[0].expectWait("BLPOP b 0")
}

func TestLeaseEndsWhenThePopReachesTheSocket(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter("INCR b")
	shard := f.shards[0]
	c.socketFull = true
	shard.send(makePop(wait, 5, "job"))
	f.advanceTime(time.Second)
	shard.expectEndedLeases()
	shard.expectNothing()
	c.drainSocket()
	shard.expectEndedLeases(5)
	shard.answer(shard.expectCommand("INCR b"), ":1")
	c.expectOutput(jobReply + " :1")
	c.receiveReset()
	shard.expectNothing()
	f.expectNoRequestsLeft()
}

func TestProducersRepliesPrecedePops(t *testing.T) {
	f := newFixture(t)
	consumer, wait := f.startWaiter()
	producer := f.connect("LPUSH b job")
	consumer.onWrite = func() { producer.expectOutput(":1") }
	f.shards[0].send(makePop(wait, 5, "job"), makeReply(f.shards[0].expectCommand("LPUSH b job"), ":1"))
	consumer.expectOutput(jobReply)
}

func TestPopForADisconnectedClientIsRequeued(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter("INCR b")
	shard := f.shards[0]
	c.receiveEOF()
	shard.expectFrame(link.KindCancel, "")
	shard.send(makePop(wait, 5, "job"))
	c.expectClosedAfter("")

	// The requeue outlasts a busy slot, a restart and a move.
	shard.send(makeRetry(shard.expectRequeue(5, "job"), link.RetryBusy))
	f.advanceTime(time.Millisecond)
	shard.expectRequeue(5, "job")
	shard.restart(makePop(wait, 5, "job"))
	shard.send(makeMoved(shard.expectRequeue(5, "job"), "2", 2))
	f.advanceTime(time.Second)
	f.shards[1].answer(f.shards[1].expectRequeue(0, "job"), "+OK")
	shard.expectEndedLeases()
	shard.expectNothing()
	f.expectNoRequestsLeft()
}

func TestPopBehindUnreadRepliesIsRequeued(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.connect("GET b", "BLPOP b 0")
	c.socketFull = true
	shard.send(makeReply(shard.expectCommand("GET b"), ":1"), makePop(shard.expectWait("BLPOP b 0"), 5, "job"))
	c.receiveReset()
	shard.expectRequeue(5, "job")
	shard.expectEndedLeases()
}

func TestUnacknowledgedPopsAreRequeuedNewestFirst(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter("BLPOP b 0", "BLPOP b 0")
	shard := f.shards[0]
	shard.send(makePop(wait, 5, "acknowledged"))
	c.withholdsACKs = true
	shard.send(makePop(shard.expectWait("BLPOP b 0"), 6, "older"))
	shard.send(makePop(shard.expectWait("BLPOP b 0"), 7, "newer"))
	f.advanceTime(link.DeliveryTimeout)
	c.receiveReset()
	shard.expectRequeue(7, "newer")
	shard.expectRequeue(6, "older")
	shard.expectNothing()
}

func TestProxyClosesOnlyOnceAPopIsAcknowledged(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter("QUIT")
	c.withholdsACKs = true
	f.shards[0].send(makePop(wait, 5, "job"))
	f.advanceTime(time.Second)
	c.expectOutput(jobReply + " +OK")
	c.acknowledgedSize = c.sentSize
	f.advanceTime(maxLingerDelay)
	c.expectClosedAfter("")
	f.shards[0].expectNothing()
	f.expectNoRequestsLeft()
}

func TestPopIsHeldUntilAPingIsAnswered(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter("INCR b")
	shard := f.shards[0]
	shard.paused = true
	shard.restart(makePop(wait, 5, "job"))
	c.expectOutput("")
	shard.paused = false
	shard.expectEndedLeases(5)
	c.expectOutput(jobReply)
	shard.expectCommand("INCR b")
}

func TestPopIsDiscardedWhenTheFenceLapses(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	shard := f.shards[0]
	f.loop.suspendedDuration += link.LeaseTimeout
	shard.send(makePop(wait, 5, "job"))
	if f.advanceTime(100 * time.Millisecond); !shard.conn.closed {
		t.Fatal("the link is still connected")
	}
	shard.restart(makeExpiry(wait, 5))
	shard.expectEndedLeases(5)
	resent := shard.expectWait("BLPOP b 0")
	c.expectOutput("")

	// The shard has lost the acknowledgement, but popped again.
	shard.restart(makeExpiry(wait, 5), makePop(resent, 6, "job"))
	c.expectOutput(jobReply)
	shard.expectEndedLeases(5, 6)
	shard.expectNothing()
}

func TestUnresponsiveLinkIsClosedUnlessBytesMove(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	shard, pop := f.shards[0], makePop(wait, 5, "job")
	shard.paused = true
	for _, b := range pop.Append(nil) {
		f.advanceTime(time.Second)
		shard.conn.receive([]byte{b})
	}
	if c.expectOutput(""); shard.conn.closed {
		t.Fatal("the link was closed during a frame")
	}
	if f.advanceTime(link.FenceTimeout + link.PingInterval); !shard.conn.closed {
		t.Fatal("the link is still connected")
	}
}

func TestRepeatOfAWrittenPopOnlyEndsItsLease(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	shard := f.shards[0]
	shard.send(makePop(wait, 5, "job"))
	for range 2 { // while the pop is kept, and after it has been freed
		shard.restart(makePop(wait, 5, "job"))
		shard.expectEndedLeases(5)
		f.expectNoRequestsLeft()
	}
	shard.expectNothing()
	c.expectOutput(jobReply)
}

func TestExpiredPopIsNotRequeuedAgain(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	shard := f.shards[0]
	c.withholdsACKs = true
	shard.send(makePop(wait, 5, "job"))
	shard.restart(makeExpiry(wait, 5))
	c.receiveReset()
	shard.expectNothing()
	f.expectNoRequestsLeft()
}

func TestExpiryIsNotEndedWhileARequeueNamesIt(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	shard := f.shards[0]
	c.withholdsACKs = true
	shard.send(makePop(wait, 5, "job"))
	c.receiveReset()
	shard.restart(makeExpiry(wait, 5))
	shard.expectRequeue(5, "job")
	shard.expectEndedLeases()
}

func TestPartlyWrittenPopIsAbortedWhenItsLeaseExpires(t *testing.T) {
	f := newFixture(t)
	c, wait := f.startWaiter()
	c.socketFull = true
	f.shards[0].send(makePop(wait, 5, "job"))
	if f.shards[0].restart(makeExpiry(wait, 5)); !c.aborted {
		t.Fatal("the pop may still be delivered")
	}
	f.shards[0].expectNothing()
	f.expectNoRequestsLeft()
}

func TestRequeuesAfterTheSessionIsLost(t *testing.T) {
	f := newFixture(t)
	shard := f.shards[0]
	written, first := f.startWaiter()
	unwritten, second := f.startWaiter()
	written.withholdsACKs, unwritten.peerClosed = true, true
	shard.send(makePop(first, 5, "written"), makePop(second, 6, "unwritten"))
	written.receiveReset()
	shard.reconnect(link.HistoryUnknown)
	shard.answer(shard.expectRequeue(0, "written"), "+OK")
	shard.expectNothing()
	f.expectNoRequestsLeft()
}

func TestDrainFinishesCommandsAndRequeues(t *testing.T) {
	f := newFixture(t)
	waiter, wait := f.startWaiter()
	writer := f.connect("INCR a")
	f.advanceTime(time.Second)
	var results []error
	f.worker.Drain(func(err error) { results = append(results, err) })
	f.loop.runRounds()
	f.shards[0].expectFrame(link.KindCancel, "")
	f.shards[0].send(makePop(wait, 5, "job"))
	f.shards[0].answer(f.shards[0].expectRequeue(5, "job"), "+OK")
	f.shards[1].answer(f.shards[1].expectCommand("INCR a"), ":1")
	writer.expectClosedAfter(":1")
	waiter.expectClosedAfter("")
	f.advanceTime(drainInterval)
	goodbye := (&link.Frame{Kind: link.KindGoodbye}).Append(nil)
	if output := f.shards[0].conn.output; len(results) != 1 || results[0] != nil || !bytes.HasSuffix(output, goodbye) {
		t.Fatalf("results %v, last frames %q", results, output)
	}
}

func TestLeaseOnABusyLinkEndsWithTheNextFrameOrSoon(t *testing.T) {
	f := newFixture(t)
	shard := f.shards[0]
	deliverPop := func(lease int64) *fakeClient {
		c, wait := f.startWaiter()
		f.advanceTime(100 * time.Microsecond)
		shard.send(makePop(wait, lease, "job"))
		c.expectOutput(jobReply)
		return c
	}
	deliverPop(5)
	shard.expectEndedLeases(5)
	deliverPop(6)
	shard.expectEndedLeases()
	deliverPop(7)
	shard.expectEndedLeases(6)
	f.advanceTime(5 * time.Millisecond)
	shard.expectEndedLeases(7)
}
