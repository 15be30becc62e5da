package migration_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMoveWaitsForLeasesAndBothSyncs(t *testing.T) {
	f := newFixture(t)
	f.a.leaseCount, f.c.syncTime = 1, 50*time.Millisecond
	f.submitMove(f.a)
	f.run(500 * time.Millisecond)
	f.a.addEvent("requeues")
	f.a.leaseCount, f.a.pending = 0, 7
	f.run(time.Second)
	f.expectOutcome("c", "")
	expected := []string{
		"c imports", "a synced", "c synced", "a freezes", "a requeues", "a seals", "a synced", "c synced", "a updates", "c synced", "c updates",
	}
	if !slices.Equal(f.events, expected) {
		t.Errorf("the events are %q, expected %q", f.events, expected)
	}
	if size := 3*pieceSize + 7; f.c.imported != size || f.a.mover.SentBytes() != int64(size) || f.a.isExporting || f.a.mover.Active() {
		t.Errorf("%d bytes were sent and %d imported, expected %d and a closed export", f.a.mover.SentBytes(), f.c.imported, size)
	}
}

func TestMoveAborts(t *testing.T) {
	for logged, breakMove := range map[string]func(*fixture){
		"has not acknowledged a pop": func(f *fixture) { f.a.leaseCount = 1 },
		"its target says: no room":   func(f *fixture) { f.c.importErr = errors.New("no room") },
		"connection refused":         func(f *fixture) { f.world.After(20*time.Millisecond, f.c.process.Kill); f.a.isBusy = true },
		"has made no progress":       func(f *fixture) { f.c.backlog = 1 << 30 },
		"its source has restarted": func(f *fixture) {
			f.a.leaseCount = 1
			f.world.After(500*time.Millisecond, func() {
				f.a.restartMover()
				f.a.mover.SetMap(f.store.Current())
			})
		},
		"have not synced its frozen slots": func(f *fixture) {
			f.a.leaseCount = 1
			f.world.After(500*time.Millisecond, func() { f.a.leaseCount, f.c.syncTime = 0, time.Minute })
		},
	} {
		t.Run(logged, func(t *testing.T) {
			f := newFixture(t)
			breakMove(f)
			f.submitMove(f.a)
			f.run(100 * time.Millisecond)
			f.a.isBusy = false
			f.a.process.ArmFlush()
			f.run(32 * time.Second)
			if f.expectOutcome("a", logged); f.a.isExporting {
				t.Error("the export is still open")
			}
		})
	}
}

func TestWritersAreThrottledUntilTheMoveEnds(t *testing.T) {
	f := newFixture(t)
	var write func()
	write = func() {
		if f.a.write(pieceSize / 2); !f.a.isFrozen {
			f.world.After(100*time.Microsecond, write) // several times what the network carries
		}
	}
	write()
	f.submitMove(f.a)
	f.run(time.Minute)
	f.expectOutcome("c", "")
	if f.c.imported != f.a.written || f.a.sealedSize > 1<<20 {
		t.Errorf("%d of %d bytes arrived, %d of them while the slot was frozen", f.c.imported, f.a.written, f.a.sealedSize)
	}
}

func TestLongScriptDoesNotTimeAMoveOut(t *testing.T) {
	f := newFixture(t)
	f.a.leaseCount = 1
	f.submitMove(f.a)
	f.run(300 * time.Millisecond)
	f.a.isBusy = true
	f.run(time.Minute)
	f.a.isBusy = false
	f.a.process.ArmFlush()
	f.run(100 * time.Millisecond)
	f.a.leaseCount = 0
	f.run(time.Second)
	f.expectOutcome("c", "")
}

func TestQueuedImportOutlastsTheStallTimeout(t *testing.T) {
	f := newFixture(t)
	f.b.leaseCount = 1
	f.submitMove(f.b)
	f.run(300 * time.Millisecond)
	f.b.isBusy = true
	f.submitMove(f.a)
	f.run(time.Minute)
	if slices.Contains(f.events, "a freezes") {
		t.Error("two imports ran at once")
	}
	f.b.isBusy, f.b.leaseCount = false, 0
	f.b.process.ArmFlush()
	f.run(time.Second)
	f.expectOutcome("c", "")
}

func TestRefusedCommitIsLoggedAndRepeated(t *testing.T) {
	f := newFixture(t)
	f.a.updateErr = errors.New("database space exceeded")
	f.submitMove(f.a)
	f.run(15 * time.Second)
	f.a.updateErr = nil
	f.run(time.Second)
	f.expectOutcome("c", "its slots stay frozen")
	if count := strings.Count(f.log.String(), "database space exceeded"); count != 2 {
		t.Errorf("the error was logged %d times in 15 s, expected 2", count)
	}
}
