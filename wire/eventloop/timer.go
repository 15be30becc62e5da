package eventloop

import (
	"time"

	"sluice/wire/transport"
)

// A Timer runs a function on the loop, never early. Setting it allocates nothing.
type Timer struct {
	run      func()
	timer    *time.Timer
	deadline time.Time // zero unless armed
	expiry   time.Time // of the runtime's timer; zero if that is not set
}

// NewTimer returns a timer that is not armed. It may be called from any goroutine.
func (l *Loop) NewTimer(run func()) transport.Timer {
	t := &Timer{run: run}
	onExpiry := t.onExpiry
	t.timer = time.AfterFunc(time.Hour, func() { l.Post(onExpiry) })
	t.timer.Stop()
	return t
}

// Reset arms the timer to run once after delay, in place of any earlier setting.
func (t *Timer) Reset(delay time.Duration) {
	t.deadline = time.Now().Add(delay)
	// Moving the runtime's timer can wake a thread, so it is left to expire early.
	if t.expiry.IsZero() || t.deadline.Before(t.expiry) {
		t.expiry = t.deadline
		t.timer.Reset(delay)
	}
}

// Stop disarms the timer.
func (t *Timer) Stop() { t.deadline = time.Time{} }

// Armed reports whether the timer is set to run.
func (t *Timer) Armed() bool { return !t.deadline.IsZero() }

func (t *Timer) onExpiry() {
	t.expiry = time.Time{}
	if !t.Armed() {
		return
	}
	if remaining := time.Until(t.deadline); remaining > 0 {
		t.Reset(remaining)
		return
	}
	t.Stop()
	t.run()
}
