package main

import (
	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
)

func resetDefaultUserCommand() *cli.Command {
	return makeSubcommand(cli.Command{
		Name:  "reset-default-user",
		Usage: "undo all ACL rules of the default user, after a lockout",
	}, func(c *cli.Context, cluster *admin.Cluster) error { return cluster.ResetDefaultUser(c.Context) })
}
