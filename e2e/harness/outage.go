package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// DialDatabase connects a new client, and selects a database.
func (s *Server) DialDatabase(db int) *Client {
	s.t.Helper()
	client := s.Dial()
	client.Expect("+OK", "SELECT", strconv.Itoa(db))
	return client
}

// GetUsedMemory returns INFO's used_memory.
func (c *Client) GetUsedMemory() int {
	c.t.Helper()
	used, err := strconv.Atoi(c.Info("memory")["used_memory"])
	Must(c.t, err)
	return used
}

// AwaitOutput waits until the process has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("printing "+strconv.Quote(text), func() bool { return strings.Contains(p.Output(), text) })
}

// Pause sends SIGSTOP, and waits until every thread has stopped.
func (p *Process) Pause() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	p.Await("it is paused", func() bool {
		paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
		Must(p.t, err)
		for _, path := range paths {
			if status, err := os.ReadFile(path); err != nil || !strings.Contains(string(status), "State:\tT") {
				return false
			}
		}
		return true
	})
}

// Resume sends SIGCONT.
func (p *Process) Resume() { p.Signal(syscall.SIGCONT) }

// IsClosed reports whether err says that the peer has closed the connection.
func IsClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}

// ExpectClosed fails the test unless the server closes the connection without another reply.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	if reply, err := c.TryReceive(); !IsClosed(err) {
		c.t.Fatalf("got %s, %v; expected a closed connection", reply, err)
	}
}

// AwaitAbsent waits until the proxy knows that the shard of key is absent: only then does it time a wait out itself.
func (c *Client) AwaitAbsent(key string) {
	c.t.Helper()
	c.Expect("nil[]", "BLPOP", key, "0.2")
}

// FindKey returns a key of database 0 that begins with prefix and that the shard owns.
func (s Status) FindKey(shardID, prefix string) string {
	for n := 0; ; n++ {
		if key := prefix + strconv.Itoa(n); s.Owner(0, key).ID == shardID {
			return key
		}
	}
}

// NewClusterWithTimeout is NewCluster for proxies with one event loop and the given --shard-timeout.
func NewClusterWithTimeout(t T, shardTimeout string, env ...string) *Cluster {
	t.Helper()
	return NewCluster(t, append(env, "SLUICE_LOOPS=1", "SLUICE_SHARD_TIMEOUT="+shardTimeout)...)
}

// AwaitServing returns a new client once the proxy reaches every shard, even if --shard-timeout closes connections before that.
func (s *Server) AwaitServing() (client *Client) {
	s.t.Helper()
	s.Await("every shard serves", func() bool {
		client = s.Dial()
		reply, err := client.TryDo("DBSIZE")
		return err == nil && !reply.IsError()
	})
	return client
}
