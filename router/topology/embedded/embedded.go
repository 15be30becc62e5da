// Package embedded runs a one-member etcd inside this process. It opens no port:
// it is reached only through a Unix socket in its directory, which it locks.
package embedded

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"

	"sluice/router/topology"
)

func init() {
	// The default would set 128 MB aside for a few kilobytes of records.
	wal.SegmentSizeBytes = 256 << 10
}

// A Server is a running etcd.
type Server struct {
	lock *flock.Flock
	etcd *embed.Etcd
	rpc  *grpc.Server
	hook fatalHook
}

// Start returns once an etcd serves in dir, where topology.Config.Dir finds it.
func Start(dir string) (_ *Server, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Server{lock: flock.New(filepath.Join(dir, "etcd.lock"))}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another sluice: stop that one, or choose another --dir", dir)
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()

	data, guard := filepath.Join(dir, "etcd"), &spaceGuard{dir: dir}
	if !guard.ensureSpace() {
		return nil, fmt.Errorf("the disk of %s is full: etcd needs %d KiB to start", dir, minAvailableBytes>>10)
	}
	if err := s.open(data); isDamage(err) {
		return nil, &DamageError{data, err}
	} else if err != nil {
		return nil, fmt.Errorf("cannot start etcd in %s: %w", data, err)
	}
	select {
	case <-s.etcd.Server.ReadyNotify():
	case <-s.Stopped():
		return nil, fmt.Errorf("etcd in %s stopped while starting", data)
	}
	listener, err := topology.Listen(dir)
	if err != nil {
		return nil, err
	}
	s.hook.hasStarted.Store(true)
	s.rpc = v3rpc.Server(s.etcd.Server, nil, guard.intercept)
	go func() { _ = s.rpc.Serve(listener) }() // it ends with Close
	return s, nil
}

func config(data string, hook *fatalHook) *embed.Config {
	cfg := embed.NewConfig()
	cfg.Dir = data
	cfg.ListenPeerUrls, cfg.ListenClientUrls = nil, nil
	// A lone member only waits for its own election timeout.
	cfg.TickMs, cfg.ElectionMs = 20, 100
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModeRevision, "100"
	cfg.SnapshotCount, cfg.SnapshotCatchUpEntries = 500, 100
	cfg.MaxSnapFiles, cfg.MaxWalFiles = 2, 2
	// Only what ends the process is worth a line: the rest is about peers it does not have.
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "msg", NameKey: "name"})
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(encoder, os.Stderr, zap.DPanicLevel), zap.WithFatalHook(hook), zap.WithPanicHook(hook)).Named("etcd"))
	return cfg
}

// Stopped is closed when etcd has stopped, on its own or by Close.
func (s *Server) Stopped() <-chan struct{} { return s.etcd.Server.StopNotify() }

// Close stops etcd and unlocks its directory.
func (s *Server) Close() {
	if s.rpc != nil {
		s.rpc.Stop()
	}
	if s.etcd != nil {
		s.etcd.Close()
	}
	_ = s.lock.Close() // the lock ends with the process anyway
}
