package node

import (
	"strings"
	"testing"
	"time"

	"sluice/wire/link"
)

func TestNoReplyShowsUnsyncedState(t *testing.T) {
	f := startFixture(t)
	f.proxy.send(1, "RPUSH q a")
	f.step()
	f.proxy.send(2, "LLEN q")
	f.proxy.submit(link.Frame{Kind: link.KindPing})
	if f.step(); len(f.proxy.conn.output) > 0 {
		t.Fatalf("sent before the sync: %q", f.proxy.conn.output)
	}
	f.proxy.expect("1::1 | 2::1 | 0:pong busy=false")
}

func TestLostRepliesAreRepeatedAfterACrash(t *testing.T) {
	for _, withSnapshot := range []bool{false, true} {
		f := startFixture(t)
		p := f.proxy
		p.expectReply("RPUSH seen x", ":1")
		p.send(2, "BLPOP q 0")
		p.send(1, "LLEN q")
		p.send(1, "RPUSH q a b")
		f.disk.snapshotDue = withSnapshot
		f.advance(5 * tickInterval)
		if f.settle(); withSnapshot != (len(f.disk.batches) == 0) { // written, but the proxy never reads it
			t.Fatalf("%d batches with snapshot %v", len(f.disk.batches), withSnapshot)
		}
		p.send(3, "RPUSH q unsynced")
		f.step()

		f.crash()
		p.connect()
		p.expect("1::0 | 1::2 | 2:pop *2 $1 q $1 a | 0:resumed complete")
		p.expectReply("LRANGE q 0 -1", "*1 $1 b")
	}
}

func TestALeaseOutlivesTheCumulativeAcknowledgement(t *testing.T) {
	for history, option := range map[string]func(*Config){"complete": func(*Config) {}, "leases": withoutJournal} {
		p := startFixture(t, option).proxy
		p.expectReply("RPUSH q a", ":1")
		p.expectReply("BLPOP q 0", "pop")
		p.acknowledge()
		p.connect()
		p.expect("1:pop *2 $1 q $1 a | 0:resumed " + history)
		p.acknowledge(p.lastPop.Lease)
		p.connect()
		p.expect("0:resumed " + history)
	}
}

func TestSilenceUnparksWaitersAndThenRequeuesLeasesInOrder(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.expectReply("RPUSH q a b c", ":3")
	p.send(1, "BLPOP q 0")
	p.send(2, "BLPOP q 0")
	p.send(3, "BLPOP empty 0")
	p.read()
	if f.advance(link.IdleTimeout + tickInterval); !p.conn.closed || len(f.Stats().Waiters) == 0 || f.Stats().Waiters["list"] != 0 {
		t.Fatalf("closed: %v; waiters: %v", p.conn.closed, f.Stats().Waiters)
	}
	if f.advance(link.LeaseTimeout - link.IdleTimeout - 2*tickInterval); f.Stats().Requeues != 0 {
		t.Fatal("a lease expired early")
	}
	f.advance(3 * tickInterval)
	f.settle()
	f.crash()
	p.connect()
	p.expect("1:retry expired | 2:retry expired | 0:resumed complete")
	p.requeue(p.lastPop)
	p.expect("0:+OK")
	p.expectReply("LRANGE q 0 -1", "*3 $1 a $1 b $1 c")
}

func TestTheShardsOwnPauseExpiresNothing(t *testing.T) {
	f := startFixture(t)
	f.proxy.expectReply("RPUSH q a", ":1")
	f.proxy.expectReply("BLPOP q 0", "pop")
	f.loop.now += time.Hour
	f.advance(time.Second)
	f.proxy.expectReply("LLEN q", ":0")
}

func TestARequeueRunsOnce(t *testing.T) {
	for history, option := range map[string]func(*Config){"complete": func(*Config) {}, "leases": withoutJournal} {
		f := startFixture(t, option)
		p := f.proxy
		p.submit(link.Frame{Kind: link.KindExec, Client: 1}, "RPUSH q a b", "PEXPIREAT q 1900000000000")
		p.send(1, "BLMPOP 0 1 q LEFT COUNT 2")
		p.read()
		p.requeue(p.lastPop)
		f.settle()
		p.disconnect()
		f.advance(66 * time.Second)
		p.connect()
		p.expect("0:+OK | 0:resumed " + history)
		p.submit(link.Frame{Kind: link.KindExec, Client: 1}, "LRANGE q 0 -1", "PEXPIRETIME q")
		p.expect("1:*2 *2 $1 a $1 b :1900000000000")
	}
}

func TestARequeueWakesTheNextWaiterAndKeepsTheFarthestExpiry(t *testing.T) {
	p := startFixture(t).proxy
	p.send(2, "BLPOP q 0")
	p.submit(link.Frame{Kind: link.KindRequeue, Source: link.SourceLeft, Expires: 1<<63 - 1}, "q job")
	p.expect("0:+OK | 2:pop *2 $1 q $3 job")
}

func TestARequeueOntoAnotherTypeKeepsTheElement(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.expectReply("RPUSH q a", ":1")
	p.expectReply("BLPOP q 0", "pop")
	p.expectReply("MSET q text q:requeued text", "+OK")
	p.requeue(p.lastPop)
	p.read()
	f.crash()
	p.connect()
	p.read()
	p.expectReply("LRANGE q:requeued:requeued 0 -1", "*1 $1 a")
}

