package engine

import (
	"iter"
	"time"

	"sluice/router/command"
	"sluice/shardd/record"
	"sluice/wire/link"
)

// maxSliceTime is the most that one slice of a script's work counts toward its
// time limits. A longer one means that the process was paused.
const maxSliceTime = 500 * time.Millisecond

// maxUninterruptedTime is how long a longRequest runs commands before it is suspended.
const maxUninterruptedTime = 20 * time.Millisecond

// A longRequest is a transaction, a flush or a command that runs Lua. It runs in a coroutine, so that the
// node can answer pings between slices of its work. So it uses no memory that
// changes meanwhile: it has its own copy of the request, and its own output.
type longRequest struct {
	engine *Engine
	state  longState

	resume  func() (struct{}, bool)
	stop    func()
	suspend func(struct{}) bool

	to      address
	frame   link.Frame
	cmd     *command.Command
	body    []byte
	reply   []byte
	records record.Batch // its records, once it has been suspended
	// firstRecord is where its records start in executor.records.
	firstRecord int

	elapsed    time.Duration // of the current script's work
	sliceStart time.Duration
	trace      trace
	isPaused   bool  // its script has not run, because of CLIENT PAUSE
	rollback   error // why its writes must be undone, if so
}

type longState uint8

const (
	idle longState = iota
	running
	suspended
	rolledBack
)

// Busy reports whether the engine can do nothing else for now: a script or transaction is
// suspended until Resume, or RolledBack holds.
func (e *Engine) Busy() bool { return e.long.state != idle }

// RolledBack reports whether a script was stopped after it had written. The
// records lack those writes, and the engine must be replaced by one rebuilt from them.
func (e *Engine) RolledBack() bool { return e.long.state == rolledBack }

// Running returns the id of a peer's request that is suspended, or 0.
func (e *Engine) Running(peer Peer) uint64 {
	if l := &e.long; l.state == suspended && l.to.origin.Peer == peer {
		return l.to.id
	}
	return 0
}

// Resume runs one more slice of a suspended script.
func (e *Engine) Resume() {
	if e.long.state == suspended {
		e.long.runSlice()
	}
}

func (l *longRequest) start(origin *Origin, f *link.Frame, cmd *command.Command) {
	x := &l.engine.executor
	l.to, l.cmd, l.body = address{origin, f.ID, f.Client, f.User, f.Flags}, cmd, append(l.body, f.Body...)
	l.frame.Kind, l.frame.Client, l.frame.WatchCount, l.frame.Body = f.Kind, f.Client, f.WatchCount, l.body
	if cmd != nil {
		x.request.Parse(l.body)
	}
	l.firstRecord, l.sliceStart = len(x.records.Encoded), time.Duration(l.engine.clock.now)
	if l.resume == nil {
		l.resume, l.stop = iter.Pull(l.serve)
	}
	l.runSlice()
}

// serve is the coroutine. It is kept between requests.
func (l *longRequest) serve(suspend func(struct{}) bool) {
	l.suspend = suspend
	for more := true; more; more = suspend(struct{}{}) {
		x := &l.engine.executor
		x.beginReply(&l.to, l.reply)
		l.cmd = x.dispatch(l.to.origin, &l.frame, l.cmd, nil)
		l.state = idle
	}
}

func (l *longRequest) runSlice() {
	l.state = running
	l.resume()
	x, shared := &l.engine.executor, l.engine.config.Records
	switch {
	case l.state == idle:
		l.finish()
	case x.records == shared: // the node goes on ending batches, and none may hold half of a request
		l.records = record.Batch{Enabled: shared.Enabled}
		l.records.AddEncoded(shared.Encoded[l.firstRecord:])
		shared.Encoded = shared.Encoded[:l.firstRecord]
		x.records, l.firstRecord = &l.records, 0
	}
}

// yield suspends the script, and reports whether it may go on.
func (l *longRequest) yield() bool {
	l.state = suspended
	if !l.suspend(struct{}{}) {
		return false
	}
	now := l.engine.config.Clock()
	l.elapsed, l.sliceStart = l.elapsed+min(now-l.sliceStart, maxSliceTime), now
	return true
}

func (l *longRequest) isSliceOverdue() bool {
	return l.engine.config.Clock()-l.sliceStart > maxUninterruptedTime
}

// yieldIfOverdue is yield at the end of a slice, for work that the interpreter does not count.
func (l *longRequest) yieldIfOverdue() bool { return !l.isSliceOverdue() || l.yield() }

// getOutputSize counts the bytes of the records and messages that are held until the request ends.
func (l *longRequest) getOutputSize() int {
	return len(l.engine.executor.records.Encoded) - l.firstRecord + len(l.engine.publisher.messages)
}

func (l *longRequest) finish() {
	e, x := l.engine, &l.engine.executor
	if e.functions.pending = nil; l.rollback != nil {
		x.records.Encoded, x.Buf, x.changed, l.state = x.records.Encoded[:l.firstRecord], x.Buf[:link.HeaderSize], true, rolledBack
		x.fail(l.rollback)
	}
	if x.records != e.config.Records {
		e.config.Records.AddEncoded(l.records.Encoded)
		x.records, l.records = e.config.Records, record.Batch{}
	}
	if l.trace.count > 0 {
		x.Buf = l.insertTrace(x.Buf)
	}
	x.limitReply(0)
	link.SetSize(x.Buf, 0)
	if l.cmd != nil && isFlush(l.cmd) { // as in Redis, its invalidation precedes its reply
		e.publisher.flush()
	}
	peer, size := l.to.origin.Peer, len(l.body)+len(x.Buf)
	if l.isPaused {
		l.isPaused = false
		refusePaused(l.to.origin, l.to.id, l.to.client)
	} else {
		peer.Commit(append(peer.Buffer(), x.Buf...), x.changed)
	}
	l.reply, x.Buf, l.to.origin = record.Recycle(x.Buf), nil, nil
	if l.state == idle {
		e.finishRequest(l.cmd, size)
	}
	l.body, l.frame.Body = record.Recycle(l.body), nil
}

func (l *longRequest) close() {
	if l.stop != nil {
		l.stop()
	}
}
