package virtual

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/shardd/record"
	"sluice/wire/transport"
)

// An endpoint records what happens on one end of a connection.
type endpoint struct {
	conn       *Conn
	received   []byte
	drainCount int
	eof        bool
	closeErr   error
}

func (e *endpoint) OnOpen(conn transport.Conn) { e.conn = conn.(*Conn) }
func (e *endpoint) OnEOF()                     { e.eof = true }
func (e *endpoint) OnDrain()                   { e.drainCount++ }
func (e *endpoint) OnClose(err error)          { e.closeErr = err }

func (e *endpoint) OnData(data []byte) int {
	e.received = append(e.received, data...)
	return len(data)
}

func runFor(w *World, duration time.Duration) {
	w.stopped = false
	w.After(duration, w.Stop)
	w.Run(1 << 30)
}

func connectPair(w *World) (client, server *endpoint) {
	client, server = new(endpoint), new(endpoint)
	w.NewMachine("server").Start("server").Listen("server:1", func() transport.Handler { return server })
	w.NewMachine("client").Start("client").Dial("server:1", client)
	runFor(w, time.Second)
	return client, server
}

func TestStreamSurvivesCutsAndBackpressure(t *testing.T) {
	for seed := range uint64(50) {
		w := NewWorld(seed, nil)
		w.Network.BufferSize, w.Network.SplitChance = 100, 0.5
		client, server := connectPair(w)
		sent := make([]byte, 5000)
		for i := range sent {
			sent[i] = byte(w.Rand.Uint32())
		}
		server.conn.Pause()
		client.conn.Write(sent)
		if runFor(w, time.Second); client.conn.Sent() != 200 {
			t.Fatalf("seed %d: Sent is %d with a paused peer, expected the size of both buffers", seed, client.conn.Sent())
		}
		server.conn.Resume()
		client.conn.Finish()
		machines := []*Machine{client.conn.Process.Machine, server.conn.Process.Machine}
		for i := range 6 {
			runFor(w, w.DrawDuration(time.Millisecond, 10*time.Millisecond))
			restore := w.Network.Cut(machines[i%2], machines[1-i%2])
			runFor(w, w.DrawDuration(time.Millisecond, time.Second))
			restore()
		}
		if runFor(w, time.Minute); !bytes.Equal(server.received, sent) || !server.eof {
			t.Fatalf("seed %d: received %d of %d bytes, EOF %v", seed, len(server.received), len(sent), server.eof)
		}
	}
}

func TestUndeliverableBytesAreNeverAcknowledged(t *testing.T) {
	for name, test := range map[string]struct {
		remove   func(*Conn)
		expected error
	}{
		"aborted":  {(*Conn).Abort, errReset},
		"vanished": {func(c *Conn) { c.Process.Machine.PowerOff() }, errTimedOut},
		"closed":   {(*Conn).Close, nil}, // after EOF nothing reads the error
	} {
		w := NewWorld(1, nil)
		client, server := connectPair(w)
		server.conn.SetUserTimeout(20 * time.Second)
		server.conn.Write([]byte("one"))
		runFor(w, time.Second)
		test.remove(client.conn)
		server.conn.Write([]byte("two"))
		runFor(w, 20*time.Second+MaxRetransmitTimeout)
		if count, broken := server.conn.Acknowledged(); count != 3 || !broken || !errors.Is(server.closeErr, test.expected) {
			t.Errorf("%s: %d bytes are acknowledged, broken is %v, and the error %v", name, count, broken, server.closeErr)
		}
	}
}

func TestSuspensionAdvancesOnlyBootTime(t *testing.T) {
	w := NewWorld(1, nil)
	p := w.NewMachine("machine").Start("process")
	now, bootTime, fired := p.Now(), p.BootTime(), false
	p.NewTimer(func() { fired = true }).Reset(2 * time.Second)
	resume := p.Machine.Suspend()
	runFor(w, time.Minute)
	resume()
	if runFor(w, time.Second); p.Now()-now != time.Second || p.BootTime()-bootTime != 61*time.Second || fired {
		t.Fatalf("Now advanced by %v and BootTime by %v; fired is %v", p.Now()-now, p.BootTime()-bootTime, fired)
	}
	if runFor(w, 2*time.Second); !fired {
		t.Fatal("the timer has not fired")
	}
}

func TestLateSwapAppliesUnlessTheMapHasChanged(t *testing.T) {
	for _, expected := range []string{"late", "prompt"} {
		w := NewWorld(1, nil)
		store := w.NewMapStore()
		client := store.Connect(w.NewMachine("machine").Start("process"))
		var lastErr error
		update := func(cluster string) {
			client.Update(func(m *slot.Map) error {
				m.Cluster = cluster
				return nil
			}, func(_ *slot.Map, err error) { lastErr = err })
			runFor(w, 2*storeTimeout)
		}
		store.ApplyDelay = time.Minute
		if update("late"); !errors.Is(lastErr, topology.ErrUnavailable) {
			t.Fatalf("the delayed update returned %v", lastErr)
		}
		if store.ApplyDelay = 0; expected == "prompt" {
			update("prompt")
		}
		if runFor(w, time.Minute); store.Current().Cluster != expected || store.Current().Epoch != 1 {
			t.Errorf("the map is %+v, expected cluster %s at epoch 1", store.Current(), expected)
		}
	}
}

func TestPowerLossKeepsTheSyncedPrefix(t *testing.T) {
	lossCount := 0
	for seed := range uint64(20) {
		w, disk := NewWorld(seed, nil), &Disk{Latency: time.Millisecond}
		journal := disk.Open(w.NewMachine("machine").Start("process"), false)
		journal.OnProgress = func(_, _ uint64) {}
		for index := range uint64(4) {
			journal.Commit(record.Position{Term: 1, Index: index + 1}, []byte("batch"))
			runFor(w, 600*time.Millisecond)
		}
		journal.Commit(record.Position{Term: 1, Index: 5}, []byte("batch"))
		runFor(w, 100*time.Millisecond)
		_, lost := disk.Crash(w, true)
		if last := new(journal.History()).Last().Index; last < 4 || lost != (last == 4) {
			t.Fatalf("seed %d: the last batch is %d, and lostWritten %v", seed, last, lost)
		} else if lost {
			lossCount++
		}
	}
	if lossCount == 0 {
		t.Fatal("no power loss dropped the unsynced batch")
	}
}
