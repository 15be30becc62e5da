package main

import (
	"errors"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/transfer"
	"sluice/cmd/transfer/live"
)

func importCommand() *cli.Command {
	var fromServer liveImport
	return makeSubcommand(cli.Command{
		Name:      "import",
		Usage:     "copy the data of a Redis into empty databases",
		UsageText: "sluice import --from FILE [--map 0:3]\nsluice import --from URL [--map 0:3] [--follow] [--cutover [--yes]]",
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "from", EnvVars: getSubcommandEnv("import", "from"), TakesFile: true, Usage: "the `SOURCE`: an RDB file, or a redis:// or rediss:// URL"},
			newMapFlag("import"),
		}, fromServer.listFlags()...),
	}, func(c *cli.Context, cluster *admin.Cluster) error { return runImport(c, cluster, &fromServer) })
}

func newMapFlag(subcommand string) cli.Flag {
	return &cli.StringSliceFlag{
		Name: "map", EnvVars: getSubcommandEnv(subcommand, "map"), DefaultText: "every database, to the same number",
		Usage: "copy only these databases: `SOURCE:TARGET` pairs, such as 0:3 or 0:3,1:4",
	}
}

func runImport(c *cli.Context, cluster *admin.Cluster, fromServer *liveImport) error {
	from := c.String("from")
	if from == "" {
		return errors.New("import needs --from FILE or --from URL")
	}
	databases, err := transfer.ParseDatabaseMap(c.StringSlice("map"))
	if err != nil {
		return err
	}
	target, err := transfer.OpenTarget(cluster, databases)
	if err != nil {
		return err
	}
	defer target.Close()
	if live.IsURL(from) {
		return fromServer.run(c, cluster, target)
	} else if err := fromServer.checkUnused(); err != nil {
		return err
	}
	return target.ImportFile(c.Context, from)
}
