package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"sluice/cmd/options"
	"sluice/cmd/service"
	"sluice/router/topology/embedded"
)

// replaceDamagedFlag is for `sluice up`, which rebuilds a lost map.
const replaceDamagedFlag = "replace-damaged"

var errEtcdStopped = errors.New("the embedded etcd stopped by itself: check the disk, and start again")

func controlCommand() *cli.Command {
	var cluster options.Cluster
	var logging options.Logging
	return &cli.Command{
		Name:  "control",
		Usage: "run the embedded etcd alone, for shards and proxies started one by one",
		Flags: slices.Concat([]cli.Flag{cluster.DirFlag(), &cli.BoolFlag{Name: replaceDamagedFlag, Hidden: true}}, logging.Flags()),
		Action: func(c *cli.Context) error {
			signal.Ignore(syscall.SIGHUP) // it has nothing to reload
			log, err := logging.Logger()
			if err != nil {
				return err
			}
			etcd, err := cluster.Connect(log)
			if err != nil {
				return err
			}
			defer etcd.Close()
			serve := func(ctx context.Context) error {
				service.Report(ctx, fmt.Sprintf("etcd is serving in %s.", cluster.Dir), etcd.Ping, log)
				<-ctx.Done()
				return nil
			}
			if c.Bool(replaceDamagedFlag) {
				return withRepairedEtcd(c.Context, cluster.Dir, log, serve)
			}
			return withEtcd(c.Context, cluster.Dir, serve)
		},
	}
}

// withEtcd calls run while an embedded etcd serves in dir, and ends run's context if that fails.
func withEtcd(ctx context.Context, dir string, run func(context.Context) error) error {
	etcd, err := embedded.Start(dir)
	if err != nil {
		return err
	}
	defer etcd.Close()
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		<-etcd.Stopped()
		fail(errEtcdStopped)
	}()
	return cmp.Or(run(running), service.Outcome(ctx, context.Cause(running)))
}

// withRepairedEtcd is withEtcd for a caller that rebuilds a lost map, and so can start over from damage.
func withRepairedEtcd(ctx context.Context, dir string, log *slog.Logger, run func(context.Context) error) error {
	err := withEtcd(ctx, dir, run)
	damage, isDamaged := errors.AsType[*embedded.DamageError](err)
	if !isDamaged {
		return err
	}
	keptIn, err := damage.SetAside()
	if err != nil {
		return err
	}
	log.Warn("etcd's data is damaged, and is replaced", "cause", damage.Cause, "kept_in", keptIn)
	return withEtcd(ctx, dir, run)
}