func TestAForgottenSessionIsNeverResumed(t *testing.T) {
	f := startFixture(t, func(config *Config) { config.SessionTimeout = time.Minute })
	p := f.proxy
	p.send(1, "INCR n")
	p.disconnect()
	f.advance(66 * time.Second)
	p.connect()
	f.settle() // the proxy never reads KindResumed
	f.crash()
	p.connect()
	p.expect("0:resumed unknown")
}

func TestOnlyARestartWithoutAJournalErasesHistory(t *testing.T) {
	f := startFixture(t, withoutJournal, func(config *Config) { config.SessionTimeout = time.Minute })
	f.advance(66 * time.Second)
	f.proxy.connect()
	f.proxy.expect("0:resumed unknown")
	f.crash()
	f.proxy.connect()
	f.proxy.expect("0:resumed erased")
}

func TestAWaiterOnAKeyOfAnotherTypeIsKnownToBeParked(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.send(2, "BLPOP q 0")
	p.send(1, "SET q text")
	p.send(1, "SET q again")
	f.settle()
	f.crash()
	p.connect()
	p.expect("1:+OK | 2:parked | 1:+OK | 0:resumed complete")
	p.submit(link.Frame{Kind: link.KindWait, Client: 2, Flags: link.FlagWasParked}, "BLPOP q 0")
	p.expect("")
}

func TestPipelineStopsAfterABurstOfReplies(t *testing.T) {
	p := startFixture(t).proxy
	p.expectReply("SET k "+strings.Repeat("x", 2<<20), "+OK")
	follow := link.Frame{Kind: link.KindCommand, Client: 1, Flags: link.FlagFollows}
	for range 2 { // another client's requests do not end the burst
		p.submit(follow, "GET k")
		p.send(2, "EXISTS k")
	}
	p.read()
	p.submit(follow, "EXISTS k")
	p.send(2, "EXISTS k")
	p.submit(follow, "EXISTS k")
	p.send(1, "EXISTS k")
	p.expect("1:retry backlog | 2::1 | 1:retry order | 1::1")
}

func TestRepliesToAllClientsTogetherAreBounded(t *testing.T) {
	p := startFixture(t).proxy
	p.expectReply("SET k "+strings.Repeat("x", 10<<20), "+OK")
	for client := range uint64(40) {
		p.send(client, "GET k")
	}
	if p.fixture.settle(); len(p.conn.output) > 50<<20 {
		t.Fatalf("the shard holds %d MiB of replies", len(p.conn.output)>>20)
	}
	p.read()
	p.acknowledge()
	p.expectReply("STRLEN k", ":")
}

func TestMessagesAreRepeatedOnce(t *testing.T) {
	p := startFixture(t).proxy
	p.subscribe("news")
	p.send(1, "PUBLISH news hello")
	p.connect()
	p.expect("1::1 | 0:newshello | 0:resumed complete")
	p.connect()
	p.expect("0:resumed complete")
}

func TestPublishersWaitForSubscribersAfterARestart(t *testing.T) {
	for delay, expected := range map[time.Duration]string{0: "0:resumed complete", time.Second: "0:resumed complete | 0:messages lost"} {
		f := startFixture(t)
		subscriber, publisher := f.proxy, &fakeProxy{fixture: f}
		subscriber.subscribe("news")
		subscriber.read()
		f.crash()
		f.advance(delay)
		publisher.connect()
		publisher.read()
		publisher.submit(link.Frame{Kind: link.KindCommand, Client: 1, Flags: link.FlagPublishes}, "PUBLISH news hello")
		publisher.expect(map[bool]string{true: "1:retry busy", false: "1::0"}[delay == 0])
		subscriber.connect()
		subscriber.subscribe("news")
		subscriber.expect(expected)
	}
}

func TestMessagesForAnAbsentProxyAreBoundedAndCostNoReplies(t *testing.T) {
	f := startFixture(t)
	subscriber, publisher := f.proxy, &fakeProxy{fixture: f}
	subscriber.subscribe("news")
	subscriber.send(2, "INCR n")
	subscriber.disconnect()
	publisher.connect()
	for range 10 {
		publisher.send(1, "PUBLISH news "+strings.Repeat("x", 512<<10))
	}
	subscriber.connect()
	subscriber.subscribe("news")
	subscriber.expect("2::1 | 0:resumed complete | 0:messages lost")
}

func FuzzLink(f *testing.F) {
	for kind := link.KindCommand; kind <= link.KindGoodbye; kind++ {
		for _, id := range []uint16{0, database, link.NoSlot} {
			f.Add((&link.Frame{Kind: kind, Slot: id, Body: []byte("*3\r\n$5\r\nBLPOP\r\n$1\r\nq\r\n$1\r\n0\r\n")}).Append(nil))
		}
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p := startFixture(t).proxy
		p.conn.receive(input) // most input is refused
		p.read()
		p.connect()
		p.read()
		p.expectReply("PING", "+PONG")
	})
}
