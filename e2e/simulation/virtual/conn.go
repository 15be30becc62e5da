package virtual

import (
	"math"
	"slices"
	"sort"
	"time"

	"sluice/wire/transport"
)

// A Conn is a process's half of one end of a connection. It implements
// transport.Conn, and keeps a history for the checkers.
type Conn struct {
	Process *Process
	Peer    *Conn
	// OnWrite and OnRead, if set, see the bytes that are given to Write, and those read from the socket.
	OnWrite, OnRead func(data []byte)

	socket  *socket
	addr    string
	handler transport.Handler // nil until OnOpen
	input   []byte
	backlog []byte
	writes  []socketWrite
	onPoll  func()

	polling     bool
	delivering  bool
	paused      bool
	eof         bool
	finishing   bool
	closed      bool
	hasTimeout  bool
	finalAckEnd int
}

type socketWrite struct {
	end int
	at  time.Duration
}

var _ transport.Conn = (*Conn)(nil)

func newConn(p *Process, remote *Machine, addr string) *Conn {
	c := &Conn{Process: p, addr: addr}
	c.onPoll = func() {
		c.polling = false
		c.Poll()
	}
	c.socket = &socket{world: p.world, path: p.world.Network.getPath(p.Machine, remote), onReady: c.schedulePoll, userTimeout: defaultUserTimeout}
	p.conns, p.Machine.sockets = append(p.conns, c), append(p.Machine.sockets, c.socket)
	return c
}

func (c *Conn) open(handler transport.Handler) {
	c.handler = handler
	handler.OnOpen(c)
	c.schedulePoll()
}

func (c *Conn) isReadable() bool {
	s := c.socket
	return !c.paused && !c.eof && (len(s.getUnread()) > 0 || s.hasReceivedFIN() || s.err != nil)
}

func (c *Conn) isWritable() bool {
	return len(c.backlog) > 0 && (c.socket.getFreeSpace() > 0 || c.socket.err != nil)
}

func (c *Conn) schedulePoll() {
	if !c.polling && !c.closed && c.handler != nil && (c.isReadable() || c.isWritable()) {
		c.polling = true
		c.Process.addReady(c.onPoll)
	}
}

// Poll handles the socket's events now.
func (c *Conn) Poll() {
	if !c.closed && c.isWritable() {
		c.drain()
	}
	if !c.closed && c.isReadable() {
		c.read()
	}
	c.schedulePoll()
}

func (c *Conn) drain() {
	switch c.backlog = c.send(c.backlog); {
	case c.closed || len(c.backlog) > 0:
	case c.finishing:
		c.Finish()
	default:
		c.handler.OnDrain()
	}
}

func (c *Conn) read() {
	switch data := c.takeUnread(); {
	case len(data) > 0 && c.finishing:
	case len(data) > 0:
		c.input = append(c.input, data...)
		if c.OnRead != nil {
			c.OnRead(data)
		}
		c.Redeliver()
	case !c.socket.hasReceivedFIN():
		c.fail(c.socket.err)
	default:
		if c.eof = true; !c.finishing {
			c.handler.OnEOF()
		}
	}
}

func (c *Conn) takeUnread() []byte {
	data := c.socket.getUnread()
	c.socket.read += len(data)
	c.socket.peer.transmit() // the window has opened
	return data
}

// Redeliver implements transport.Conn.
func (c *Conn) Redeliver() {
	if c.delivering {
		panic("Conn.Redeliver was called from the connection's OnData")
	}
	if c.closed || len(c.input) == 0 {
		return
	}
	c.delivering = true
	used := c.handler.OnData(c.input)
	c.delivering = false
	// Overwriting the used bytes exposes a handler that keeps a reference to them.
	kept := copy(c.input, c.input[used:])
	clear(c.input[kept:])
	c.input = c.input[:kept]
}

// Write implements transport.Conn.
func (c *Conn) Write(data []byte) {
	if c.closed || len(data) == 0 {
		return
	}
	c.Process.world.addToDigest(data)
	rest := data
	if len(c.backlog) == 0 {
		rest = c.send(data)
	}
	c.backlog = append(c.backlog, rest...)
	if c.OnWrite != nil {
		c.OnWrite(data)
	}
}

