package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/options"
	"sluice/cmd/supervisor"
	"sluice/cmd/top"
	"sluice/router/slot"
	"sluice/router/topology"
)

// makeSubcommand completes a command that acts on a running cluster.
func makeSubcommand(command cli.Command, act func(*cli.Context, *admin.Cluster) error) *cli.Command {
	var where options.Cluster
	var access options.Access
	shared := slices.Concat(where.Flags(), access.Flags())
	command.Flags = slices.Concat(command.Flags, shared, []cli.Flag{options.SettingsFlag()})
	command.Action = func(c *cli.Context) error {
		hint, err := options.AdoptSettings(c, shared)
		if err != nil {
			return err
		}
		credentials, err := access.Load()
		if err != nil {
			return err
		}
		cluster := &admin.Cluster{Shards: admin.Shards{Password: credentials.Password, TLS: credentials.ShardTLS}, Out: os.Stdout, Log: slog.Default()}
		if cluster.Topology, err = reach(c.Context, &where); err != nil {
			return fmt.Errorf("%w%s", err, hint)
		}
		defer cluster.Topology.Close()
		return act(c, cluster)
	}
	return &command
}

var errNotRunning = errors.New("no cluster is running")

// reach connects to etcd, and does not wait for an embedded one that is not there.
func reach(ctx context.Context, where *options.Cluster) (*topology.Client, error) {
	if where.Embedded() {
		if err := topology.Serving(ctx, where.Dir); errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%s is private: run this as the user that runs the cluster", where.Dir)
		} else if err != nil {
			return nil, fmt.Errorf("%w in %s: start `sluice up` or the systemd units, or name yours with --dir or --etcd", errNotRunning, where.Dir)
		}
	}
	return where.Connect(slog.New(slog.DiscardHandler))
}

// getSubcommandEnv names the variable of a flag that only one subcommand has, such as SLUICE_MOVE_TO.
func getSubcommandEnv(subcommand, flag string) []string { return options.Env(subcommand + "-" + flag) }

func statusCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:  "status",
		Usage: "list the shards, their nodes and slots, and the proxies; fail if a slot is not served",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", EnvVars: getSubcommandEnv("status", "json"), Usage: "print JSON"}},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		status, err := cluster.Status(c.Context)
		if err != nil {
			return err
		}
		if c.Bool("json") {
			err = json.NewEncoder(os.Stdout).Encode(status)
		} else {
			err = status.WriteText(os.Stdout)
		}
		return cmp.Or(err, status.CheckServed())
	})
}

func topCommand() *cli.Command {
	var interval time.Duration
	return makeSubcommand(cli.Command{
		Name:  "top",
		Usage: "watch the shards, and the deepest queues",
		Flags: []cli.Flag{options.IntervalFlag("top", &interval)},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		return top.Run(c.Context, cluster, os.Stdout, interval)
	})
}

func initCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:  "init",
		Usage: "spread the slots of a new cluster over the shards that have joined",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "recover", EnvVars: getSubcommandEnv("init", "recover"),
			Usage: "rebuild a map that etcd has lost, from the shards, which must all be running"}},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		if c.Bool("recover") {
			return cluster.Recover(c.Context)
		}
		if err := cluster.Init(c.Context); err != nil {
			return err
		}
		fmt.Println("The slots are spread: `sluice status` shows how.")
		return nil
	})
}

func moveCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "move",
		Usage:     "move hash slots or numbered databases to a shard, while they serve",
		UsageText: "sluice move --slots A-B --to ID\nsluice move --db N --to ID",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "slots", EnvVars: getSubcommandEnv("move", "slots"), Usage: "hash `SLOTS` of database 0, such as 0-4095 or 7,100-200"},
			&cli.StringSliceFlag{Name: "db", EnvVars: getSubcommandEnv("move", "db"), Usage: "numbered `DATABASES`, such as 3 or 1-4,9"},
			&cli.StringFlag{Name: "to", EnvVars: getSubcommandEnv("move", "to"), Usage: "`ID` of the shard that takes them"},
		},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		var slots slot.Set
		for _, typed := range c.StringSlice("slots") {
			if err := admin.AddSlots(&slots, typed); err != nil {
				return fmt.Errorf("--slots: %w", err)
			}
		}
		for _, typed := range c.StringSlice("db") {
			if err := admin.AddDatabases(&slots, typed); err != nil {
				return fmt.Errorf("--db: %w (database 0 moves by --slots)", err)
			}
		}
		to := strings.TrimSpace(c.String("to"))
		if slots.Len() == 0 || to == "" {
			return errors.New("move needs --slots A-B or --db N, and --to ID")
		}
		return cluster.Move(c.Context, &slots, to)
	})
}

func rebalanceCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:  "rebalance",
		Usage: "even out memory and slots over the shards",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "dry-run", EnvVars: getSubcommandEnv("rebalance", "dry-run"), Usage: "only print the plan"}},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		return cluster.Rebalance(c.Context, c.Bool("dry-run"))
	})
}

func drainCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "drain",
		Usage:     "move all slots off a shard, and take it out of the cluster",
		ArgsUsage: "ID...",
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		if !c.Args().Present() {
			return errors.New("drain needs the id of a shard, as in `sluice drain 3`")
		}
		return cluster.Drain(c.Context, slices.Compact(slices.Sorted(slices.Values(c.Args().Slice()))))
	})
}

const acceptDataLoss = "accept-data-loss"

func failoverCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "failover",
		Usage:     "make a replica the primary of a shard, while it serves",
		ArgsUsage: "SHARD",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", EnvVars: getSubcommandEnv("failover", "to"), Usage: "the new primary's `NODE` id", DefaultText: "a replica that is in sync"},
			&cli.BoolFlag{Name: acceptDataLoss, EnvVars: getSubcommandEnv("failover", acceptDataLoss),
				Usage: "if the shard is down, serve it from a node that may lack writes"},
		},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		if c.NArg() != 1 {
			return errors.New("failover needs the id of one shard, as in `sluice failover 2`")
		}
		return cluster.Failover(c.Context, c.Args().First(), strings.TrimSpace(c.String("to")), c.Bool(acceptDataLoss))
	})
}

func removeCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "remove",
		Usage:     "forget a node that is stopped or lost",
		ArgsUsage: "ID",
		Flags: []cli.Flag{&cli.BoolFlag{Name: acceptDataLoss, EnvVars: getSubcommandEnv("remove", acceptDataLoss),
			Usage: "remove a shard that is lost for good, and give its slots, empty, to the others"}},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		if c.NArg() != 1 {
			return errors.New("remove needs the id of one node or shard, as in `sluice remove 4`")
		}
		return cluster.Remove(c.Context, c.Args().First(), c.Bool(acceptDataLoss))
	})
}

func backupCommand() *cli.Command {
	var where options.Cluster
	var to string
	return &cli.Command{
		Name:  "backup",
		Usage: "copy the directory of `sluice up`, running or not; `sluice up --dir COPY` restores it",
		Flags: append(where.Flags(), &cli.StringFlag{Name: "to", EnvVars: getSubcommandEnv("backup", "to"), Destination: &to, Usage: "the new `DIRECTORY`"}),
		Action: func(c *cli.Context) error {
			if to == "" {
				return errors.New("backup needs --to DIRECTORY")
			}
			err := supervisor.Backup(where.Dir, to, func() (*slot.Map, error) {
				etcd, err := reach(c.Context, &where)
				if errors.Is(err, errNotRunning) {
					return nil, nil
				} else if err != nil {
					return nil, err
				}
				defer etcd.Close()
				return (&admin.Cluster{Topology: etcd}).Map(c.Context)
			})
			if err == nil {
				fmt.Printf("Copied %s to %s.\n", where.Dir, to)
			}
			return err
		},
	}
}
