package stream

import (
	"time"

	"sluice/wire/transport"
)

// An ActiveClock measures the time in which its owner runs. A gap between two
// calls of Advance counts for at most two tick intervals, so that a paused process
// or a long script does not time out a peer whose messages are waiting to be read.
type ActiveClock struct {
	loop         transport.Loop
	tickInterval time.Duration
	ticker       transport.Timer
	lastAdvance  time.Duration // on the loop's clock
	now          time.Duration
}

// NewActiveClock returns a stopped clock that reads 0.
func NewActiveClock(loop transport.Loop, tickInterval time.Duration) *ActiveClock {
	return &ActiveClock{loop: loop, tickInterval: tickInterval, ticker: loop.NewTimer(loop.ArmFlush)}
}

// Advance updates the clock, and has the flush armed within one tick interval.
func (c *ActiveClock) Advance() {
	now := c.loop.Now()
	c.now += min(now-c.lastAdvance, 2*c.tickInterval)
	c.lastAdvance = now
	if !c.ticker.Armed() {
		c.ticker.Reset(c.tickInterval)
	}
}

// Now returns the time as of the last Advance.
func (c *ActiveClock) Now() time.Duration { return c.now }

// Stop cancels the pending tick.
func (c *ActiveClock) Stop() { c.ticker.Stop() }
