package eventloop

import (
	"math"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
)

// Addrs asks the kernel for the peer's address and ours. They are empty if the
// connection is broken.
func (c *Conn) Addrs() (remote, local string) {
	format := func(sa unix.Sockaddr, err error) string {
		if err != nil {
			return ""
		}
		return socket.SockaddrToTCPOrUnixAddr(sa).String()
	}
	return format(unix.Getpeername(int(c.fd))), format(unix.Getsockname(int(c.fd)))
}

// An eofDetector uses a second epoll set, which reports only EOF. While that set
// has no events, one system call answers PeerClosed for many connections.
type eofDetector struct {
	cachedAnswerCount int // how many more calls the last empty poll answers
}

func (d *eofDetector) invalidate() { d.cachedAnswerCount = 0 }

// PeerClosed reports whether EOF has arrived, even if it has not been read yet.
// It sees any EOF that arrived before the input that the loop is handling.
func (c *Conn) PeerClosed() bool {
	const answersPerPoll = 16
	if c.Closed() || c.eof {
		return true
	}
	d, eofFD := &c.loop.eofs, c.loop.poller.eofFD
	if !c.inEOFSet {
		c.inEOFSet = unix.EpollCtl(eofFD, unix.EPOLL_CTL_ADD, int(c.fd), &unix.EpollEvent{Events: unix.EPOLLRDHUP}) == nil
		d.invalidate()
	}
	if d.cachedAnswerCount == 0 {
		if !c.inEOFSet || isReady(eofFD, unix.POLLIN) {
			return isReady(int(c.fd), unix.POLLRDHUP)
		}
		d.cachedAnswerCount = answersPerPoll
	}
	d.cachedAnswerCount--
	return false
}

// SetUserTimeout fails a TCP connection once sent bytes stay unacknowledged for
// timeout, even while it is paused or after EOF. 0 restores the kernel's default.
func (c *Conn) SetUserTimeout(timeout time.Duration) {
	if c.Closed() {
		return
	}
	c.hasUserTimeout = true
	milliseconds := min(math.Ceil(float64(timeout)/float64(time.Millisecond)), math.MaxInt32)
	_ = unix.SetsockoptInt(int(c.fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(milliseconds)) // fails on a Unix socket, which needs none
	c.updateInterest()
}

// Acknowledged counts the bytes that the peer's TCP stack has acknowledged, and
// reports whether that count is final. On a Unix socket it equals Sent.
func (c *Conn) Acknowledged() (count int64, broken bool) {
	if c.Closed() {
		return c.acknowledged, true
	}
	broken = isReady(int(c.fd), unix.POLLHUP) // first, so that a count reported as final is final
	c.updateAcknowledged()
	return c.acknowledged, broken
}

// updateAcknowledged reads SIOCOUTQ, the distance between the last byte written
// and the last acknowledged. A reset or a timeout discards the send queue but
// keeps that distance. It never includes a FIN, which only close(2) sends.
func (c *Conn) updateAcknowledged() {
	if c.acknowledged == c.sent {
		return
	}
	unacknowledged, err := unix.IoctlGetInt(int(c.fd), unix.SIOCOUTQ)
	if err != nil {
		return
	}
	if unacknowledged > 0 {
		if domain, _ := unix.GetsockoptInt(int(c.fd), unix.SOL_SOCKET, unix.SO_DOMAIN); domain == unix.AF_UNIX {
			unacknowledged = 0 // send(2) appends directly to the peer's receive queue
		}
	}
	// The difference is negative while the TLS handshake, which sent excludes, is unacknowledged.
	c.acknowledged = max(c.acknowledged, c.sent-int64(unacknowledged))
}
