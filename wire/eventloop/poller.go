package eventloop

import (
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	gneterrors "github.com/panjf2000/gnet/v2/pkg/errors"
	"github.com/panjf2000/gnet/v2/pkg/netpoll"
	"golang.org/x/sys/unix"
)

const (
	// The runtime preempts a goroutine that has not yielded for 10 ms, and then
	// checks on it every 20 µs for a while, which costs more than yielding.
	yieldInterval = 8 * time.Millisecond

	// idleTimeout is how long a loop waits for events before it counts as idle.
	// Meanwhile it keeps its P, which the runtime would otherwise hand to a second
	// thread, only for the loop to need it back.
	idleTimeout = 4 * time.Millisecond
)

var runningLoopCount atomic.Int32 // in this process

// A poller reports ready descriptors in batches.
//
// gnet's poller neither marks the end of a batch nor polls with a timeout, and it
// yields to the scheduler before every sleep, which wakes a second thread. So the
// sockets are in an epoll set of our own, which is the one descriptor registered
// with gnet's. A busy loop polls that set directly; an idle one sleeps in gnet's.
type poller struct {
	outer    *netpoll.Poller
	socketFD int // the epoll set of the sockets and wakeupFD
	eofFD    int // the epoll set of the eofDetector
	wakeupFD int // an eventfd; edge-triggered, so it is never read
	wakeup   *os.File

	events    [128]unix.EpollEvent
	lastYield time.Time
	canHoldP  bool // the loops leave a P for other goroutines
}

func openPoller() (*poller, error) {
	outer, err := netpoll.OpenPoller()
	if err != nil {
		return nil, err
	}
	p := &poller{outer: outer}
	var errs [3]error
	p.socketFD, errs[0] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	p.eofFD, errs[1] = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	// In blocking mode, or else os.NewFile would register it with the runtime's poller.
	p.wakeupFD, errs[2] = unix.Eventfd(0, unix.EFD_CLOEXEC)
	p.wakeup = os.NewFile(uintptr(p.wakeupFD), "eventfd")
	if err = errors.Join(errs[:]...); err == nil {
		err = errors.Join(
			p.setInterest(p.wakeupFD, 0, unix.EPOLLIN|unix.EPOLLET),
			outer.AddRead(&netpoll.PollAttachment{FD: p.socketFD}, false),
		)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) close() {
	_, _, _, _ = p.outer.Close(), p.wakeup.Close(), unix.Close(p.socketFD), unix.Close(p.eofFD)
}

// run calls onReady whenever an idle loop has events, until onReady reports that the loop has stopped.
func (p *poller) run(onReady func() (stopped bool)) {
	runningLoopCount.Add(1)
	defer runningLoopCount.Add(-1)
	err := p.outer.Polling(func(int, netpoll.IOEvent, netpoll.IOFlags) error {
		if onReady() {
			return gneterrors.ErrEngineShutdown
		}
		return nil
	})
	if !errors.Is(err, gneterrors.ErrEngineShutdown) {
		panic(err)
	}
}

var eventfdIncrement = []byte{1, 0, 0, 0, 0, 0, 0, 0}

// wake makes a poll report wakeupFD. It may be called from any goroutine, even after close.
func (p *poller) wake() { _, _ = p.wakeup.Write(eventfdIncrement) }

// setInterest changes the events that are reported for fd. 0 means that fd is not registered.
func (p *poller) setInterest(fd int, previous, next uint32) error {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case previous == next:
		return nil
	case previous == 0:
		operation = unix.EPOLL_CTL_ADD
	case next == 0:
		operation = unix.EPOLL_CTL_DEL
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.socketFD, operation, fd, &unix.EpollEvent{Fd: int32(fd), Events: next}))
}

// poll returns the events that are ready now. They are valid until the next poll or wait.
func (p *poller) poll() []unix.EpollEvent { return p.events[:rawEpollWait(p.socketFD, p.events[:], 0)] }

// wait is poll, but blocks until there are events or idleTimeout has passed since start.
func (p *poller) wait(start time.Time) []unix.EpollEvent {
	for {
		var n int
		if p.canHoldP {
			n = rawEpollWait(p.socketFD, p.events[:], idleTimeout)
		} else {
			n, _ = unix.EpollWait(p.socketFD, p.events[:], int(idleTimeout.Milliseconds()))
		}
		if n > 0 || time.Since(start) >= idleTimeout { // else a signal has interrupted it
			return p.events[:max(n, 0)]
		}
	}
}

func (p *poller) yieldIfDue(now time.Time) {
	if now.Sub(p.lastYield) > yieldInterval {
		runtime.Gosched()
		p.lastYield, p.canHoldP = now, int(runningLoopCount.Load()) < runtime.GOMAXPROCS(0)
	}
}
