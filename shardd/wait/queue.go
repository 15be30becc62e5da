// Package wait keeps a shard's blocked clients in line. A write only marks a key
// ready; Serve then offers it to the waiters, oldest first. Parking, serving and
// removing take constant time for each key, plus a step in the deadline heap,
// and allocate nothing once the queue is warm.
package wait

import (
	"container/heap"
	"maps"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

// The errors for a waiter too many.
const (
	ErrShardFull resp.Error = "ERR too many blocked clients on this shard"
	ErrKeyFull   resp.Error = "ERR too many blocked clients on this key"
)

// Limits cap the number of waiters.
type Limits struct{ Total, PerKey int }

// A Want is what a waiter waits for.
type Want struct {
	Kind    value.Kind
	Keys    [][]byte
	Grouped bool // it reads for a consumer group:
	Group   []byte
}

// A Ticket says who waits, since when and for how long.
type Ticket struct {
	Client    uint64 // has one wait at most
	Slot      slot.ID
	Arrival   int64 // Unix nanoseconds
	Returning bool  // it has waited before, and takes its place by Arrival rather than at the end
	Deadline  int64 // on the clock that Due is given; 0 is never
}

// A Waiter is one parked command. It is recycled once removed, Request included.
type Waiter[R any] struct {
	Ticket
	Request R

	kind   value.Kind
	turn   uint64 // breaks ties of Arrival
	places []place[R]
	timer  int // index in the deadline heap
}

func (w *Waiter[R]) before(other *Waiter[R]) bool {
	return w.Arrival < other.Arrival || (w.Arrival == other.Arrival && w.turn < other.turn)
}

// A Queue holds the waiters of one shard. R is what its user keeps about a request.
type Queue[R any] struct {
	limits    Limits
	keys      keyIndex[R]
	byClient  map[uint64]*Waiter[R]
	byKind    [value.Stream + 1]int
	deadlines deadlines[R]
	ready     []*key[R]
	turns     uint64
	latest    int64 // the latest Arrival so far
	spare     spares[Waiter[R]]
}

// New returns an empty queue.
func New[R any](limits Limits) *Queue[R] {
	return &Queue[R]{limits: limits, keys: newKeyIndex[R](), byClient: map[uint64]*Waiter[R]{}}
}

// Park adds a waiter, for the caller to fill in its Request. It copies what it keeps of want.
func (q *Queue[R]) Park(t Ticket, want *Want) (*Waiter[R], error) {
	if err := q.checkRoom(t.Slot, want.Keys); err != nil {
		return nil, err
	}
	// Proxies' clocks differ, and a newcomer must not overtake because of that.
	if q.latest = max(q.latest, t.Arrival); !t.Returning {
		t.Arrival = q.latest
	}
	q.turns++
	w := q.spare.get()
	w.Ticket, w.kind, w.turn = t, want.Kind, q.turns
	w.places = slices.Grow(w.places, len(want.Keys)) // lines point into it, so it must not move
	for _, name := range want.Keys {
		k := q.keys.findOrAdd(t.Slot, name)
		if k.lastTurn == w.turn {
			continue // named twice
		}
		k.lastTurn = w.turn
		w.places = append(w.places, place[R]{waiter: w})
		k.lineFor(want).insert(&w.places[len(w.places)-1])
	}
	q.byClient[t.Client] = w
	q.byKind[w.kind]++
	if t.Deadline != 0 {
		heap.Push(&q.deadlines, w)
	}
	return w, nil
}

func (q *Queue[R]) checkRoom(slot slot.ID, names [][]byte) error {
	if q.Len() >= q.limits.Total {
		return ErrShardFull
	}
	if q.Len() < q.limits.PerKey {
		return nil
	}
	for _, name := range names {
		if k := q.keys.find(slot, name); k != nil && k.waiters >= q.limits.PerKey {
			return ErrKeyFull
		}
	}
	return nil
}

// Remove takes a waiter out of the queue.
func (q *Queue[R]) Remove(w *Waiter[R]) {
	for i := range w.places {
		k := w.places[i].line.key
		w.places[i].remove()
		q.keys.dropIfUnused(k)
	}
	clear(w.places)
	w.places = trim(w.places)
	delete(q.byClient, w.Client)
	q.byKind[w.kind]--
	if w.Deadline != 0 {
		heap.Remove(&q.deadlines, w.timer)
	}
	q.spare.put(w)
}

// Find returns a client's waiter, or nil.
func (q *Queue[R]) Find(client uint64) *Waiter[R] { return q.byClient[client] }

// Select returns the waiters that match, oldest first.
func (q *Queue[R]) Select(match func(*Waiter[R]) bool) []*Waiter[R] {
	found := slices.DeleteFunc(slices.Collect(maps.Values(q.byClient)), func(w *Waiter[R]) bool { return !match(w) })
	slices.SortFunc(found, func(a, b *Waiter[R]) int {
		if a.before(b) {
			return -1
		}
		return 1
	})
	return found
}

// NextDeadline returns the earliest deadline, or 0.
func (q *Queue[R]) NextDeadline() int64 {
	if len(q.deadlines) == 0 {
		return 0
	}
	return q.deadlines[0].Deadline
}

// Due returns a waiter whose deadline has passed, or nil.
func (q *Queue[R]) Due(now int64) *Waiter[R] {
	if next := q.NextDeadline(); next == 0 || next > now {
		return nil
	}
	return q.deadlines[0]
}

// Len counts the waiters.
func (q *Queue[R]) Len() int { return len(q.byClient) }

// CountDeadlines counts the waiters that have a deadline.
func (q *Queue[R]) CountDeadlines() int { return len(q.deadlines) }

// LenOf counts the waiters of one kind.
func (q *Queue[R]) LenOf(kind value.Kind) int { return q.byKind[kind] }

// KeyCount counts the keys that are waited on.
func (q *Queue[R]) KeyCount() int { return q.keys.count }

// CountWaiters counts the waiters on a key.
func (q *Queue[R]) CountWaiters(slot slot.ID, name []byte) int {
	if k := q.keys.find(slot, name); k != nil {
		return k.waiters
	}
	return 0
}
