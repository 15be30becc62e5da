package simulation

import (
	"fmt"
	"math"
	"strings"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

// never is the time of what has not happened.
const never = time.Duration(math.MaxInt64 / 2)

// keepaliveInterval is how soon a client notices that its proxy's machine has been reset.
const keepaliveInterval = 10 * time.Second

// A call is one command of a client, and what became of it.
type call struct {
	args    []string
	blocks  bool
	timeout time.Duration // if it blocks; 0 is forever
	leases  bool          // it is a blocking pop whose elements are leased
	// consumes marks a command that must work on a shard at its memory limit.
	consumes bool
	// expectedError is the code of an error that is no violation.
	expectedError string

	connection           *connection
	sentAt               time.Duration
	answeredAt           time.Duration
	reply                reply
	replyStart, replyEnd int // offsets in the proxy's output
}

func newCall(args ...string) *call { return &call{args: args, answeredAt: never} }

func (c *call) isAnswered() bool { return c.answeredAt != never }

// hasSucceeded reports whether the reply is neither an error nor nil.
func (c *call) hasSucceeded() bool { return c.isAnswered() && !c.reply.isError() && !c.reply.isNil() }

// getEndTime returns when the client stopped waiting for the reply.
func (c *call) getEndTime() time.Duration { return min(c.answeredAt, c.connection.closedAt) }

func (c *call) String() string {
	return fmt.Sprintf("%q of %s at %v", abbreviate(strings.Join(c.args, " ")), c.connection.name, c.sentAt)
}

// A connection is a client's connection to a proxy, and its history.
type connection struct {
	actor    *actor
	name     string
	conn     *virtual.Conn // nil until it opens
	clientID string

	calls         []*call
	answeredCount int
	readCount     int // of bytes
	sentCount     int
	// onMessage, if set, takes the pub/sub messages, which answer no call.
	onMessage func(payload string)
	// onPush, if set, takes the pushes of CLIENT TRACKING.
	onPush func(on *connection, push reply)

	closedAt       time.Duration
	closedByClient bool
}

func (c *connection) isOpen() bool { return c.closedAt == never }

func (c *connection) listUnanswered() []*call { return c.calls[c.answeredCount:] }

// send writes calls as one pipeline.
func (c *connection) send(calls ...*call) {
	w := c.actor.scenario.world
	var pipeline []byte
	for _, next := range calls {
		next.connection, next.sentAt = c, w.Now()
		if pipeline = resp.AppendCommand(pipeline, next.args...); w.Tracing() {
			w.Tracef(c.name, "> %s", abbreviate(strings.Join(next.args, " ")))
		}
	}
	c.calls, c.sentCount = append(c.calls, calls...), c.sentCount+len(pipeline)
	c.conn.Write(pipeline)
}

func (c *connection) OnOpen(conn transport.Conn) {
	c.conn = conn.(*virtual.Conn)
	c.conn.SetKeepalive(keepaliveInterval)
	c.actor.wake()
}

func (c *connection) OnData(data []byte) (used int) {
	s := c.actor.scenario
	for {
		encoded, _, whole := resp.CutReply(data[used:])
		if !whole {
			return used
		}
		used, c.readCount = used+len(encoded), c.readCount+len(encoded)
		if s.world.Tracing() {
			s.world.Tracef(c.name, "< %s", abbreviate(string(encoded)))
		}
		switch r, _ := decodeReply(encoded); {
		case c.onMessage != nil && r.kind == '+' && strings.Contains(r.text, "] \""): // a line of MONITOR
			c.onMessage(r.text)
		case c.onPush != nil && r.kind == '>':
			c.onPush(c, r)
		case c.onMessage != nil && len(r.items) > 0 && strings.HasSuffix(r.items[0].text, "message"):
			c.onMessage(r.items[len(r.items)-1].text)
		case len(c.listUnanswered()) == 0:
			s.failf("protocol", "%s got %q, which answers no command", c.name, encoded)
		default:
			answered := c.calls[c.answeredCount]
			answered.reply, answered.answeredAt = r, s.world.Now()
			answered.replyStart, answered.replyEnd = c.readCount-len(encoded), c.readCount
			c.answeredCount++
			c.actor.wake()
		}
	}
}

func (c *connection) OnEOF() {
	c.noteClose("EOF")
	c.conn.Close()
}

func (c *connection) OnDrain()          {}
func (c *connection) OnClose(err error) { c.noteClose(err) }

func (c *connection) noteClose(cause any) {
	if w := c.actor.scenario.world; c.isOpen() {
		c.closedAt = w.Now()
		w.Tracef(c.name, "closed: %v", cause)
		c.actor.wake()
	}
}

// close ends the connection by calling how. It first reads what has arrived,
// because a job counts as delivered once the client's TCP stack has it.
func (c *connection) close(cause string, how func(*virtual.Conn)) {
	c.conn.Resume()
	if c.conn.Poll(); c.isOpen() {
		c.closedByClient = true
		c.noteClose(cause)
		how(c.conn)
	}
}

// abbreviate makes RESP readable in one line, and drops the padding of large values.
func abbreviate(text string) string {
	var words []string
	for line := range strings.SplitSeq(strings.ReplaceAll(text, padding, ""), "\r\n") {
		if line != "" && (line[0] != '$' || line == "$-1") {
			words = append(words, line)
		}
	}
	return fmt.Sprintf("%.200s", strings.Join(words, " "))
}
