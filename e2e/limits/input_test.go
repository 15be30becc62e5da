package limits

import (
	"strconv"
	"strings"
	"testing"
)

func TestMalformedRequests(t *testing.T) {
	c := start(t, 32)
	for raw, want := range map[string]string{
		"*1\r\n$-1\r\n":                         "invalid bulk length",
		"*1\r\n$-2\r\n":                         "invalid bulk length",
		"*1\r\n$536870913\r\n":                  "invalid bulk length",
		"*1\r\n$9223372036854775807\r\n":        "invalid bulk length",
		"*1\r\n$99999999999999999999999\r\n":    "invalid bulk length",
		"*2147483648\r\n":                       "invalid multibulk length",
		"*x\r\n":                                "invalid multibulk length",
		"*1\r\n:1\r\n":                          "expected '$', got ':'",
		"GET \"open\r\n":                        "unbalanced quotes",
		strings.Repeat("x", 70_000):             "too big inline request",
		"*" + strings.Repeat("1", 70_000):       "too big mbulk count string",
		"*1\r\n$" + strings.Repeat("1", 70_000): "too big bulk count string",
	} {
		client := c.Dial()
		c.write(client, "INCR a\r\n"+raw)
		if reply := client.Receive(); reply.Int() == 0 {
			t.Fatalf("the command before %.30q got %s", raw, reply)
		}
		expectError(t, client.Receive(), "Protocol error: "+want)
		expectClosed(t, client)
	}
}

func TestAByteAtATime(t *testing.T) {
	c := start(t, 32)
	client := c.Dial()
	for _, b := range []byte(encode("RPUSH", "a", "x\r\ny") + "*0\r\n\r\nBLPOP a 0\r\nPING\n") {
		c.write(client, string(b))
		c.bystander.Expect("+PONG", "PING")
	}
	for _, want := range []string{"1", `["a", "x\r\ny"]`, "+PONG"} {
		client.ExpectReply(want)
	}
}

func TestAnnouncedSizesCostNothing(t *testing.T) {
	c := start(t, 32)
	for i := range 50 {
		name := "liar" + strconv.Itoa(i)
		c.write(c.Dial(), "CLIENT SETNAME "+name+"\r\n*2147483647\r\n$3\r\nSET\r\n$500000000\r\n")
		c.awaitClient(name, "qbuf", 1)
	}
}

func TestALongPipelineWrittenBeforeReading(t *testing.T) {
	const rounds = 150_000
	c := start(t, 128)
	client, value := c.Dial(), strings.Repeat("v", 200)
	client.Expect("+OK", "SET", "a", value)
	c.write(client, strings.Repeat(encode("GET", "a")+encode("INCR", "b"), rounds))
	c.stillServes()
	for i := 1; i <= rounds; i++ {
		if got, count := client.Receive(), client.Receive(); got.Text != value || count.Int() != i {
			t.Fatalf("round %d got %s and %s", i, got, count)
		}
	}
}

func TestAClientThatOutrunsTheShardsIsSlowedDown(t *testing.T) {
	const batches, batch = 300, 100
	c := start(t, 128, "--durability", "none")
	client, commands := c.Dial(), strings.Repeat(encode("SET", "a", strings.Repeat("v", 10_000)), batch)
	for range batches {
		c.write(client, commands)
	}
	for range batches * batch {
		if reply := client.Receive(); reply.Text != "OK" {
			t.Fatalf("got %s", reply)
		}
	}
}

func TestALargeValue(t *testing.T) {
	c := start(t, 10*64)
	client, value := c.Dial(), strings.Repeat("0123456789abcdef", 4*mb)
	client.Expect("+OK", "SET", "a", value)
	client.Send("GET", "a")
	c.stillServes()
	if got := client.Receive().Text; got != value {
		t.Fatalf("got %d bytes that differ", len(got))
	}
}

func TestAMillionArguments(t *testing.T) {
	const n = 1_000_000
	c := start(t, 400)
	client, args := c.Dial(), make([]string, n)
	for i := range args {
		args[i] = strconv.Itoa(i)
	}
	client.Expect(strconv.Itoa(n), append([]string{"RPUSH", "a"}, args...)...)
	client.Expect("+OK", "SET", "999999", "last")
	if values := client.Do(append([]string{"MGET"}, args...)...).Elems; len(values) != n || !values[0].Nil || values[n-1].Text != "last" {
		t.Fatalf("got %d values, or the wrong ones", len(values))
	}
}

func TestAbsurdCounts(t *testing.T) {
	c := start(t, 64)
	client := c.Dial()
	client.Pipeline([][]string{{"SADD", "set", "x"}, {"HSET", "hash", "x", "1"}, {"ZADD", "zset", "1", "x"}})
	for _, command := range []string{
		"SRANDMEMBER set -9999999999", "HRANDFIELD hash -9999999999 WITHVALUES", "ZRANDMEMBER zset -9999999999",
		"SETRANGE text 9999999999 x", "SETBIT text 99999999999 1", "LMPOP 9999999999 a LEFT", "EVAL return 9999999999",
	} {
		expectError(t, client.Do(strings.Fields(command)...), "ERR")
	}
}
