package eventloop

import (
	"time"

	"golang.org/x/sys/unix"
)

// A round is the events between two flushes. It polls up to this many more
// times before its flush, for as long as the polls find events.
const defaultExtraPolls, gatherExtraPolls = 1, 5

// ArmFlush asks for one call of Config.Flush at the end of this poll round, or
// of the next if Flush itself asks.
func (l *Loop) ArmFlush() { l.flushArmed = true }

// runRounds returns once the loop is idle or has stopped.
func (l *Loop) runRounds() (stopped bool) {
	for events := l.poller.poll(); len(events) > 0 || l.flushArmed; events = l.waitForEvents() {
		l.dispatch(events)
		extraPolls := defaultExtraPolls
		if l.Gather {
			extraPolls = gatherExtraPolls
		}
		for ; extraPolls > 0 && len(events) > 0 && l.flushArmed && !l.stopping; extraPolls-- {
			events = l.poller.poll()
			l.dispatch(events)
		}
		if l.stopping {
			return true
		}
		if l.flushArmed {
			l.flushArmed = false
			l.config.Flush()
		}
	}
	return false
}

// dispatch handles the sockets of one poll, and then the tasks.
func (l *Loop) dispatch(events []unix.EpollEvent) {
	if len(events) == 0 {
		return
	}
	l.spinner.recordBatch(len(events))
	hasTasks := false
	for _, event := range events {
		if int(event.Fd) == l.poller.wakeupFD {
			hasTasks = true
		} else if c := l.conns[event.Fd]; c != nil { // else an earlier handler has closed it
			l.eofs.invalidate()
			c.handleEvents(event.Events)
		}
	}
	if hasTasks {
		l.eofs.invalidate()
		l.tasks.runPending()
	}
}

// waitForEvents does not block while a flush is armed. Otherwise it returns no
// events only if the loop is idle.
func (l *Loop) waitForEvents() []unix.EpollEvent {
	now := time.Now()
	l.poller.yieldIfDue(now)
	if l.flushArmed {
		return l.poller.poll()
	}
	if l.spinner.shouldSpin(now) {
		if events := l.spinner.spin(now, l.poller); len(events) > 0 {
			return events
		}
	}
	events := l.poller.wait(now)
	l.spinner.recordSleep(now)
	return events
}
