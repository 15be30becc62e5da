package eventloop

import (
	"crypto/tls"
	"os"

	"golang.org/x/sys/unix"

	"sluice/wire/transport"
)

// A Conn is a socket on a loop.
type Conn struct {
	loop    *Loop
	handler transport.Handler
	tlsConn *tls.Conn // nil without TLS

	input        []byte // the unused part starts at inputOffset
	inputOffset  int
	backlog      *backlog // nil unless output is waiting
	sent         int64
	acknowledged int64 // the last count read from the kernel

	fd             Socket // -1 once closed
	lastLargeInput int32  // the length that input last reached with a large request
	interest       uint32 // the epoll events that it is registered for
	paused         bool
	inEOFSet       bool
	eof            bool
	finishing      bool
	hasUserTimeout bool
}

// Closed reports whether the connection is closed. OnClose may be yet to come.
func (c *Conn) Closed() bool { return c.fd < 0 }

// Pause stops reading, so that the peer's writes back up. EOF goes unseen meanwhile.
func (c *Conn) Pause() {
	c.paused = true
	c.updateInterest()
}

// Resume undoes Pause.
func (c *Conn) Resume() {
	c.paused = false
	c.updateInterest()
}

// updateInterest registers the connection for the events that it now waits for.
func (c *Conn) updateInterest() {
	if c.Closed() {
		return
	}
	var interest uint32
	if !c.paused && !c.eof {
		interest = unix.EPOLLIN
	}
	if c.backlog != nil {
		interest |= unix.EPOLLOUT
	}
	if interest == 0 && c.hasUserTimeout {
		interest = errorsOnly
	}
	if err := c.loop.poller.setInterest(int(c.fd), c.interest, interest); err != nil {
		c.fail(err)
		return
	}
	c.interest = interest
}

// errorsOnly is edge-triggered, because epoll also reports EPOLLHUP unasked, and nothing would clear that.
const errorsOnly = unix.EPOLLERR | unix.EPOLLET

// handleEvents acts on the poller's report. A read or write returns the socket's error, if it has one.
func (c *Conn) handleEvents(events uint32) {
	const failureEvents = unix.EPOLLERR | unix.EPOLLHUP
	if c.backlog != nil && events&(unix.EPOLLOUT|failureEvents) != 0 {
		c.drain()
	}
	switch {
	case c.interest&unix.EPOLLIN != 0 && events&(unix.EPOLLIN|failureEvents) != 0:
		c.read()
	case c.interest == errorsOnly && events&unix.EPOLLERR != 0:
		if errno, _ := unix.GetsockoptInt(int(c.fd), unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			c.fail(unix.Errno(errno))
		}
	}
}

// Finish ignores further input, and closes the connection once all output is sent.
func (c *Conn) Finish() {
	if c.finishing = true; c.backlog != nil || c.Closed() {
		return
	}
	// Closing with input unread would reset the connection, and lose output in flight.
	if !c.eof {
		var discarded [4 << 10]byte
		for range 256 {
			if n, _ := receive(c.fd, discarded[:]); n < len(discarded) {
				break
			}
		}
	}
	c.Close()
}

// Close closes the connection now, and drops output that is waiting.
func (c *Conn) Close() {
	if c.tlsConn != nil && c.backlog == nil && !c.Closed() {
		c.sendCloseNotify()
	}
	c.fail(nil)
}

// Abort resets the connection, so that unacknowledged bytes are not delivered later.
func (c *Conn) Abort() {
	if !c.Closed() {
		_ = unix.SetsockoptLinger(int(c.fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // cannot fail on an open socket
		c.fail(nil)
	}
}

func (c *Conn) fail(err error) {
	if c.Closed() {
		return
	}
	if c.hasUserTimeout {
		c.updateAcknowledged()
	}
	_ = c.loop.poller.setInterest(int(c.fd), c.interest, 0) // cannot fail for a registered descriptor
	_ = unix.Close(int(c.fd))
	c.loop.conns[c.fd], c.fd, c.backlog, c.interest = nil, -1, nil, 0
	c.loop.Post(func() {
		c.dropInput()
		c.handler.OnClose(err)
	})
}

// failUnlessWouldBlock closes the connection unless errno is EAGAIN.
func (c *Conn) failUnlessWouldBlock(call string, errno unix.Errno) {
	if errno != unix.EAGAIN {
		c.fail(os.NewSyscallError(call, errno))
	}
}
