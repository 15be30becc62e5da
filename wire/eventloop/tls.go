package eventloop

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
)

// A tlsSocket is the net.Conn under a TLS connection. Until a loop adopts it, it
// passes calls to the real connection. Afterwards it never blocks: it reads what
// the loop has read, and writes to the loop's buffer.
type tlsSocket struct {
	net.Conn
	loop   *Loop // nil until it is adopted
	unread []byte
}

// TLSServer is tls.Server for a connection that a loop may adopt.
func TLSServer(nc net.Conn, config *tls.Config) *tls.Conn {
	return tls.Server(&tlsSocket{Conn: nc}, config)
}

// Read times out when no input is left. After that error alone crypto/tls keeps
// a partial record, and goes on with it at the next call.
func (t *tlsSocket) Read(p []byte) (int, error) {
	switch {
	case t.loop == nil:
		return t.Conn.Read(p)
	case len(t.unread) == 0:
		return 0, os.ErrDeadlineExceeded
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *tlsSocket) Write(p []byte) (int, error) {
	if t.loop == nil {
		return t.Conn.Write(p)
	}
	t.loop.ciphertext = append(t.loop.ciphertext, p...)
	return len(p), nil
}

// takeRecords returns what TLS has written. It is valid until TLS is next used.
func (l *Loop) takeRecords() []byte {
	records := l.ciphertext
	l.ciphertext = records[:0]
	return records
}

// decrypt passes records to TLS and delivers all complete ones. None may stay
// buffered in crypto/tls, because the poller would not report them.
func (c *Conn) decrypt(records []byte) {
	const maxRecordSize = 16 << 10
	c.tlsConn.NetConn().(*tlsSocket).unread = records
	plain := c.loop.plaintext[:0]
	var err error
	for err == nil {
		var n int
		plain = slices.Grow(plain, maxRecordSize)
		n, err = c.tlsConn.Read(plain[len(plain):cap(plain)])
		plain = plain[:len(plain)+n]
	}
	c.loop.plaintext = plain
	if c.writeRaw(c.loop.takeRecords()); len(plain) > 0 && !c.Closed() {
		c.deliver(plain)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), c.Closed():
	case errors.Is(err, io.EOF):
		c.handleEOF()
	default:
		c.fail(err)
	}
}

func (c *Conn) encrypt(data []byte) {
	for part := range slices.Chunk(data, readSize) {
		if c.Closed() {
			return
		}
		_, err := c.tlsConn.Write(part)
		if c.writeRaw(c.loop.takeRecords()); err != nil {
			c.fail(err)
		}
	}
}

// sendCloseNotify sends the alert that marks the output as complete, if the socket has room for it.
func (c *Conn) sendCloseNotify() {
	_ = c.tlsConn.CloseWrite()
	if alert := c.loop.takeRecords(); len(alert) > 0 {
		n, _ := send(c.fd, alert)
		c.sent += int64(n) // the kernel counts it as unacknowledged
	}
}
