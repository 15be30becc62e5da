package topology_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/router/topology/embedded"
)

type fixture struct {
	*topology.Client
	t    *testing.T
	ctx  context.Context
	dir  string
	etcd *embedded.Server
}

// start runs an etcd in a directory whose path is too long for a socket address.
func start(t *testing.T) *fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	f := &fixture{t: t, ctx: ctx, dir: filepath.Join(t.TempDir(), strings.Repeat("long ", 30))}
	f.Client = must(topology.Connect(topology.Config{Dir: f.dir, Log: slog.New(slog.DiscardHandler)}))
	f.etcd = must(embedded.Start(f.dir))
	t.Cleanup(func() { cancel(); f.Close(); f.etcd.Close() })
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) restart(wipe bool) {
	f.etcd.Close()
	if wipe {
		if err := os.RemoveAll(filepath.Join(f.dir, "etcd")); err != nil {
			f.t.Fatal(err)
		}
	}
	f.etcd = must(embedded.Start(f.dir))
}

func (f *fixture) join(shard slot.Shard, cluster string) (*slot.Map, error) {
	for {
		m, err := f.UpdateOrCreate(f.ctx, func(m *slot.Map) error { return topology.Admit(m, shard, cluster, rand.Text()) })
		if !errors.Is(err, topology.ErrUnavailable) || f.ctx.Err() != nil {
			return m, err
		}
	}
}

// found makes a cluster whose one shard owns a slot.
func (f *fixture) found() *slot.Map {
	must(f.join(slot.Shard{ID: "1", Addr: "a:1", Directory: "f1"}, ""))
	return must(f.Update(f.ctx, func(m *slot.Map) error { m.Shards[0].Slots.Add(7); return nil }))
}

func (f *fixture) awaitPresent(want int) {
	for len(must(f.Present(f.ctx, topology.RoleProxy))) != want {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestJoin(t *testing.T) {
	f := start(t)
	if _, err := f.join(slot.Shard{ID: "1"}, "old"); !errors.Is(err, topology.ErrNoMap) {
		t.Fatalf("a shard of a lost map got %v", err)
	}
	first := f.found()
	if m := must(f.join(slot.Shard{ID: "1", Addr: "a:1", Directory: "f1"}, first.Cluster)); m.Shard("1").Term != 2 {
		t.Errorf("the second process has term %d", m.Shard("1").Term)
	}
	m := must(f.join(slot.Shard{ID: "1", Addr: "b:2", Directory: "f1", Term: 7}, first.Cluster))
	if s := m.Shard("1"); s.Addr != "b:2" || !s.Slots.Has(7) || s.Term != 8 || m.Epoch != first.Epoch+2 {
		t.Errorf("after a new address: %+v", m)
	}
	for _, wrong := range []struct{ directory, cluster string }{{"f1", "other"}, {"f2", ""}, {"", ""}} {
		if _, err := f.join(slot.Shard{ID: "1", Directory: wrong.directory}, wrong.cluster); !errors.Is(err, topology.ErrMismatch) {
			t.Errorf("%+v got %v", wrong, err)
		}
	}
	must(f.join(slot.Shard{ID: "2", Directory: "f2"}, ""))
	if m := must(f.join(slot.Shard{ID: "2", Directory: "f3"}, "")); m.Shard("2").Directory != "f3" {
		t.Error("a shard without slots could not change directories")
	}
}

func TestConcurrentChangesAreAllKept(t *testing.T) {
	f := start(t)
	first := f.found()
	var wg sync.WaitGroup
	var numbers sync.Map
	for i := range 8 {
		wg.Go(func() {
			must(f.Update(f.ctx, func(m *slot.Map) error { m.Shards[0].Slots.Add(slot.ID(100 + i)); return nil }))
			if _, taken := numbers.LoadOrStore(must(f.ProxyNumber(f.ctx)), true); taken {
				t.Error("two proxies got one number")
			}
		})
	}
	wg.Wait()
	refusal := errors.New("no")
	if _, err := f.Update(f.ctx, func(*slot.Map) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("a refused change got %v", err)
	}
	if m := must(f.Map(f.ctx)); m.Epoch != first.Epoch+8 || m.Shards[0].Slots.Len() != 9 {
		t.Errorf("epoch %d, slots %v", m.Epoch, m.Shards[0].Slots.Ranges())
	}
}

func TestWatchSurvivesRestartAndWipe(t *testing.T) {
	f := start(t)
	m := f.found()
	maps := make(chan *slot.Map, 16)
	go func() { f.Watch(f.ctx, func(m *slot.Map) { maps <- m }); close(maps) }()
	expect := func(want *slot.Map) {
		t.Helper()
		if got := <-maps; got == nil || got.Epoch != want.Epoch || got.Cluster != want.Cluster {
			t.Fatalf("got %+v, want epoch %d", got, want.Epoch)
		}
	}
	expect(m)
	f.restart(false)
	m = must(f.join(slot.Shard{ID: "2"}, ""))
	expect(m)
	if _, err := f.Restore(f.ctx, m); err == nil {
		t.Error("Restore replaced a live map")
	}

	f.restart(true)
	must(f.join(slot.Shard{ID: "stray"}, ""))
	m.Epoch++
	expect(must(f.Restore(f.ctx, m)))
}

func TestPresenceSurvivesWipeAndEnds(t *testing.T) {
	f := start(t)
	ctx, leave := context.WithCancel(f.ctx)
	defer leave()
	go f.Announce(ctx, topology.Presence{Role: topology.RoleProxy, ID: "p", Number: 41})
	f.awaitPresent(1)
	f.restart(true)
	f.awaitPresent(1)
	if n := must(f.ProxyNumber(f.ctx)); n != 42 {
		t.Errorf("got number %d beside a running proxy 41", n)
	}
	leave()
	f.awaitPresent(0)
}

func TestDirectoryIsLocked(t *testing.T) {
	f := start(t)
	if _, err := embedded.Start(f.dir); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("a second etcd got %v", err)
	}
	if _, err := f.Map(f.ctx); !errors.Is(err, topology.ErrNoMap) {
		t.Errorf("the first etcd then answered %v", err)
	}
}
