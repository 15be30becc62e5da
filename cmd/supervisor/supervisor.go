// Package supervisor runs a whole cluster on one machine: a proxy and shards as
// child processes, restarted when they die. Clients can connect only once every
// slot is served, and no child outlives the supervisor.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"sluice/cmd/admin"
	"sluice/cmd/service"
	"sluice/router/slot"
	"sluice/router/topology"
)

// DefaultShards is the size of a new cluster.
const DefaultShards = 2

// KeepReplicas as Config.Replicas keeps the number that the cluster has.
const KeepReplicas = -1

// Config describes the cluster to run.
type Config struct {
	Dir       string
	Shards    int   // 0 keeps the number it has
	Replicas  int   // of each shard
	MaxMemory int64 // for all nodes together
	Port      service.Port
	Shared    *SharedState
	ProxyArgs []string
	ShardArgs []string
	Admin     *admin.Cluster
	Log       *slog.Logger
	// Serving is called once clients are served.
	Serving func(addr *net.TCPAddr, shards, replicas int)
}

type supervisor struct {
	Config
	self, shardd string // the programs
	manifest     manifest
	nodes        map[string]*child
	proxy        *child
}

// Run runs the cluster until ctx ends, and then stops it.
func Run(ctx context.Context, cfg Config) (err error) {
	s := &supervisor{Config: cfg, nodes: map[string]*child{}}
	if err := s.findPrograms(); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(cfg.Dir, "up.lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return cmp.Or(err, fmt.Errorf("%s is in use by another `sluice up`: stop that one, or choose another --dir", cfg.Dir))
	}
	defer lock.Close()
	if s.manifest, err = loadManifest(cfg.Dir); err != nil {
		return err
	}
	s.Shards = cmp.Or(s.Shards, len(s.manifest.Shards), DefaultShards)
	if s.Replicas == KeepReplicas {
		s.Replicas = s.manifest.Replicas
	}
	return cmp.Or(service.Outcome(ctx, s.run(ctx)), s.stop())
}

func (s *supervisor) findPrograms() (err error) {
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	if s.shardd, err = exec.LookPath(filepath.Join(filepath.Dir(s.self), "shardd")); err != nil {
		return fmt.Errorf("shardd must be installed beside sluice: %w", err)
	}
	return nil
}

func (s *supervisor) run(ctx context.Context) error {
	isNew := len(s.manifest.Shards) == 0
	if err := s.startShards(ctx); err != nil {
		return err
	}
	if isNew { // so that the first write has its spare copies
		if err := s.awaitReplicas(ctx); err != nil {
			return err
		}
	}
	if err := s.Admin.AwaitServed(ctx); err != nil {
		return err
	}
	listener, err := s.Port.Open()
	if err != nil {
		return err
	}
	proxy := &child{name: "the proxy", program: s.self, args: append([]string{"proxy"}, s.ProxyArgs...), shared: s.Shared, log: s.Log}
	if err := proxy.start(listener); err != nil {
		return err
	}
	s.proxy = proxy
	if err := proxy.await(ctx); err != nil {
		return err
	}
	s.Serving(listener.Addr().(*net.TCPAddr), s.Shards, s.Replicas)

	if err := s.resizeReplicas(ctx); err != nil && ctx.Err() == nil {
		s.Log.Error("the cluster is served, but not yet with the number of replicas asked for; start it again to retry", "cause", err)
	}
	if err := s.resize(ctx); err != nil && ctx.Err() == nil {
		s.Log.Error("the cluster is served, but not yet by the number of shards asked for; start it again to retry", "cause", err)
	}
	s.Admin.Topology.Watch(ctx, s.retireDrained)
	return nil
}

