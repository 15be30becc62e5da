package eventloop

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/socket"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	acceptRetryDelay = 20 * time.Millisecond // after an error such as EMFILE
	warningInterval  = 10 * time.Second

	// Keepalive detects an unreachable peer within 150 s.
	keepAliveSeconds, keepAliveProbes = 15, 9
)

// A Socket is a connection's descriptor. Accept does not wrap it, because making a
// net.Conn and moving that to a loop costs as much as several commands.
type Socket int32

// NetConn turns the socket into a connection for a goroutine. On an error it is closed.
func (s Socket) NetConn() (net.Conn, error) {
	file := os.NewFile(uintptr(s), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// Refuse sends a short text and closes the socket.
func (s Socket) Refuse(text string) {
	_, _ = send(s, []byte(text))
	_ = unix.Close(int(s))
}

// Accept passes each new connection to serve until ctx ends. It closes the
// listener, and retries while descriptors or memory are exhausted.
func Accept(ctx context.Context, listener net.Listener, log *slog.Logger, serve func(Socket)) error {
	addr, isTCP := listener.Addr().(*net.TCPAddr)
	fd, err := takeDescriptor(listener)
	if err != nil {
		return err
	}
	if isTCP && addr.IP.IsLoopback() {
		// Loopback has no congestion, and where the default is BBR it costs CPU time for every packet.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // if the host forbids it, its default stays
	}
	file := os.NewFile(uintptr(fd), "listener")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	raw, err := file.SyscallConn()
	warnings := rate.Sometimes{Interval: warningInterval}
	for err == nil {
		var accepted int
		var acceptErr error
		err = raw.Read(func(fd uintptr) bool {
			accepted, _, acceptErr = socket.Accept(int(fd))
			return !errors.Is(acceptErr, syscall.EAGAIN)
		})
		switch {
		case err != nil, errors.Is(acceptErr, syscall.ECONNABORTED):
		case acceptErr == nil:
			if isTCP { // a connection that is broken already fails its first read
				_, _ = socket.SetNoDelay(accepted, 1), socket.SetKeepAlive(accepted, true, keepAliveSeconds, keepAliveSeconds, keepAliveProbes)
			}
			serve(Socket(accepted))
		default:
			warnings.Do(func() {
				log.Warn("cannot accept connections; if out of files, raise the limit (LimitNOFILE, ulimit -n)", "error", acceptErr)
			})
			time.Sleep(acceptRetryDelay)
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
