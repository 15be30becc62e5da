package eventloop

import (
	"math"

	"sluice/wire/buffer"
)

// Sizes of the chunks in a backlog.
const (
	minChunk = 4 << 10
	maxChunk = 1 << 20
)

// A backlog is output that the socket has not taken yet.
type backlog struct {
	chunks [][]byte
	offset int // of the unsent part of the first chunk
	size   int
}

func (b *backlog) add(data []byte) {
	b.size += len(data)
	for len(data) > 0 {
		last := len(b.chunks) - 1
		if last < 0 || len(b.chunks[last]) == cap(b.chunks[last]) {
			b.chunks = append(b.chunks, buffer.Grow(nil, min(max(b.size, minChunk), maxChunk)))
			last++
		}
		chunk := b.chunks[last]
		n := min(len(data), cap(chunk)-len(chunk))
		b.chunks[last], data = append(chunk, data[:n]...), data[n:]
	}
}

// Write sends data now, and keeps a copy of what the socket will not take. It
// does nothing on a closed connection, and closes one that is broken.
func (c *Conn) Write(data []byte) {
	if c.tlsConn != nil {
		c.encrypt(data)
	} else {
		c.writeRaw(data)
	}
}

func (c *Conn) writeRaw(data []byte) {
	if c.Closed() || len(data) == 0 {
		return
	}
	if c.backlog == nil {
		if data = data[c.send(data):]; len(data) == 0 || c.Closed() {
			return
		}
		c.backlog = new(backlog)
		c.updateInterest()
	}
	if !c.Closed() {
		c.backlog.add(data)
	}
}

// Sent returns the number of bytes that have reached the socket, also after it has closed.
func (c *Conn) Sent() int64 { return c.sent }

// End returns what Sent will be once all that was written has reached the socket.
// On a closed connection it returns math.MaxInt64, which Sent never reaches.
func (c *Conn) End() int64 {
	if c.Closed() {
		return math.MaxInt64
	}
	return c.sent + int64(c.Unsent())
}

// Unsent returns the number of bytes that have yet to reach the socket.
func (c *Conn) Unsent() int {
	if c.backlog == nil {
		return 0
	}
	return c.backlog.size
}

func (c *Conn) send(data []byte) int {
	n, errno := send(c.fd, data)
	if errno != 0 {
		c.failUnlessWouldBlock("write", errno)
	}
	c.sent += int64(n)
	return n
}

// drain sends as much of the backlog as the socket takes.
func (c *Conn) drain() {
	for b := c.backlog; b.size > 0; {
		chunk := b.chunks[0]
		n := c.send(chunk[b.offset:])
		b.size -= n
		if b.offset += n; b.offset < len(chunk) {
			return
		}
		buffer.Release(chunk)
		b.chunks[0] = nil
		b.chunks, b.offset = b.chunks[1:], 0
	}
	c.backlog = nil
	if c.updateInterest(); c.finishing {
		c.Finish()
	} else {
		c.handler.OnDrain()
	}
}