// startShards starts the shards that the directory has, or those of a new cluster, and sees that they have slots.
func (s *supervisor) startShards(ctx context.Context) error {
	m, err := s.Admin.Map(ctx)
	mapless := errors.Is(err, topology.ErrNoMap)
	if err != nil && !mapless {
		return err
	}
	if len(s.manifest.Shards) == 0 {
		s.enlist(&slot.Map{})
		s.manifest.Replicas = s.Replicas
	} else if !mapless && topology.Initialized(m) && !s.manifest.Growing {
		s.manifest.Shards = s.withoutDrained(m)
	}
	// A replica without a directory has nothing to recover from, and waits for the map.
	var recoveryIDs []string
	for _, node := range s.manifest.listNodes() {
		if node.id == node.shardID || hasDirectory(s.Dir, node.id) {
			recoveryIDs = append(recoveryIDs, node.id)
		}
	}
	if err := s.launch(); err != nil {
		return err
	}
	if mapless {
		err = s.awaitRecovering(ctx, recoveryIDs)
	} else {
		err = s.awaitNodes(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.manifest.save(s.Dir); err != nil {
		return err
	}
	if err := s.Admin.Init(ctx); !errors.Is(err, admin.ErrInitialized) {
		return err
	}
	return nil
}

// withoutDrained leaves out the shards that have left the map. If none is in it,
// it is another cluster's, which the shards will say when they start.
func (s *supervisor) withoutDrained(m *slot.Map) []string {
	kept := slices.DeleteFunc(slices.Clone(s.manifest.Shards), func(id string) bool { return m.Shard(id) == nil })
	if len(kept) == 0 {
		return s.manifest.Shards
	}
	return kept
}

// enlist fills the manifest with the lowest ids that are free.
func (s *supervisor) enlist(m *slot.Map) {
	for n := 1; len(s.manifest.Shards) < s.Shards; n++ {
		if id := strconv.Itoa(n); m.Shard(id) == nil && !slices.Contains(s.manifest.Shards, id) {
			s.manifest.Shards = append(s.manifest.Shards, id)
		}
	}
}

// launch starts those of the manifest that do not run yet.
func (s *supervisor) launch() error {
	for _, node := range s.manifest.listNodes() {
		id := node.id
		if s.nodes[id] != nil {
			continue
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return err
		}
		args := slices.Concat([]string{"--id=" + id}, s.ShardArgs, []string{
			"--data=" + ShardDir(s.Dir, id),
			fmt.Sprintf("--max-memory=%d", max(s.MaxMemory/int64(s.Shards*(s.Replicas+1)), 1)),
		})
		name := "shard " + id
		if id != node.shardID {
			name, args = "node "+id, append(args, "--replica-of="+node.shardID)
		}
		process := &child{name: name, program: s.shardd, args: args, shared: s.Shared, log: s.Log}
		if err := process.start(listener); err != nil {
			return err
		}
		s.nodes[id] = process
	}
	return nil
}

// awaitNodes returns once all nodes have joined, or as soon as one has failed.
func (s *supervisor) awaitNodes(ctx context.Context) error {
	outcomes := make(chan error, len(s.nodes))
	for _, node := range s.nodes {
		go func() { outcomes <- node.await(ctx) }()
	}
	for range s.nodes {
		if err := <-outcomes; err != nil {
			return err
		}
	}
	return nil
}

// awaitRecovering is awaitNodes for an etcd without a map. New shards make one.
// Shards with a past wait instead, and then the map is rebuilt from them.
func (s *supervisor) awaitRecovering(ctx context.Context, ids []string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		if err := s.Admin.RecoverIfLost(ctx, ids); err != nil {
			cancel(err)
		}
	}()
	return s.awaitNodes(ctx)
}

// resize grows or shrinks the cluster to the number of shards asked for.
func (s *supervisor) resize(ctx context.Context) error {
	m, err := s.Admin.Map(ctx)
	if err != nil {
		return err
	}
	if len(s.manifest.Shards) > s.Shards {
		if err := s.Admin.Drain(ctx, s.manifest.Shards[s.Shards:]); err != nil {
			return err
		}
		if m, err = s.Admin.Map(ctx); err != nil {
			return err
		}
		s.retireDrained(m) // after an interrupted growth, those that stay may still lack slots
	}
	if len(s.manifest.Shards) == s.Shards && !s.manifest.Growing {
		return nil
	}
	s.enlist(m)
	s.manifest.Growing = true
	if err := s.manifest.save(s.Dir); err != nil {
		return err
	}
	if err := s.launch(); err != nil {
		return err
	}
	if err := s.awaitNodes(ctx); err != nil {
		return err
	}
	if err := s.Admin.Rebalance(ctx, false); err != nil {
		return err
	}
	s.manifest.Growing = false
	return s.manifest.save(s.Dir)
}

// retireDrained stops the shards that have left the map, which would otherwise rejoin at their next start.
func (s *supervisor) retireDrained(m *slot.Map) {
	kept := s.withoutDrained(m)
	if len(kept) == len(s.manifest.Shards) {
		return
	}
	formerNodes := s.manifest.listNodes()
	s.manifest.Shards = kept
	if err := s.manifest.save(s.Dir); err != nil {
		s.Log.Warn("cannot note that a shard was drained", "cause", err)
	}
	for _, node := range formerNodes {
		if !slices.Contains(kept, node.shardID) {
			s.stopNode(node.id)
			s.Log.Info("shard "+node.shardID+" was drained and is stopped; its directory may be deleted", "directory", ShardDir(s.Dir, node.id))
		}
	}
}

func (s *supervisor) stopNode(id string) {
	if node := s.nodes[id]; node != nil {
		delete(s.nodes, id)
		if err := node.stop(); err != nil {
			s.Log.Warn(err.Error())
		}
	}
}

// stop ends the proxy first, which needs the shards to take back what it cannot
// deliver, and then the primaries, which need their replicas to commit that.
func (s *supervisor) stop() (err error) {
	if s.proxy != nil {
		err = s.proxy.stop()
	}
	var primaries []*child
	for _, id := range s.haltShards() {
		if node := s.nodes[id]; node != nil {
			primaries = append(primaries, node)
		}
	}
	return cmp.Or(err, stopChildren(primaries), stopChildren(slices.Collect(maps.Values(s.nodes))))
}

func stopChildren(children []*child) (err error) {
	for _, c := range children {
		c.quit()
	}
	for _, c := range children {
		err = cmp.Or(err, c.stop())
	}
	return err
}
