package outage

import (
	"fmt"
	"strconv"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

func TestPayloadIsStoredBeforeItsSignal(t *testing.T) {
	c := startCluster(t, 2, longTimeout)
	status, producer, consumer := c.Status(), c.Dial(), c.Dial()
	payload, queue := status.FindKey("1", "payload"), status.FindKey("2", "queue")
	producer.Expect("0", "EXISTS", payload, queue)

	c.Shards["1"].Pause()
	harness.Must(t, producer.TryWrite(resp.AppendCommand(resp.AppendCommand(nil, "HSET", payload, "field", "value"), "LPUSH", queue, payload)))
	consumer.Expect("nil[]", "BLPOP", queue, "0.5")
	c.Shards["1"].Resume()
	consumer.Expect(fmt.Sprintf("[%q, %q]", queue, payload), "BLPOP", queue, "0")
	consumer.Expect(`"value"`, "HGET", payload, "field")
}

func TestPipelineRunsAfterItsClientCloses(t *testing.T) {
	const roundCount = 20
	c := startCluster(t, 2, longTimeout)
	client := c.Dial()
	for _, args := range [][]string{{"BRPOP", "jobs", "0"}, {"HELLO", "3"}, {"SCRIPT", "LOAD", "return 1"}} {
		pipeline := resp.AppendCommand(nil, "RPUSH", "jobs", "job")
		pipeline = resp.AppendCommand(pipeline, args...)
		pipeline = resp.AppendCommand(pipeline, "INCR", args[0])
		for range roundCount {
			sender := c.Dial()
			harness.Must(t, sender.TryWrite(pipeline))
			harness.Must(t, sender.Close())
		}
		awaitReply(t, client, fmt.Sprintf(`"%d"`, roundCount), "GET", args[0])
	}
}

func TestPublishedMessagePrecedesUnsubscribe(t *testing.T) {
	c := startCluster(t, 2, longTimeout)
	subscriber := c.Dial()
	for _, publisher := range []*harness.Client{c.Dial(), c.AddProxy().Dial()} {
		for round := range 200 {
			channel := "news" + strconv.Itoa(round)
			subscriber.Expect(fmt.Sprintf(`["subscribe", %q, 1]`, channel), "SUBSCRIBE", channel)
			publisher.Expect("1", "PUBLISH", channel, "hello")
			subscriber.Expect(fmt.Sprintf(`["message", %q, "hello"]`, channel), "UNSUBSCRIBE", channel)
			subscriber.ExpectReply(fmt.Sprintf(`["unsubscribe", %q, 0]`, channel))
		}
	}
}

func TestSubscriberThatMissedMessageIsDisconnected(t *testing.T) {
	c := startCluster(t, 1, longTimeout)
	late := c.AddProxy()
	subscriber := late.Dial()
	subscriber.Expect(`["subscribe", "news", 1]`, "SUBSCRIBE", "news")
	late.Pause()
	c.CrashShard("1")
	c.Dial().Expect("0", "PUBLISH", "news", "hello")
	late.Resume()
	subscriber.ExpectClosed()
}
