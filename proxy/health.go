package proxy

import (
	"context"
	"errors"
	"io"
	"syscall"
)

var errNoShardReachable = errors.New("no shard is reachable: the proxy's log says why")

// CheckServing returns an error unless every worker reaches the owner of some slot.
func (s *Server) CheckServing(ctx context.Context) error {
	isServing := true
	if err := s.callWorkers(ctx, func(w *worker) { isServing = isServing && w.ReachesAnySlot() }); err != nil {
		return err
	}
	if !isServing {
		return errNoShardReachable
	}
	return nil
}

// isPortCheck reports whether a TLS handshake failed only because the peer closed the
// connection, as a load balancer's TCP check does. A client that objects sends an alert.
func isPortCheck(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
