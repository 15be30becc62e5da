package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/options"
	"sluice/cmd/top"
)

func queuesCommand() *cli.Command {
	const defaultLimit, maxLimit = 100, 10_000
	var patterns options.Patterns
	return makeSubcommand(cli.Command{
		Name:  "queues",
		Usage: "list the queues with their depth, oldest job, rates and consumers, the deepest first",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", EnvVars: getSubcommandEnv("queues", "json"), Usage: "print JSON"},
			&cli.GenericFlag{Name: "match", EnvVars: getSubcommandEnv("queues", "match"), Value: &patterns,
				Usage: "only the queues whose keys match `PATTERNS`, such as 'queue:*,celery'"},
			&cli.IntFlag{Name: "limit", EnvVars: getSubcommandEnv("queues", "limit"), Value: defaultLimit, Action: options.Between("limit", 1, maxLimit),
				Usage: "at most `N` queues"},
		},
	}, func(c *cli.Context, cluster *admin.Cluster) error {
		m, err := cluster.Map(c.Context)
		if err != nil {
			return err
		}
		list, failures := cluster.Shards.ScanAllQueues(c.Context, m.Shards, admin.QueueFilter{Patterns: patterns, Limit: c.Int("limit")})
		if c.Bool("json") {
			err = json.NewEncoder(os.Stdout).Encode(list.MakeReport())
		} else {
			_, err = fmt.Print(top.FormatQueues(&list))
		}
		return cmp.Or(append(failures, err)...)
	})
}
