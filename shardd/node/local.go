package node

import (
	"errors"
	"time"

	"sluice/router/acl"
	"sluice/shardd/engine"
	"sluice/shardd/session"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

const (
	maxLocalInput  = 1 << 30
	maxLocalUnsent = 1 << 20 // of unread replies, past which no command runs
	// localTimeout bounds the wait for a password, and for a slot that is moving.
	localTimeout = 10 * time.Second
)

// localState says what a local client waits for.
type localState uint8

const (
	awaitingInput  localState = iota
	awaitingNode              // which cannot run its next command yet
	awaitingAnswer            // from the engine, through its session
	awaitingRetry             // of a request that was refused
	awaitingClose             // until its TCP stack has acknowledged its pops
	handedOver                // it has become a link, or another node's stream
	closed
)

// errMustWait has a command come again once the node serves.
var errMustWait = errors.New("the node cannot serve now")

// A localClient is a connection to the node's port, in plain RESP. All start that
// way: tools, other shards, and proxies. It plays a proxy with one client, and
// has one request in flight at a time.
type localClient struct {
	node  *Node
	conn  transport.Conn
	id    uint64
	state localState
	timer transport.Timer // for the password, and then for retries
	eof   bool

	login     acl.Login
	challenge link.Challenge
	next      transport.Handler // once handed over

	scanner resp.Scanner
	command resp.Request
	reply   resp.Writer

	session   *session.Session // nil until the engine is first needed
	origin    engine.Origin
	request   link.Frame
	blocks    bool // request may be parked
	submitted time.Duration
	pops      localPops
}

// OnOpen implements transport.Handler.
func (c *localClient) OnOpen(conn transport.Conn) {
	if c.conn, c.timer = conn, c.node.config.Loop.NewTimer(c.onTimer); c.node.role == fenced {
		c.closeConn()
		return
	}
	if c.node.ports.add(c); !c.login.Authenticated {
		c.timer.Reset(localTimeout)
	}
}

func (c *localClient) onTimer() {
	switch {
	case c.state == awaitingRetry:
		c.node.beginEvent()
		c.retry()
	case !c.login.Authenticated:
		c.close()
	}
}

// OnData runs commands until one has to wait.
func (c *localClient) OnData(data []byte) (used int) {
	if c.state == handedOver {
		return c.next.OnData(data)
	}
	c.node.beginEvent()
	for used < len(data) && c.state == awaitingInput && c.conn.Unsent() < maxLocalUnsent {
		size := c.runNext(data[used:])
		if used += size; size == 0 {
			break
		}
	}
	switch c.flushReplies(); {
	case c.state == handedOver && used < len(data):
		return used + c.next.OnData(data[used:])
	case len(data)-used > maxLocalInput || !c.login.Authenticated && c.conn.Unsent() > 0:
		c.close()
	}
	return used
}

// runNext runs the command at the start of input, and returns its size if it is whole and could run.
func (c *localClient) runNext(input []byte) (size int) {
	var err error
	if !c.login.Authenticated {
		err = acl.CheckUnauthenticatedInput(input)
	}
	if err == nil {
		size, err = c.scanner.Next(input, &c.command)
	}
	if err != nil {
		c.reply.Error(err.Error())
		c.finish()
		return 0
	}
	if size == 0 || len(c.command.Args) == 0 {
		return size
	}
	c.reply.Proto = c.login.Proto
	switch err := c.dispatch(c.command.Args); {
	case errors.Is(err, errMustWait):
		c.state, c.node.ports.waiting = awaitingNode, append(c.node.ports.waiting, c)
		return 0
	case err != nil:
		c.reply.Error(err.Error())
	}
	return size
}

func (c *localClient) flushReplies() {
	if len(c.reply.Buf) > 0 {
		c.conn.Write(c.reply.Buf)
		c.reply.Buf = nil
	}
}

func (c *localClient) resume() {
	if c.state == awaitingNode {
		c.state = awaitingInput
		c.proceed()
	}
}

// proceed goes on with the input that is buffered.
func (c *localClient) proceed() {
	if c.state == awaitingInput {
		c.conn.Redeliver()
	}
	if c.state == awaitingInput && c.eof && (c.conn.Unsent() < maxLocalUnsent || c.conn.Buffered() == 0) {
		c.finish()
	}
}

// OnEOF ends a wait. What else the client has sent still runs.
func (c *localClient) OnEOF() {
	if c.state == handedOver {
		c.next.OnEOF()
		return
	}
	c.eof = true
	c.node.beginEvent()
	c.cancelWait()
	c.proceed()
}

// OnDrain implements transport.Handler.
func (c *localClient) OnDrain() {
	if c.state == handedOver {
		c.next.OnDrain()
	} else {
		c.proceed()
	}
}

// OnClose implements transport.Handler.
func (c *localClient) OnClose(err error) {
	if delete(c.node.ports.open, c.id); c.next != nil {
		c.next.OnClose(err)
	} else {
		c.close()
	}
}

// finish closes the connection once the client has its replies.
func (c *localClient) finish() {
	c.flushReplies()
	if c.state = awaitingClose; len(c.pops.unacknowledged) == 0 {
		c.conn.Finish()
	}
}

// close requeues the pops that the client has not received.
func (c *localClient) close() {
	if c.state == closed {
		return
	}
	c.closeConn()
	if n := c.node; c.session != nil && n.role != fenced {
		n.beginEvent()
		n.engine.Disconnect(&c.origin)
		if c.session.End(); c.pops.everLeased && n.available() {
			n.expireLeases()
		}
	}
}

func (c *localClient) closeConn() {
	c.state = closed
	c.timer.Stop()
	if c.releaseAcknowledged(); len(c.pops.unacknowledged) > 0 {
		c.conn.Abort()
		c.releaseAcknowledged()
	}
	c.conn.Close()
}
