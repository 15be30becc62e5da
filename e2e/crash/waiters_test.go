package crash

import (
	"errors"
	"io"
	"testing"

	"sluice/e2e/harness"
)

func TestWaiterOutlivesItsShard(t *testing.T) {
	t.Parallel()
	c := harness.Up(t, "--shards", "1")
	admin, first, second, reader := c.Dial(), c.Dial(), c.Dial(), c.Dial()
	admin.Expect(`"1-0"`, "XADD", "events", "1", "old", "x")
	first.Send("BLPOP", "jobs", "0")
	admin.AwaitBlocked(1)
	second.Send("BLPOP", "jobs", "0")
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "events", "$")
	admin.AwaitBlocked(3)

	c.CrashShard("1")
	admin.Expect(`"2-0"`, "XADD", "events", "2", "new", "y") // perhaps before the reader is back
	reader.ExpectReply(`[["events", [["2-0", ["new", "y"]]]]]`)
	admin.AwaitBlocked(2)
	admin.Expect("2", "RPUSH", "jobs", "a", "b")
	first.ExpectReply(`["jobs", "a"]`)
	second.ExpectReply(`["jobs", "b"]`)
}

// The shard has served the waiter, but the proxy sees the client leave before
// it sees the reply. Whatever then happens to that reply, the job goes back.
func TestPopOnItsWayToADepartedClient(t *testing.T) {
	t.Parallel()
	c, relays := behindRelays(t, "1")
	relay, admin := relays[0], c.Dial()
	for name, then := range map[string]func(){
		"arrives":             relay.Release,
		"is lost in a cut":    relay.Cut,
		"is lost in a crash":  func() { c.Shards["1"].Restart(); relay.Cut() },
		"is lost in the void": relay.Strand,
	} {
		leaver, next, shard := c.Dial(), c.Dial(), c.Shards["1"].Dial()
		leaver.Send("BLPOP", name, "0")
		admin.AwaitBlocked(1)
		next.Send("BLPOP", name, "0")
		admin.AwaitBlocked(2)

		relay.Hold()
		shard.Expect("1", "RPUSH", name, "job")
		harness.WaitUntil(t, "the reply to be on its way", relay.Holds)
		leaver.CloseWrite()
		then()
		if reply, err := leaver.TryReceive(); !errors.Is(err, io.EOF) {
			t.Fatalf("the reply %s: the client that left got %s, %v", name, reply, err)
		}
		next.ExpectReply(`["` + name + `", "job"]`)
		admin.Expect("0", "EXISTS", name)
	}
}

func TestUnblockOutlivesACrash(t *testing.T) {
	t.Parallel()
	c, relays := behindRelays(t, "1")
	relay, admin, waiter, shard := relays[0], c.AddProxy().Dial(), c.Dial(), c.Shards["1"].Dial()
	id := waiter.Do("CLIENT", "ID").Text
	waiter.Send("BLPOP", "jobs", "0")
	admin.AwaitBlocked(1)

	relay.Hold()
	admin.Send("CLIENT", "UNBLOCK", id)
	shard.AwaitBlocked(0) // whose reply follows the sync
	c.Shards["1"].Restart()
	relay.Cut()
	admin.ExpectReply("1")
	admin.Expect("1", "RPUSH", "jobs", "job")
	waiter.ExpectReply("nil[]")
}
