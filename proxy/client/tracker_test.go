package client

import (
	"testing"

	"sluice/wire/link"
)

const (
	invalidationOfB = ">2 $10 invalidate *1 $1 b"
	invalidationAll = ">2 $10 invalidate _"
)

// startTracking returns a RESP3 client with CLIENT TRACKING ON. Key "b" is on the first shard, and "a" on the second.
func (f *fixture) startTracking() *fakeClient {
	f.Helper()
	c := f.connect("HELLO 3", "CLIENT TRACKING ON")
	c.takeOutput()
	return c
}

func makeInvalidation(read link.Frame, key string) link.Frame {
	return link.Frame{Kind: link.KindInvalidate, Slot: read.Slot, Client: read.Client, Body: []byte(key)}
}

func TestInvalidationFollowsAReplyThatWaitsForAnotherShard(t *testing.T) {
	f := newFixture(t)
	c := f.startTracking()
	c.send("GET a", "GET b", "GET a")
	first, read, last := f.shards[1].expectCommand("GET a"), f.shards[0].expectCommand("GET b"), f.shards[1].expectCommand("GET a")
	f.shards[0].send(makeReply(read, "+old"), makeInvalidation(read, "b"))
	c.expectOutput("")
	f.shards[1].send(makeReply(first, "+first"), makeReply(last, "+last"))
	c.expectOutput("+first +old " + invalidationOfB + " +last")
}

func TestInvalidationFollowsTheWholeReplyOfASplitCommand(t *testing.T) {
	f := newFixture(t)
	c := f.startTracking()
	c.send("MGET b a")
	read := f.shards[0].expectCommand("MGET b")
	f.shards[0].send(makeReply(read, "*1 +old"), makeInvalidation(read, "b"))
	c.expectOutput("")
	f.shards[1].answer(f.shards[1].expectCommand("MGET a"), "*1 +other")
	c.expectOutput("*2 +old +other " + invalidationOfB)
}

func TestRepeatedReplyIsInvalidated(t *testing.T) {
	f := newFixture(t)
	c := f.startTracking()
	c.send("GET b")
	read := f.shards[0].expectCommand("GET b")
	f.shards[0].restart(makeReply(read, "+old"))
	c.expectOutput(invalidationAll + " +old " + invalidationAll)
}

func TestPongFollowsTheInvalidationsOfEarlierWrites(t *testing.T) {
	f := newFixture(t)
	c := f.startTracking()
	c.send("GET b")
	read := f.shards[0].expectCommand("GET b")
	f.shards[0].answer(read, "+old")
	c.expectOutput("+old")
	c.send("PING")
	f.shards[0].send(makeInvalidation(read, "b"))
	for _, shard := range f.shards {
		shard.expectNothing()
	}
	c.expectOutput(invalidationOfB + " +PONG")
}
