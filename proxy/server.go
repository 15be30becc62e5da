// Package proxy serves Redis clients, and sends each command to the shard that
// owns its slot. This package is only the wiring: the listener, and one event loop
// for each client.Worker.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"sluice/proxy/client"
	"sluice/proxy/info"
	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/wire/auth"
	"sluice/wire/eventloop"
)

// Config describes a proxy. Only Addr and Etcd are required.
type Config struct {
	Addr         net.Addr // of the listener that Run will get
	Etcd         *topology.Client
	Number       uint64 // unique in the cluster; it makes client ids unique too
	Loops        int
	MaxClients   int
	Password     *auth.Password     // of clients and shards alike
	TLS          *tls.Config        // for clients
	LinkTLS      func() *tls.Config // for shards
	ShardTimeout time.Duration
	Version      string
	Log          *slog.Logger
	IsInternal   bool // it has only the clients of Connect, which need no login and have no ACL rules
}

// Stats describes one proxy.
type Stats = info.Stats

const (
	defaultMaxClients   = 100_000
	defaultShardTimeout = 10 * time.Second

	warningInterval = 10 * time.Second
	minRequestBytes = 8 << 20 // of each worker, however many there are
)

// A Server is one proxy. Its methods may be called from any goroutine.
type Server struct {
	config  Config
	workers []*worker

	ready        chan struct{}
	unreadyCount atomic.Int64 // of the workers that have not yet reached every slot

	shardCount    atomic.Int64
	clientCount   atomic.Int64
	acceptedCount atomic.Uint64
	rejectedCount atomic.Int64
	rejectionLog  rate.Sometimes
}

// A worker is a client.Worker with its loop.
type worker struct {
	*client.Worker
	loop *eventloop.Loop
}

// New starts a proxy's event loops. It serves nobody until Run.
func New(config Config) (*Server, error) {
	if config.Addr == nil {
		return nil, errors.New("a proxy needs an address")
	}
	config.Loops = max(config.Loops, 1)
	config.MaxClients = cmp.Or(config.MaxClients, defaultMaxClients)
	config.ShardTimeout = cmp.Or(config.ShardTimeout, defaultShardTimeout)
	config.Log = cmp.Or(config.Log, slog.Default())

	s := &Server{config: config, ready: make(chan struct{})}
	s.rejectionLog.Interval = warningInterval
	s.unreadyCount.Store(int64(config.Loops))
	description := describeServer(&config)
	for range config.Loops {
		if err := s.addWorker(description); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

func describeServer(config *Config) info.Server {
	var runID [20]byte
	rand.Read(runID[:])
	host, port, err := net.SplitHostPort(config.Addr.String())
	if err != nil {
		host, port = "", "0" // a Unix socket
	}
	executable, _ := os.Executable() // empty if it is unknown
	return info.Server{
		Version: config.Version, RunID: hex.EncodeToString(runID[:]), Host: host, Port: port, PID: os.Getpid(),
		MaxClients: config.MaxClients, GetCPUTime: getCPUTime, Executable: executable, IsSupervised: os.Getenv("NOTIFY_SOCKET") != "",
	}
}

func getCPUTime() (user, system time.Duration) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a bad argument
	return time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())
}

func (s *Server) addWorker(description info.Server) (err error) {
	w := new(worker)
	if w.loop, err = eventloop.New(eventloop.Config{Flush: func() { w.Flush() }, DialTLS: s.config.LinkTLS}); err != nil {
		return err
	}
	store := &topology.LoopStore{Client: s.config.Etcd, Context: context.Background(), Post: w.loop.Post}
	process := client.Process{
		Server: description, ClientTLS: s.config.TLS != nil, UpdateMap: store.Update,
		OnReady: func() {
			if s.unreadyCount.Add(-1) == 0 {
				close(s.ready)
			}
		},
		OnClientClosed: func() { s.clientCount.Add(-1) },
		QuerySiblings:  func(query []byte, done func([][]byte)) { s.querySiblings(w, query, done) },
	}
	if len(s.workers) == 0 {
		process.GetRejectedCount, process.ResetRejectedCount = s.rejectedCount.Load, func() { s.rejectedCount.Store(0) }
	}
	s.workers = append(s.workers, w)
	return w.loop.Call(context.Background(), func() {
		w.Worker = client.NewWorker(client.Config{
			ShardTimeout: s.config.ShardTimeout, Policy: acl.Policy{Password: s.config.Password, IsInternal: s.config.IsInternal}, Log: s.config.Log,
			Seed: mathrand.Uint64(), NewNonce: rand.Text, Process: process,
			MaxRequestBytes: max(client.DefaultMaxRequestBytes/s.config.Loops, minRequestBytes),
		}, w.loop)
		w.loop.AllowSpinning(w.AwaitsShards)
	})
}

// querySiblings runs on the sender's loop, and so does done.
func (s *Server) querySiblings(sender *worker, query []byte, done func([][]byte)) {
	var answers [][]byte
	collect := func(answer []byte) {
		sender.loop.Post(func() {
			if answers = append(answers, answer); len(answers) == len(s.workers) {
				done(answers)
			}
		})
	}
	for _, w := range s.workers {
		if w == sender {
			collect(nil)
		} else {
			w.loop.Post(func() { w.AnswerQuery(query, collect) })
		}
	}
}

// SetMap routes by m from now on.
func (s *Server) SetMap(m *slot.Map) {
	s.shardCount.Store(int64(len(m.Shards)))
	syncs := slices.ContainsFunc(m.Shards, func(shard slot.Shard) bool { return shard.Durability == "always" })
	for _, w := range s.workers {
		w.loop.Post(func() {
			w.loop.Gather = syncs
			w.SetMap(m)
		})
	}
}

// Ready is closed once every slot's shard has been reached.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Ping makes a round trip through every event loop.
func (s *Server) Ping(ctx context.Context) error { return s.callWorkers(ctx, func(*worker) {}) }

// Stats returns the proxy's figures.
func (s *Server) Stats(ctx context.Context) (Stats, error) {
	total := Stats{Rejected: s.rejectedCount.Load()}
	if err := s.callWorkers(ctx, func(w *worker) { w.AddStats(&total) }); err != nil {
		return Stats{}, err
	}
	return total, nil
}

// callWorkers runs task on one loop after another.
func (s *Server) callWorkers(ctx context.Context, task func(*worker)) error {
	for _, w := range s.workers {
		if err := w.loop.Call(ctx, func() { task(w) }); err != nil {
			return err
		}
	}
	return nil
}

// Run serves clients until ctx ends. Then it closes the listener, finishes what
// is in flight, and requeues the popped elements that it cannot deliver.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	return errors.Join(s.acceptClients(ctx, listener), s.Drain())
}

// Drain finishes what is in flight, and ends the sessions with the shards.
func (s *Server) Drain() (err error) {
	outcomes := make(chan error, len(s.workers))
	for _, w := range s.workers {
		w.loop.Post(func() { w.Drain(func(err error) { outcomes <- err }) })
	}
	for range s.workers {
		err = errors.Join(err, <-outcomes)
	}
	return err
}

// Close stops the event loops.
func (s *Server) Close() {
	for _, w := range s.workers {
		w.loop.Stop()
	}
}
