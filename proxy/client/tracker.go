package client

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"sluice/proxy/pubsub"
	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A tracker is a client's part in CLIENT TRACKING. Its invariant: an invalidation
// is written after every reply that may show what it invalidates.
type tracker struct {
	trackingMode
	client   *client
	prefixes *pubsub.Subscriber // in BCAST mode

	hasCachingOverride bool // CLIENT CACHING applies to the next command
	hasQueuedChange    bool // the open transaction may turn tracking on for its later commands
	isRedirectBroken   bool
	isRedirectTarget   bool // of a client of another worker

	matches      []prefixMatch  // of this round, in BCAST mode
	matchSerial  uint64         // the afterSerial of those
	deferred     []invalidation // oldest first
	deferredSize int
	unsentSize   int // at least the bytes of invalidations that have yet to reach the socket
}

// An invalidation is one message to a client.
type invalidation struct {
	keys         [][]byte // nil stands for all
	afterSerial  uint64   // of the request whose reply it must follow, or 0
	isRedirected bool     // it comes from another client
	isBroken     bool     // it says instead that the target of REDIRECT is gone
}

func (v *invalidation) getSize() int {
	const overhead = 64
	size := overhead
	for _, key := range v.keys {
		size += overhead + len(key)
	}
	return size
}

type prefixMatch struct{ prefix, key []byte }

func (c *client) editTracker() *tracker {
	if c.tracker == nil {
		c.tracker = &tracker{client: c}
		c.worker.tracking.trackers[c.getID()] = c.tracker
	}
	return c.tracker
}

// stopTracking keeps the tracker, since the client may be the target of others.
func (c *client) stopTracking() {
	t := c.tracker
	if t == nil {
		return
	}
	if t.prefixes != nil {
		c.worker.subscriptions.Remove(t.prefixes)
	}
	t.trackingMode, t.prefixes, t.matches, t.hasCachingOverride, t.isRedirectBroken = trackingMode{}, nil, nil, false, false
	t.updateRequestFlags()
}

func (c *client) removeTracker() {
	if c.tracker != nil {
		c.stopTracking()
		delete(c.worker.tracking.trackers, c.getID())
		c.tracker = nil
	}
}

// getMode returns the zero value for a nil tracker.
func (t *tracker) getMode() trackingMode {
	if t == nil {
		return trackingMode{}
	}
	return t.trackingMode
}

// listPrefixes returns the prefixes, sorted. The tracker may be nil.
func (t *tracker) listPrefixes() []string {
	if t == nil || t.prefixes == nil {
		return nil
	}
	return t.prefixes.ListNames(link.Prefixes)
}

// updateRequestFlags decides whether the shards remember the keys of the client's next reads.
func (t *tracker) updateRequestFlags() {
	isExcluded := t.isOptIn && !t.hasCachingOverride || t.isOptOut && t.hasCachingOverride
	if t.client.requestFlags &^= link.FlagTracks; t.isOn && !t.isBroadcast && !isExcluded || t.hasQueuedChange {
		t.client.requestFlags |= link.FlagTracks
	}
}

// noteQueuedCommand has a whole transaction tracked if it changes tracking, since the proxy runs that command last.
func (c *client) noteQueuedCommand(cmd *command.Command) {
	if cmd == cmdClientTracking || cmd == cmdClientCaching {
		c.editTracker().hasQueuedChange = true
		c.tracker.updateRequestFlags()
	}
}

// endCommand ends the effect of CLIENT CACHING. As in Redis, that outlasts a transaction's commands and those of CLIENT.
func (t *tracker) endCommand(cmd *command.Command) {
	if tx := t.client.transaction; (tx == nil || !tx.open) && (cmd == nil || cmd.Parent != cmdClient || cmd == cmdClientSetInfo) {
		t.hasCachingOverride, t.hasQueuedChange = false, false
		t.updateRequestFlags()
	}
}

// OnMessage is never called: prefixes get no messages.
func (*tracker) OnMessage(*pubsub.Message) {}

// OnMessagesLost says that a shard may have changed keys without having the prefixes.
func (t *tracker) OnMessagesLost() { t.invalidateAll() }

func (t *tracker) invalidateAll() { t.enqueue(invalidation{}) }

