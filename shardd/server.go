// Package shardd runs one shard. It gives a node what that lacks: sockets, a
// clock, the journal and etcd. The node belongs to the event loop.
package shardd

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/shardd/journal"
	"sluice/shardd/node"
	"sluice/wire/auth"
	"sluice/wire/eventloop"
	"sluice/wire/link"
	"sluice/wire/transport"
)

// stopTimeout bounds the wait for the last replies. If it passes, the proxies resend.
const stopTimeout = time.Second

// Config is what a Server needs.
type Config struct {
	ID         string // of the node
	ShardID    string // by default ID
	Advertise  string // where others reach the listener; by default its own address
	Dir        string
	Durability string
	Listener   net.Listener
	Topology   *topology.Client
	node.Limits
	FailoverTimeout time.Duration

	Password *auth.Password
	TLS      *tls.Config        // for the listener
	PeerTLS  func() *tls.Config // for connections to other shards

	Version string
	Log     *slog.Logger
}

// A Server is one shard.
type Server struct {
	config    Config
	listeners []net.Listener // the port, and any socket for proxies on this machine
	mode      journal.Mode
	loop      *eventloop.Loop
	store     topology.LoopStore
	pacer     collectorPacer // for Run's goroutine

	disk    *disk // opened, for Run to load
	ready   chan struct{}
	reloads chan *slot.Map
	fail    context.CancelCauseFunc
	tasks   sync.WaitGroup

	// Owned by the loop.
	node     *node.Node // nil until the first has loaded
	watched  *slot.Map
	presence topology.Presence
	// These act only when they are first called.
	announce, follow, reportReady, warnOfMissingMap func()
}

// New opens the data directory.
func New(config Config) (*Server, error) {
	mode, err := journal.ParseMode(config.Durability)
	if err != nil {
		return nil, err
	}
	config.ShardID = cmp.Or(config.ShardID, config.ID)
	config.Advertise = cmp.Or(config.Advertise, config.Listener.Addr().String())
	s := &Server{config: config, mode: mode, ready: make(chan struct{}), reloads: make(chan *slot.Map, 1)}
	if s.disk, err = s.openDisk(); err != nil {
		return nil, err
	}
	if s.listeners, err = openListeners(&config); err == nil {
		s.loop, err = eventloop.New(eventloop.Config{Flush: s.flush, DialTLS: config.PeerTLS})
	}
	if err != nil {
		return nil, errors.Join(err, s.disk.close())
	}
	return s, nil
}

// openListeners adds an abstract Unix socket to a plain loopback port. The same
// processes can reach it, and a message through it costs less. Its name is
// random, so that no other user can bind it first.
func openListeners(config *Config) ([]net.Listener, error) {
	port, ok := config.Listener.Addr().(*net.TCPAddr)
	if !ok || !port.IP.IsLoopback() || config.Advertise != port.String() || config.TLS != nil {
		return []net.Listener{config.Listener}, nil
	}
	socket, err := net.Listen("unix", "@sluice/"+config.Advertise+"/"+rand.Text())
	return []net.Listener{config.Listener, socket}, err
}

func (s *Server) flush() {
	if s.node != nil {
		s.node.Flush()
	}
}

// Ready is closed once the node has loaded its data, and has joined its shard or serves it.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Run serves until ctx ends, or the node fails.
func (s *Server) Run(ctx context.Context) error {
	running, fail := context.WithCancelCause(ctx)
	s.fail, s.store.Client, s.store.Context, s.store.Post = fail, s.config.Topology, running, s.loop.Post
	s.prepareMembership(running)
	if err := s.startNode(running, nil); err != nil {
		fail(err)
	} else {
		s.acceptConnections(running)
		s.maintain(running)
	}
	s.stopNode()
	s.loop.Stop()
	s.tasks.Wait()
	s.store.Wait()
	for _, l := range s.listeners {
		_ = l.Close() // Accept has, if it ran
	}
	err := context.Cause(running)
	if errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	return cmp.Or(err, s.disk.close())
}

func (s *Server) acceptConnections(ctx context.Context) {
	logFailure := func(err error) { s.config.Log.Debug("cannot accept a connection", "err", err) } // health checks fail the TLS handshake too
	for _, l := range s.listeners {
		s.tasks.Go(func() {
			serve := func(socket eventloop.Socket) {
				s.loop.ServeTLS(socket, s.config.TLS, &connection{server: s}, logFailure)
			}
			if err := eventloop.Accept(ctx, l, s.config.Log, serve); err != nil {
				s.fail(err)
			}
		})
	}
}

// A connection gets its handler from the node that runs when it opens.
type connection struct {
	transport.Handler
	server *Server
}

func (c *connection) OnOpen(conn transport.Conn) {
	if c.server.node == nil { // it is being reloaded, and the peer dials again
		c.Handler = refused{}
		conn.Close()
		return
	}
	c.Handler = c.server.node.Accept()
	c.Handler.OnOpen(conn)
}

// refused is the handler of a connection that was closed as it opened.
type refused struct{ transport.Handler }

func (refused) OnClose(error) {}

// maintain paces the collector, and replaces the node when that asks for it, until ctx ends.
func (s *Server) maintain(ctx context.Context) {
	for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			var size int64
			s.call(func() {
				if size = s.node.Size(); s.mode == journal.Always {
					s.node.RecordLatency("aof-fsync-always", s.disk.TakeLongestSync())
				}
			})
			s.pacer.adjust(size)
		case current := <-s.reloads:
			if err := s.reloadNode(ctx, current); err != nil {
				s.fail(err)
			}
		}
	}
}

// call runs f on the loop and waits for it. It is for Run's goroutine, which stops the loop last.
func (s *Server) call(f func()) { _ = s.loop.Call(context.Background(), f) }

// Ping makes a round trip through the event loop, which a script does not hold up.
func (s *Server) Ping(ctx context.Context) error { return s.loop.Call(ctx, func() {}) }

// Stats returns the shard's counters.
func (s *Server) Stats(ctx context.Context) (link.ShardStats, error) {
	stats := make(chan link.ShardStats, 1)
	err := s.loop.Call(ctx, func() {
		if s.node != nil && s.node.Joined() {
			stats <- s.node.Stats()
		}
	})
	if err != nil {
		return link.ShardStats{}, err
	}
	if len(stats) == 0 {
		return link.ShardStats{}, errors.New("the shard is still loading")
	}
	return <-stats, nil
}

// ReadQueuePage answers a query for queues. Only a primary has any, so that none is counted twice.
func (s *Server) ReadQueuePage(ctx context.Context, query *link.QueueQuery) (link.QueuePage, error) {
	pages, ownQuery := make(chan link.QueuePage, 1), *query // the call may outlast ctx
	err := s.loop.Call(ctx, func() {
		var page link.QueuePage
		if s.node != nil {
			page = s.node.ReadQueuePage(&ownQuery)
		}
		pages <- page
	})
	if err != nil {
		return link.QueuePage{}, err
	}
	return <-pages, nil
}
