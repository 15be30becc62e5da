package options

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"unicode"

	"github.com/urfave/cli/v2"

	"sluice/router/topology"
)

// Cluster holds the flags that say where the cluster is.
type Cluster struct {
	Dir string

	endpoints, prefix string
	tlsFiles
}

// DirFlag returns --dir alone.
func (o *Cluster) DirFlag() cli.Flag {
	return &cli.StringFlag{Name: "dir", EnvVars: Env("dir"), Destination: &o.Dir, Value: "sluice-data", TakesFile: true,
		Usage: "the cluster's private `DIRECTORY`, where its embedded etcd listens"}
}

// Flags returns the flags that fill o.
func (o *Cluster) Flags() []cli.Flag {
	const category = "A separate etcd:"
	return []cli.Flag{
		o.DirFlag(),
		&cli.StringFlag{Name: "etcd", EnvVars: Env("etcd"), Destination: &o.endpoints, Category: category,
			Usage: "use the etcd at these comma-separated `ENDPOINTS`, not an embedded one"},
		&cli.StringFlag{Name: "etcd-prefix", EnvVars: Env("etcd-prefix"), Destination: &o.prefix, Category: category,
			Value: topology.DefaultPrefix, Usage: "`PREFIX` of this cluster's keys"},
		fileFlag("etcd-ca", &o.ca, category, "connect over TLS, trusting the authority in this PEM `FILE`"),
		fileFlag("etcd-cert", &o.cert, category, "client certificate `FILE`"),
		fileFlag("etcd-key", &o.key, category, "private key `FILE` of --etcd-cert"),
	}
}

func fileFlag(name string, path *string, category, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, EnvVars: Env(name), Destination: path, Category: category, Usage: usage, TakesFile: true}
}

// Embedded reports whether the cluster's etcd is the one in Dir.
func (o *Cluster) Embedded() bool { return o.endpoints == "" }

// Connect returns a client of the cluster's etcd, which need not be up yet.
func (o *Cluster) Connect(log *slog.Logger) (*topology.Client, error) {
	cfg := topology.Config{Dir: o.Dir, Prefix: o.prefix, Log: log}
	secure := o.isSet()
	if o.Embedded() {
		if secure {
			return nil, errors.New("--etcd-ca, --etcd-cert and --etcd-key need --etcd")
		}
		return topology.Connect(cfg)
	}
	cfg.Endpoints = strings.FieldsFunc(o.endpoints, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(cfg.Endpoints) == 0 {
		return nil, fmt.Errorf("--etcd %q names no endpoint", o.endpoints)
	}
	for _, endpoint := range cfg.Endpoints {
		if err := checkEndpoint(endpoint, secure); err != nil {
			return nil, err
		}
	}
	var err error
	if cfg.TLS, err = o.load("etcd"); err != nil {
		return nil, err
	}
	return topology.Connect(cfg)
}

func checkEndpoint(endpoint string, secure bool) error {
	hostPort := endpoint
	if u, err := url.Parse(endpoint); err == nil && strings.Contains(endpoint, "://") {
		switch {
		case u.User != nil:
			return errors.New("--etcd takes no user or password: use --etcd-cert")
		case u.Scheme == "http" && secure:
			return fmt.Errorf("--etcd %s would not use TLS: write https://", endpoint)
		case u.Scheme == "unix" || u.Scheme == "unixs":
			return nil
		case u.Scheme == "http" || u.Scheme == "https":
			hostPort = u.Host
		}
	}
	if _, _, err := net.SplitHostPort(hostPort); err != nil {
		return fmt.Errorf("--etcd %q is not HOST:PORT or http[s]://HOST:PORT", endpoint)
	}
	return nil
}
