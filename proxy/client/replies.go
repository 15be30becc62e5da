package client

import (
	"sluice/proxy/upstream"
	"sluice/wire/resp"
)

// Replies wait for the rest of their pipeline, to leave in one write, unless there are this many bytes.
const maxHeldSize = 32 << 10

// reply gives the proxy's own reply to the current command, in its turn.
func (c *client) reply(reply []byte) {
	switch {
	case c.replyMode.isMuted() || len(reply) == 0:
	case c.pipeline.Head() != nil:
		c.pipeline.AppendReply(reply)
	default:
		if c.output.batch == nil {
			c.output.arrivalTime = c.worker.pool.Now()
		}
		c.write(reply)
		c.markDirty()
	}
}

func (c *client) replyError(err error) {
	c.worker.counters.CountError(err)
	c.reply(encodeError(err))
}

// suspend holds back the client's later commands until resume.
func (c *client) suspend() { c.setExecState(execSuspended) }

func (c *client) resume() {
	if c.isSplicing() {
		c.setExecState(execSplicing)
	} else {
		c.setExecState(execReady)
	}
	c.markDirty()
}

// isSplicing reports whether part of EXEC's reply has been written.
func (c *client) isSplicing() bool { return c.transaction != nil && c.transaction.splice != nil }

// resumeWith ends the command that has suspended the client.
func (c *client) resumeWith(reply []byte) {
	c.resume()
	c.reply(reply)
}

// OnReply takes the reply to a request, and delivers all replies whose turn has come.
func (c *client) OnReply(r *upstream.Request, reply []byte) {
	if r != c.pipeline.Head() {
		r.StoreReply(reply)
	} else {
		c.deliverHead(r, reply)
		c.deliverReplies()
		c.releaseMessages()
	}
	if c.pipeline.NeedsRelease() || !c.holdReplies() {
		c.markDirty()
	}
}

// holdReplies reports whether the output is to wait for the replies to commands
// that came in the same read. If so, maxReplyDelay bounds the wait.
func (c *client) holdReplies() bool {
	p, b := &c.pipeline, &c.output
	if !p.HasInFlight() || c.execState == execBlocked || c.input.stalled || len(b.batch) >= maxHeldSize ||
		p.Head().ArrivalTime() != b.arrivalTime {
		return false
	}
	if len(b.batch) > 0 && !c.isQueued(heldRepliesQueue) {
		c.worker.scheduler.holdReplies(c)
	}
	return true
}

func (c *client) deliverReplies() {
	for r := c.pipeline.Head(); r != nil && r.IsDone(); r = c.pipeline.Head() {
		if !r.HasPop() {
			c.deliverHead(r, r.Reply())
		} else if !c.deliverPop(r) {
			return
		}
	}
}

// deliverHead delivers any reply but a pop.
func (c *client) deliverHead(r *upstream.Request, reply []byte) {
	w, p := c.worker, &c.pipeline
	if r.Is(upstream.Blocks) {
		reply = c.endWait(r, reply)
	} else if p.RemoveHead(); p.Head() == nil {
		w.counters.Latency.Observe(w.pool.Now() - r.ArrivalTime())
		c.noteLatency(w.pool.Now() - r.ArrivalTime())
		if c.execState == execAwaitingReplies {
			c.setExecState(execReady)
		}
	}
	if c.output.batch == nil {
		c.output.arrivalTime = r.ArrivalTime()
	}
	if c.monitored != nil {
		reply = c.cutTrace(reply)
	}
	if r.HasFailed() {
		c.closeAfterFailure()
	} else if r.Transform != nil {
		reply = r.Transform(reply)
	}
	if !r.Is(upstream.Muted) {
		c.write(reply)
	}
	if w.pool.Free(r); c.tracker != nil {
		c.tracker.releaseDeferred()
	}
	if c.monitored != nil {
		c.finishMonitoredReply()
	}
}

// newWriter returns a writer for a reply that is put together later.
func (c *client) newWriter() *resp.Writer { return &resp.Writer{Proto: c.login.Proto} }

func encodeError(err error) []byte {
	var w resp.Writer
	w.Error(err.Error())
	return w.Buf
}

func quote(arg []byte) string { return resp.Quote(arg, resp.MaxQuoted) }

func isError(reply []byte) bool { return len(reply) > 0 && reply[0] == '-' }

func isNull(reply []byte) bool {
	token, _, _ := resp.NextToken(reply)
	return token.Type == '_'
}

// splitElements splits an array into its encoded elements.
func splitElements(reply []byte) (elements [][]byte) {
	header, rest, _ := resp.NextToken(reply)
	if !header.Aggregate() {
		return nil
	}
	for range header.N {
		element, after, ok := resp.CutReply(rest)
		if !ok {
			break
		}
		elements, rest = append(elements, element), after
	}
	return elements
}

// getText returns the content of an encoded scalar.
func getText(reply []byte) []byte {
	token, _, _ := resp.NextToken(reply)
	return token.Text
}
