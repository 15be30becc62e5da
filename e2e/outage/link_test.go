package outage

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

func TestLostPopIsRequeuedWhileLinkIsDown(t *testing.T) {
	c := startRelayedCluster(t)
	waiter := c.holdPop("job")
	c.relay.Disconnect()
	awaitReply(t, c.shard.Dial(), `["job"]`, "LRANGE", "jobs", "0", "-1")
	c.relay.Reconnect()
	waiter.ExpectReply(`["jobs", "job"]`)
	waiter.Expect("0", "LLEN", "jobs")
}

func TestLostPopSurvivesRestartWithoutEtcd(t *testing.T) {
	c := startRelayedCluster(t)
	waiter := c.holdPop("job")
	c.relay.Disconnect()
	c.Control.Kill()
	c.shard.Restart()
	c.relay.Reconnect()
	time.Sleep(outageDuration)
	c.Control.Restart()
	waiter.ExpectReply(`["jobs", "job"]`)
	waiter.Expect("0", "LLEN", "jobs")
}

func TestRequeueWithLostReplyRunsOnce(t *testing.T) {
	c := startRelayedCluster(t)
	const job = "undelivered job"
	c.holdPop(job).CloseWrite()
	c.awaitPollRound(t)
	c.relay.Catch(job, harness.Requests, harness.Replies, c.relay.Release)
	awaitReply(t, c.shard.Dial(), "1", "LLEN", "jobs")
	c.relay.Disconnect()
	time.Sleep(outageDuration)
	c.relay.Reconnect()
	client := c.Dial()
	client.Expect("2", "RPUSH", "jobs", "next") // it follows the resent requeue on the link
	client.Expect(`["`+job+`", "next"]`, "LRANGE", "jobs", "0", "-1")
}

// awaitPollRound returns once the proxy has seen all that clients did before, such as closing a connection.
func (c relayedCluster) awaitPollRound(t *testing.T) {
	t.Helper()
	client := c.Dial()
	for range 2 { // the first may be answered in the same poll round
		client.Expect("+PONG", "PING")
	}
}

func TestWriteWithLostReplyRunsOnce(t *testing.T) {
	c := startRelayedCluster(t)
	client := c.Dial()
	client.Expect("nil", "GET", "counter")
	c.relay.Catch("INCR", harness.Requests, harness.Replies, func() { client.Send("INCR", "counter") })
	awaitReply(t, c.shard.Dial(), `"1"`, "GET", "counter")
	c.relay.Disconnect()
	time.Sleep(outageDuration)

	c.relay.Hold()
	c.relay.Reconnect()
	harness.WaitUntil(t, "the shard to answer the handshake", c.relay.Holds)
	c.shard.Restart()
	c.relay.Cut()
	client.ExpectReply("1")
	client.Expect(`"1"`, "GET", "counter")
}

func TestRequeueOntoAnotherTypeKeepsJob(t *testing.T) {
	c := startRelayedCluster(t)
	waiter := c.holdPop("job")
	c.shard.Dial().Expect("+OK", "SET", "jobs", "text")
	waiter.CloseWrite()
	c.awaitPollRound(t)
	c.relay.Release()

	c.shard.AwaitOutput("requeued_under=")
	key := strings.Trim(regexp.MustCompile(`requeued_under=(\S+)`).FindStringSubmatch(c.shard.Output())[1], `"`)
	client := c.Dial()
	client.Expect(`["job"]`, "LRANGE", key, "0", "-1")
	c.shard.Restart()
	client.Expect(`["job"]`, "LRANGE", key, "0", "-1")
	client.Expect(`"text"`, "GET", "jobs")
}
