// Package client serves Redis clients on one event loop. It does no I/O of its
// own: it runs on a transport.Loop.
//
// A Worker holds the loop's clients and its links. A client turns its commands
// into requests, and keeps them in a pipeline until they are answered, so replies
// leave in the order that commands came. state.go has a client's states. To follow
// a command, read input.go, dispatch.go and replies.go.
package client

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"sluice/proxy/info"
	"sluice/proxy/pubsub"
	"sluice/proxy/scriptcache"
	"sluice/proxy/upstream"
	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

// DefaultMaxRequestBytes is the default of Config.MaxRequestBytes.
const DefaultMaxRequestBytes = 64 << 20

// A Worker is one event loop's clients and links. Call it only on that loop, apart from NewClient.
type Worker struct {
	config    Config
	loop      transport.Loop
	startTime time.Duration
	random    *rand.Rand

	pool          *upstream.Pool
	subscriptions *pubsub.Registry
	scripts       *scriptcache.Cache
	scheduler     scheduler
	tracking      invalidationRouter
	monitors      monitorFeed
	pause         slot.Pause // the zero value once it has ended
	pauseTimer    transport.Timer
	settings      slot.Settings
	denials       acl.Log

	librariesMayPublish bool

	clients      map[uint64]*client // those with a socket
	blockedCount int
	inputBytes   int // in the clients' input buffers

	counters        info.Counters
	warningTimes    map[string]time.Duration // when each message was last logged
	maxMemory       cachedMaxMemory
	reachedAllSlots bool

	closedSlowClients []identity // oldest first

	scratch scratch
}

// scratch is memory that is good for one command.
type scratch struct {
	command, lookahead resp.Request
	writer             resp.Writer
	keyIndexes         []int
	channel            []byte
}

// NewWorker returns a worker without shards. Call it on the loop, whose flush function must call Flush.
func NewWorker(config Config, loop transport.Loop) *Worker {
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, DefaultMaxRequestBytes)
	config.Policy.Users = acl.NewUsers()
	w := &Worker{
		config: config, loop: loop, startTime: loop.Now(), random: rand.New(rand.NewPCG(config.Seed, 0)),
		clients: map[uint64]*client{}, warningTimes: map[string]time.Duration{},
	}
	w.pool = upstream.NewPool(upstream.Config{
		ShardTimeout: config.ShardTimeout, Password: config.Policy.Password, NewNonce: config.NewNonce, Log: config.Log,
	}, loop, poolListener{w})
	w.subscriptions, w.scripts = pubsub.NewRegistry(w.pool), scriptcache.New(w.pool)
	w.scheduler.init(w.pool, loop)
	w.tracking = invalidationRouter{worker: w, trackers: map[uint64]*tracker{}}
	w.monitors.worker, w.pauseTimer = w, w.pool.NewTimer(w.updatePause)
	w.counters.Reset()
	return w
}

// SetMap routes by m from now on, and dials its shards.
func (w *Worker) SetMap(m *slot.Map) {
	w.pool.ReadClock()
	w.adoptSettings(m.Settings)
	w.pool.SetMap(m)
	w.handleRouteChange()
}

func (w *Worker) handleRouteChange() {
	w.maxMemory.invalidate()
	w.scheduler.releaseHeldInput()
	if !w.reachedAllSlots && w.pool.ReachesAllSlots() {
		w.reachedAllSlots = true
		callIfSet(w.config.Process.OnReady)
	}
}

func callIfSet(hook func()) {
	if hook != nil {
		hook()
	}
}

// Flush ends a poll round with one write to each socket that has something to send.
func (w *Worker) Flush() {
	w.counters.PollRounds++
	w.pool.Flush()
}

// NewClient returns the handler for an accepted connection. The id must be unique
// in the cluster, and above 0. The users come with the map, so SetMap must precede the first
// connection. It may be called from any goroutine.
func (w *Worker) NewClient(id uint64) transport.Handler {
	c := &client{worker: w, connState: connOpen}
	c.pipeline.Init(w.pool, c, id)
	return c
}

// AwaitsShards reports whether a reply is due from a shard. It may also be true just after a pop.
func (w *Worker) AwaitsShards() bool {
	return w.pool.RequestCount() > w.blockedCount+w.scheduler.deliveredCount
}

