package limits

import (
	"strings"
	"testing"
)

func TestGigabytesOfRepliesThatAreNeverRead(t *testing.T) {
	c := start(t, 128)
	greedy, value := c.Dial(), strings.Repeat("v", mb)
	greedy.Expect("+OK", "CLIENT", "SETNAME", "greedy")
	greedy.Expect("+OK", "MSET", "a", value, "b", value)
	c.write(greedy, strings.Repeat("GET a\r\nGET b\r\n", 2048))
	c.awaitClient("greedy", "omem", mb)
	for range 100 {
		c.stillServes()
	}
	for i := range 40 { // it was slowed down, not cut off
		if got := greedy.Receive(); got.Text != value {
			t.Fatalf("reply %d is %.100s", i, got)
		}
	}
}

func TestAStalledSubscriberIsClosed(t *testing.T) {
	c := start(t, 160, "--durability", "none")
	stalled, reader, message := c.Dial(), c.Dial(), strings.Repeat("m", mb/4)
	stalled.Do("SUBSCRIBE", "news")
	reader.Do("SUBSCRIBE", "news")
	for sent, receivers := 0, 2; receivers == 2; sent += len(message) {
		receivers = c.bystander.Do("PUBLISH", "news", message).Int()
		if got := reader.Receive().Texts(); got[2] != message || sent > 128*mb {
			t.Fatalf("after %d MB the stalled one is still there, or the reader got another message", sent/mb)
		}
	}
	expectClosed(t, stalled)
}

func TestStalledSubscribersShareOneCopy(t *testing.T) {
	c := start(t, 100, "--durability", "none", "--loops", "1")
	for range 40 {
		c.Dial().Do("SUBSCRIBE", "news")
	}
	for range 30 {
		c.bystander.Expect("40", "PUBLISH", "news", strings.Repeat("m", mb))
	}
}
