package eventloop

import (
	"time"

	"golang.org/x/sys/unix"
)

// clockOrigin is shared, so that the loops of one process agree on Now.
var clockOrigin = time.Now().Add(-time.Nanosecond)

// Now returns monotonic time, above 0. Like BootTime and WallTime, it may be called from any goroutine.
func (*Loop) Now() time.Duration { return time.Since(clockOrigin) }

// BootTime reads CLOCK_BOOTTIME, which also advances while the machine is suspended.
func (*Loop) BootTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel that Go supports has this clock
	return time.Duration(now.Nano())
}

// WallTime returns the time of day, without a monotonic reading.
func (*Loop) WallTime() time.Time { return time.Now().Round(0) }
