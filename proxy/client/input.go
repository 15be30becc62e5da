package client

import (
	"runtime/debug"
	"time"

	"sluice/router/acl"
	"sluice/wire/buffer"
	"sluice/wire/resp"
)

// What one client may hold.
const (
	maxInputSize      = 1 << 30 // bytes that have not been forwarded
	maxPipelineLength = 1024    // requests whose replies have not been written
	maxPipelineSize   = 4 << 20 // bytes in those
	maxUnsentSize     = 1 << 20 // bytes of unread replies, past which nothing is forwarded

	// Reading pauses for a client that is this far ahead of the shards.
	pauseInputSize  = 2 << 20
	resumeInputSize = 512 << 10
)

// An inputBuffer holds the commands that could not run when they arrived. They
// are not left with the connection, because they still run after it has closed.
type inputBuffer struct {
	data         []byte
	offset       int
	scanner      resp.Scanner
	screenedSize int           // of the input at offset that needs no absent shard
	heldSince    time.Duration // or 0
	stalled      bool          // data may have a whole command
	paused       bool
}

func (b *inputBuffer) getSize() int { return len(b.data) - b.offset }

func (c *client) bufferInput(data []byte) {
	b := &c.input
	if b.offset > 0 && b.offset >= b.getSize() { // sliding down costs no more than the bytes that were used
		b.data, b.offset = b.data[:copy(b.data, b.data[b.offset:])], 0
	}
	b.data, b.stalled = buffer.Append(b.data, data), true
	c.worker.inputBytes += len(data)
	c.markDirty()
}

func (c *client) discardInput() {
	b := &c.input
	c.worker.inputBytes -= b.getSize()
	buffer.Release(b.data)
	b.data, b.offset, b.stalled = nil, 0, false
}

// OnData runs as many of the client's commands as it may.
func (c *client) OnData(data []byte) (used int) {
	c.worker.pool.ReadClock()
	c.activeTime = c.worker.pool.Now()
	counters, stalled := &c.worker.counters, true
	counters.Reads, counters.Peaks.Input = counters.Reads+1, max(counters.Peaks.Input, c.input.getSize()+len(data))
	if c.input.data == nil {
		used, stalled = c.execute(data)
	}
	switch size := c.input.getSize() + len(data) - used; {
	case !c.connState.runsCommands():
	case size > maxInputSize:
		counters.InputOverflows++
		c.evict("closing a client: its input buffer exceeds the limit", "bytes", size, "limit", maxInputSize)
	case !c.login.Authenticated && c.conn.Unsent() > 0:
		c.evict("closing an unauthenticated client that does not read its replies")
	case stalled:
		c.bufferInput(data[used:])
	default:
		return used
	}
	return len(data)
}

func (c *client) executeBuffered() {
	b := &c.input
	used, stalled := c.execute(b.data[b.offset:])
	b.offset, b.stalled = b.offset+used, stalled
	if c.worker.inputBytes -= used; b.getSize() == 0 {
		c.discardInput()
	}
}

// execute runs the commands at the start of data. Unless it stalls, what is left is part of one.
func (c *client) execute(data []byte) (used int, stalled bool) {
	defer c.disconnectOnPanic()
	w, b := c.worker, &c.input
	req, throttle := &w.scratch.command, &w.scheduler.throttle
	formerLength, commandCount, unthrottledCount := c.pipeline.Len(), 0, 0
	if formerLength == 0 && b.data == nil {
		unthrottledCount = shortPipelineLength
	}
	for used < len(data) {
		if stalled = !c.isAccepting(); stalled {
			break
		}
		size, err := c.parseCommand(data[used:], req)
		if err != nil {
			c.replyMode = replyOn
			c.replyError(err)
			c.stopCommands()
		}
		if size == 0 {
			break
		}
		if w.pool.HasAbsentShard() && used >= b.screenedSize && !c.screenInput(data, used) {
			continue
		}
		if stalled = throttle.isContended && commandCount >= unthrottledCount && !throttle.admit(c); stalled {
			break
		}
		if commandCount++; len(req.Args) == 0 || c.dispatch(req) {
			used += size
		}
	}
	if c.pipeline.Len() > formerLength || commandCount > shortPipelineLength {
		throttle.addLoad(int(c.login.Database), commandCount)
	}
	if used > 0 && c.execState != execHeld {
		b.heldSince = 0
	}
	if b.screenedSize = max(0, b.screenedSize-used); used > pauseInputSize { // let go of a huge command
		w.scratch = scratch{}
	}
	w.counters.BytesIn += int64(used)
	return used, stalled
}

func (c *client) parseCommand(data []byte, req *resp.Request) (size int, err error) {
	if !c.login.Authenticated {
		if err := acl.CheckUnauthenticatedInput(data); err != nil {
			return 0, err
		}
	}
	return c.input.scanner.Next(data, req)
}

// isAccepting reports whether the next command may run. While the worker is at its
// limit each client gets one request at a time, so none waits for another's shard.
func (c *client) isAccepting() bool {
	w, p := c.worker, &c.pipeline
	return c.execState == execReady && !c.awaitsTurn && c.connState.runsCommands() && p.IsAccepting() &&
		p.Len() < maxPipelineLength && p.ByteCount() < maxPipelineSize && c.getUnsentSize() < maxUnsentSize &&
		(w.pool.RequestBytes() < w.config.MaxRequestBytes || p.Len() == 0)
}

// awaitPipelineDrain reports whether the pipeline is empty. If not, the current
// command must be left alone, and is dispatched again once it is.
func (c *client) awaitPipelineDrain() (drained bool) {
	if c.pipeline.Head() != nil {
		c.setExecState(execAwaitingReplies)
	}
	return c.pipeline.Head() == nil
}

// regulateInput pauses reading while the client outruns the shards. It never does
// while the client is blocked, whose EOF must be seen, or behind on its replies,
// for it may want to finish writing before it reads.
func (c *client) regulateInput() {
	w, b := c.worker, &c.input
	if !b.stalled && !b.paused {
		return
	}
	waitsForShards := b.stalled && c.execState != execBlocked && c.conn.Unsent() == 0
	atLimit := w.inputBytes > w.config.MaxRequestBytes/2
	switch {
	case waitsForShards && (b.getSize() > pauseInputSize || atLimit):
		b.paused = true
		c.conn.Pause()
	case b.paused && (!waitsForShards || b.getSize() < resumeInputSize):
		b.paused = false
		c.conn.Resume()
	}
}

func (c *client) disconnectOnPanic() {
	if cause := recover(); cause != nil {
		c.worker.config.Log.Error("closing a client after a bug in the proxy; please report it", "panic", cause, "stack", string(debug.Stack()))
		c.disconnect()
	}
}
