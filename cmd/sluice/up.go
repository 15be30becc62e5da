package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"sluice/cmd/options"
	"sluice/cmd/service"
	"sluice/cmd/supervisor"
	"sluice/proxy"
)

const (
	maxShards   = 256
	maxReplicas = 8
)

type upFlags struct {
	proxyFlags
	shards, replicas int
	shard            options.Shard
}

func upCommand() *cli.Command {
	var u upFlags
	shards := &cli.IntFlag{Name: "shards", EnvVars: options.Env("shards"), Destination: &u.shards,
		Action: options.Between("shards", 1, maxShards), Usage: "run `N` shards, moving slots if the directory has another number",
		DefaultText: fmt.Sprintf("those it has, at first %d", supervisor.DefaultShards)}
	replicas := &cli.IntFlag{Name: "replicas", EnvVars: options.Env("replicas"), Destination: &u.replicas, Value: supervisor.KeepReplicas,
		Action: options.Between("replicas", 0, maxReplicas), Usage: "run `N` more nodes for each shard, of which one takes over if its primary fails",
		DefaultText: "those it has, at first 0"}
	return &cli.Command{
		Name:   "up",
		Usage:  "run a whole cluster on this machine",
		Flags:  slices.Concat([]cli.Flag{shards, replicas}, u.flags(), u.shard.Flags()),
		Action: u.run,
	}
}

func (u *upFlags) run(c *cli.Context) error {
	reloadSignal := service.CatchReloadSignal()
	front, port, err := u.config()
	if err != nil {
		return err
	}
	cfg := supervisor.Config{Dir: u.cluster.Dir, Shards: u.shards, Replicas: u.replicas, Port: port, Log: front.Log}
	if cfg.MaxMemory, err = u.shard.ParseMaxMemory(); err != nil {
		return err
	}
	if cfg.ProxyArgs, cfg.ShardArgs, err = u.childArgs(c, &front); err != nil {
		return err
	}
	release, err := cfg.Port.Reserve()
	if err != nil {
		return err
	}
	defer release()
	if cfg.Admin, err = u.connect(&front); err != nil {
		return err
	}
	defer cfg.Admin.Topology.Close()
	if cfg.Shared, err = supervisor.NewSharedState(front.Password); err != nil {
		return err
	}
	reloadSignal.Handle(func() error {
		if err := u.listSecrets().Reload(); err != nil {
			return err
		}
		return cfg.Shared.ReloadChildren()
	}, cfg.Log)
	cfg.Serving = func(addr *net.TCPAddr, shards, replicas int) {
		// The watchdog checks no child: a restart of all would not help one that keeps failing.
		service.Report(c.Context, u.banner(addr, shards, replicas, &front), context.Cause, cfg.Log)
	}
	if u.cluster.Embedded() {
		controlArgs := append([]string{"control", "--" + replaceDamagedFlag}, options.Forward(c, "dir", "log-level", "log-format")...)
		return supervisor.RunWithEtcd(c.Context, cfg, controlArgs)
	}
	if err := os.MkdirAll(u.cluster.Dir, 0o700); err != nil {
		return err
	}
	return supervisor.Run(c.Context, cfg)
}

// childArgs passes the flags on. The supervisor adds addresses, directories, memory and the password.
func (u *upFlags) childArgs(c *cli.Context, front *proxy.Config) (proxyArgs, shardArgs []string, err error) {
	shared := options.Forward(c, "dir", "etcd", "etcd-prefix", "etcd-ca", "etcd-cert", "etcd-key", "shard-ca", "log-level", "log-format")
	certificate := options.Forward(c, "tls-cert", "tls-key")
	proxyArgs = slices.Concat(shared, certificate, []string{"--shard-metrics"},
		options.Forward(c, "loops", "max-clients", "shard-timeout", "metrics", "pprof", "queue-metrics"))
	shardArgs = slices.Concat(shared, options.Forward(c, "durability", "script-timeout", "script-write-timeout", "max-waiters", "max-waiters-per-key",
		"failover-timeout"))
	if u.monitoring.Pprof {
		shardArgs = append(shardArgs, "--metrics=127.0.0.1:0", "--pprof")
	}
	if front.LinkTLS != nil {
		if front.TLS == nil {
			return nil, nil, errors.New("--shard-ca makes the shards speak TLS, for which they need --tls-cert and --tls-key")
		}
		shardArgs = append(shardArgs, certificate...)
	}
	return proxyArgs, shardArgs, nil
}

func (u *upFlags) banner(addr *net.TCPAddr, shards, replicas int, front *proxy.Config) string {
	try := "redis-cli"
	if !addr.IP.IsUnspecified() && !addr.IP.Equal(net.IPv4(127, 0, 0, 1)) {
		try += " -h " + addr.IP.String()
	}
	if addr.Port != defaultPort {
		try += fmt.Sprintf(" -p %d", addr.Port)
	}
	if front.TLS != nil {
		try += " --tls --cacert CA.pem"
	}
	if front.Password != nil {
		try += " --askpass"
	}
	size := english.Plural(shards, "shard", "")
	if replicas > 0 {
		size += " with " + english.Plural(replicas, "replica", "") + " each"
	}
	return fmt.Sprintf("Sluice is listening on %s (%s, durability %s, directory %s).\nTry `%s BLPOP jobs 0`, and in another terminal `%[5]s LPUSH jobs hello`.",
		addr, size, u.shard.Durability, u.cluster.Dir, try)
}
