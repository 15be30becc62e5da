package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/options"
	"sluice/router/slot"
)

func newDatabaseCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "db",
		Usage:     "list the databases in use, or set one's memory quota and eviction policy",
		UsageText: "sluice db [--db N] [--json]\nsluice db --db N [--max-memory SIZE] [--eviction POLICY]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "db", EnvVars: getSubcommandEnv("db", "db"), Usage: "the `NUMBER` of one database"},
			&cli.StringFlag{Name: "max-memory", EnvVars: getSubcommandEnv("db", "max-memory"), Usage: "set its quota to `SIZE`, such as 512mb, or none"},
			&cli.StringFlag{Name: "eviction", EnvVars: getSubcommandEnv("db", "eviction"),
				Usage: "set its `POLICY`: noeviction, volatile-ttl, or allkeys- or volatile- and then lru, lfu or random"},
			&cli.BoolFlag{Name: "json", EnvVars: getSubcommandEnv("db", "json"), Usage: "print JSON"},
		},
	}, runDatabaseCommand)
}

func runDatabaseCommand(c *cli.Context, cluster *admin.Cluster) error {
	var selected []int
	if c.IsSet("db") {
		db, err := admin.ParseDatabase(c.String("db"))
		if err != nil {
			return fmt.Errorf("--db: %w", err)
		}
		selected = []int{db}
	}
	if c.IsSet("max-memory") || c.IsSet("eviction") {
		if selected == nil {
			return errors.New("--max-memory and --eviction need --db N")
		}
		if err := setLimits(c, cluster, selected[0]); err != nil {
			return err
		}
	}
	report, err := cluster.ListDatabases(c.Context, selected...)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	return report.WriteText(os.Stdout)
}

// setLimits leaves alone the limit whose flag is not given.
func setLimits(c *cli.Context, cluster *admin.Cluster, db int) (err error) {
	var next slot.Limits
	if c.IsSet("max-memory") {
		if next.MaxMemory, err = options.ParseQuota(c.String("max-memory")); err != nil {
			return err
		}
	}
	if c.IsSet("eviction") {
		if err := next.Eviction.UnmarshalText([]byte(strings.TrimSpace(c.String("eviction")))); err != nil {
			return fmt.Errorf("--eviction: %w", err)
		}
	}
	return cluster.SetLimits(c.Context, db, func(limits *slot.Limits) {
		if c.IsSet("max-memory") {
			limits.MaxMemory = next.MaxMemory
		}
		if c.IsSet("eviction") {
			limits.Eviction = next.Eviction
		}
	})
}
