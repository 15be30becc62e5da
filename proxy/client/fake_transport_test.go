package client

import (
	"io"
	"math"
	"time"

	"sluice/wire/transport"
)

// A fakeLoop is a transport.Loop whose time and I/O only its test advances.
type fakeLoop struct {
	now, suspendedDuration time.Duration
	timers                 []*fakeTimer
	tasks                  []func()
	flush                  func()
	flushArmed             bool
	dials                  map[string]transport.Handler // the pending one for each address
}

func (l *fakeLoop) Now() time.Duration      { return l.now }
func (l *fakeLoop) BootTime() time.Duration { return l.now + l.suspendedDuration }
func (l *fakeLoop) WallTime() time.Time     { return time.Unix(1e9, int64(l.BootTime())) }
func (l *fakeLoop) Post(task func())        { l.tasks = append(l.tasks, task) }
func (l *fakeLoop) ArmFlush()               { l.flushArmed = true }

func (l *fakeLoop) Dial(addr string, handler transport.Handler) func() {
	l.dials[addr] = handler
	return func() { delete(l.dials, addr) }
}

func (l *fakeLoop) NewTimer(run func()) transport.Timer {
	timer := &fakeTimer{loop: l, run: run}
	l.timers = append(l.timers, timer)
	return timer
}

// runRounds ends poll rounds until nothing is left to do.
func (l *fakeLoop) runRounds() {
	for rounds := 0; l.flushArmed || len(l.tasks) > 0; rounds++ {
		if rounds > 1e5 {
			panic("the worker asks for one flush after another")
		}
		if l.flushArmed {
			l.flushArmed = false
			l.flush()
		}
		tasks := l.tasks
		l.tasks = nil
		for _, task := range tasks {
			task()
		}
	}
}

// runNextTimer reports whether a timer was due by deadline.
func (l *fakeLoop) runNextTimer(deadline time.Duration) bool {
	var next *fakeTimer
	for _, timer := range l.timers {
		if timer.Armed() && timer.dueTime <= deadline && (next == nil || timer.dueTime < next.dueTime) {
			next = timer
		}
	}
	if next == nil {
		l.now = deadline
		return false
	}
	l.now, next.dueTime = next.dueTime, 0
	next.run()
	l.runRounds()
	return true
}

type fakeTimer struct {
	loop    *fakeLoop
	run     func()
	dueTime time.Duration
}

func (t *fakeTimer) Reset(delay time.Duration) { t.dueTime = t.loop.now + delay }
func (t *fakeTimer) Stop()                     { t.dueTime = 0 }
func (t *fakeTimer) Armed() bool               { return t.dueTime != 0 }

// A fakeConn is the worker's end of a connection.
type fakeConn struct {
	loop    *fakeLoop
	handler transport.Handler
	input   []byte // that the handler has left unused
	output  []byte // that has reached the socket, and the test has not read
	unsent  []byte
	onWrite func()

	sentSize, acknowledgedSize int64
	writeCount                 int
	socketFull, withholdsACKs  bool
	paused, peerClosed         bool
	finishing, closed, aborted bool
}

func openFakeConn(loop *fakeLoop, handler transport.Handler) *fakeConn {
	c := &fakeConn{loop: loop, handler: handler}
	handler.OnOpen(c)
	return c
}

func (c *fakeConn) receive(data []byte) {
	if c.closed {
		return
	}
	c.input = append(c.input, data...)
	c.Redeliver()
	c.loop.runRounds()
}

func (c *fakeConn) receiveEOF() {
	c.peerClosed = true
	c.handler.OnEOF()
	c.loop.runRounds()
}

func (c *fakeConn) receiveReset() {
	c.closeWith(io.ErrClosedPipe)
	c.loop.runRounds()
}

// drainSocket lets the socket take all output again.
func (c *fakeConn) drainSocket() {
	unsent := c.unsent
	c.socketFull, c.unsent = false, nil
	c.Write(unsent)
	c.handler.OnDrain()
	c.loop.runRounds()
}

func (c *fakeConn) Write(data []byte) {
	switch {
	case c.closed || len(data) == 0:
	case c.socketFull:
		c.unsent = append(c.unsent, data...)
	default:
		c.writeCount++
		callIfSet(c.onWrite)
		c.output, c.sentSize = append(c.output, data...), c.sentSize+int64(len(data))
		if !c.withholdsACKs {
			c.acknowledgedSize = c.sentSize
		}
	}
}

func (c *fakeConn) End() int64 {
	if c.closed {
		return math.MaxInt64
	}
	return c.sentSize + int64(len(c.unsent))
}

func (c *fakeConn) Redeliver() {
	c.input = c.input[:copy(c.input, c.input[c.handler.OnData(c.input):])]
}

func (c *fakeConn) Finish() {
	if c.finishing = true; len(c.unsent) == 0 {
		c.Close()
	}
}

func (c *fakeConn) Abort() {
	c.aborted = true
	c.Close()
}

func (c *fakeConn) closeWith(err error) {
	if !c.closed {
		c.closed, c.unsent = true, nil
		c.loop.Post(func() { c.handler.OnClose(err) })
	}
}

func (c *fakeConn) Unsent() int                   { return len(c.unsent) }
func (c *fakeConn) Sent() int64                   { return c.sentSize }
func (c *fakeConn) Acknowledged() (int64, bool)   { return c.acknowledgedSize, c.closed }
func (c *fakeConn) SetUserTimeout(time.Duration)  {}
func (c *fakeConn) Buffered() int                 { return len(c.input) }
func (c *fakeConn) Pause()                        { c.paused = true }
func (c *fakeConn) Resume()                       { c.paused = false }
func (c *fakeConn) PeerClosed() bool              { return c.peerClosed || c.closed }
func (c *fakeConn) Close()                        { c.closeWith(nil) }
func (c *fakeConn) Closed() bool                  { return c.closed }
func (c *fakeConn) Addrs() (remote, local string) { return "client:1", "proxy:2" }
