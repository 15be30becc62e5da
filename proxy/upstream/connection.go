package upstream

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/transport"
)

const (
	minRedialDelay = 5 * time.Millisecond
	maxRedialDelay = 100 * time.Millisecond
)

var errAddressChanged = errors.New("the shard's address has changed")

// dialer is the part of a link that makes its connections.
type dialer struct {
	addr, socket string
	// skipsSocket says that the last dial of socket has failed. A node that
	// restarts while etcd is down has another, so the two addresses take turns.
	skipsSocket bool
	redialTimer transport.Timer
	redialDelay time.Duration
	lastError   error    // that ended a connection
	warnings    []string // logged since the link was last open
}

// A connection is one attempt of a link. Once the link has given it up, its events are ignored.
type connection struct {
	link       *Link
	conn       transport.Conn // from linkHandshaking on
	cancelDial func()
	handshake  link.Handshake
	// hasFailedWrite says that a client is about to repeat a write that was sent on
	// it. If it closes before a paused shard resumes, that drops the write unread.
	hasFailedWrite bool
}

// setAddress follows a shard to its address in the map, without a delay.
func (l *Link) setAddress(shard *slot.Shard) {
	if l.addr == shard.Addr && l.socket == shard.Socket {
		return
	}
	if l.addr, l.socket = shard.Addr, shard.Socket; l.state != linkDown {
		l.disconnect(errAddressChanged)
	}
	l.redialTimer.Stop()
	l.redialDelay, l.skipsSocket = 0, false
	l.dial()
}

func (l *Link) dial() {
	p := l.pool
	l.setState(linkDialing)
	addr := cmp.Or(l.socket, l.addr)
	if l.skipsSocket {
		addr = l.addr
	}
	c := &connection{link: l, handshake: link.Handshake{
		Addr: addr, Nonce: p.config.NewNonce(), Password: p.config.Password,
		Request: []string{
			link.PurposeLink, p.slotMap.Cluster, l.shardID,
			strconv.FormatInt(l.session, 10), strconv.FormatInt(l.lastReceivedSequence, 10),
		},
	}}
	l.connection, l.unresponsiveDuration = c, 0
	c.cancelDial = p.loop.Dial(c.handshake.Addr, c)
}

// isCurrent starts an event, and reports whether it matters.
func (c *connection) isCurrent() bool {
	c.link.pool.ReadClock()
	return c.link.connection == c
}

// OnOpen starts the handshake.
func (c *connection) OnOpen(conn transport.Conn) {
	if !c.isCurrent() {
		conn.Abort()
		return
	}
	c.conn = conn
	c.link.setState(linkHandshaking)
	conn.Write(c.handshake.Begin())
}

// OnData handles the handshake's replies, and then frames.
func (c *connection) OnData(data []byte) (used int) {
	l := c.link
	if !c.isCurrent() {
		return len(data)
	}
	l.noteProgress()
	if l.state == linkHandshaking {
		if used = c.continueHandshake(data); l.state != linkRepeating {
			return used
		}
	}
	return used + l.receive(data[used:])
}

func (c *connection) continueHandshake(data []byte) (used int) {
	l := c.link
	used, output, err := c.handshake.Receive(data)
	if err != nil {
		if errors.Is(err, link.ErrVersion) || errors.Is(err, link.ErrProof) {
			l.logWarningOnce("a shard refuses this proxy", err)
		}
		l.disconnect(err)
		return len(data)
	}
	if c.conn.Write(output); c.handshake.Done() {
		l.setState(linkRepeating)
		l.nextSequence = l.lastReceivedSequence + 1
	}
	return used
}

// OnEOF gives up the connection.
func (c *connection) OnEOF() { c.OnClose(io.EOF) }

// OnDrain has nothing to do: the clients limit their requests in flight.
func (c *connection) OnDrain() {}

// OnClose starts to reconnect.
func (c *connection) OnClose(err error) {
	if c.isCurrent() {
		c.link.disconnect(err)
	}
}

// disconnect drops the connection, and dials again after a delay. Requests stay with the link.
func (l *Link) disconnect(cause error) {
	if l.mapped && l.absentDuration >= maxPromptDelay {
		l.logWarningOnce("cannot reach a shard; its commands wait for it", cause)
	}
	l.lastError = cause
	hadFrames, wasRepeating := l.state >= linkRepeating, l.state == linkRepeating && l.IsAbsent()
	l.setState(linkDown)
	c := l.connection
	if l.skipsSocket = c.conn == nil && c.handshake.Addr == l.socket; c.conn != nil {
		c.conn.Abort()
	} else {
		c.cancelDial()
	}
	l.connection, l.output, l.endedLeases, l.fenceDeadline = nil, l.output[:0], l.endedLeases[:0], 0
	l.redialDelay = min(max(2*l.redialDelay, minRedialDelay), maxRedialDelay)
	l.redialTimer.Reset(l.redialDelay)
	if l.setAvailability(absent); wasRepeating {
		l.pool.listener.OnAvailabilityChanged(l)
	}
	if !hadFrames {
		return
	}
	for _, ref := range l.listRequests() {
		if r := ref.resolve(statePopped); r != nil {
			r.discardPop()
		}
	}
	l.pool.expireRequests()
}

// retire closes the link for good, and lets the shard forget the session.
func (l *Link) retire() {
	p := l.pool
	l.acknowledge()
	l.Send(&link.Frame{Kind: link.KindGoodbye})
	l.writeOutput()
	l.setState(linkRetired)
	l.redialTimer.Stop()
	if c := l.connection; c != nil && c.conn != nil {
		c.conn.Finish()
	} else if c != nil {
		c.cancelDial()
	}
	l.connection, l.fenceDeadline = nil, 0
	p.links = slices.DeleteFunc(slices.Clone(p.links), func(other *Link) bool { return other == l })
	l.setAvailability(undetermined)
	l.forgetLeases()
}

// logWarningOnce logs a fault once, however long it lasts.
func (l *Link) logWarningOnce(message string, cause error) {
	if !slices.Contains(l.warnings, message) {
		l.warnings = append(l.warnings, message)
		l.pool.config.Log.Warn(message, "shard", l.shardID, "addr", l.addr, "error", cause)
	}
}
