package topology

import (
	"context"
	"sync"

	"sluice/router/slot"
)

// A Store is the slot map's store, for a state machine that cannot wait. Each
// call makes one bounded attempt, and later calls done on the caller's loop.
type Store interface {
	// Read is linearizable. Without a map its error is ErrNoMap.
	Read(done func(*slot.Map, error))
	// Update publishes by compare-and-swap what change makes of a copy of the map
	// with the next epoch. If there is no map, the copy has no Cluster. It publishes
	// nothing if change fails. change may run several times and on any goroutine.
	// After ErrUnavailable it may still be published, until another change is.
	Update(change func(*slot.Map) error, done func(*slot.Map, error))
}

// A LoopStore is the Store in etcd. Each call runs on a goroutine of its own.
type LoopStore struct {
	Client *Client
	// Context ends the calls, whose callbacks then get ErrUnavailable.
	Context context.Context
	// Post runs a callback on the caller's loop.
	Post func(func())

	calls sync.WaitGroup
}

// Read implements Store.
func (s *LoopStore) Read(done func(*slot.Map, error)) { s.start(s.Client.Map, done) }

// Update implements Store.
func (s *LoopStore) Update(change func(*slot.Map) error, done func(*slot.Map, error)) {
	s.start(func(ctx context.Context) (*slot.Map, error) { return s.Client.UpdateOrCreate(ctx, change) }, done)
}

func (s *LoopStore) start(call func(context.Context) (*slot.Map, error), done func(*slot.Map, error)) {
	s.calls.Go(func() {
		ctx, cancel := context.WithTimeout(s.Context, 2*attemptTimeout)
		defer cancel()
		m, err := call(ctx)
		s.Post(func() { done(m, err) })
	})
}

// Wait returns once all calls have ended. The loop must have stopped.
func (s *LoopStore) Wait() { s.calls.Wait() }
