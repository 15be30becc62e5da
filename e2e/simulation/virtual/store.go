package virtual

import (
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
)

const (
	storeTimeout       = 2 * time.Second // of one attempt
	watchRetryInterval = time.Second
)

// A MapStore holds the slot map, as etcd does. It is down while its Machine is suspended.
type MapStore struct {
	Machine *Machine
	// OnChange, if set, is told of each map that is published.
	OnChange func()
	// ApplyDelay is how long a compare-and-swap waits before it is tried, even if its caller has given up.
	ApplyDelay time.Duration
	// WatchDelay is how long a watcher learns nothing of a change.
	WatchDelay time.Duration

	world    *World
	current  *slot.Map
	watchers []*watcher
}

// NewMapStore returns a store without a map.
func (w *World) NewMapStore() *MapStore { return &MapStore{Machine: w.NewMachine("etcd"), world: w} }

// Current returns the map, or nil.
func (s *MapStore) Current() *slot.Map { return s.current }

// AdvanceEpoch publishes the same map with the next epoch, so that no compare-and-swap on its way applies.
func (s *MapStore) AdvanceEpoch(author *Process) {
	next := s.current.Clone()
	next.Epoch++
	s.publish(next, author)
}

// Connect returns a process's client of the store.
func (s *MapStore) Connect(p *Process) topology.Store { return &storeClient{s, p} }

type storeClient struct {
	store   *MapStore
	process *Process
}

// An attempt is one call of a storeClient. It ends once, with a result or at its timeout.
type attempt struct {
	*storeClient
	done func(*slot.Map, error) // nil once it has ended
}

func (c *storeClient) begin(done func(*slot.Map, error)) *attempt {
	a := &attempt{c, done}
	c.store.world.After(storeTimeout, func() { a.end(nil, topology.ErrUnavailable) })
	return a
}

func (a *attempt) end(m *slot.Map, err error) {
	if done := a.done; done != nil {
		a.done = nil
		a.process.Post(func() { done(m, err) })
	}
}

func (a *attempt) sendRequest(arrive func()) {
	if !a.process.dead && a.done != nil {
		a.store.world.Network.sendPacket(a.process.Machine, a.store.Machine, arrive)
	}
}

func (a *attempt) sendReply(arrive func()) {
	a.store.world.Network.sendPacket(a.store.Machine, a.process.Machine, arrive)
}

func (a *attempt) read(onMap func(*slot.Map)) {
	a.sendRequest(func() {
		m := a.store.current
		a.sendReply(func() { onMap(m) })
	})
}

func (c *storeClient) Read(done func(*slot.Map, error)) {
	a := c.begin(done)
	a.read(func(m *slot.Map) {
		if m == nil {
			a.end(nil, topology.ErrNoMap)
		} else {
			a.end(m, nil)
		}
	})
}

func (c *storeClient) Update(change func(*slot.Map) error, done func(*slot.Map, error)) {
	c.begin(done).update(change)
}

func (a *attempt) update(change func(*slot.Map) error) {
	s := a.store
	a.read(func(expected *slot.Map) {
		if a.done == nil || a.process.dead {
			return
		}
		next := new(slot.Map)
		if expected != nil {
			next = expected.Clone()
		}
		next.Epoch++
		if err := change(next); err != nil {
			a.end(nil, err)
			return
		}
		a.sendRequest(func() {
			s.world.After(s.ApplyDelay, func() {
				if s.current != expected {
					a.sendReply(func() { a.update(change) })
					return
				}
				s.publish(next, a.process)
				a.sendReply(func() { a.end(next, nil) })
			})
		})
	})
}

func (s *MapStore) publish(m *slot.Map, author *Process) {
	s.current = m
	s.world.Tracef("etcd", "%s published epoch %d, with %d moves", author.Name, m.Epoch, len(m.Moves))
	for i := range m.Shards {
		if shard := &m.Shards[i]; len(shard.Replicas) > 0 && s.world.Tracing() {
			s.world.Tracef("etcd", "  shard %s has term %d, successor %q and nodes %v", shard.ID, shard.Term, shard.Successor, shard.Nodes())
		}
	}
	for _, w := range s.watchers {
		w.sendMap()
	}
	if s.OnChange != nil {
		s.OnChange()
	}
}

type watcher struct {
	store      *MapStore
	process    *Process
	deliver    func(*slot.Map)
	lastEpoch  uint64
	retryArmed bool
}

// Watch calls deliver on the process's loop with the current map and then with
// newer ones. It may skip maps, but never the last.
func (s *MapStore) Watch(p *Process, deliver func(*slot.Map)) {
	w := &watcher{store: s, process: p, deliver: deliver}
	s.watchers = append(s.watchers, w)
	w.sendMap()
}

func (w *watcher) sendMap() {
	s, m := w.store, w.store.current
	if w.process.dead || m == nil || m.Epoch == w.lastEpoch {
		return
	}
	path := s.world.Network.getPath(s.Machine, w.process.Machine)
	path.send(path.drawLatency()+s.WatchDelay, func() {
		if m.Epoch > w.lastEpoch {
			w.lastEpoch = m.Epoch
			w.process.Post(func() { w.deliver(m) })
		}
	})
	if !w.retryArmed {
		w.retryArmed = true
		s.world.After(watchRetryInterval, func() {
			w.retryArmed = false
			w.sendMap()
		})
	}
}
