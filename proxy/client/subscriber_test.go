package client

import (
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	subscribeReply = "*3 $9 subscribe $4 news :1"
	messageReply   = "*3 $7 message $4 news $1 x"
)

func (s *fakeShard) confirmSubscription(expectedCount int64) {
	s.Helper()
	if f := s.expectFrame(link.KindSubscribe, "news"); f.SubscriberCount != expectedCount {
		s.Fatalf("got %d subscribers, expected %d", f.SubscriberCount, expectedCount)
	}
	s.expectNothing()
}

func (f *fixture) startSubscriber() *fakeClient {
	f.Helper()
	c := f.connect("SUBSCRIBE news")
	for _, shard := range f.shards {
		shard.confirmSubscription(int64(f.worker.subscriptions.SubscriberCount()))
	}
	c.expectOutput(subscribeReply)
	return c
}

func TestMessagesLieBetweenTheConfirmations(t *testing.T) {
	f := newFixture(t)
	c := f.connect("SUBSCRIBE news", "UNSUBSCRIBE")
	for _, count := range []int64{1, 0} {
		for _, shard := range f.shards {
			shard.expectFrame(link.KindSubscribe, "news")
		}
		f.shards[0].send(makeMessage("news", "x"))
		c.expectOutput("")
		pings := []link.Frame{f.shards[0].expectFrame(link.KindShard, "PING"), f.shards[1].expectFrame(link.KindShard, "PING")}
		for i, ping := range pings {
			f.shards[i].answer(ping, "+PONG")
		}
		if count == 1 {
			c.expectOutput(subscribeReply + " " + messageReply)
		}
	}
	f.shards[0].send(makeMessage("news", "x"))
	c.expectOutput(messageReply + " *3 $11 unsubscribe $4 news :0")
}

func TestSubscriptionWaitsForARestartingShard(t *testing.T) {
	f := newFixture(t)
	f.shards[0].disconnect()
	c := f.connect("SUBSCRIBE news")
	f.shards[1].confirmSubscription(1)
	c.expectOutput("")
	f.shards[0].reconnect(link.HistoryErased)
	f.advanceTime(time.Second)
	f.shards[0].confirmSubscription(1)
	f.shards[1].expectNothing()
	c.expectOutput(subscribeReply)
}

func TestSubscriberThatMayHaveMissedAMessageIsClosed(t *testing.T) {
	f := newFixture(t)
	shard, c := f.shards[0], f.startSubscriber()
	shard.restart()
	shard.confirmSubscription(1)
	shard.send(makeMessage("news", "x"))
	c.expectOutput(messageReply)
	shard.send(makeMessage("news", "x"), link.Frame{Kind: link.KindMessagesLost})
	c.expectClosedAfter(messageReply)

	f = newFixture(t)
	c = f.startSubscriber()
	f.shards[0].reconnect(link.HistoryLeases)
	c.expectClosedAfter("")

	f = newFixture(t)
	earlier := f.startSubscriber()
	f.shards[0].disconnect()
	f.advanceTime(3 * time.Second)
	c = f.connect("SUBSCRIBE news")
	f.shards[1].confirmSubscription(2)
	c.expectOutput(subscribeReply)
	f.shards[0].restart()
	c.expectClosedAfter("")
	earlier.expectOutput("")
}

func TestStalledSubscribersShareTheirMessages(t *testing.T) {
	f := newFixture(t)
	first, second := f.startSubscriber(), f.startSubscriber()
	first.socketFull, second.socketFull = true, true
	payload := strings.Repeat("x", 1<<20)
	f.shards[0].send(makeMessage("news", payload), makeMessage("news", "x"))
	getChunk := func(c *fakeClient) *byte { return &c.handler.(*client).output.backlog.chunks[0][0] }
	if first.Unsent() > largeReplySize || getChunk(first) != getChunk(second) {
		t.Fatalf("each subscriber has its own copy; %d bytes are with the connection", first.Unsent())
	}
	first.send("PING")
	first.drainSocket()
	first.expectOutput("*3 $7 message $4 news $1048576 " + payload + " " + messageReply + " *2 $4 pong $0 ")
	for range maxMessageBacklog >> 20 {
		f.shards[0].send(makeMessage("news", payload))
		first.output = nil
	}
	second.expectClosedAfter("")
	first.expectOutput("")
}

func TestSubscriberIsClosedIfANewShardServedBeforeItsLinkOpened(t *testing.T) {
	for _, hasSlots := range []bool{false, true} {
		f := newFixture(t)
		c := f.startSubscriber()
		f.changeMap(func(m *slot.Map) {
			if m.Shards = append(m.Shards, slot.Shard{ID: "3", Addr: "shard:3"}); hasSlots {
				m.Shards[0].Slots.Remove(slot.ForDatabase(1))
				m.Shards[2].Slots.Add(slot.ForDatabase(1))
			}
		})
		if (&fakeShard{fixture: f, addr: "shard:3"}).reconnect(link.HistoryUnknown); c.closed != hasSlots {
			t.Errorf("the new shard has slots: %v; the subscriber was closed: %v", hasSlots, c.closed)
		}
	}
}
