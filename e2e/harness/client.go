package harness

import (
	"bufio"
	"net"
	"strconv"
	"strings"
	"time"

	"sluice/wire/resp"
)

// A Client is one raw connection: it retries nothing and hides nothing. The
// Try methods return errors, and suit any goroutine; the others fail the test.
type Client struct {
	net.Conn
	t      T
	reader *bufio.Reader
}

// Dial connects to a server. The connection is closed after the test.
func Dial(t T, addr string) *Client {
	t.Helper()
	conn, err := net.DialTimeout("tcp", addr, Timeout)
	Must(t, err)
	return NewClient(t, conn)
}

// NewClient speaks RESP on a connection of any kind, and closes it after the test.
func NewClient(t T, conn net.Conn) *Client {
	t.Cleanup(func() { conn.Close() })
	return &Client{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

// TryWrite writes bytes as they are.
func (c *Client) TryWrite(raw []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(Timeout)); err != nil {
		return err
	}
	_, err := c.Write(raw)
	return err
}

// TryReceive reads one reply. An error reply is a Reply like any other.
func (c *Client) TryReceive() (Reply, error) {
	if err := c.SetReadDeadline(time.Now().Add(Timeout)); err != nil {
		return Reply{}, err
	}
	return readReply(c.reader)
}

// TryDo sends a command and reads a reply.
func (c *Client) TryDo(args ...string) (Reply, error) {
	if err := c.TryWrite(resp.AppendCommand(nil, args...)); err != nil {
		return Reply{}, err
	}
	return c.TryReceive()
}

// Send sends a command without reading its reply.
func (c *Client) Send(args ...string) {
	c.t.Helper()
	Must(c.t, c.TryWrite(resp.AppendCommand(nil, args...)))
}

// Receive reads one reply.
func (c *Client) Receive() Reply {
	c.t.Helper()
	reply, err := c.TryReceive()
	Must(c.t, err)
	return reply
}

// Do sends a command and reads a reply.
func (c *Client) Do(args ...string) Reply {
	c.t.Helper()
	reply, err := c.TryDo(args...)
	if err != nil {
		c.t.Fatalf("%.200q: %v", args, err)
	}
	return reply
}

// Expect runs a command, and fails the test unless the reply's String is want.
func (c *Client) Expect(want string, args ...string) {
	c.t.Helper()
	if got := c.Do(args...).String(); got != want {
		c.t.Fatalf("%.200q: got %.500s, want %s", args, got, want)
	}
}

// ExpectReply reads one reply, and fails the test unless its String is want.
func (c *Client) ExpectReply(want string) {
	c.t.Helper()
	if got := c.Receive().String(); got != want {
		c.t.Fatalf("got %.500s, want %s", got, want)
	}
}

// Pipeline writes all the commands, and then reads one reply for each.
func (c *Client) Pipeline(commands [][]string) []Reply {
	c.t.Helper()
	var raw []byte
	for _, args := range commands {
		raw = resp.AppendCommand(raw, args...)
	}
	Must(c.t, c.TryWrite(raw))
	replies := make([]Reply, len(commands))
	for i := range replies {
		var err error
		if replies[i], err = c.TryReceive(); err != nil {
			c.t.Fatalf("reply %d of a pipeline, to %.200q: %v", i+1, commands[i], err)
		}
	}
	return replies
}

// CloseWrite ends the client's half of a TCP connection, as `nc -N` does.
func (c *Client) CloseWrite() {
	c.t.Helper()
	Must(c.t, c.Conn.(*net.TCPConn).CloseWrite())
}

// Info returns the fields of INFO.
func (c *Client) Info(sections ...string) map[string]string {
	c.t.Helper()
	fields := map[string]string{}
	for line := range strings.Lines(c.Do(append([]string{"INFO"}, sections...)...).Text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// AwaitBlocked waits until exactly n clients are parked.
func (c *Client) AwaitBlocked(n int) {
	c.t.Helper()
	want := strconv.Itoa(n)
	WaitUntil(c.t, want+" blocked clients", func() bool { return c.Info("clients")["blocked_clients"] == want })
}
