package queues

import "sluice/shardd/store/spare"

// A consumer of a key is a client that has tried to take from it, and is still connected. So
// a worker counts while it runs a job or sleeps between polls, and not once it has exited.

const (
	// consumerTimeout is how many seconds after its last attempt a connected client stops counting.
	consumerTimeout = 3600
	// pruneInterval is the least number of seconds between two searches for old attempts.
	pruneInterval = 60

	maxConsumerCount     = 1 << 15
	maxAttemptSlots      = 512 // of one client; half of them are used
	maxTotalAttemptSlots = 1 << 18
)

// An Origin is a connection that carries the requests of clients.
type Origin struct{ consumerCount int }

// A Client is who has sent a command.
type Client struct {
	Origin *Origin
	ID     uint64
}

type attempt struct {
	key  KeyID
	time second
}

type consumer struct {
	Client
	attempts  []attempt // the last for each key, in a linear-probing table
	keyCount  int32
	fullUntil second // if not 0, the table takes no key before this time
	inline    [2]attempt
}

type consumerTable struct {
	recent     [256]*consumer // by client id, which saves most lookups in byClient
	byClient   map[uint64]*consumer
	countByKey map[KeyID]int32
	slotCount  int // of all attempts that are not inline
	lastPrune  second
	unused     spare.Pool[*consumer]
}

func (c *consumer) findSlot(key KeyID) *attempt {
	for i := key; ; i++ {
		if a := &c.attempts[i&KeyID(len(c.attempts)-1)]; a.key == key || a.key == 0 {
			return a
		}
	}
}

func (t *consumerTable) record(client Client, key KeyID, now second) {
	cached := &t.recent[client.ID%uint64(len(t.recent))]
	if *cached == nil || (*cached).Client != client {
		if *cached = t.findOrAdd(client, now); *cached == nil {
			return
		}
	}
	c := *cached
	if c.fullUntil != 0 && c.fullUntil.since(now) > 0 {
		return
	}
	if a := c.findSlot(key); a.key == key {
		a.time = now
	} else if t.reserveSlot(c, now) {
		*c.findSlot(key) = attempt{key, now}
		c.keyCount++
		t.countByKey[key]++
	}
}

func (t *consumerTable) findOrAdd(client Client, now second) *consumer {
	c := t.byClient[client.ID]
	if c == nil {
		if t.byClient == nil {
			t.byClient, t.countByKey = map[uint64]*consumer{}, map[KeyID]int32{}
		}
		if len(t.byClient) >= maxConsumerCount {
			t.prune(now)
			return nil
		}
		var ok bool
		if c, ok = t.unused.Get(); !ok {
			c = new(consumer)
		}
		c.attempts, t.byClient[client.ID] = c.inline[:], c
	} else {
		c.Origin.consumerCount--
	}
	c.Client = client
	c.Origin.consumerCount++
	return c
}

// reserveSlot makes room for one more key, if need be by dropping those that the client no longer uses.
func (t *consumerTable) reserveSlot(c *consumer, now second) bool {
	size := len(c.attempts)
	switch hasRoom := int(c.keyCount) < size/2; {
	case hasRoom:
		return true
	case size < maxAttemptSlots && t.slotCount < maxTotalAttemptSlots:
		t.rebuild(c, 4*size, now, consumerTimeout)
		return true
	}
	if t.rebuild(c, size, now, 2*pruneInterval); int(c.keyCount) >= size/2-size/16 {
		c.fullUntil = now + pruneInterval
		return false
	}
	return true
}

// rebuild gives a consumer a table of size slots, without the attempts that are timeout seconds old.
func (t *consumerTable) rebuild(c *consumer, size int, now second, timeout int32) {
	old, inline := c.attempts, c.inline
	if len(old) == len(inline) {
		old = inline[:]
	} else {
		t.slotCount -= len(old)
	}
	if c.inline, c.attempts, c.keyCount = [2]attempt{}, c.inline[:], 0; size > len(inline) {
		c.attempts = make([]attempt, size)
		t.slotCount += size
	}
	for _, a := range old {
		switch {
		case a.key == 0:
		case timeout > 0 && now.since(a.time) < timeout:
			*c.findSlot(a.key) = a
			c.keyCount++
		case t.countByKey[a.key] > 1:
			t.countByKey[a.key]--
		default:
			delete(t.countByKey, a.key)
		}
	}
}

func (t *consumerTable) remove(c *consumer) {
	t.rebuild(c, 0, 0, 0)
	c.Origin.consumerCount--
	delete(t.byClient, c.ID)
	*c = consumer{} // so that it matches no client in t.recent
	t.unused.Put(c)
}

// prune drops the attempts that have timed out, unless it has done so lately.
func (t *consumerTable) prune(now second) {
	if elapsed := now.since(t.lastPrune); 0 <= elapsed && elapsed < pruneInterval {
		return
	}
	t.lastPrune = now
	for _, c := range t.byClient {
		for _, a := range c.attempts {
			if a.key != 0 && now.since(a.time) >= consumerTimeout {
				t.rebuild(c, len(c.attempts), now, consumerTimeout)
				break
			}
		}
		if c.keyCount == 0 {
			t.remove(c)
		}
	}
}
