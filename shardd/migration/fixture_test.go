package migration_test

import (
	"log/slog"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/shardd/migration"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

const pieceSize = 256 << 10

// A fixture has the shards "a", "b" and "c" on a virtual network. The first two own the slots 0 and 1.
type fixture struct {
	t       *testing.T
	world   *virtual.World
	store   *virtual.MapStore
	a, b, c *fakeShard
	events  []string
	log     strings.Builder
}

func newFixture(t *testing.T) *fixture {
	w := virtual.NewWorld(1, nil)
	w.Network.BufferSize = pieceSize
	f := &fixture{t: t, world: w, store: w.NewMapStore()}
	f.a, f.b, f.c = f.startShard("a"), f.startShard("b"), f.startShard("c")
	f.updateMap(func(m *slot.Map) {
		m.Cluster, m.Shards = "cluster", []slot.Shard{{ID: "a", Addr: "a"}, {ID: "b", Addr: "b"}, {ID: "c", Addr: "c"}}
		m.Shards[0].Slots.Add(0)
		m.Shards[1].Slots.Add(1)
	})
	f.run(time.Second)
	return f
}

func (f *fixture) run(duration time.Duration) {
	f.world.After(duration, f.world.Stop)
	f.world.Run(math.MaxInt)
}

func (f *fixture) updateMap(change func(*slot.Map)) {
	f.store.Connect(f.c.process).Update(func(m *slot.Map) error {
		change(m)
		return nil
	}, func(*slot.Map, error) {})
}

// submitMove moves a shard's slot to "c".
func (f *fixture) submitMove(from *fakeShard) {
	f.updateMap(func(m *slot.Map) {
		m.Moves = append(m.Moves, slot.Move{ID: m.Epoch, From: from.id, To: "c", Slots: m.Shard(from.id).Slots})
	})
}

func (f *fixture) expectOutcome(owner, logged string) {
	f.t.Helper()
	m := f.store.Current()
	if actual := m.Owner(0).ID; actual != owner || len(m.Moves) > 0 {
		f.t.Errorf("shard %s owns the slot with %d moves left, expected shard %s and none", actual, len(m.Moves), owner)
	}
	if actual := f.log.String(); !strings.Contains(actual, logged) || logged == "" && actual != "" {
		f.t.Errorf("the log is %q, expected %q", actual, logged)
	}
}

// A fakeShard is a migration.Host and its Export. Its records are zeros.
type fakeShard struct {
	*fixture
	id      string
	process *virtual.Process
	mover   *migration.Mover

	// The settings of a test.
	snapshotSize, leaseCount, backlog int
	syncTime                          time.Duration
	importErr, updateErr              error
	isBusy                            bool

	isExporting, isFrozen bool
	pending, limit        int
	sealedSize            int // of the changes that were pending at Seal
	written, imported     int
}

func (f *fixture) startShard(id string) *fakeShard {
	s := &fakeShard{fixture: f, id: id, process: f.world.NewMachine(id).Start(id), snapshotSize: 3 * pieceSize, syncTime: 5 * time.Millisecond}
	s.restartMover()
	s.process.OnFlush = func() {
		if !s.isBusy {
			s.mover.Step()
		}
	}
	s.process.Listen(id, func() transport.Handler { return &acceptor{shard: s} })
	f.store.Watch(s.process, func(m *slot.Map) { s.mover.SetMap(m) })
	return s
}

func (s *fakeShard) restartMover() {
	if s.mover != nil {
		s.mover.Stop()
	}
	s.mover = migration.New(migration.Config{
		ShardID: s.id, Loop: s.process, Host: s, NewNonce: func() string { return "nonce" }, Log: slog.New(slog.NewTextHandler(&s.log, nil)),
	})
}

func (s *fakeShard) addEvent(name string) { s.events = append(s.events, s.id+" "+name) }

// write is a client's write of size bytes, which is refused while the slot is throttled or frozen.
func (s *fakeShard) write(size int) {
	if s.isExporting && !s.isFrozen && s.pending <= s.limit {
		s.pending, s.written = s.pending+size, s.written+size
	}
}

func (s *fakeShard) BeginExport(*slot.Move) (migration.Export, error) {
	s.isExporting, s.limit, s.written = true, math.MaxInt, s.snapshotSize
	return s, nil
}

func (s *fakeShard) BeginImport(uint64) error {
	s.addEvent("imports")
	return nil
}

func (s *fakeShard) Import(_ uint64, records []byte) error {
	s.imported += len(records)
	return s.importErr
}

func (s *fakeShard) Sync(done func()) {
	s.world.After(s.syncTime, func() {
		s.addEvent("synced")
		s.process.Post(done)
	})
}

func (s *fakeShard) UpdateMap(change func(*slot.Map) error, done func(error)) {
	if err := s.updateErr; err != nil {
		s.process.Post(func() { done(err) })
		return
	}
	s.addEvent("updates")
	s.store.Connect(s.process).Update(change, func(m *slot.Map, err error) {
		if err == nil {
			s.mover.SetMap(m)
		}
		done(err)
	})
}

var zeros [pieceSize]byte

func (s *fakeShard) Next() (records []byte, done bool) {
	records = zeros[:min(s.snapshotSize, pieceSize)]
	s.snapshotSize -= len(records)
	return records, s.snapshotSize == 0
}

func (s *fakeShard) TakeChanges() (pieces [][]byte) {
	for ; s.pending > 0; s.pending -= min(s.pending, pieceSize) {
		pieces = append(pieces, zeros[:min(s.pending, pieceSize)])
	}
	return pieces
}

func (s *fakeShard) Freeze() error {
	s.addEvent("freezes")
	s.isFrozen = true
	return nil
}

func (s *fakeShard) Seal() {
	s.addEvent("seals")
	s.sealedSize = s.pending
}

func (s *fakeShard) CountLeases(*slot.Set) int { return s.leaseCount }
func (s *fakeShard) Backlog() int              { return s.backlog }
func (s *fakeShard) PendingBytes() int         { return s.pending }
func (s *fakeShard) SetLimit(bytes int)        { s.limit = bytes }
func (s *fakeShard) Close()                    { s.isExporting = false }

// An acceptor answers the handshake, and then passes the connection to the mover.
type acceptor struct {
	transport.Handler
	shard *fakeShard
	conn  transport.Conn
}

func (a *acceptor) OnOpen(conn transport.Conn) { a.conn = conn }

func (a *acceptor) OnData(data []byte) (used int) {
	if a.Handler != nil {
		return a.Handler.OnData(data)
	}
	var request resp.Request
	for size, _ := new(resp.Scanner).Next(data, &request); size > 0; size, _ = new(resp.Scanner).Next(data[used:], &request) {
		reply := "nonce"
		switch used += size; string(request.Args[1]) {
		case "AUTH":
			reply = link.Challenge{Addr: a.shard.id, DialerNonce: "nonce", ShardNonce: "nonce"}.ShardProof("")
		case link.PurposeImport:
			move, _ := strconv.ParseUint(string(request.Args[4]), 10, 64)
			a.Handler = a.shard.mover.AcceptImport(move, a.conn)
		}
		a.conn.Write([]byte("+" + reply + "\r\n"))
	}
	return used
}
