package proxy

import (
	"context"
	"net"
	"syscall"
	"time"

	"sluice/wire/eventloop"
)

const (
	tooManyClientsReply = "-ERR max number of clients reached\r\n"
	// rejectionTimeout bounds the TLS handshake of a client that holds a descriptor only to be rejected.
	rejectionTimeout = time.Second
)

// acceptClients deals new connections out to the workers until ctx ends.
func (s *Server) acceptClients(ctx context.Context, listener net.Listener) error {
	var pacer collectorPacer
	return eventloop.Accept(ctx, listener, s.config.Log, func(socket eventloop.Socket) {
		pacer.adjust(s.clientCount.Load())
		switch limit, reserved := s.isReservedDescriptor(socket); {
		case reserved:
			s.noteRejection("rejecting clients: out of file descriptors; raise the limit (LimitNOFILE, ulimit -n)", "limit", limit)
			socket.Refuse(tooManyClientsReply) // a TLS handshake would hold the descriptor
		case s.clientCount.Load() >= int64(s.config.MaxClients):
			s.noteRejection("rejecting clients; raise --max-clients or add a proxy", "limit", s.config.MaxClients)
			s.rejectClient(ctx, socket)
		default:
			s.admitClient(socket)
		}
	})
}

// isReservedDescriptor keeps the highest descriptors for links, etcd and rejections.
// The kernel gives out the lowest free one, so a socket's number says how many are in use.
func (s *Server) isReservedDescriptor(socket eventloop.Socket) (limit uint64, reserved bool) {
	const otherDescriptorCount = 16
	var limits syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limits) != nil {
		return 0, false
	}
	// A link has two descriptors while it connects.
	reservedCount := otherDescriptorCount + 2*uint64(s.shardCount.Load())*uint64(len(s.workers))
	return limits.Cur, uint64(socket) >= limits.Cur-min(reservedCount, limits.Cur/2)
}

// admitClient takes the workers in turn. An id stays below 2^53, which JavaScript and Lua hold exactly.
func (s *Server) admitClient(socket eventloop.Socket) {
	const serialBits, numberBits = 36, 17
	s.clientCount.Add(1)
	serial := s.acceptedCount.Add(1)
	w := s.workers[serial%uint64(len(s.workers))]
	handler := w.NewClient(s.config.Number%(1<<numberBits)<<serialBits | serial%(1<<serialBits))
	w.loop.ServeTLS(socket, s.config.TLS, handler, func(err error) {
		if s.clientCount.Add(-1); !isPortCheck(err) {
			s.noteRejection("a client failed the TLS handshake; it must connect with TLS (rediss://)", "error", err)
		}
	})
}

func (s *Server) rejectClient(ctx context.Context, socket eventloop.Socket) {
	if s.config.TLS == nil {
		socket.Refuse(tooManyClientsReply)
		return
	}
	conn, err := socket.NetConn()
	if err != nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, rejectionTimeout)
		defer cancel()
		secure := eventloop.TLSServer(conn, s.config.TLS)
		if secure.HandshakeContext(ctx) == nil {
			_, _ = secure.Write([]byte(tooManyClientsReply))
		}
		_ = secure.Close()
	}()
}

func (s *Server) noteRejection(message string, details ...any) {
	s.rejectedCount.Add(1)
	s.rejectionLog.Do(func() { s.config.Log.Warn(message, details...) })
}