func (c *Conn) send(data []byte) (rest []byte) {
	if c.socket.err != nil {
		c.fail(c.socket.err)
		return nil
	}
	rest = data[c.socket.write(data):]
	c.writes = append(c.writes, socketWrite{len(c.socket.stream), c.Process.world.now})
	return rest
}

// Unsent implements transport.Conn.
func (c *Conn) Unsent() int { return len(c.backlog) }

// Sent implements transport.Conn.
func (c *Conn) Sent() int64 { return int64(len(c.socket.stream)) }

// End implements transport.Conn.
func (c *Conn) End() int64 {
	if c.closed {
		return math.MaxInt64
	}
	return c.Sent() + int64(c.Unsent())
}

// Acknowledged implements transport.Conn.
func (c *Conn) Acknowledged() (count int64, broken bool) {
	if c.closed && !c.hasTimeout {
		return 0, true
	}
	return int64(c.CountAcknowledged()), c.closed || c.socket.err != nil
}

// SetUserTimeout implements transport.Conn.
func (c *Conn) SetUserTimeout(timeout time.Duration) {
	if !c.closed {
		c.hasTimeout, c.socket.userTimeout = true, timeout
	}
}

// SetKeepalive probes the peer at every interval, which fails the connection if the peer has lost it.
func (c *Conn) SetKeepalive(interval time.Duration) {
	c.Process.world.After(interval, func() {
		if !c.closed && c.socket.err == nil {
			c.socket.sendProbe()
			c.SetKeepalive(interval)
		}
	})
}

// Buffered implements transport.Conn.
func (c *Conn) Buffered() int { return len(c.input) }

// Pause implements transport.Conn.
func (c *Conn) Pause() { c.paused = true }

// Resume implements transport.Conn.
func (c *Conn) Resume() {
	c.paused = false
	c.schedulePoll()
}

// PeerClosed implements transport.Conn.
func (c *Conn) PeerClosed() bool {
	return c.closed || c.socket.hasReceivedFIN() || c.socket.err != nil
}

// Finish implements transport.Conn.
func (c *Conn) Finish() {
	if c.finishing = true; !c.closed && len(c.backlog) == 0 {
		c.takeUnread()
		c.Close()
	}
}

// Close implements transport.Conn.
func (c *Conn) Close() { c.fail(nil) }

// Abort implements transport.Conn.
func (c *Conn) Abort() {
	if !c.closed {
		c.socket.abort()
		c.Close()
	}
}

// CloseWrite sends EOF and goes on reading. Unsent must be 0, and nothing may be written afterwards.
func (c *Conn) CloseWrite() { c.socket.shutDown() }

func (c *Conn) fail(err error) {
	if c.closed {
		return
	}
	c.finalAckEnd = c.CountAcknowledged()
	c.closed, c.backlog = true, nil
	c.socket.close()
	if c.handler != nil {
		c.Process.Post(func() {
			c.input = nil
			c.handler.OnClose(err)
		})
	}
}

// Closed implements transport.Conn.
func (c *Conn) Closed() bool { return c.closed }

// Addrs implements transport.Conn.
func (c *Conn) Addrs() (remote, local string) {
	if c.closed || c.socket.err != nil {
		return "", ""
	}
	return c.Peer.addr, c.addr
}

// Output returns all the bytes that have reached the socket.
func (c *Conn) Output() []byte { return slices.Clip(c.socket.stream) }

// CountRead counts the bytes that the process has read from its socket.
func (c *Conn) CountRead() int { return c.socket.read }

// CountAcknowledged counts the bytes of Output that were acknowledged while the connection was open.
func (c *Conn) CountAcknowledged() int {
	if c.closed {
		return c.finalAckEnd
	}
	return min(c.socket.acknowledged, len(c.socket.stream))
}

// FindWriteTime returns when the first count bytes of Output had reached the socket.
func (c *Conn) FindWriteTime(count int) time.Duration {
	return c.writes[sort.Search(len(c.writes), func(i int) bool { return c.writes[i].end >= count })].at
}
