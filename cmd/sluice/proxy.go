package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/metrics"
	"sluice/cmd/options"
	"sluice/cmd/service"
	"sluice/cmd/supervisor"
	"sluice/proxy"
)

const (
	defaultPort        = 6379
	defaultMetricsPort = 9400
)

// proxyFlags holds what `sluice proxy` and `sluice up` have in common.
type proxyFlags struct {
	listen      string
	cluster     options.Cluster
	limits      options.Proxy
	access      options.Access
	certificate options.Certificate
	logging     options.Logging
	monitoring  options.Monitoring
}

func (p *proxyFlags) flags() []cli.Flag {
	listen := &cli.StringFlag{Name: "listen", EnvVars: options.Env("listen"), Destination: &p.listen,
		Value: fmt.Sprintf("127.0.0.1:%d", defaultPort), Usage: "`ADDR` for clients; any but loopback needs a password"}
	return slices.Concat([]cli.Flag{listen}, p.cluster.Flags(), p.limits.Flags(), p.access.Flags(), p.certificate.Flags("sluice"),
		p.logging.Flags(), p.monitoring.Flags("sluice"))
}

// config checks the flags, and reads the files that they name.
func (p *proxyFlags) config() (cfg proxy.Config, port service.Port, err error) {
	cfg = proxy.Config{Loops: p.limits.Loops, MaxClients: p.limits.MaxClients, ShardTimeout: p.limits.ShardTimeout, Version: version}
	if cfg.Log, err = p.logging.Logger(); err != nil {
		return cfg, port, err
	}
	if cfg.TLS, err = p.certificate.Load(); err != nil {
		return cfg, port, err
	}
	credentials, err := p.access.Load()
	if err != nil {
		return cfg, port, err
	}
	cfg.Password, cfg.LinkTLS = credentials.Password, credentials.ShardTLS
	port, err = service.FindPort(p.listen, defaultPort, cfg.Password)
	return cfg, port, err
}

func (p *proxyFlags) connect(cfg *proxy.Config) (*admin.Cluster, error) {
	etcd, err := p.cluster.Connect(cfg.Log)
	return &admin.Cluster{Topology: etcd, Shards: admin.Shards{Password: cfg.Password, TLS: cfg.LinkTLS}, Out: os.Stdout, Log: cfg.Log}, err
}

func proxyCommand() *cli.Command {
	var p proxyFlags
	return &cli.Command{
		Name:  "proxy",
		Usage: "run one more proxy",
		Flags: append(p.flags(), &cli.BoolFlag{Name: "shard-metrics", EnvVars: options.Env("shard-metrics"),
			Category: options.ObserveCategory, Usage: "include every shard's metrics"}),
		Action: func(c *cli.Context) error {
			return service.Outcome(c.Context, p.runProxy(c.Context, c.Bool("shard-metrics")))
		},
	}
}

func (p *proxyFlags) listSecrets() options.Secrets {
	return options.Secrets{&p.access, &p.certificate, &p.cluster}
}

func (p *proxyFlags) runProxy(ctx context.Context, shardMetrics bool) error {
	reloadSignal := service.CatchReloadSignal()
	cfg, port, err := p.config()
	if err != nil {
		return err
	}
	cluster, err := p.connect(&cfg)
	if err != nil {
		return err
	}
	defer cluster.Topology.Close()
	reloadSignal.Handle(p.listSecrets().Reload, cfg.Log)
	release, err := port.Reserve()
	if err != nil {
		return err
	}
	defer release()
	cfg.Addr = port.Addr()
	server := &proxyService{config: cfg, port: port, etcd: cluster.Topology, ready: make(chan struct{})}
	collectors := []prometheus.Collector{
		metrics.Proxy(server.GetStats), metrics.Etcd(cluster.Topology), metrics.Certificates(p.listSecrets().GetExpiries),
		metrics.Restarts(supervisor.ReadRestartCounts), metrics.AllQueues(cluster, p.monitoring.QueuePatterns, server.slotMap.Load),
	}
	if shardMetrics {
		collectors = append(collectors, metrics.AllShards(cluster, server.slotMap.Load))
	}
	err = metrics.Serve(ctx, metrics.Config{
		Monitoring: p.monitoring, DefaultPort: defaultMetricsPort, Version: version, Server: server, CheckServing: server.CheckServing,
		Collectors: collectors, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	go cluster.Topology.WarnIfDown(ctx)
	return service.Run(ctx, server, fmt.Sprintf("The proxy is listening on %s.", cfg.Addr), cfg.Log)
}
