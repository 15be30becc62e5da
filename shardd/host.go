package shardd

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/zeebo/xxh3"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/shardd/journal"
	"sluice/shardd/node"
	"sluice/shardd/store/dict"
	"sluice/wire/link"
)

// startNode rebuilds a node from s.disk, and gives it to the loop. current is nil unless this is a reload.
func (s *Server) startNode(ctx context.Context, current *slot.Map) error {
	config := node.Config{
		Entry: slot.Shard{ID: s.config.ShardID, Primary: s.config.ID, Addr: s.config.Advertise, Durability: s.mode.String()}, Map: current,
		Loop: s.loop, Store: &s.store, Host: host{s, s.disk}, Limits: s.config.Limits, FailoverTimeout: s.config.FailoverTimeout,
		ReleaseMemory: func() { s.pacer.isReleaseRequested.Store(true) },
		Password:      s.config.Password, Seed: mathrand.Uint64(), NewNonce: rand.Text, Version: s.config.Version, Log: s.config.Log,
	}
	if len(s.listeners) > 1 {
		config.Entry.Socket = s.listeners[1].Addr().String()
	}
	if s.mode != journal.None {
		config.Journal, config.Cluster, config.Entry.Directory = s.disk, s.disk.Identity().Cluster, s.disk.Identity().Directory
		config.Reserve = s.disk.Reserve
	}
	n := node.New(config)
	if config.Journal != nil {
		seedHash(config.Cluster)
		s.disk.node = n
		err := s.disk.Replay(func(records []byte) error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			s.pacer.adjust(n.Size())
			return n.Replay(records)
		})
		if err != nil {
			return err
		}
	}
	s.call(func() {
		s.node, s.loop.Gather = n, s.mode == journal.Always
		s.presence.Cluster, s.presence.Directory = config.Cluster, config.Entry.Directory
		if n.Start(); s.watched != nil {
			n.SetMap(s.watched)
		}
	})
	return nil
}

// seedHash must come before any key is stored. All shards hash alike, so that
// a SCAN cursor means the same after a move or a restart.
func seedHash(cluster string) { dict.SetSeed(xxh3.HashString(cluster)) }

// successorHeadStart delays a reload after a failover. Loading takes the processor from
// the proxies, etcd and the new primary on the same machine, just while clients wait for those.
const successorHeadStart = 100 * time.Millisecond

func (s *Server) reloadNode(ctx context.Context, current *slot.Map) error {
	s.call(func() {
		s.node.Close()
		s.node = nil
	})
	if current == nil {
		time.Sleep(successorHeadStart)
	}
	if err := s.disk.close(); err != nil {
		return err
	}
	disk, err := s.openDisk()
	if err != nil {
		return err
	}
	s.disk = disk
	runtime.GC() // so that the data is not in memory twice
	return s.startNode(ctx, current)
}

func (s *Server) stopNode() {
	stopped := make(chan struct{})
	s.call(func() {
		if s.node == nil {
			close(stopped)
		} else {
			s.node.Stop(func() { close(stopped) })
		}
	})
	select {
	case <-stopped:
	case <-time.After(stopTimeout):
	}
	s.call(func() {
		if s.node != nil {
			s.node.Close()
		}
	})
}

func (s *Server) prepareMembership(ctx context.Context) {
	s.presence = topology.Presence{Role: topology.RoleShard, ID: s.config.ID, Addr: s.config.Advertise, PID: os.Getpid(), Durability: s.mode.String()}
	if s.config.ShardID != s.config.ID {
		s.presence.Shard = s.config.ShardID
	}
	s.announce = sync.OnceFunc(func() {
		presence := s.presence
		s.tasks.Go(func() { s.config.Topology.Announce(ctx, presence) })
	})
	s.follow = sync.OnceFunc(func() {
		s.tasks.Go(func() { s.config.Topology.Watch(ctx, s.postMap) })
	})
	s.reportReady = sync.OnceFunc(func() { close(s.ready) })
	s.warnOfMissingMap = sync.OnceFunc(func() {
		s.config.Log.Warn("etcd holds no slot map: once every shard is running, run `sluice init --recover`, which `sluice up` does by itself")
	})
}

func (s *Server) postMap(m *slot.Map) {
	s.loop.Post(func() {
		if s.watched = m; s.node != nil {
			s.node.SetMap(m)
		}
	})
}

// host is the server as one node sees it.
type host struct {
	*Server
	disk *disk
}

// OnMapMissing announces the shard, since a lost map is rebuilt from what the shards say they hold.
func (h host) OnMapMissing() {
	h.warnOfMissingMap()
	h.announce()
}

func (h host) OnFirstJoin(cluster string) error {
	seedHash(cluster)
	if h.presence.Cluster = cluster; h.mode == journal.None {
		return nil
	}
	return h.disk.SetCluster(cluster)
}

func (h host) OnJoined() {
	h.announce()
	h.follow()
	h.reportReady()
}

func (h host) OnReady(uint64) { h.reportReady() }

func (h host) Reload(current *slot.Map) { h.reloads <- current }

func (h host) Fail(err error) { h.fail(err) }

func (h host) AddStats(stats *link.ShardStats) {
	if self, err := procfs.Self(); err == nil {
		memory, _ := self.Statm() // zero on failure
		stats.Resident = int64(memory.ResidentBytes())
	}
	j := h.disk.Stats()
	stats.Syncs, stats.SyncTime, stats.JournalBytes, stats.Snapshots = j.Syncs, j.SyncTime, j.Bytes, j.Snapshots
	stats.Server.SnapshotBytes, stats.Server.JournalBacklog = j.SnapshotBytes, int64(h.disk.Backlog())
	addProcessStats(&stats.Server)
}
