package engine

import (
	"maps"
	"strings"
	"time"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/store/value"
	"sluice/wire/link"
)

// maxErrorCodes bounds the error counters, since scripts can make codes up.
const maxErrorCodes = 128

// statistics counts what the engine does.
type statistics struct {
	engine     *Engine
	started    int64
	commands   []link.CommandStats // by command ID
	slowlog    slowlog
	latency    latencyMonitor
	expiries   cachedExpiries
	loadedKeys int64
	counters

	running   *command.Command // what the clock was last read after
	runLength int              // how many more of it have run since
}

// counters are what CONFIG RESETSTAT zeroes, besides the commands'.
type counters struct {
	errors            map[string]int64
	waits             [outcomeCount]int64
	expired           int64
	requeues          int64
	displacedRequeues int64
	peakMemory        int64
	evictedCount      int64
	databases         [slot.DatabaseCount]databaseCounters

	durations      link.DurationCounts
	evictedScripts int64
	expiredFields  int64
	expiryTime     time.Duration
}

type databaseCounters struct{ commandCount, evictedCount, refusedCount int64 }

func (n *statistics) init(e *Engine) {
	n.engine, n.commands = e, make([]link.CommandStats, len(command.Commands()))
	n.slowlog.access = &e.access
	n.reset()
}

func (n *statistics) reset() {
	clear(n.commands)
	n.counters, n.running, n.runLength = counters{errors: map[string]int64{}}, nil, 0
	n.engine.executor.Hits, n.engine.executor.Misses = 0, 0
}

func (n *counters) countError(text string) {
	const longestCode = 32
	code, _, found := strings.Cut(text, " ")
	if !found || len(code) > longestCode {
		code = "ERR"
	}
	if _, known := n.errors[code]; known {
		n.errors[code]++
	} else if len(n.errors) < maxErrorCodes {
		n.errors[strings.Clone(code)] = 1
	}
}

var setCommand = command.Named("set") // quick, though Redis does not flag it so

// maxQuickCommands is how many quick commands share a reading of the clock.
const maxQuickCommands = 32

// isQuickCommand reports whether a command, whose request and reply have size bytes, has taken about constant time.
func isQuickCommand(cmd *command.Command, size int) bool {
	const smallSize = 1024
	return cmd != nil && (cmd.Is(command.Fast) || cmd == setCommand) && size < smallSize
}

// account charges a request its time. Reading the clock costs as much as a quick
// command does, so a run of one such command shares a reading.
func (n *statistics) account(cmd *command.Command, size int) {
	if cmd == n.running && isQuickCommand(cmd, size) && n.runLength < maxQuickCommands {
		n.runLength++
		return
	}
	took, e := n.chargeTime(cmd), n.engine
	if cmd == nil || took < time.Millisecond {
		return
	}
	if e.RecordLatency(getLatencyEvent(cmd), took); took >= link.SlowlogThreshold {
		n.slowlog.add(time.Unix(0, e.clock.unixNano()), took, e.executor.request.Args, e.executor.client)
	}
}

// EndRun must follow a run of requests, so that the time after it is not charged to them.
func (e *Engine) EndRun() {
	if e.stats.runLength > 0 && !e.Busy() {
		e.stats.chargeTime(nil)
	}
}

// chargeTime reads the clock, and shares the time since the last reading among a
// command, if any, and the run of quick ones before it.
func (n *statistics) chargeTime(cmd *command.Command) time.Duration {
	const quickAtMost = 500 * time.Nanosecond
	e := n.engine
	now := int64(e.config.Clock())
	took := time.Duration(now - e.clock.now)
	if n.runLength > 0 {
		share := min(took, time.Duration(n.runLength)*quickAtMost)
		n.commands[n.running.ID].Time += share
		n.durations.Add(n.running.ID, share/time.Duration(n.runLength), int64(n.runLength))
		took -= share
	}
	if cmd != nil {
		n.commands[cmd.ID].Time += took
		n.durations.Add(cmd.ID, took, 1)
	}
	n.running, n.runLength = cmd, 0
	n.peakMemory = max(n.peakMemory, e.keys.Size())
	e.advance(now)
	return took
}

// Stats returns the shard's counters.
func (e *Engine) Stats() link.ShardStats { return e.stats.collect(link.AllStats) }

func (n *statistics) collect(parts link.StatsParts) link.ShardStats {
	e, hub := n.engine, n.engine.config.Hub
	s := link.ShardStats{
		ID: e.config.ShardID, Uptime: time.Duration(e.clock.now - e.stats.started),
		Memory: e.Size(), PeakMemory: max(e.stats.peakMemory, e.Size()), MaxMemory: e.config.MaxMemory, Scripts: e.scripts.cache.Len(),
		Errors: maps.Clone(e.stats.errors), Hits: e.executor.Hits, Misses: e.executor.Misses, Expired: e.stats.expired, Evicted: n.evictedCount,
		Waiters: map[string]int{}, WaitedKeys: e.waiters.KeyCount(), Waits: map[string]int64{},
		Requeues: n.requeues, DisplacedRequeues: n.displacedRequeues, Links: hub.CountLinks(),
		Channels: len(hub.ListSubscribed(link.Channels)), Patterns: len(hub.ListSubscribed(link.Patterns)), ShardChannels: len(hub.ListSubscribed(link.ShardChannels)),
	}
	if s.Server = n.collectServerStats(parts); e.slots.current != nil {
		s.Epoch = e.slots.current.Epoch
	}
	for _, kind := range []value.Kind{value.List, value.SortedSet, value.Stream} {
		s.Waiters[kind.String()] = e.waiters.LenOf(kind)
	}
	for how, count := range n.waits {
		s.Waits[outcomeNames[how]] = count
	}
	if parts&link.StatsCommands != 0 {
		s.Commands = n.collectCommands()
	}
	if parts&(link.StatsDatabases|link.StatsMemory) != 0 {
		s.Databases = n.collectDatabases()
	}
	if parts&link.StatsProcess != 0 {
		e.config.AddStats(&s)
	}
	return s
}

func (n *statistics) collectCommands() map[string]link.CommandStats {
	used := map[string]link.CommandStats{}
	for id, cmd := range command.Commands() {
		if counts := n.commands[id]; counts.Calls+counts.Rejected > 0 {
			used[cmd.Name] = counts
		}
	}
	return used
}

func (n *statistics) collectDatabases() map[int]link.DatabaseStats {
	e, used := n.engine, map[int]link.DatabaseStats{}
	for db := range slot.DatabaseCount {
		keys, expiring := e.keys.Counts(db)
		if counts := n.databases[db]; keys > 0 || counts != (databaseCounters{}) {
			used[db] = link.DatabaseStats{
				Keys: keys, Expiring: expiring, Memory: e.keys.GetDatabaseSize(db), MemoryLimit: e.memory.computeLimit(db),
				Commands: counts.commandCount, Evicted: counts.evictedCount, Refused: counts.refusedCount,
			}
		}
	}
	return used
}
