package live

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"sluice/cmd/admin"
	"sluice/proxy"
	"sluice/router/slot"
)

// shardTimeout is how long the stream waits for an absent shard.
const shardTimeout = 10 * time.Minute

// An embeddedProxy serves only this process. Its sessions with the shards run each
// write exactly once across a broken link, a restart, a failover and a slot move.
type embeddedProxy struct {
	server       *proxy.Server
	stopWatching context.CancelFunc
	watcher      sync.WaitGroup
}

func startEmbeddedProxy(ctx context.Context, cluster *admin.Cluster) (*embeddedProxy, error) {
	m, err := cluster.GetServingMap(ctx)
	if err != nil {
		return nil, err
	}
	number, err := cluster.Topology.ProxyNumber(ctx)
	if err != nil {
		return nil, err
	}
	p := new(embeddedProxy)
	p.server, err = proxy.New(proxy.Config{
		Addr: &net.UnixAddr{Name: "import"}, Etcd: cluster.Topology, Number: number, ShardTimeout: shardTimeout, IsInternal: true,
		Password: cluster.Shards.Password, LinkTLS: cluster.Shards.TLS, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	p.server.SetMap(m)
	ctx, p.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	p.watcher.Go(func() {
		cluster.Topology.Watch(ctx, func(next *slot.Map) {
			if next.Epoch > m.Epoch {
				p.server.SetMap(next)
			}
		})
	})
	return p, nil
}

// connect returns a connection that is closed when ctx ends, or fails after timeout without a reply.
func (p *embeddedProxy) connect(ctx context.Context, timeout time.Duration) (*connection, error) {
	socket, err := p.server.Connect()
	if err != nil {
		return nil, err
	}
	return newConnection(closeWithContext(ctx, socket), timeout), nil
}

func (p *embeddedProxy) close() {
	_ = p.server.Drain() // it fails only if a blocking pop may be lost, and the import sends none
	p.stopWatching()
	p.watcher.Wait()
	p.server.Close()
}
