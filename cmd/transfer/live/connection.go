package live

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"sluice/wire/resp"
)

const (
	connectionBufferSize = 64 << 10
	maxReplyDepth        = 8
)

// A reply is a RESP2 value other than an error.
type reply struct {
	isNull   bool
	text     []byte  // of a simple or bulk string
	number   int64   // of an integer
	elements []reply // of an array
}

// A replyReader decodes RESP2. Unlike a client library it can leave a large string in the stream.
type replyReader struct{ *bufio.Reader }

// readHeader returns a reply's type and the rest of its first line, which is valid until the next read.
// An error reply is a resp.Error. Empty lines are a primary's keep-alives.
func (r replyReader) readHeader() (replyType byte, text []byte, err error) {
	for {
		line, err := r.ReadSlice('\n')
		if err != nil {
			return 0, nil, err
		}
		if line = bytes.TrimRight(line, "\r\n"); len(line) > 0 && line[0] == '-' {
			return 0, nil, resp.Error(line[1:])
		} else if len(line) > 0 {
			return line[0], line[1:], nil
		}
	}
}

// readBulkLength reads the header of a bulk string, whose length is -1 for null.
func (r replyReader) readBulkLength() (int64, error) {
	replyType, text, err := r.readHeader()
	if err != nil {
		return 0, err
	}
	if length, ok := resp.ParseInt(text); ok && replyType == '$' && length >= -1 {
		return length, nil
	}
	return 0, newProtocolError(replyType, text)
}

func (r replyReader) receive() (reply, error) { return r.readValue(0) }

func (r replyReader) readValue(depth int) (value reply, err error) {
	replyType, text, err := r.readHeader()
	if err != nil || replyType == '+' {
		return reply{text: bytes.Clone(text)}, err
	}
	switch number, ok := resp.ParseInt(text); {
	case !ok || depth > maxReplyDepth:
	case replyType == ':':
		return reply{number: number}, nil
	case (replyType == '$' || replyType == '*') && number < 0:
		return reply{isNull: true}, nil
	case replyType == '$':
		value.text, err = r.readBulk(number)
		return value, err
	case replyType == '*':
		for ; number > 0 && err == nil; number-- {
			var element reply
			element, err = r.readValue(depth + 1)
			value.elements = append(value.elements, element)
		}
		return value, err
	}
	return value, newProtocolError(replyType, text)
}

// readBulk allocates in proportion to the bytes that arrive, not to the announced length.
func (r replyReader) readBulk(length int64) (text []byte, err error) {
	if length <= int64(r.Size()) {
		text = make([]byte, length)
		_, err = io.ReadFull(r, text)
	} else {
		var buffer bytes.Buffer
		_, err = io.CopyN(&buffer, r, length)
		text = buffer.Bytes()
	}
	if err == nil {
		_, err = r.Discard(len("\r\n"))
	}
	return text, err
}

func newProtocolError(replyType byte, text []byte) error {
	return fmt.Errorf("unexpected reply %.40q", append([]byte{replyType}, text...))
}

// isErrorReply reports whether the server has refused a command, so that the connection is still usable.
func isErrorReply(err error) bool {
	_, found := errors.AsType[resp.Error](err)
	return found
}

// A connection is a pipelining RESP2 client. One goroutine may write while another reads.
type connection struct {
	replyReader
	socket timeoutConn
	output []byte
}

// newConnection returns a client whose reads and writes fail after timeout without progress.
func newConnection(socket net.Conn, timeout time.Duration) *connection {
	c := &connection{socket: timeoutConn{socket, timeout}}
	c.Reader = bufio.NewReaderSize(c.socket, connectionBufferSize)
	return c
}

func (c *connection) send(args ...string) { c.output = resp.AppendCommand(c.output, args...) }

func (c *connection) flush() error {
	_, err := c.socket.Write(c.output)
	if c.output = c.output[:0]; cap(c.output) > 4*batchSize {
		c.output = nil
	}
	return err
}

// call sends one command and returns its reply. No earlier reply may be outstanding.
func (c *connection) call(args ...string) (reply, error) {
	c.send(args...)
	if err := c.flush(); err != nil {
		return reply{}, err
	}
	return c.receive()
}

// callForEach sends `prefix... key` for each key, and passes the replies to visit. It stops at visit's first error.
func (c *connection) callForEach(keys []string, visit func(index int, value reply, err error) error, prefix ...string) error {
	for _, key := range keys {
		c.send(append(prefix[:len(prefix):len(prefix)], key)...)
	}
	err := c.flush()
	for i := 0; i < len(keys) && err == nil; i++ {
		value, replyErr := c.receive()
		err = visit(i, value, replyErr)
	}
	return err
}

func (c *connection) close() { _ = c.socket.Close() }

type timeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c timeoutConn) Read(buffer []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout)) // Read reports a closed connection
	return c.Conn.Read(buffer)
}

func (c timeoutConn) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(data)
}