// ReachesAnySlot reports whether the worker can serve at least one slot.
func (w *Worker) ReachesAnySlot() bool { return w.pool.ReachesAnySlot() }

// listClients returns the clients in the order of their ids.
func (w *Worker) listClients() []*client {
	return slices.SortedFunc(maps.Values(w.clients), func(a, b *client) int { return cmp.Compare(a.getID(), b.getID()) })
}

// shouldLog limits how often a warning is repeated.
func (w *Worker) shouldLog(message string) bool {
	const interval = 10 * time.Second
	last, logged := w.warningTimes[message]
	if logged && w.pool.Now()-last < interval {
		return false
	}
	w.warningTimes[message] = w.pool.Now()
	return true
}

// getWriter returns an empty writer that is good until the next call.
func (s *scratch) getWriter(proto resp.Proto) *resp.Writer {
	const maxKeptCapacity = 2 << 20
	if cap(s.writer.Buf) > maxKeptCapacity {
		s.writer.Buf = nil
	}
	s.writer.Buf, s.writer.Proto = s.writer.Buf[:0], proto
	return &s.writer
}

func (w *Worker) getTotals() info.Totals {
	totals, counters := w.counters.Totals, w.pool.Counters
	totals.Requeues, totals.Redirects, totals.Resends = counters.Requeues, counters.Redirects, counters.Resends
	return totals
}

// AddStats adds the worker's figures to total.
func (w *Worker) AddStats(total *info.Stats) {
	total.Clients += len(w.clients)
	total.Blocked += w.blockedCount
	total.Subscribers += w.subscriptions.SubscriberCount()
	total.Add(w.getTotals())
	w.counters.Latency.AddTo(&total.Latency)
	w.counters.AddFailures(total)
	for _, l := range w.pool.ListLinks(nil) {
		i := slices.IndexFunc(total.Links, func(stats info.LinkStats) bool { return stats.Shard == l.ShardID() })
		if i < 0 {
			i, total.Links = len(total.Links), append(total.Links, info.LinkStats{Shard: l.ShardID()})
		}
		if l.IsAvailable() {
			total.Links[i].Up++
		} else {
			total.Links[i].Down++
		}
	}
}

// poolListener keeps the methods of upstream.Listener out of the worker's API.
type poolListener struct{ worker *Worker }

func (p poolListener) FlushClients() bool { return p.worker.scheduler.flushClients() }

func (p poolListener) OnTick(interval time.Duration) {
	w := p.worker
	w.counters.SampleRate(w.pool.Now())
	w.scheduler.expireHeldInput(w.config.ShardTimeout)
	w.scheduler.sweepDeliveries(interval)
	w.scheduler.throttle.tick()
	w.tracking.tick()
	w.updatePause()
}

func (p poolListener) OnResumed(l *upstream.Link, history link.History, hadSession bool) {
	p.worker.sendSettings(l) // the shard may have missed a change, and be cut off from etcd
	p.worker.subscriptions.OnResumed(l, history, hadSession)
	p.worker.scripts.OnResumed(l)
	p.worker.tracking.handleResumed(l, hadSession)
}

func (p poolListener) OnAvailabilityChanged(l *upstream.Link) {
	if l.IsAvailable() {
		p.worker.subscriptions.OnShardAvailable(l)
	} else if l.IsAbsent() {
		p.worker.tracking.handleLinkLoss()
	}
	p.worker.handleRouteChange()
}

func (p poolListener) OnNotification(l *upstream.Link, f *link.Frame) {
	switch w := p.worker; f.Kind {
	case link.KindMessage:
		if f.Namespace == link.Monitors {
			w.monitors.deliverBatch(f.Body)
		} else {
			w.subscriptions.OnMessage(f)
		}
	case link.KindMonitored:
		w.monitors.isActive = true
	case link.KindMessagesLost:
		w.subscriptions.OnMessagesLost()
	case link.KindInvalidate:
		w.tracking.handleInvalidate(l, f)
	case link.KindFlushed:
		w.tracking.handleFlushed(f)
	case link.KindScriptsDropped:
		w.scripts.OnScriptsDropped()
	case link.KindDenials:
		w.logShardDenials(f)
	case link.KindQuery:
		id := f.ID
		w.AnswerQuery(f.Body, func(answer []byte) { l.Send(&link.Frame{Kind: link.KindAnswer, ID: id, Body: answer}) })
	}
}
