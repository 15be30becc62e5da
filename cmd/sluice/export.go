package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/transfer"
)

func exportCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:      "export",
		Usage:     "write the data as of one instant to an RDB file, while the cluster serves",
		UsageText: "sluice export --to FILE [--map 3:0]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", EnvVars: getSubcommandEnv("export", "to"), TakesFile: true, Usage: "the RDB `FILE` to write or replace"},
			newMapFlag("export"),
		},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		if c.String("to") == "" {
			return errors.New("export needs --to FILE")
		}
		databases, err := transfer.ParseDatabaseMap(c.StringSlice("map"))
		if err != nil {
			return err
		}
		return transfer.ExportFile(c.Context, cluster, databases, c.String("to"))
	})
}
