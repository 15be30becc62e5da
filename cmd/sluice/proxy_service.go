package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"sluice/cmd/service"
	"sluice/proxy"
	"sluice/router/slot"
	"sluice/router/topology"
)

const (
	// startWarningDelay is how long a proxy that cannot serve yet logs nothing.
	startWarningDelay = 10 * time.Second
	// allShardsTimeout bounds the wait for the other shards, once one has been reached.
	allShardsTimeout  = 2 * time.Second
	startPollInterval = 50 * time.Millisecond

	notServingReply = "-LOADING this proxy has not reached a shard yet; its log says why\r\n"
)

var (
	errNoEtcd  = errors.New("waiting for etcd")
	errNoSlots = errors.New("waiting for the slots: start the shards, and for a new cluster run `sluice init`")
)

// A proxyService is a proxy from before it has reached etcd, so that health checks
// are answered throughout. It listens only once it can serve some slots.
type proxyService struct {
	config proxy.Config
	port   service.Port
	etcd   *topology.Client

	server  atomic.Pointer[proxy.Server] // nil until etcd has answered
	slotMap atomic.Pointer[slot.Map]     // the last one watched, or nil
	ready   chan struct{}
}

// Run implements service.Server.
func (s *proxyService) Run(ctx context.Context) (err error) {
	stopRefusing := s.port.RefuseAfter(s.config.ShardTimeout, notServingReply)
	defer stopRefusing()
	if s.config.Number, err = s.etcd.ProxyNumber(ctx); err != nil {
		return err
	}
	s.config.Etcd = s.etcd
	server, err := proxy.New(s.config)
	if err != nil {
		return err
	}
	defer server.Close()
	s.server.Store(server)

	// These outlive ctx, because what the proxy requeues as it stops must find the right shard.
	membership, leave := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer leave()
	tasks.Go(func() {
		s.etcd.Watch(membership, func(m *slot.Map) {
			s.slotMap.Store(m)
			server.SetMap(m)
		})
	})
	if err := s.waitForShards(ctx, server); err != nil {
		return err
	}
	stopRefusing()
	listener, err := s.port.Open()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // without it, proxies with one wildcard address show as one
	addr := listener.Addr().String()
	presence := topology.Presence{Role: topology.RoleProxy, ID: host + "/" + addr, Addr: addr, PID: os.Getpid(), Number: s.config.Number, TLS: s.config.TLS != nil}
	tasks.Go(func() { s.etcd.Announce(membership, presence) })
	close(s.ready)
	return server.Run(ctx, listener)
}

// waitForShards returns once every slot is reachable, or some have been for allShardsTimeout.
func (s *proxyService) waitForShards(ctx context.Context, server *proxy.Server) error {
	warning, polls := time.After(startWarningDelay), time.Tick(startPollInterval)
	for failureTime := time.Now(); time.Since(failureTime) < allShardsTimeout; {
		select {
		case <-server.Ready():
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-warning:
			if err := s.CheckServing(ctx); err != nil {
				s.config.Log.Warn("the proxy takes clients once it reaches a shard", "cause", err)
			}
		case <-polls:
			if s.CheckServing(ctx) != nil {
				failureTime = time.Now()
			}
		}
	}
	return nil
}

// Ready implements service.Server.
func (s *proxyService) Ready() <-chan struct{} { return s.ready }

// Ping implements service.Server. It is called only after Ready is closed.
func (s *proxyService) Ping(ctx context.Context) error { return s.server.Load().Ping(ctx) }

// CheckServing returns why the proxy can serve no slot, or nil if it can serve some.
func (s *proxyService) CheckServing(ctx context.Context) error {
	server, m := s.server.Load(), s.slotMap.Load()
	switch {
	case server == nil:
		return errNoEtcd
	case m == nil || !topology.Initialized(m):
		return errNoSlots
	}
	return server.CheckServing(ctx)
}

// GetStats returns the proxy's figures.
func (s *proxyService) GetStats(ctx context.Context) (proxy.Stats, error) {
	if server := s.server.Load(); server != nil {
		return server.Stats(ctx)
	}
	return proxy.Stats{}, errNoEtcd
}