// addMatch keeps a key until the round ends, because Redis sends one message for each prefix.
func (t *tracker) addMatch(prefix, key []byte, afterSerial uint64) {
	t.matches = append(t.matches, prefixMatch{prefix, key})
	t.matchSerial = max(t.matchSerial, afterSerial)
	t.client.markDirty()
}

func (t *tracker) enqueueMatches() {
	matches := t.matches
	t.matches = nil
	slices.SortFunc(matches, func(a, b prefixMatch) int {
		return cmp.Or(bytes.Compare(a.prefix, b.prefix), bytes.Compare(a.key, b.key))
	})
	for len(matches) > 0 {
		v := invalidation{afterSerial: t.matchSerial}
		for prefix := matches[0].prefix; len(matches) > 0 && bytes.Equal(matches[0].prefix, prefix); matches = matches[1:] {
			v.keys = append(v.keys, matches[0].key)
		}
		v.keys = slices.CompactFunc(v.keys, bytes.Equal)
		t.enqueue(v)
	}
}

// enqueue has an invalidation written after the replies that have arrived so far.
func (t *tracker) enqueue(v invalidation) {
	c := t.client
	v.afterSerial = max(v.afterSerial, c.pipeline.FindLastReply(upstream.NoSlot, nil))
	t.deferred, t.deferredSize = append(t.deferred, v), t.deferredSize+v.getSize()
	t.releaseDeferred()
	if t.unsentSize = min(t.unsentSize, c.getUnsentSize()); t.unsentSize+t.deferredSize > maxMessageBacklog+v.getSize() && c.connState.isWritable() {
		c.evict("closing a tracking client: its unread invalidations exceed the limit", "limit", maxMessageBacklog)
	}
	c.markDirty()
}

// releaseDeferred writes or redirects the invalidations whose turn has come.
func (t *tracker) releaseDeferred() {
	c := t.client
	for len(t.deferred) > 0 && !c.isSplicing() && c.pipeline.HasDelivered(t.deferred[0].afterSerial) {
		v := t.deferred[0]
		t.deferred[0], t.deferred, t.deferredSize = invalidation{}, t.deferred[1:], t.deferredSize-v.getSize()
		switch {
		case v.isRedirected:
			t.write(&v)
		case !t.isOn:
		case t.redirectID == 0 || v.isBroken:
			t.write(&v)
		default:
			c.worker.tracking.redirect(t, v.keys)
		}
	}
}

func (t *tracker) write(v *invalidation) {
	c := t.client
	w := c.newWriter()
	switch {
	case v.isBroken && w.Proto == resp.RESP3:
		w.Push(2)
		w.BulkString("tracking-redir-broken")
		w.Int(int64(t.redirectID))
	case w.Proto == resp.RESP3:
		w.Push(2)
		w.BulkString("invalidate")
		v.writeKeys(w)
	case v.isRedirected && c.getSubscriber().IsSubscribed():
		w.Array(3)
		w.BulkString("message")
		w.BulkString("__redis__:invalidate")
		v.writeKeys(w)
	}
	c.write(w.Buf)
	t.unsentSize += len(w.Buf)
	c.markDirty()
}

func (v *invalidation) writeKeys(w *resp.Writer) {
	if v.keys == nil {
		w.Null()
	} else {
		w.Buf = resp.AppendCommand(w.Buf, v.keys...)
	}
}

// deferPong holds back the reply in w until the shards have sent the invalidations for the writes that
// they have run so far. A client can then rely on its cache after a PING, as it can with Redis.
func (t *tracker) deferPong(w *resp.Writer) {
	const timeout = time.Second // for a shard that runs a long script
	c, reply := t.client, bytes.Clone(w.Buf)
	w.Buf = w.Buf[:0]
	pool, entry, ping := c.worker.pool, c.pipeline.Reserve(), link.Frame{Kind: link.KindShard, Body: upstream.PingCommand}
	pool.SendToEach(pool.ListLinks((*upstream.Link).IsAvailable), ping, upstream.FailsIfAbsent, timeout, func([]upstream.Answer) {
		t.flush()
		c.pipeline.Complete(entry, reply)
	})
}

// flush ends a round.
func (t *tracker) flush() {
	t.enqueueMatches()
	t.releaseDeferred()
}
