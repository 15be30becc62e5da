package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/supervisor"
	"sluice/cmd/transfer"
)

// A pathList is the value of a repeated flag. Unlike cli.StringSlice, it does not split a path at commas.
type pathList []string

// Set implements cli.Generic.
func (l *pathList) Set(path string) error {
	if path == "" {
		return errors.New("the path is empty")
	}
	*l = append(*l, path)
	return nil
}

// String implements cli.Generic.
func (l *pathList) String() string { return strings.Join(*l, " ") }

func newRestoreCommand() *cli.Command {
	var backups pathList
	return makeSubcommand(cli.Command{
		Name:      "restore",
		Usage:     "restore one database from a backup, while the others serve",
		UsageText: "sluice restore --from BACKUP --db N [--into N] [--replace]",
		Flags: []cli.Flag{
			&cli.GenericFlag{Name: "from", EnvVars: getSubcommandEnv("restore", "from"), Value: &backups, TakesFile: true,
				Usage: "the `DIRECTORY` that sluice backup wrote, or each one that shardd backup wrote"},
			&cli.StringFlag{Name: "db", EnvVars: getSubcommandEnv("restore", "db"), Usage: "the database's `NUMBER` in the backup"},
			&cli.StringFlag{Name: "into", EnvVars: getSubcommandEnv("restore", "into"), DefaultText: "the same", Usage: "its `NUMBER` in the cluster"},
			&cli.BoolFlag{Name: "replace", EnvVars: getSubcommandEnv("restore", "replace"), Usage: "if the database is not empty, replace all of its keys"},
		},
	}, func(c *cli.Context, cluster *admin.Cluster) error { return runRestore(c, cluster, backups) })
}

func runRestore(c *cli.Context, cluster *admin.Cluster, backups []string) error {
	if len(backups) == 0 || !c.IsSet("db") {
		return errors.New("restore needs --from BACKUP and --db N")
	}
	source, err := admin.ParseDatabase(c.String("db"))
	if err != nil {
		return fmt.Errorf("--db: %w", err)
	}
	database := source
	if c.IsSet("into") { // an empty value, as from an unset shell variable, must not select the source
		if database, err = admin.ParseDatabase(c.String("into")); err != nil {
			return fmt.Errorf("--into: %w", err)
		}
	}
	var directories []string
	for _, backup := range backups {
		found, err := supervisor.ListDataDirectories(backup)
		if err != nil {
			return err
		}
		directories = append(directories, found...)
	}
	target, err := transfer.OpenTarget(cluster, transfer.DatabaseMap{source: database})
	if err != nil {
		return err
	}
	defer target.Close()
	target.MayReplace = c.Bool("replace")
	return target.RestoreDatabase(c.Context, directories, source)
}
