package eventloop

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block for long, so they skip the scheduler's bookkeeping, which every reply would pay for.

// send and receive are write and read, without the file layer's checks.
func send(fd Socket, data []byte) (int, unix.Errno) { return transfer(unix.SYS_SENDTO, fd, data) }

func receive(fd Socket, buf []byte) (int, unix.Errno) { return transfer(unix.SYS_RECVFROM, fd, buf) }

func transfer(call uintptr, fd Socket, buf []byte) (int, unix.Errno) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// isReady reports whether a descriptor has one of the events now, or an error.
func isReady(fd int, events int16) bool {
	poll, now := unix.PollFd{Fd: int32(fd), Events: events}, unix.Timespec{}
	n, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return errno == 0 && n > 0
}

// rawEpollWait fills events and returns their count. It keeps its P for up to
// timeout, or until a signal, such as the runtime's request for preemption.
func rawEpollWait(epoll int, events []unix.EpollEvent, timeout time.Duration) int {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll),
		uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(timeout.Milliseconds()), 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
