package client

import (
	"slices"
	"testing"
	"time"

	"sluice/wire/link"
)

// A floodFixture has clients of database 1 that flood the first shard.
type floodFixture struct {
	*fixture
	clients []*fakeClient
}

func newFloodFixture(t *testing.T, clientCount int) *floodFixture {
	f := &floodFixture{fixture: newFixture(t)}
	for range clientCount {
		f.clients = append(f.clients, f.connect("SELECT 1"))
	}
	f.flood(minFloodLoad)
	f.answerAll(0)
	return f
}

func (f *floodFixture) flood(commandCount int) {
	for _, c := range f.clients {
		c.send(slices.Repeat([]string{"GET b"}, commandCount)...)
	}
}

// answerTurn answers the requests in flight after a time that grows with their number, and returns that number.
func (f *floodFixture) answerTurn(baseLatency time.Duration) int {
	shard := f.shards[0]
	shard.readFrames()
	var replies []link.Frame
	for _, request := range shard.frames {
		replies = append(replies, link.Frame{Kind: link.KindReply, ID: request.ID, Client: request.Client, Body: []byte(":1\r\n")})
	}
	shard.frames = nil
	f.advanceTime(baseLatency + time.Duration(len(replies))*time.Microsecond)
	shard.send(replies...)
	return len(replies)
}

// answerAll returns the largest number of requests that were in flight together.
func (f *floodFixture) answerAll(baseLatency time.Duration) (largestCount int) {
	for count := f.answerTurn(baseLatency); count > 0; count = f.answerTurn(baseLatency) {
		largestCount = max(largestCount, count)
	}
	return largestCount
}

func (f *floodFixture) expectLargestTurn(baseLatency time.Duration, lowest, highest int) {
	f.Helper()
	if count := f.answerAll(baseLatency); count < lowest || count > highest {
		f.Fatalf("up to %d requests were in flight, expected %d to %d", count, lowest, highest)
	}
}

func (f *floodFixture) addNeighbour() {
	f.connect("SELECT 2", "GET neighbour")
	f.shards[0].answer(f.shards[0].expectCommand("GET neighbour"), ":1")
}

func TestFloodIsThrottledOnlyBesideNeighbour(t *testing.T) {
	const latency = 100 * time.Microsecond
	f := newFloodFixture(t, 1)
	f.flood(1000)
	f.expectLargestTurn(latency, 1000, 1000)
	f.addNeighbour()
	f.flood(1000)
	f.expectLargestTurn(latency, minWindow, 100)
	f.advanceTime(link.NeighbourTimeout + time.Second)
	f.flood(1000)
	f.expectLargestTurn(latency, 1000, 1000)
	f.expectNoRequestsLeft()
}

func TestWindowFollowsLatency(t *testing.T) {
	for _, latency := range []time.Duration{100 * time.Microsecond, time.Millisecond} {
		f := newFloodFixture(t, 20)
		f.addNeighbour()
		f.flood(1500)
		f.answerTurn(latency) // with each client's first commands
		expected := int(latency/2/time.Microsecond) + minWindow*3/2
		f.expectLargestTurn(latency, expected*9/10, expected*11/10)
		f.expectNoRequestsLeft()
	}
}

func TestShardReportsNeighbourOfAnotherWorker(t *testing.T) {
	f := newFloodFixture(t, 2)
	f.shards[0].send(link.Frame{Kind: link.KindPong, Flags: link.FlagShared})
	f.worker.scheduler.throttle.tick()
	f.flood(1000)
	f.expectLargestTurn(50*time.Microsecond, minWindow, 100)
}

func TestThrottledClientsSurviveStalledTurnAndClose(t *testing.T) {
	f := newFloodFixture(t, 2)
	f.addNeighbour()
	f.flood(100)
	f.connect("SELECT 1", "GET single")
	f.shards[0].readFrames()
	if count := len(f.shards[0].frames); count != minWindow+2*shortPipelineLength+1 {
		t.Fatalf("%d requests are in flight", count)
	}
	f.clients[1].receiveReset()
	f.advanceTime(500 * time.Millisecond)
	if count := f.answerTurn(0); count != 201 {
		t.Fatalf("%d requests are in flight after the turn's timeout, expected all", count)
	}
	f.expectNoRequestsLeft()
}
