package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"sluice/cmd/admin"
	"sluice/cmd/options"
	"sluice/cmd/transfer"
	"sluice/cmd/transfer/live"
)

// liveImport holds the flags of `sluice import` for a running Redis.
type liveImport struct {
	live.Config
	source options.Source
}

func (o *liveImport) listFlags() []cli.Flag {
	newFlag := func(name string, value *bool, usage string) cli.Flag {
		return &cli.BoolFlag{Name: name, EnvVars: getSubcommandEnv("import", name), Destination: value, Category: options.SourceCategory, Usage: usage}
	}
	return append(o.source.Flags(),
		newFlag("follow", &o.Follow, "after the copy, apply the source's writes until interrupted"),
		newFlag("cutover", &o.Cutover, "follow, then make the source read-only, compare both sides, and print the new URL"),
		newFlag("yes", &o.IsConfirmed, "do not ask before the cutover"),
	)
}

func (o *liveImport) checkUnused() error {
	if o.Follow || o.Cutover || o.IsConfirmed || o.source.IsSet() {
		return errors.New("--follow, --cutover, --yes and the --from-* flags need a URL in --from, such as redis://HOST:6379")
	}
	return nil
}

func (o *liveImport) run(c *cli.Context, cluster *admin.Cluster, target *transfer.Target) (err error) {
	if o.Source, err = live.ParseURL(c.String("from")); err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	password, tlsConfig, err := o.source.Load()
	switch {
	case err != nil:
		return err
	case tlsConfig != nil && o.Source.TLS == nil:
		return errors.New("--from-ca and --from-cert need a rediss:// URL")
	case o.IsConfirmed && !o.Cutover:
		return errors.New("--yes needs --cutover")
	case o.Cutover && !o.IsConfirmed && isNullDevice(os.Stdin):
		return errors.New("--cutover asks first, and there is no standard input: add --yes")
	}
	o.Source.Password, o.Source.TLS = cmp.Or(o.Source.Password, password), cmp.Or(tlsConfig, o.Source.TLS)
	o.Cluster, o.Target, o.In = cluster, target, os.Stdin
	return live.Import(c.Context, o.Config)
}

func isNullDevice(file *os.File) bool {
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0 && !term.IsTerminal(int(file.Fd()))
}
