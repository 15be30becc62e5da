// Package upstream is the proxy's half of the session protocol, whose frames
// wire/link defines. It does no I/O of its own: it runs on a transport.Loop.
//
// A Pool is one worker's links, one for each shard. A Pipeline keeps one client's
// requests in order across redirects and reconnects. A request ends exactly once,
// and is sent again only if classifyRequest says that it has changed nothing.
package upstream

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/wire/auth"
	"sluice/wire/link"
	"sluice/wire/transport"
)

const (
	maxTickInterval = 100 * time.Millisecond
	// ackDelay bounds how long an acknowledgement waits for a request to travel with.
	ackDelay = 5 * time.Millisecond
)

// Config describes a pool. Only Password may be zero.
type Config struct {
	ShardTimeout time.Duration
	Password     *auth.Password
	NewNonce     func() string
	Log          *slog.Logger
}

// A Listener receives what concerns a whole worker. Frames are valid until the call returns.
type Listener interface {
	// FlushClients writes the clients' replies, and reports whether some need another round.
	FlushClients() (pending bool)
	// OnTick is called about ten times a second, but not while the process is paused.
	OnTick(interval time.Duration)
	// OnResumed says that l has a new connection. What it sends precedes the resent requests.
	OnResumed(l *Link, history link.History, hadSession bool)
	// OnAvailabilityChanged says that l's shard has become available or absent, or stays absent after it has repeated frames.
	OnAvailabilityChanged(l *Link)
	// OnNotification gets the frames that answer no request, such as KindMessage.
	OnNotification(l *Link, f *link.Frame)
}

// Counters are what a pool counts.
type Counters struct{ Requeues, Redirects, Resends int64 }

// A Pool is one worker's links and requests. It belongs to its loop's goroutine.
type Pool struct {
	Counters Counters

	config   Config
	loop     transport.Loop
	listener Listener

	now          time.Duration // as of the current event
	bootTime     time.Duration // likewise, or 0 if it has not been read
	lastTickTime time.Duration // by BootTime

	requests     requestTable
	requestBytes int // in the pipelines
	retries      retryQueue
	order        orderTracker
	routes

	absentCount int // of the links
	dirtyLinks  []*Link
	flushing    bool        // the loop need not be asked for a flush
	frame       link.Frame  // the one being handled
	readyPops   []reference // of one read from a link

	ackTimer, tickTimer transport.Timer
}

// NewPool returns a pool without shards.
func NewPool(config Config, loop transport.Loop, listener Listener) *Pool {
	p := &Pool{config: config, loop: loop, listener: listener, lastTickTime: loop.BootTime()}
	p.slotMap = new(slot.Map)
	p.ackTimer, p.tickTimer, p.retries.timer = p.NewTimer(p.acknowledgeAll), p.NewTimer(p.tick), p.NewTimer(p.retryDelayed)
	p.ReadClock()
	p.tickTimer.Reset(p.getTickInterval())
	return p
}

// ReadClock must be called at the start of each event. It sets what Now returns.
func (p *Pool) ReadClock() { p.now, p.bootTime = p.loop.Now(), 0 }

// Now returns the time of the current event.
func (p *Pool) Now() time.Duration { return p.now }

func (p *Pool) getBootTime() time.Duration {
	if p.bootTime == 0 {
		p.bootTime = p.loop.BootTime()
	}
	return p.bootTime
}

// NewTimer returns a timer that reads the clock before it calls run.
func (p *Pool) NewTimer(run func()) transport.Timer {
	return p.loop.NewTimer(func() {
		p.ReadClock()
		run()
	})
}

// RunAfter runs task once, for work too rare to deserve a timer of its own.
func (p *Pool) RunAfter(delay time.Duration, task func()) transport.Timer {
	timer := p.NewTimer(task)
	timer.Reset(delay)
	return timer
}

// HasAbsentShard reports whether any link's IsAbsent is true.
func (p *Pool) HasAbsentShard() bool { return p.absentCount > 0 }

// RequestBytes counts the bytes of the commands and stored replies in all pipelines.
func (p *Pool) RequestBytes() int { return p.requestBytes }

// RequestCount counts the requests that have not been freed, apart from orphaned waits.
func (p *Pool) RequestCount() int { return p.requests.usedCount - p.requests.orphanCount }

// ArmFlush asks for a call of Flush.
func (p *Pool) ArmFlush() {
	if !p.flushing {
		p.loop.ArmFlush()
	}
}

// Flush ends a poll round. The clients come first, so that the leases of the pops
// that they write end in the same round.
func (p *Pool) Flush() {
	p.flushing, p.bootTime = true, 0 // the process may have been paused since the last event
	pending := p.listener.FlushClients()
	for i, l := range p.dirtyLinks {
		p.dirtyLinks[i] = nil
		l.flush()
	}
	p.dirtyLinks = p.dirtyLinks[:0]
	p.endFlush(pending)
}

func (p *Pool) endFlush(pending bool) {
	if p.flushing = false; pending || len(p.dirtyLinks) > 0 {
		p.loop.ArmFlush()
	}
}

func (p *Pool) acknowledgeAll() {
	for _, l := range p.links {
		l.acknowledge()
	}
}

func (p *Pool) getTickInterval() time.Duration {
	return max(min(maxTickInterval, p.config.ShardTimeout/10), time.Millisecond)
}

// tick measures absence in its own intervals, not by the clock, so that a pause
// of this process is not held against the shards.
func (p *Pool) tick() {
	interval := p.getTickInterval()
	p.tickTimer.Reset(interval)
	paused := p.getBootTime()-p.lastTickTime > link.FenceTimeout
	p.lastTickTime = p.getBootTime()
	for _, l := range p.links {
		l.tick(interval, paused)
	}
	p.expireRequests()
	p.listener.OnTick(interval)
}

// Close ends every session. It fails if that may lose a popped element.
func (p *Pool) Close() (err error) {
	p.tickTimer.Stop()
	for _, r := range p.requests.all {
		if r.state != stateFree && r.kind == link.KindRequeue && !r.Is(holdsLease) {
			err = errors.Join(err, fmt.Errorf("stopped before an element was requeued in slot %d; it may be lost", r.slot))
		}
	}
	for _, l := range slices.Clone(p.links) {
		l.retire()
	}
	return err
}
