package proxy

import (
	"net"
	"os"
	"syscall"

	"sluice/wire/eventloop"
)

// Connect returns a client's connection from within this process, for a proxy without
// TLS that listens nowhere. Drain must follow in place of Run.
func (s *Server) Connect() (net.Conn, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	s.admitClient(eventloop.Socket(pair[0]))
	return eventloop.Socket(pair[1]).NetConn()
}
