package options

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"
)

// Where the systemd units keep their settings and their data.
const (
	installedSettings = "/etc/sluice/sluice.env"
	installedDir      = "/var/lib/sluice"
)

// SettingsFlag returns the flag that AdoptSettings reads.
func SettingsFlag() cli.Flag {
	return &cli.StringFlag{Name: "settings", EnvVars: Env("settings"), Value: installedSettings, TakesFile: true,
		Usage: "the systemd units' environment `FILE`, which is read if nothing else names a cluster"}
}

// AdoptSettings gives a subcommand the settings and credentials of this machine's
// systemd units, for those of the flags that were not set. It leaves alone a subcommand
// that is meant for another cluster. If nothing names a cluster, the hint says so.
func AdoptSettings(c *cli.Context, flags []cli.Flag) (hint string, err error) {
	path, named := c.String("settings"), c.IsSet("dir") || c.IsSet("etcd")
	if path == "" || !c.IsSet("settings") && (named || exists(c.String("dir")) || !exists(path)) {
		return "", nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the settings: %w", err)
	}
	settings, err := parseEnvFile(string(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	dir, etcd := Env("dir")[0], Env("etcd")[0]
	switch {
	case named || settings[dir]+settings[etcd] != "":
	case strings.TrimSpace(string(text)) == "":
		hint = fmt.Sprintf(" (%s is empty)", path)
	default:
		hint = fmt.Sprintf(" (%s sets neither %s nor %s)", path, dir, etcd)
	}
	settings[dir] = cmp.Or(settings[dir], installedDir)
	for _, flag := range flags {
		name := flag.Names()[0]
		if value := settings[Env(name)[0]]; value != "" && !c.IsSet(name) {
			err = errors.Join(err, c.Set(name, value))
		}
	}
	return hint, errors.Join(err, setIfEmpty(PasswordEnv, settings[PasswordEnv]), setIfEmpty(credentialsEnv, filepath.Dir(path)))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func setIfEmpty(name, value string) error {
	if os.Getenv(name) != "" {
		return nil
	}
	return os.Setenv(name, value)
}
