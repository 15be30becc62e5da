package eventloop

import "sluice/wire/buffer"

const (
	readSize = 128 << 10
	// largeInputSize is how much unused input suggests a request that takes several reads.
	largeInputSize = readSize / 2
)

// Buffered returns the number of bytes that OnData has left unused.
func (c *Conn) Buffered() int { return len(c.input) - c.inputOffset }

// Redeliver calls OnData with the input it has left unused, if there is any.
// It must not be called from inside this connection's OnData.
func (c *Conn) Redeliver() {
	if c.Closed() || c.Buffered() == 0 {
		return
	}
	if c.inputOffset += c.handler.OnData(c.input[c.inputOffset:]); c.inputOffset == len(c.input) {
		c.dropInput()
	}
}

func (c *Conn) dropInput() {
	if len(c.input) > largeInputSize {
		c.lastLargeInput = int32(min(len(c.input), buffer.MaxPooled))
	}
	buffer.Release(c.input)
	c.input, c.inputOffset = nil, 0
}

// read reads once. Most input is used at once, so it goes to the loop's buffer,
// and a connection has one of its own only for what is left over.
func (c *Conn) read() {
	// Compacting costs no more than the bytes that were used since the last time.
	if c.inputOffset > 0 && c.inputOffset >= c.Buffered() {
		c.input, c.inputOffset = c.input[:copy(c.input, c.input[c.inputOffset:])], 0
	}
	buf, inPlace := c.loop.readBuffer, c.Buffered() > largeInputSize && len(c.input) < cap(c.input) && c.tlsConn == nil
	if inPlace {
		buf = c.input[len(c.input):min(cap(c.input), len(c.input)+buffer.MaxPooled)]
	}
	n, errno := receive(c.fd, buf)
	switch {
	case errno != 0:
		c.failUnlessWouldBlock("read", errno)
	case n == 0:
		c.handleEOF()
	case c.finishing:
	case c.tlsConn != nil:
		c.decrypt(buf[:n])
	case inPlace:
		c.input = c.input[:len(c.input)+n]
		c.Redeliver()
	default:
		c.deliver(buf[:n])
	}
}

func (c *Conn) deliver(data []byte) {
	if c.input == nil {
		c.bufferInput(data[c.handler.OnData(data):])
		return
	}
	c.bufferInput(data)
	c.Redeliver()
}

// bufferInput appends to the connection's own buffer.
func (c *Conn) bufferInput(data []byte) {
	if c.Buffered()+len(data) > largeInputSize {
		// Large requests tend to repeat, and growing a buffer in steps would copy each twice.
		c.input = buffer.Grow(c.input, max(len(data), int(c.lastLargeInput)-len(c.input)))
	}
	if len(data) > 0 {
		c.input = buffer.Append(c.input, data)
	}
}

func (c *Conn) handleEOF() {
	c.eof = true
	if c.updateInterest(); !c.finishing {
		c.handler.OnEOF()
	}
}
