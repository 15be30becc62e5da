// Command shardd runs one shard of a Sluice cluster.
package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"sluice/cmd/options"
	"sluice/shardd/journal"
)

// version is set by the linker.
var version = "dev"

func main() {
	var s shard
	options.Main(&cli.App{
		Name:        "shardd",
		Usage:       "one shard of a Sluice cluster",
		UsageText:   "shardd --id ID [--listen ADDR] [--data DIRECTORY] [options]",
		Description: "It joins the cluster with no slots. `sluice init` or `sluice rebalance` gives it some.",
		Version:     version,
		Flags: slices.Concat(s.ownFlags(), s.cluster.Flags(), s.limits.Flags(), s.access.Flags(), s.certificate.Flags("shardd"),
			s.logging.Flags(), s.monitoring.Flags("shardd")),
		Action:   s.run,
		Commands: []*cli.Command{backupCommand(), options.CompletionCommand()},
	})
}

func ownFlag(name string, value *string, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, EnvVars: options.EnvOf("shardd", name), Destination: value, Usage: usage}
}

func backupCommand() *cli.Command {
	var from, to string
	target := ownFlag("to", &to, "the new `DIRECTORY`")
	target.EnvVars = options.EnvOf("shardd", "backup-to")
	return &cli.Command{
		Name:  "backup",
		Usage: "copy a data directory, which may be in use, and check the copy",
		Flags: []cli.Flag{ownFlag("data", &from, "the shard's `DIRECTORY`"), target},
		Action: func(*cli.Context) error {
			if from == "" || to == "" {
				return errors.New("backup needs --data and --to")
			}
			if err := journal.Backup(from, to); err != nil {
				return err
			}
			fmt.Printf("Copied %s to %s.\n", from, to)
			return nil
		},
	}
}
