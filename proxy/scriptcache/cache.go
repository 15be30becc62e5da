// Package scriptcache holds the scripts that a worker has seen, and gives them to
// the shards that lack them, so that EVALSHA works on every shard.
package scriptcache

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"regexp"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"sluice/proxy/upstream"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// What a worker remembers of the scripts that were run, and of those that were loaded.
const (
	maxRunCount    = 500
	maxLoadedCount = 10_000
	maxByteCount   = 32 << 20 // of each of the two
)

const (
	// shareTimeout is how long a reply waits for a slow shard to take a new script.
	shareTimeout = time.Second
	// reloadBatchSize is how many scripts of each kind a shard gets before other requests have a turn.
	reloadBatchSize = 128
)

// MayPublish reports whether Lua code names PUBLISH or SPUBLISH.
func MayPublish(code []byte) bool { return bytes.Contains(bytes.ToLower(code), []byte("publish")) }

// selectPattern needs the quotes, since Lua has a function of that name.
var selectPattern = regexp.MustCompile(`(?i)['"\[]select['"\]]`)

// A Script is one that a client has run or loaded.
type Script struct {
	MayPublish bool
	MaySelect  bool

	body, digest     string
	loaded           bool   // by SCRIPT LOAD, so that shards must not evict it
	sharedGeneration uint64 // in which it was sent to every shard
	loadedGeneration uint64 // in which every shard confirmed SCRIPT LOAD
}

// A Cache is one worker's scripts.
type Cache struct {
	pool             *upstream.Pool
	byBody, byDigest map[string]*Script
	run, loaded      scriptList
	generation       uint64 // grows when a shard has dropped scripts, or may have
	reloads          []*reload
}

// A scriptList evicts the least recently used, by count and by size.
type scriptList struct {
	order     *simplelru.LRU[*Script, struct{}]
	byteCount int
}

// New returns an empty cache.
func New(pool *upstream.Pool) *Cache {
	c := &Cache{pool: pool}
	c.Clear()
	return c
}

// Clear forgets every script.
func (c *Cache) Clear() {
	c.byBody, c.byDigest, c.reloads = map[string]*Script{}, map[string]*Script{}, nil
	c.generation++
	c.initList(&c.run, maxRunCount)
	c.initList(&c.loaded, maxLoadedCount)
}

func (c *Cache) initList(list *scriptList, maxCount int) {
	list.byteCount = 0
	list.order, _ = simplelru.NewLRU(maxCount, func(evicted *Script, _ struct{}) { // fails only for a maxCount below 1
		list.byteCount -= len(evicted.body)
		delete(c.byBody, evicted.body)
		delete(c.byDigest, evicted.digest)
	})
}

func (c *Cache) getList(s *Script) *scriptList {
	if s.loaded {
		return &c.loaded
	}
	return &c.run
}

// Generation returns a number that changes whenever a shard may have dropped scripts.
func (c *Cache) Generation() uint64 { return c.generation }

// OnScriptsDropped has each script shared again when it is next run.
func (c *Cache) OnScriptsDropped() { c.generation++ }

// Add returns the script with this body, and marks it as recently used.
func (c *Cache) Add(body []byte, loaded bool) *Script {
	s := c.byBody[string(body)]
	if s != nil && (s.loaded || !loaded) {
		c.getList(s).order.Get(s)
		return s
	}
	c.run.order.Remove(s)
	digest := sha1.Sum(body)
	s = &Script{
		body: string(body), digest: hex.EncodeToString(digest[:]), loaded: loaded,
		MayPublish: MayPublish(body), MaySelect: selectPattern.Match(body),
	}
	c.byBody[s.body], c.byDigest[s.digest] = s, s
	list := c.getList(s)
	list.order.Add(s, struct{}{})
	for list.byteCount += len(body); list.byteCount > maxByteCount; {
		list.order.RemoveOldest()
	}
	return s
}

