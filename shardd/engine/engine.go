// Package engine runs one shard's requests. A request and the time go in; its
// reply, journal records and published messages come out. It has no sockets,
// files, locks or clock of its own, and knows nothing of resends.
package engine

import (
	"log/slog"
	"math/rand/v2"
	"time"

	"sluice/router/slot"
	"sluice/shardd/queues"
	"sluice/shardd/record"
	"sluice/shardd/store"
	"sluice/shardd/wait"
	"sluice/wire/link"
)

// Config is what an Engine needs.
type Config struct {
	ShardID string
	Records *record.Batch
	Hub     Hub
	Durable bool // a journal keeps the data, and can rebuild it
	// IsRestored says that the data is a backup's, whose slots may have moved since.
	IsRestored bool

	MaxMemory          int64
	DiskFull           func(requestSize int) bool
	Waiters            wait.Limits
	ScriptTimeout      time.Duration
	ScriptWriteTimeout time.Duration

	Clock    func() time.Duration   // monotonic, above 0
	Seed     uint64                 // for commands that pick at random
	AddStats func(*link.ShardStats) // adds what only the node knows, for link.StatsProcess
	Process  Process
	Log      *slog.Logger
}

// A Hub knows the proxies and their subscribers.
type Hub interface {
	// CountReceivers returns PUBLISH's reply, and whether Publish would send anything.
	CountReceivers(namespace link.Namespace, channel []byte) (count int64, sends bool)
	Publish(namespace link.Namespace, channel, payload []byte)
	// ListSubscribed returns the names that have subscribers, sorted.
	ListSubscribed(namespace link.Namespace) []string
	CountSubscribers(namespace link.Namespace, name []byte) int64
	// AwaitsSubscribers reports whether the subscribers from before a restart are likely to return at once.
	AwaitsSubscribers() bool
	HasSubscribers(namespace link.Namespace) bool
	SendInvalidation(f *link.Frame)
	CountLinks() int
	NotifyScriptsDropped()
}

// A Peer takes the answers to requests. Where changed is set, the frame reports a
// change, and must be kept with the records of that.
type Peer interface {
	// Buffer lends the output buffer, so that a reply is written once, in place.
	Buffer() []byte
	// Commit takes the buffer back, with one frame appended or none.
	Commit(buffer []byte, changed bool)
	Send(f *link.Frame, changed bool)
	// Refuse sends the answer to a request that did not run.
	Refuse(answer *link.Frame)
}

// An Origin is one connection that requests come from. Its waits and watches end with it.
type Origin struct {
	Peer Peer
	// Local says that it is a client of the shard's own port, which has no slot map.
	Local bool
	// Session is the id by which the Hub sends it invalidations.
	Session int64

	waiters   *waiter // linked through parked.next
	watchers  map[uint64]*watcher
	consumers queues.Origin
}

// An Engine is owned by one goroutine.
type Engine struct {
	config Config
	keys   *store.Keyspace
	stages map[StageID]*store.Stage
	clock  clock

	executor  executor
	access    accessControl
	slots     ownership
	memory    memoryPolicy
	waiters   waiters
	watches   watches
	tracking  trackingTable
	scripts   scripts
	functions functions
	long      longRequest
	publisher publisher
	stats     statistics
	queues    queues.Monitor
	settings  slot.Settings

	neighbours    neighbourDetector
	pauseDeadline int64 // in Unix milliseconds; see applyPause
}

// noSlot is the slot of a request on database 0 that names no key.
const noSlot slot.ID = link.NoSlot

// New returns an engine with no slots, ready for Replay.
func New(config Config) *Engine {
	e := &Engine{config: config, keys: store.New(), stages: map[StageID]*store.Stage{}}
	e.slots.engine, e.memory.engine, e.watches.engine, e.long.engine, e.publisher.engine = e, e, e, e, e
	e.memory.setShardLimit(config.MaxMemory)
	e.waiters = waiters{engine: e, Queue: wait.New[parked](config.Waiters)}
	e.access.init(e)
	e.tracking.engine = e
	e.stats.init(e)
	e.scripts.init(e)
	e.functions = functions{scripts: &e.scripts, loaded: e.scripts.runner.NewRegistry()}
	e.executor.init(e, rand.New(rand.NewPCG(config.Seed, 0)))
	e.executor.Queues = &e.queues
	e.keys.Replaying = true
	return e
}

// Start ends replay: from now on keys expire.
func (e *Engine) Start() {
	e.keys.Replaying = false
	e.memory.start()
	e.stats.reset()
	e.stats.started, e.stats.loadedKeys = e.clock.now, int64(e.keys.CountKeys())
}

// Close frees what a suspended script holds. The engine cannot be used afterwards.
func (e *Engine) Close() { e.long.close() }

// A clock is the engine's time, in nanoseconds.
type clock struct {
	now       int64 // the last reading of Config.Clock
	unixShift int64 // turns that into Unix time
}

func (c *clock) unixNano() int64 { return c.now + c.unixShift }

// SetTime takes a reading of Config.Clock, and the time of day. It does nothing
// while a script is suspended, for which time stands still.
func (e *Engine) SetTime(now time.Duration, wall time.Time) {
	if !e.Busy() {
		e.clock.unixShift = wall.UnixNano() - int64(now)
		e.advance(int64(now))
	}
}

// Now returns the last reading of Config.Clock. There is one after each slow request.
func (e *Engine) Now() time.Duration { return time.Duration(e.clock.now) }

func (e *Engine) advance(now int64) {
	e.clock.now = now
	e.executor.setUnixMilli(e.clock.unixNano() / int64(time.Millisecond))
}

// Disconnect ends an origin's waits and watches, in time proportional to their
// number. Unlike other methods it may be called while the engine is busy.
func (e *Engine) Disconnect(origin *Origin) {
	for origin.waiters != nil {
		e.waiters.unpark(origin.waiters, cancelled)
	}
	for _, w := range origin.watchers {
		e.watches.drop(w)
	}
	e.queues.RemoveOrigin(&origin.consumers)
}

// Tick ends the waits that have timed out, and frees expired keys and those to be evicted.
func (e *Engine) Tick() {
	const maxExpiredKeys = 512 // bounds the pause
	for w := e.waiters.Due(e.clock.now); w != nil; w = e.waiters.Due(e.clock.now) {
		e.waiters.endWait(w, timedOut, 0)
	}
	if e.endPauseIfDue() && !e.isExpiryPostponed() {
		e.expireKeys(maxExpiredKeys)
		e.memory.evictInBackground()
	}
	e.waiters.serve()
}

// NextTick returns the reading of the clock at which Tick is next needed, or 0 if not within a second.
func (e *Engine) NextTick() time.Duration {
	next := e.waiters.NextDeadline()
	if at := e.memory.evictionTime; at != 0 && (next == 0 || at < next) && !e.isExpiryPostponed() && !e.keys.IsPaused() {
		next = at
	}
	ms := e.keys.NextExpiry()
	if e.keys.IsPaused() {
		ms = max(e.pauseDeadline, 1)
	}
	if ms != 0 && ms-e.keys.Now < 1000 && !e.isExpiryPostponed() {
		if at := max(ms*int64(time.Millisecond)-e.clock.unixShift, 1); next == 0 || at < next {
			next = at
		}
	}
	return time.Duration(next)
}

// Size estimates the bytes of memory that the data takes.
func (e *Engine) Size() int64 { return e.keys.Size() }
