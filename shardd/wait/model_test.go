package wait

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/router/slot"
	"sluice/shardd/store/value"
)

// A sleeper is the model's waiter: it pops from the first of its keys that has
// data, and pushes to its destination if it has one.
type sleeper struct {
	client   uint64
	arrival  int64
	deadline int64
	kind     value.Kind
	keys     []string
	to       string
}

// world checks each call of a Queue against a plain list of sleepers, oldest first.
type world struct {
	t        *rapid.T
	queue    *Queue[*sleeper]
	sleepers []*sleeper
	away     []*sleeper
	depth    map[string]int
	now      int64
}

// Keys that start with z hold sorted sets, and the others lists.
func kindOf(key string) value.Kind {
	if key[0] == 'z' {
		return value.SortedSet
	}
	return value.List
}

func (w *world) KindAt(_ slot.ID, key []byte) value.Kind {
	if w.depth[string(key)] == 0 {
		return value.None
	}
	return kindOf(string(key))
}

func (w *world) source(s *sleeper) (string, bool) {
	for _, key := range s.keys {
		if w.KindAt(0, []byte(key)) == s.kind {
			return key, true
		}
	}
	return "", false
}

func (*world) Ignore(*Waiter[*sleeper]) {}

func (w *world) Try(waiter *Waiter[*sleeper]) bool {
	s := waiter.Request
	key, ok := w.source(s)
	if !ok {
		w.t.Fatalf("%+v was woken for nothing", s)
	}
	oldest := w.sleepers[slices.IndexFunc(w.sleepers, func(o *sleeper) bool { return o.kind == s.kind && slices.Contains(o.keys, key) })]
	if oldest != s {
		w.t.Fatalf("%+v overtook %+v on %s", s, oldest, key)
	}
	if w.depth[key]--; s.to != "" {
		w.push(s.to)
	}
	w.remove(s)
	return true
}

func (w *world) push(key string) {
	w.depth[key]++
	w.queue.MarkReady(0, []byte(key))
}

func (w *world) remove(s *sleeper) {
	w.queue.Remove(w.queue.Find(s.client))
	w.sleepers = slices.DeleteFunc(w.sleepers, func(o *sleeper) bool { return o == s })
}

func (w *world) park(s *sleeper, returning bool) {
	if _, ok := w.source(s); ok {
		return
	}
	want := Want{Kind: s.kind}
	for _, key := range s.keys {
		want.Keys = append(want.Keys, []byte(key))
	}
	waiter, err := w.queue.Park(Ticket{Client: s.client, Arrival: s.arrival, Deadline: s.deadline, Returning: returning}, &want)
	if err != nil {
		w.t.Fatal(err)
	}
	waiter.Request = s
	w.sleepers = append(w.sleepers, s)
	slices.SortFunc(w.sleepers, func(a, b *sleeper) int { return int(a.arrival - b.arrival) })
}

func TestQueueFollowsTheModel(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", "c", "z1", "z2"})
	rapid.Check(t, func(t *rapid.T) {
		w := &world{t: t, queue: New[*sleeper](Limits{1000, 1000}), depth: map[string]int{}}
		t.Repeat(map[string]func(*rapid.T){
			"park": func(t *rapid.T) {
				for range rapid.IntRange(1, 4).Draw(t, "count") {
					w.now++
					w.park(&sleeper{
						client: uint64(w.now), arrival: w.now, deadline: rapid.SampledFrom([]int64{0, w.now + 3, w.now + 20}).Draw(t, "deadline"),
						kind: kindOf(keys.Draw(t, "kind")), keys: rapid.SliceOfN(keys, 1, 3).Draw(t, "keys"),
						to: rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "to"),
					}, false)
				}
			},
			"transaction": func(t *rapid.T) {
				for _, key := range rapid.SliceOfN(keys, 1, 3).Draw(t, "pushes") {
					w.push(key)
				}
				w.queue.Serve(w)
			},
			"delete": func(t *rapid.T) { clear(w.depth) },
			"leave": func(t *rapid.T) {
				if len(w.sleepers) > 0 {
					s := rapid.SampledFrom(w.sleepers).Draw(t, "sleeper")
					w.remove(s)
					w.away = append(w.away, s)
				}
			},
			"return": func(t *rapid.T) {
				for _, s := range rapid.Permutation(w.away).Draw(t, "order") {
					w.park(s, true)
				}
				w.away = nil
			},
			"": func(t *rapid.T) {
				for due := w.queue.Due(w.now); due != nil; due = w.queue.Due(w.now) {
					if d := due.Request.deadline; d == 0 || d > w.now {
						t.Fatalf("%+v timed out at %d", due.Request, w.now)
					}
					w.remove(due.Request)
				}
				waited := map[string]bool{}
				for _, s := range w.sleepers {
					if _, ok := w.source(s); ok || (s.deadline != 0 && s.deadline <= w.now) {
						t.Fatalf("%+v is still parked at %d, beside %v", s, w.now, w.depth)
					}
					for _, key := range s.keys {
						waited[key] = true
					}
				}
				if w.queue.Len() != len(w.sleepers) || w.queue.KeyCount() != len(waited) {
					t.Fatalf("%d waiters on %d keys, want %d on %d", w.queue.Len(), w.queue.KeyCount(), len(w.sleepers), len(waited))
				}
			},
		})
	})
}

func TestCapsAreCheckedBeforeAnythingChanges(t *testing.T) {
	q := New[int](Limits{Total: 2, PerKey: 1})
	for client, c := range []struct {
		keys []string
		want error
	}{{[]string{"a", "a"}, nil}, {[]string{"b", "a"}, ErrKeyFull}, {[]string{"b"}, nil}, {[]string{"c"}, ErrShardFull}} {
		want := Want{Kind: value.List}
		for _, key := range c.keys {
			want.Keys = append(want.Keys, []byte(key))
		}
		if _, err := q.Park(Ticket{Client: uint64(client)}, &want); !errors.Is(err, c.want) {
			t.Errorf("waiting on %v: got %v, want %v", c.keys, err, c.want)
		}
	}
}
