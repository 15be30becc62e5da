package script

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// A Cache holds scripts within limits on their number and size. It evicts the
// least recently used, and pinned ones only when no others are left.
type Cache struct {
	maxCount, maxSize int
	size              int
	loose, pinned     *simplelru.LRU[Digest, *Script]
	byBody            map[string]*Script // spares EVAL the SHA-1
}

// NewCache returns an empty cache.
func NewCache(maxCount, maxSize int) *Cache {
	c := &Cache{maxCount: maxCount, maxSize: maxSize}
	c.Flush()
	return c
}

// Flush drops every script.
func (c *Cache) Flush() {
	c.loose, _ = simplelru.NewLRU[Digest, *Script](math.MaxInt, nil) // fails only for a size below 1
	c.pinned, _ = simplelru.NewLRU[Digest, *Script](math.MaxInt, nil)
	c.byBody, c.size = map[string]*Script{}, 0
}

// Len returns the number of scripts.
func (c *Cache) Len() int { return len(c.byBody) }

// GetSize returns the bytes of the scripts, with their code.
func (c *Cache) GetSize() int { return c.size }

func (c *Cache) tier(s *Script) *simplelru.LRU[Digest, *Script] {
	if s.Pinned {
		return c.pinned
	}
	return c.loose
}

// Get returns the script with a digest, or nil.
func (c *Cache) Get(d Digest) *Script {
	s, ok := c.pinned.Get(d)
	if !ok {
		s, _ = c.loose.Get(d)
	}
	return s
}

// Find returns the script with a body, or nil.
func (c *Cache) Find(body []byte) *Script {
	s := c.byBody[string(body)]
	if s != nil {
		c.tier(s).Get(s.Digest)
	}
	return s
}

// Add stores a script, or pins one that is there. It evicts nothing: see Trim.
func (c *Cache) Add(s *Script, pinned bool) {
	c.Drop(s.Digest)
	s.Pinned = pinned
	c.tier(s).Add(s.Digest, s)
	c.byBody[s.Body] = s
	c.size += s.size
}

// Drop removes the script with a digest, if there is one.
func (c *Cache) Drop(d Digest) {
	if s := c.Get(d); s != nil {
		c.tier(s).Remove(d)
		delete(c.byBody, s.Body)
		c.size -= s.size
	}
}

// Trim evicts scripts if a limit is passed, but never keep, which was added last,
// and returns their digests. It frees extra room, since each eviction is sent to every proxy.
func (c *Cache) Trim(keep *Script) (evicted []Digest) {
	if c.Len() <= c.maxCount && c.size <= c.maxSize {
		return nil
	}
	for _, tier := range [...]*simplelru.LRU[Digest, *Script]{c.loose, c.pinned} {
		maxCount, maxSize := c.maxCount, c.maxSize
		if tier == c.loose {
			maxCount, maxSize = maxCount-maxCount/32, maxSize-maxSize/32
		}
		for c.Len() > maxCount || c.size > maxSize {
			digest, oldest, found := tier.GetOldest()
			if !found || oldest == keep {
				break
			}
			c.Drop(digest)
			evicted = append(evicted, digest)
		}
	}
	return evicted
}

// All returns the scripts in the order of their eviction.
func (c *Cache) All() []*Script { return append(c.loose.Values(), c.pinned.Values()...) }
