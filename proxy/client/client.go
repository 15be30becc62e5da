package client

import (
	"time"

	"sluice/proxy/upstream"
	"sluice/router/acl"
	"sluice/wire/link"
	"sluice/wire/transport"
)

// A client is one connection. Parked clients are many, so what is rare is behind a pointer.
type client struct {
	worker   *Worker
	conn     transport.Conn
	pipeline upstream.Pipeline
	input    inputBuffer
	output   outputBuffer

	login        acl.Login
	replyMode    replyMode
	lastCommand  uint16 // its ID plus one
	connState    connState
	execState    execState
	requestFlags link.Flags // added to each request
	queueBits    uint8      // by queueID
	progressed   bool       // the pipeline has changed since flush began
	awaitsTurn   bool       // see throttle

	connectTime, activeTime time.Duration

	deliveries  *deliveries
	transaction *transaction
	subscriber  *subscriber
	tracker     *tracker
	monitored   *monitoredLines
	profile     *profile
	unblock     *unblockRequest
}

func (c *client) getID() uint64 { return c.pipeline.ClientID() }

// OnOpen adds the client to its worker.
func (c *client) OnOpen(conn transport.Conn) {
	w := c.worker
	w.pool.ReadClock()
	c.conn, c.login, c.connectTime, c.activeTime = conn, w.config.Policy.NewLogin(), w.pool.Now(), w.pool.Now()
	w.clients[c.getID()] = c
	w.counters.Connections++
}

// OnEOF lets the client have the replies to what it has sent, but ends its wait.
func (c *client) OnEOF() {
	c.worker.pool.ReadClock()
	c.handleEvent(eventEOF)
	c.screenBufferedInput()
}

// OnDrain goes on with a client that has caught up on its replies.
func (c *client) OnDrain() {
	c.worker.pool.ReadClock()
	c.markDirty()
}

// OnClose notes that the socket is gone.
func (c *client) OnClose(error) {
	c.worker.pool.ReadClock()
	c.keepIdentity()
	c.handleEvent(eventSocketLost)
	c.screenBufferedInput()
	callIfSet(c.worker.config.Process.OnClientClosed)
}

// OnProgress has the pipeline looked at.
func (c *client) OnProgress() {
	c.progressed = true
	c.markDirty()
}

// flush moves a client on after anything has changed: it goes on with the
// commands that had to wait, and writes its replies.
func (c *client) flush() {
	c.queueBits |= 1 << dirtyQueue // what it does itself needs no other round
	c.progressed = false
	if c.pipeline.NeedsRelease() {
		if c.pipeline.AwaitsReader() {
			c.sendOutput()
		}
		c.pipeline.Release(c.getUnsentSize() > 0)
	}
	c.deliverReplies()
	if !c.connState.hasSocket() {
		c.requeueUnacknowledged()
	}
	if c.execState == execSplicing {
		if c.continueExec(); c.monitored != nil {
			c.finishMonitoredReply()
		}
	}
	if c.releaseMessages(); c.tracker != nil {
		c.tracker.flush()
	}
	if c.input.stalled && c.isAccepting() {
		c.executeBuffered()
	}
	if c.subscriber != nil || !c.holdReplies() {
		c.sendOutput()
	}
	if c.connState != connOpen {
		c.continueClose()
	}
	c.regulateInput()
	if c.queueBits &^= 1 << dirtyQueue; c.progressed || c.input.stalled && c.isAccepting() {
		c.markDirty()
	}
}

// continueClose takes the steps towards connClosed that have become possible.
func (c *client) continueClose() {
	if !c.connState.runsCommands() {
		c.discardInput()
	}
	idle := c.pipeline.Head() == nil && !c.input.stalled && !c.execState.isMidCommand()
	if idle && !c.output.hasBacklog() {
		c.handleEvent(eventOutputEnded)
	}
	if c.connState == connLingering {
		c.closeOnceAcknowledged()
	}
	if !c.connState.hasSocket() {
		c.requeueUnacknowledged()
	}
	if !c.connState.isWritable() {
		c.removeSubscriber()
		c.removeTracker()
	}
	if c.connState == connClosed && c.pipeline.Head() == nil {
		c.discardInput()
		c.forgetTransaction()
		c.pipeline.AnnounceClosed()
	}
}

// stopCommands closes the connection once the replies that are due have been written.
func (c *client) stopCommands() { c.handleEvent(eventCommandsStopped) }

// closeAfterFailure closes the connection in place of a reply. That is the one
// failure from which every client library recovers.
func (c *client) closeAfterFailure() {
	if c.connState == connOpen {
		c.logShardFailure()
	}
	c.sendOutput()
	c.handleEvent(eventOutputEnded)
}

func (c *client) logShardFailure() {
	c.logWarning("closing a client: the shard of its command is absent, or cannot tell whether the command ran")
}

// disconnect closes the connection without the replies that are due.
func (c *client) disconnect() {
	if c.conn.Unsent() > 0 {
		c.abort()
	} else {
		c.handleEvent(eventOutputEnded)
	}
}

// abort closes the socket now. Pops that will be requeued must not arrive later.
func (c *client) abort() {
	if c.deliveries != nil {
		c.conn.Abort()
	} else {
		c.conn.Close()
	}
	c.handleEvent(eventSocketLost)
	c.stopCommands()
}

// evict disconnects a client, and logs why.
func (c *client) evict(message string, details ...any) {
	c.logWarning(message, details...)
	c.disconnect()
}

// logWarning names the client.
func (c *client) logWarning(message string, details ...any) {
	if !c.worker.shouldLog(message) {
		return
	}
	addr, _ := c.getAddrs()
	if details = append(details, "client", addr); c.profile != nil && c.profile.name != "" {
		details = append(details, "name", c.profile.name)
	}
	c.worker.config.Log.Warn(message, details...)
}
