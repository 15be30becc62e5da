package client

import (
	"slices"
	"strings"
	"testing"

	"sluice/router/acl"
	"sluice/wire/auth"
)

func TestNothingIsServedBeforeAuth(t *testing.T) {
	f := newFixtureWith(t, Config{Policy: acl.Policy{Password: auth.NewPassword("secret")}})
	c := f.connect()
	for _, step := range [][2]string{
		{"GET b", "-NOAUTH"}, {"AUTH wrong", "-WRONGPASS"}, {"AUTH other secret", "-WRONGPASS"}, {"HELLO 3", "-NOAUTH HELLO"},
		{"AUTH secret", "+OK"}, {"PING", "+PONG"}, {"RESET", "+RESET"}, {"PING", "-NOAUTH"},
	} {
		if c.send(step[0]); !strings.HasPrefix(c.takeOutput(), step[1]) {
			t.Fatalf("%s did not get %s", step[0], step[1])
		}
	}
	c.send("*11")
	c.expectClosedAfter("-ERR Protocol error: unauthenticated multibulk length")
}

func TestHTTPClientIsClosed(t *testing.T) {
	f := newFixture(t)
	f.connect("POST / HTTP/1.1", "Host: localhost", "", "SET b 1").expectClosedAfter("")
	f.shards[0].expectNothing()
}

func TestCrossSlotLogNamesTheClient(t *testing.T) {
	f := newFixture(t)
	if f.connect("CLIENT SETNAME mailer", "WATCH a b"); !strings.Contains(f.log.String(), "client=client:1 name=mailer") {
		t.Fatalf("logged %s", &f.log)
	}
}

func TestRequestBytesAreBoundedInTotal(t *testing.T) {
	const limit, clientCount, commandCount = 100 << 10, 10, 100
	f := newFixtureWith(t, Config{MaxRequestBytes: limit})
	shard, command := f.shards[0], "SET b "+strings.Repeat("x", 1000)
	var clients []*fakeClient
	for range clientCount {
		clients = append(clients, f.connect(slices.Repeat([]string{command}, commandCount)...))
	}
	if size := f.worker.pool.RequestBytes(); size > limit+2*clientCount*len(command) || !clients[clientCount-1].paused {
		t.Fatalf("%d bytes are in flight; paused: %v", size, clients[clientCount-1].paused)
	}
	for range clientCount * commandCount {
		shard.answer(shard.expectCommand(command), ":1")
	}
	for _, c := range clients {
		if c.expectOutput(strings.Repeat(" :1", commandCount)[1:]); c.paused {
			t.Fatalf("client %s is still paused", c.id)
		}
	}
	f.expectNoRequestsLeft()
}
