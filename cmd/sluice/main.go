// Command sluice runs a Sluice cluster or its proxy, and moves its slots.
package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"sluice/cmd/options"
)

// version is set by the linker.
var version = "dev"

func main() {
	options.Main(&cli.App{
		Name:        "sluice",
		Usage:       "a Redis-protocol server for job queues that outgrow one Redis",
		UsageText:   "sluice COMMAND [options]",
		Description: "Start with `sluice up`. The other commands find that cluster by --dir, or one on a separate etcd by --etcd.",
		Version:     version,
		Commands: []*cli.Command{
			upCommand(), proxyCommand(), controlCommand(),
			statusCommand(), topCommand(), queuesCommand(), newDatabaseCommand(), initCommand(), moveCommand(), rebalanceCommand(), drainCommand(),
			resetDefaultUserCommand(),
			failoverCommand(), removeCommand(), backupCommand(), newRestoreCommand(), importCommand(), exportCommand(), options.CompletionCommand(),
		},
		Action: noCommand,
	})
}

func noCommand(c *cli.Context) error {
	if !c.Args().Present() {
		return cli.ShowAppHelp(c)
	}
	var names []string
	for _, command := range c.App.VisibleCommands() {
		names = append(names, command.Name)
	}
	return fmt.Errorf("there is no command %q: try %s", c.Args().First(), strings.Join(names, ", "))
}
