package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/urfave/cli/v2"

	"sluice/cmd/admin"
	"sluice/cmd/metrics"
	"sluice/cmd/options"
	"sluice/cmd/service"
	"sluice/cmd/supervisor"
	"sluice/router/topology"
	"sluice/shardd"
	"sluice/wire/auth"
)

// A shard with a number for its id adds that to these, where an address has no port.
const (
	basePort        = 7400
	baseMetricsPort = 9400
	maxNumber       = 999
)

// A shard holds shardd's flags.
type shard struct {
	id, replicaOf, listen, advertise, data string

	cluster     options.Cluster
	limits      options.Shard
	access      options.Access
	certificate options.Certificate
	logging     options.Logging
	monitoring  options.Monitoring
}

func (s *shard) ownFlags() []cli.Flag {
	listen := ownFlag("listen", &s.listen, fmt.Sprintf("`ADDR` to listen on; a host alone takes port %d + ID", basePort))
	listen.Value = "127.0.0.1"
	return []cli.Flag{
		ownFlag("id", &s.id, "the node's `ID`, such as 3; a shard has that of its first node"),
		ownFlag("replica-of", &s.replicaOf, "be one more node of `SHARD`, instead of the first of a new one"),
		listen,
		ownFlag("advertise", &s.advertise, "`ADDR` at which others reach it, if not --listen; a host alone takes the same port"),
		ownFlag("data", &s.data, "`DIRECTORY` of its journal (default: shard-ID in --dir)"),
	}
}

// portFrom returns the shard's own port after a base, or 0 if its id is no number.
func (s *shard) portFrom(base int) int {
	if n, err := strconv.Atoi(s.id); err == nil && n <= maxNumber {
		return base + n
	}
	return 0
}

func (s *shard) run(c *cli.Context) error {
	if err := options.NoArguments(c); err != nil {
		return err
	}
	reloadSignal := service.CatchReloadSignal()
	cfg, err := s.config()
	if err != nil {
		return err
	}
	if cfg.Topology, err = s.cluster.Connect(cfg.Log); err != nil {
		return err
	}
	defer cfg.Topology.Close()
	secrets := options.Secrets{&s.access, &s.certificate, &s.cluster}
	reloadSignal.Handle(secrets.Reload, cfg.Log)
	if cfg.Listener, cfg.Advertise, err = s.open(cfg.Password); err != nil {
		return err
	}
	if s.listen != service.InheritedAddr {
		if err := checkAlone(c.Context, &cfg); err != nil {
			return err
		}
	}
	server, err := shardd.New(cfg)
	if err != nil {
		return err
	}
	err = metrics.Serve(c.Context, metrics.Config{
		Monitoring: s.monitoring, DefaultPort: s.portFrom(baseMetricsPort), Version: version, Server: server, Log: cfg.Log,
		Collectors: []prometheus.Collector{
			metrics.Shard(cfg.ShardID, s.id, server.Stats), metrics.Etcd(cfg.Topology), metrics.Certificates(secrets.GetExpiries),
			metrics.ShardQueues(cfg.ShardID, s.monitoring.QueuePatterns, server.ReadQueuePage),
		},
	})
	if err != nil {
		return err
	}
	go cfg.Topology.WarnIfDown(c.Context)
	name := "Shard " + cfg.ShardID
	if cfg.ID != cfg.ShardID {
		name = fmt.Sprintf("Node %s of shard %s", cfg.ID, cfg.ShardID)
	}
	return service.Run(c.Context, server, fmt.Sprintf("%s is listening on %s.", name, cfg.Listener.Addr()), cfg.Log)
}

// config checks the flags, and reads the files that they name.
func (s *shard) config() (cfg shardd.Config, err error) {
	if s.id = strings.TrimSpace(s.id); s.id == "" {
		return cfg, errors.New("a shard needs --id, such as --id 3 (see `shardd --help`)")
	} else if !supervisor.ValidID.MatchString(s.id) {
		return cfg, fmt.Errorf("--id %q must be at most 64 letters, digits, dashes and underscores", s.id)
	}
	shardID := cmp.Or(strings.TrimSpace(s.replicaOf), s.id)
	if !supervisor.ValidID.MatchString(shardID) {
		return cfg, fmt.Errorf("--replica-of %q is not a shard's id", s.replicaOf)
	}
	cfg = shardd.Config{
		ID: s.id, ShardID: shardID, Dir: cmp.Or(s.data, supervisor.ShardDir(s.cluster.Dir, s.id)), Version: version, Durability: s.limits.Durability,
		Limits: s.limits.Limits, FailoverTimeout: s.limits.FailoverTimeout,
	}
	if cfg.Log, err = s.logging.Logger(); err != nil {
		return cfg, err
	}
	if cfg.Log = cfg.Log.With("shard", shardID); s.id != shardID {
		cfg.Log = cfg.Log.With("node", s.id)
	}
	if cfg.MaxMemory, err = s.limits.ParseMaxMemory(); err != nil {
		return cfg, err
	}
	credentials, err := s.access.Load()
	if err != nil {
		return cfg, err
	}
	cfg.Password, cfg.PeerTLS = credentials.Password, credentials.ShardTLS
	if cfg.TLS, err = s.certificate.Load(); err == nil && (cfg.TLS == nil) != (cfg.PeerTLS == nil) {
		err = errors.New("all shards speak TLS or none does, so --tls-cert, --tls-key and --shard-ca go together")
	}
	return cfg, err
}

// open listens, and returns the address for the slot map.
func (s *shard) open(password *auth.Password) (_ net.Listener, advertise string, err error) {
	port, err := service.FindPort(s.listen, s.portFrom(basePort), password)
	if err != nil {
		return nil, "", err
	}
	if port.Wildcard() && s.advertise == "" {
		return nil, "", fmt.Errorf("--listen %s is a wildcard, so give --advertise: the address at which proxies reach this shard", s.listen)
	}
	listener, err := port.Open()
	if err != nil {
		return nil, "", err
	}
	addr := listener.Addr().(*net.TCPAddr)
	if s.advertise == "" {
		return listener, addr.String(), nil
	}
	advertise = service.WithPort(strings.TrimSpace(s.advertise), addr.Port)
	host, portText, err := net.SplitHostPort(advertise)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || number == 0 || !validHost.MatchString(host) || net.ParseIP(host).IsUnspecified() {
		return nil, "", fmt.Errorf("--advertise %q is not a HOST or HOST:PORT that others can reach", s.advertise)
	}
	return listener, advertise, nil
}

// validHost takes a name or an IP address, but not a number, which would be meant as a port.
var validHost = regexp.MustCompile(`^[A-Za-z0-9._%:-]*[A-Za-z.:][A-Za-z0-9._%:-]*$`)

// checkAlone refuses the id of a shard that runs elsewhere, whose place in the map
// this one would take. It does not wait for etcd: the data directory's own checks remain.
func checkAlone(ctx context.Context, cfg *shardd.Config) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	present, _ := cfg.Topology.Present(ctx, topology.RoleShard)
	shards := admin.Shards{Password: cfg.Password, TLS: cfg.PeerTLS}
	for _, p := range present {
		if p.ID != cfg.ID || p.Addr == cfg.Advertise {
			continue
		}
		if _, err := shards.Stats(ctx, admin.AddressNode(cmp.Or(p.Shard, p.ID), p.ID, p.Addr)); err == nil {
			return fmt.Errorf("shard %s is already running, at %s: choose another --id", p.ID, p.Addr)
		}
	}
	return nil
}
