package node

import (
	"strings"
	"testing"
	"time"

	"sluice/e2e/allocs"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestTimeoutNeverRestartsAndExpiredWaiterIsNotServed(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.submit(link.Frame{Kind: link.KindWait, Client: 1, Flags: link.FlagResent, Waited: int64(2 * time.Second)}, "BLPOP q 3")
	f.advance(time.Second - 1)
	p.expect("")
	f.loop.now++
	p.send(2, "RPUSH q a")
	p.send(2, "LLEN q")
	p.expect("2::1 | 1:*-1 | 2::1")
}

func TestWatchDoesNotSurviveARestart(t *testing.T) {
	f := startFixture(t)
	p := f.proxy
	p.submit(link.Frame{Kind: link.KindWatch, Client: 1}, "WATCH q")
	p.read()
	f.crash()
	p.connect()
	p.submit(link.Frame{Kind: link.KindWatch, Client: 1, WatchCount: 1}, "WATCH other")
	p.submit(link.Frame{Kind: link.KindExec, Client: 1, WatchCount: 2}, "RPUSH q a")
	p.expect("0:resumed complete | 1:+OK | 1:*-1")
}

func TestRepeatedArgumentsCannotEnlargeAReplyWithoutLimit(t *testing.T) {
	p := startFixture(t).proxy
	megabyte, repeats := strings.Repeat("x", 1<<20), strings.Repeat(" k", 4000)
	p.expectReply("SET k "+megabyte, "+OK")
	p.expectReply("HSET h k "+megabyte, ":1")
	p.expectReply("MGET"+repeats, "-ERR the reply would pass 1 GiB")
	p.expectReply("HMGET h"+repeats, "-ERR the reply would pass 1 GiB")
}

func TestAFullDiskRefusesOnlyWhatAddsData(t *testing.T) {
	f := startFixture(t)
	f.proxy.expectReply("RPUSH q a", ":1")
	f.disk.full = true
	f.proxy.expectReply("RPUSH q b", "-MISCONF")
	f.proxy.expectReply("LPOP q", "$1 a")
	f.disk.full = false
	f.proxy.expectReply("RPUSH q b", ":1")
}

func TestReplayStopsAtARecordThatFails(t *testing.T) {
	var records []byte
	for _, words := range []string{"SET k text", "LPUSH k job"} {
		records = (&record.Record{Type: record.Command, Slot: database, Body: resp.AppendCommand(nil, strings.Fields(words)...)}).Append(records)
	}
	if err := New(startFixture(t).config).Replay(records); err == nil || !strings.Contains(err.Error(), "WRONGTYPE") {
		t.Fatalf("got %v", err)
	}
}

func TestFrozenSlotWaitsForTheMovesOutcome(t *testing.T) {
	move := slot.Move{ID: 5, From: "1", To: "2"}
	move.Slots.Add(database)
	committed := move
	committed.Committed = true
	for _, c := range []struct {
		outcome  *slot.Map
		expected string
		keepsKey bool
	}{
		{makeMap(6, "1"), ":1", true},
		{makeMap(6, "2", committed), "moved 2", true},
		{makeMap(7, "2"), "moved 2", false},
	} {
		f := startFixture(t)
		p := f.proxy
		p.expectReply("RPUSH q a b", ":2")
		p.expectReply("BLPOP q 0", "pop")
		p.expectReply("BLPOP q 0", "pop")
		f.setMap(makeMap(5, "1", move))
		export, err := f.engine.BeginExport(&move)
		f.must(err)
		f.must(export.Freeze())
		p.expectReply("LLEN q", "retry busy")
		p.requeue(p.lastPop)
		if p.expect("0:+OK"); export.PendingBytes() == 0 || f.sessions.CountLeases(&move.Slots) != 1 {
			t.Fatalf("%d bytes for the target, and %d leases", export.PendingBytes(), f.sessions.CountLeases(&move.Slots))
		}
		export.Seal()
		p.requeue(p.lastPop)
		p.expect("0:retry busy")

		f.current = c.outcome
		f.crash()
		p.connect()
		p.read()
		if p.expectReply("LLEN q", c.expected); (f.Size() > 0) != c.keepsKey {
			t.Errorf("the shard holds %d bytes under %+v", f.Size(), c.outcome.Moves)
		}
	}
}

func TestAMoveGetsOneImport(t *testing.T) {
	move := slot.Move{ID: 5, From: "1", To: "2"}
	move.Slots.Add(database)
	f := startFixture(t, func(config *Config) { config.Entry = makeMap(1, "1").Shards[1] })
	f.setMap(makeMap(5, "1", move))
	f.must(f.engine.BeginImport(5))
	f.settle()
	f.crash()
	if f.engine.BeginImport(5) == nil {
		t.Fatal("a second attempt could clear the copy that a late commit counts on")
	}
}

func TestMapThatContradictsTheDirectoryIsRefused(t *testing.T) {
	f := startFixture(t)
	f.proxy.expectReply("RPUSH q a", ":1")
	if f.setMap(makeMap(9, "2")); f.failure == nil || f.Size() == 0 {
		t.Fatal("a slot that was never frozen was given up")
	}
}

func TestAReplacedProcessServesNothingAfterItsPause(t *testing.T) {
	f := startFixture(t)
	f.proxy.expectReply("RPUSH q job", ":1")
	f.current = f.current.Clone()
	f.current.Epoch++
	f.current.Shards[0].Term++
	f.loop.now += time.Second
	f.proxy.send(1, "LPOP q")
	if f.proxy.expect(""); f.failure == nil || !f.proxy.conn.closed {
		t.Fatalf("failure: %v; link closed: %v", f.failure, f.proxy.conn.closed)
	}
}

func TestSteadyPathsDoNotAllocate(t *testing.T) {
	for name, commands := range map[string][]string{
		"string":   {"SET k v", "GET k"},
		"list":     {"LPUSH q job", "LPOP q"},
		"hand-off": {"BLPOP q 5", "LPUSH q job"},
	} {
		f := startFixture(t, func(config *Config) { config.Journal = discardingJournal{new(fakeJournal)} })
		p := f.proxy
		var frames, leases []byte
		for client, words := range commands {
			kind := map[bool]link.Kind{false: link.KindCommand, true: link.KindWait}[words[0] == 'B']
			frames = (&link.Frame{Kind: kind, Slot: database, Client: uint64(client), Body: resp.AppendCommand(nil, strings.Fields(words)...)}).Append(frames)
		}
		ack := make([]byte, 0, 100)
		allocations := allocs.PerRun(t, 1000, func() {
			p.conn.receive(frames)
			f.Flush()
			p.lastReceived += 2
			leases = link.AppendLease(leases[:0], p.lastReceived)
			p.conn.receive((&link.Frame{Kind: link.KindAck, Sequence: p.lastReceived, Body: leases}).Append(ack))
			p.conn.output = p.conn.output[:0]
		})
		if stats := f.Stats(); allocations > 0 || len(stats.Errors) > 0 {
			t.Errorf("%s: %v allocations a round, errors %v", name, allocations, stats.Errors)
		}
	}
}

type discardingJournal struct{ *fakeJournal }

func (discardingJournal) Commit(record.Position, []byte) bool { return true }

// FuzzCommands runs lines of words as commands. Each gets one well-formed reply, and the journal replays.
func FuzzCommands(f *testing.F) {
	for _, cmd := range command.Commands() {
		arity := max(cmd.Arity, -cmd.Arity)
		f.Add("RPUSH l a b\nZADD z 1 a\nXADD s 1-1 a b\nSET k 1\n" + strings.ReplaceAll(cmd.Name, "|", " ") + strings.Repeat(" k 1", 1+arity/2)[:2*(arity-1)])
	}
	f.Fuzz(func(t *testing.T, lines string) {
		fixture := startFixture(t, func(config *Config) { config.MaxMemory = 1 << 20 })
		p := fixture.proxy
		for line := range strings.Lines(lines) {
			if strings.TrimSpace(line) == "" {
				continue
			}
			p.submit(link.Frame{Kind: link.KindExec, Client: 1}, line)
			fixture.settle()
			var answer link.Frame
			_, _ = answer.Parse(p.conn.output)
			if _, rest, ok := resp.CutReply(answer.Body); !ok || len(rest) > 0 {
				t.Fatalf("%q was answered with %q", line, answer.Body)
			}
			p.read()
		}
		expected := fixture.Stats().Databases[1].Keys
		if fixture.crash(); fixture.Stats().Databases[1].Keys != expected {
			t.Fatalf("%d keys after replay, expected %d", fixture.Stats().Databases[1].Keys, expected)
		}
	})
}

func TestRequestedSnapshots(t *testing.T) {
	startFixture(t, withoutJournal).proxy.expectReply("BGSAVE", "-ERR shard 1 runs with --durability none")

	f := startFixture(t)
	f.proxy.expectReply("SET k v", "+OK")
	f.proxy.submit(link.Frame{Kind: link.KindExec, Client: 1}, "BGSAVE", "BGSAVE", "BGREWRITEAOF")
	f.proxy.expect("1:*3 +OK -ERR Background save already in progress +OK")
	f.advance(tickInterval)
	f.settle()
	if save := f.Stats().Server.Save; save.Pending != 0 || save.CompletedCount != 1 || save.ChangeCount != 0 {
		t.Errorf("after the snapshot: %+v", save)
	}
}
