package engine

import (
	"time"

	"sluice/router/command"
	handler "sluice/shardd/command"
	"sluice/wire/link"
)

// A Process does for the engine what needs the node or the operating system.
type Process interface {
	// RequestSnapshot starts a snapshot soon, or returns the client's error.
	RequestSnapshot(link.SnapshotRequest) error
	// ReleaseMemory returns free pages to the system soon.
	ReleaseMemory()
}

func (e *Engine) listServerHandlers() map[string]handler.Handler {
	requestSnapshot := func(request link.SnapshotRequest) handler.Handler {
		return func(c *handler.Context) error { return replyOK(c, e.config.Process.RequestSnapshot(request)) }
	}
	return map[string]handler.Handler{
		"bgsave": requestSnapshot(link.RequestSave), "save": requestSnapshot(link.RequestSave), "bgrewriteaof": requestSnapshot(link.RequestRewrite),
		"memory|purge": func(c *handler.Context) error {
			if c.InScript {
				return errNotHere
			}
			e.config.Process.ReleaseMemory()
			c.OK()
			return nil
		},
		"latency|reset": e.stats.latency.reset,
	}
}

func replyOK(c *handler.Context, err error) error {
	if err == nil {
		c.OK()
	}
	return err
}

// GetChangeCount returns the number of commands that have changed data, including replayed ones.
func (e *Engine) GetChangeCount() int64 { return e.executor.changeCount }

func (n *statistics) collectServerStats(parts link.StatsParts) link.ServerStats {
	e := n.engine
	s := link.ServerStats{
		WatchingClients: e.watches.watcherCount, WatchedKeys: len(e.watches.byKey), TimedWaiters: e.waiters.CountDeadlines(),
		TrackedKeys: len(e.tracking.byName), TrackedReaders: e.tracking.readerCount, TrackedPrefixes: len(e.config.Hub.ListSubscribed(link.Prefixes)),
		ScriptBytes: int64(e.scripts.cache.GetSize()), LibraryBytes: int64(e.functions.loaded.GetSize()), EvictedScripts: n.evictedScripts,
		ExpiredFields: n.expiredFields, ExpiryTime: n.expiryTime, LoadedKeys: n.loadedKeys,
	}
	if parts&link.StatsExpiries != 0 {
		s.Expiries = n.collectExpiries()
	}
	if parts&link.StatsDurations != 0 {
		s.Durations = n.durations.Collect(command.GetName)
	}
	if parts&link.StatsLatency != 0 {
		s.Latency = n.latency.events
	}
	return s
}

// cachedExpiries keeps INFO cheap on a large keyspace, since some libraries send it on each connection.
type cachedExpiries struct {
	byDatabase map[int]link.ExpiryStats
	validUntil int64
}

func (n *statistics) collectExpiries() map[int]link.ExpiryStats {
	const maxUncachedCount = 4096
	if e, cache := n.engine, &n.expiries; e.clock.now >= cache.validUntil {
		var visitedCount int
		if cache.byDatabase, visitedCount = e.keys.DescribeExpiries(); visitedCount > maxUncachedCount {
			cache.validUntil = e.clock.now + int64(time.Second)
		}
	}
	return n.expiries.byDatabase
}

// expireKeys frees up to limit expired keys, and measures that.
func (e *Engine) expireKeys(limit int) {
	if next := e.keys.NextExpiry(); next == 0 || next > e.keys.Now {
		return
	}
	start := e.config.Clock()
	e.keys.Expire(limit)
	took := e.config.Clock() - start
	e.stats.expiryTime += took
	e.RecordLatency("expire-cycle", took)
}
