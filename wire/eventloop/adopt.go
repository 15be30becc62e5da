package eventloop

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/wire/buffer"
	"sluice/wire/transport"
)

// Serve moves an accepted socket onto the loop. It does not wait for OnOpen, so
// that a burst of connections is registered in one round. If the loop has
// stopped, it closes the socket. It may be called from any goroutine.
func (l *Loop) Serve(s Socket, handler transport.Handler) {
	c := &Conn{loop: l, handler: handler, fd: s}
	c.postOrClose(c.open)
}

// ServeTLS is Serve after a TLS handshake, or only Serve if config is nil. It
// never blocks: the handshake runs on its own goroutine, for up to 10 s. If it
// fails, the socket is closed, handler is never called, and that goroutine calls onError.
func (l *Loop) ServeTLS(s Socket, config *tls.Config, handler transport.Handler, onError func(error)) {
	if config == nil {
		l.Serve(s, handler)
		return
	}
	go func() {
		if err := l.handshakeAndAdopt(s, config, handler); err != nil {
			onError(err)
		}
	}()
}

func (l *Loop) handshakeAndAdopt(s Socket, config *tls.Config, handler transport.Handler) error {
	nc, err := s.NetConn()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(l.ctx, connectTimeout)
	defer cancel()
	tlsConn := TLSServer(nc, config)
	if err := handshake(ctx, tlsConn); err != nil {
		return err
	}
	return l.Adopt(tlsConn, handler)
}

// handshake closes conn on an error.
func handshake(ctx context.Context, conn *tls.Conn) error {
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return fmt.Errorf("TLS handshake: %w", err)
	}
	return nil
}

// Adopt moves a TCP or Unix connection onto the loop, or one from TLSServer that
// has completed its handshake. It returns after the handler's OnOpen. On an error
// the connection is closed and the handler is never called. Call it from any
// goroutine but the loop's, and do not use nc afterwards.
func (l *Loop) Adopt(nc net.Conn, handler transport.Handler) error {
	c, err := l.newConn(nc, handler)
	if err != nil {
		return err
	}
	if err = l.Call(context.Background(), c.open); err != nil {
		_ = unix.Close(int(c.fd))
	}
	return err
}

// newConn takes over the socket of nc, and closes nc.
func (l *Loop) newConn(nc net.Conn, handler transport.Handler) (*Conn, error) {
	c := &Conn{loop: l, handler: handler}
	if tlsConn, ok := nc.(*tls.Conn); ok {
		inner := tlsConn.NetConn().(*tlsSocket)
		c.tlsConn, inner.loop, nc = tlsConn, l, inner.Conn
	}
	if local, ok := nc.(*net.UnixConn); ok {
		// Unlike TCP's, its buffer does not grow by itself. A small one only costs copies.
		_ = local.SetWriteBuffer(buffer.MaxPooled)
	}
	fd, err := takeDescriptor(nc)
	if err != nil {
		return nil, err
	}
	if c.fd = Socket(fd); c.tlsConn != nil {
		// A client without TCP_NODELAY holds its first command until the handshake's end is acknowledged.
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1)
	}
	return c, nil
}

// postOrClose posts the task that opens c, or closes its socket if the loop has stopped.
func (c *Conn) postOrClose(task func()) {
	if !c.loop.enqueue(task, false) {
		_ = unix.Close(int(c.fd))
	}
}

func (c *Conn) open() {
	l := c.loop
	l.conns = append(l.conns, make([]*Conn, max(0, int(c.fd)+1-len(l.conns)))...)
	l.conns[c.fd] = c
	c.handler.OnOpen(c)
	if c.updateInterest(); c.tlsConn != nil && !c.Closed() {
		c.decrypt(nil) // what came with the handshake
	}
}

// takeDescriptor closes a connection or listener, and returns its socket.
func takeDescriptor(nc io.Closer) (fd int, err error) {
	defer nc.Close()
	raw, err := nc.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(own uintptr) { fd, dupErr = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(err, os.NewSyscallError("dup", dupErr))
}
