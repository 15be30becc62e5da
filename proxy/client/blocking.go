package client

import (
	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errUnblocked resp.Error = "UNBLOCKED client unblocked via CLIENT UNBLOCK"

// startWait forwards a blocking request. Nothing behind it runs until its reply is written.
func (c *client) startWait(r *upstream.Request) {
	c.setExecState(execBlocked)
	c.worker.blockedCount++
	if c.pipeline.Submit(r); c.connState != connOpen {
		c.worker.pool.Abandon(r)
	}
	if len(c.output.batch) > 0 {
		c.markDirty()
	}
}

// endWait removes a blocking request from the pipeline, and returns what the client is to get of its reply.
func (c *client) endWait(r *upstream.Request, reply []byte) []byte {
	c.pipeline.RemoveHead()
	c.setExecState(execReady)
	c.worker.blockedCount--
	if unblock := c.unblock; unblock != nil {
		c.unblock = nil
		if unblock.done(r.WasCancelled()); r.WasCancelled() && unblock.withError {
			c.worker.counters.CountError(errUnblocked)
			reply = encodeError(errUnblocked)
		}
	}
	// What a client sent before it closed runs up to a command that really blocks.
	if r.IsAbandoned() && r.WasParked() {
		if c.stopCommands(); isNull(reply) {
			return nil
		}
	}
	return reply
}

// deliverPop writes a pop or requeues it. It returns false if the pop stays at the head of the pipeline.
func (c *client) deliverPop(r *upstream.Request) bool {
	pool := c.worker.pool
	if !r.IsWriting() && !r.IsRevoked() {
		if !c.canReceivePop(r) {
			c.endWait(r, nil)
			pool.Requeue(r)
			return true
		}
		if !c.writePop(r) {
			return false
		}
	}
	switch reachedSocket := c.conn.Sent() >= r.StreamEnd(); {
	case r.IsRevoked():
		if !reachedSocket {
			c.abort()
		}
		c.endWait(r, nil)
		pool.Free(r)
	case reachedSocket:
		r.MarkDelivered()
		c.endWait(r, nil)
		c.trackDelivery(r)
	case !c.connState.hasSocket():
		c.endWait(r, nil)
		pool.Requeue(r)
	default:
		return false
	}
	return true
}

// canReceivePop reports whether a pop is to be written. A client that may only have
// stopped sending gets one that never waited, like any other reply.
func (c *client) canReceivePop(r *upstream.Request) bool {
	switch {
	case !r.IsAbandoned() && !c.conn.PeerClosed():
		return true
	case r.WasParked():
		c.stopCommands()
	case !c.connState.runsCommands() || !c.connState.hasSocket():
	case c.worker.config.Process.ClientTLS: // whose TCP stack may acknowledge what TLS then discards
		c.sendOutput()
		if c.checkDeliveries() {
			c.conn.Finish()
		} else {
			c.conn.Abort()
		}
		c.handleEvent(eventSocketLost)
	default:
		return true
	}
	return false
}

// writePop reports whether it has written a pop. It waits for earlier output,
// since a pop that is queued behind it might leave after the fence has lapsed.
func (c *client) writePop(r *upstream.Request) bool {
	c.enableDeliveryTracking()
	if c.output.hasBacklog() {
		c.sendOutput()
	}
	if c.conn.Unsent() > 0 || !r.BeginWrite() {
		return false
	}
	switch {
	case r.Is(upstream.Muted):
		return true
	case c.output.batch == nil:
		c.transmit(r.Reply())
	default:
		c.write(r.Reply())
		c.sendBatch()
	}
	r.SetStreamEnd(c.conn.End())
	return true
}

// An unblockRequest is a CLIENT UNBLOCK whose outcome is not known yet.
type unblockRequest struct {
	withError bool
	done      func(unblocked bool)
}

// unblockClient calls done once the wait of a client has ended, if it has one.
func (w *Worker) unblockClient(q query, done func(unblocked bool)) {
	c := w.clients[q.Client]
	if c == nil || !q.Filter.matches(c) || c.execState != execBlocked || c.unblock != nil ||
		c.pipeline.Tail().IsDone() || c.pipeline.Tail().IsAbandoned() {
		done(false)
		return
	}
	c.unblock = &unblockRequest{q.WithError, done}
	w.pool.Unblock(c.pipeline.Tail())
}

func runClientUnblock(c *client, _ *resp.Writer, req *resp.Request) error {
	args := req.Args
	if len(args) > 4 {
		return resp.SubcommandError(args)
	}
	withError := len(args) == 4 && resp.Is(args[3], "error")
	if len(args) == 4 && !withError && !resp.Is(args[3], "timeout") {
		return resp.ErrUnblockReason
	}
	id, ok := resp.ParseInt(args[2])
	if !ok {
		return resp.ErrNotInteger
	}
	finish := func(unblocked bool) {
		w := c.newWriter()
		w.Flag(unblocked)
		c.resumeWith(w.Buf)
	}
	q := query{Action: actionUnblock, Client: uint64(id), WithError: withError, Filter: clientFilter{Tenant: c.login.User.Tenant}}
	if c.suspend(); id <= 0 || c.worker.clients[uint64(id)] != nil {
		c.worker.unblockClient(q, finish)
		return nil
	}
	newFanOut(c, link.KindBroadcast, nil, nil).runUnblock(q, finish)
	return nil
}

// runUnblock waits for a shard to relay the query, since the client may be another proxy's.
func (f *fanOut) runUnblock(q query, done func(unblocked bool)) {
	f.client.worker.tryBroadcast(q, func(answers []answer, relayed bool) {
		if unblocked := countAffected(answers) > 0; unblocked || relayed {
			done(unblocked)
		} else {
			f.client.retrySuspendedCommand(f.startTime, func() { f.runUnblock(q, done) })
		}
	})
}