// Use returns the script that EVALSHA is about to run, or nil. A shard that is
// still being given the scripts gets this one now.
func (c *Cache) Use(digest []byte) *Script {
	s := c.byDigest[string(digest)]
	if s != nil {
		c.getList(s).order.Get(s)
		for _, r := range c.reloads {
			r.send(s)
		}
	}
	return s
}

func (s *Script) makeFrame() link.Frame {
	if s.loaded {
		return link.Frame{Kind: link.KindShard, Body: resp.AppendCommand(nil, "SCRIPT", "LOAD", s.body)}
	}
	return link.Frame{Kind: link.KindShard, Body: resp.AppendCommand(nil, "SLUICE", "SCRIPT", s.body)}
}

// IsShared reports whether Share would only repeat itself.
func (c *Cache) IsShared(s *Script) bool { return s.sharedGeneration == c.generation }

// Share sends a script to every shard, and calls done once the prompt ones have it.
func (c *Cache) Share(s *Script, done func()) {
	s.sharedGeneration = c.generation
	f := s.makeFrame()
	for _, l := range c.pool.ListLinks(func(l *upstream.Link) bool { return !l.IsPrompt() }) {
		l.SendOneWay(f)
	}
	c.pool.SendToEach(c.pool.ListLinks((*upstream.Link).IsPrompt), f, upstream.FailsIfAbsent, shareTimeout, func([]upstream.Answer) { done() })
}

// NoteLoaded adds a script that replyCount shards have loaded, as asked in generation.
func (c *Cache) NoteLoaded(body []byte, generation uint64, replyCount int) {
	s := c.Add(body, true)
	if replyCount == len(c.pool.Map().Shards) && generation == c.generation {
		s.loadedGeneration = generation
		return
	}
	for _, l := range c.pool.ListLinks(nil) { // one may have resumed before the script was in the cache
		l.SendOneWay(s.makeFrame())
	}
}

// IsBodyLoaded reports whether every shard is known to have loaded a script.
func (c *Cache) IsBodyLoaded(body []byte) bool { return c.isLoaded(c.byBody[string(body)]) }

// IsDigestLoaded is IsBodyLoaded for a script's digest.
func (c *Cache) IsDigestLoaded(digest []byte) bool { return c.isLoaded(c.byDigest[string(digest)]) }

func (c *Cache) isLoaded(s *Script) bool { return s != nil && s.loadedGeneration == c.generation }

// A reload sends every cached script to one shard, the most recently used first.
type reload struct {
	link    *upstream.Link
	lists   [2][]*Script // the most recently used last
	pending map[*Script]bool
}

// OnResumed starts to send every cached script to l's shard. Even with link.HistoryComplete it may
// lack some: a power loss under everysec, or a restored backup, drops the journal's last batches.
func (c *Cache) OnResumed(l *upstream.Link) {
	c.generation++
	c.reloads = slices.DeleteFunc(c.reloads, func(r *reload) bool { return r.link == l })
	r := &reload{link: l, pending: map[*Script]bool{}}
	for i, list := range []*scriptList{&c.loaded, &c.run} {
		r.lists[i] = list.order.Keys()
		for _, s := range r.lists[i] {
			r.pending[s] = true
		}
	}
	c.reloads = append(c.reloads, r)
	c.continueReload(r)
}

func (r *reload) send(s *Script) {
	if r.pending[s] {
		delete(r.pending, s)
		r.link.SendOneWay(s.makeFrame())
	}
}

func (c *Cache) continueReload(r *reload) {
	index := slices.Index(c.reloads, r)
	if index < 0 {
		return
	}
	for i, list := range r.lists {
		rest := max(0, len(list)-reloadBatchSize)
		for _, s := range list[rest:] {
			r.send(s)
		}
		r.lists[i] = list[:rest]
	}
	if len(r.pending) == 0 || !r.link.CanSend() {
		c.reloads = slices.Delete(c.reloads, index, index+1)
		return
	}
	r.link.AwaitHandled(func() { c.continueReload(r) })
}
