package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"
)

// live takes a shard through a directory's whole life: its first batch, rotations,
// snapshots, an aborted one, and clean stops.
func (s *testShard) live(options Options) error {
	steps := []func() error{
		func() error { return s.SetCluster("c") },
		func() error { return s.commitEach(12) },
		s.snapshot,
		func() error { return s.commit(9) },
		func() error {
			snapshot := s.Snapshot()
			defer snapshot.Abort()
			return snapshot.Write([]byte("never replayed"))
		},
		func() error { return s.commit(3) },
	}
	for range 2 {
		if err := s.start(options); err != nil {
			return err
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return errors.Join(err, s.Close())
			}
		}
		if err := s.Close(); err != nil {
			return err
		}
	}
	return nil
}

// crash is a disk as it stood just before some step.
type crash struct {
	step         string
	disk         *memFS
	acknowledged int
	node         string
}

func (c crash) options(disk *memFS) Options {
	options := memOptions(disk)
	options.Node = c.node
	return options
}

func recordCrashes(disk *memFS, s *testShard) *[]crash {
	crashes := new([]crash)
	disk.mu.Lock() // the journal may be preparing a segment
	defer disk.mu.Unlock()
	disk.step = func(op, path string) error {
		*crashes = append(*crashes, crash{op + " " + path, disk.afterKill(), int(s.acknowledged.Load()), ""})
		return nil
	}
	return crashes
}

func (c crash) survivesPowerLoss(random *rand.Rand, chances ...float64) error {
	for _, chance := range chances {
		count, _, err := recovered(c.options(c.disk.afterPowerLoss(random, chance)))
		if err != nil {
			return fmt.Errorf("power loss before %s: %w", c.step, err)
		}
		if count < c.acknowledged {
			return fmt.Errorf("power loss before %s: %d of %d acknowledged payloads are left", c.step, count, c.acknowledged)
		}
	}
	return nil
}

// survivesRestart cuts the power at every step of the recovery from a crash,
// and of the writes after it. What was replayed once must stay.
func (c crash) survivesRestart(random *rand.Rand, disk *memFS) error {
	s := new(testShard)
	s.acknowledged.Store(int64(c.acknowledged))
	crashes := recordCrashes(disk, s)
	if err := s.start(c.options(disk)); err != nil {
		return fmt.Errorf("crash before %s: %w", c.step, err)
	}
	if err := errors.Join(s.commit(2), s.Close()); err != nil {
		return err
	}
	for _, second := range *crashes {
		second.acknowledged, second.node = max(second.acknowledged, c.acknowledged), c.node
		if err := second.survivesPowerLoss(random, 0.5); err != nil {
			return fmt.Errorf("crash before %s, then %w", c.step, err)
		}
	}
	return nil
}

func cutPowerAtEveryStep(t *testing.T, mode Mode, skipSync func(path string) bool) error {
	disk, s := newMemFS(), new(testShard)
	disk.skipSync = skipSync
	crashes := recordCrashes(disk, s)
	options := memOptions(disk)
	options.Mode = mode
	must(t, s.live(options))
	if len(*crashes) < 200 {
		t.Fatalf("only %d steps", len(*crashes))
	}
	random := rand.New(rand.NewPCG(1, uint64(mode)))
	for _, c := range *crashes {
		err := errors.Join(
			c.survivesPowerLoss(random, 0, 0.3, 0.5, 0.7, 0.9, 1),
			c.survivesRestart(random, c.disk.afterKill()),
			c.survivesRestart(random, c.disk.afterPowerLoss(random, 0.6)),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func TestPowerLossLosesNothingAcknowledged(t *testing.T) {
	for _, mode := range []Mode{Always, EverySec} {
		t.Run(mode.String(), func(t *testing.T) {
			must(t, cutPowerAtEveryStep(t, mode, func(string) bool { return false }))
		})
	}
}

func TestPowerLossTestFailsWithoutSync(t *testing.T) {
	for name, skip := range map[string]func(string) bool{
		"of batches": func(path string) bool {
			return strings.Contains(path, segmentFile.prefix) && !strings.HasSuffix(path, draftSuffix)
		},
		"of new segments": func(path string) bool {
			return strings.Contains(path, segmentFile.prefix) && strings.HasSuffix(path, draftSuffix)
		},
		"of snapshots":     func(path string) bool { return strings.Contains(path, snapshotFile.prefix) },
		"of the identity":  func(path string) bool { return strings.Contains(path, identityName) },
		"of the directory": func(path string) bool { return path == testDir },
	} {
		t.Run(name, func(t *testing.T) {
			// Segments are prepared concurrently, so either the first or the second recovery may be the one that fails.
			expectError(t, cutPowerAtEveryStep(t, Always, skip), " before ")
		})
	}
}

func TestNothingIsDurableAfterAFailedSync(t *testing.T) {
	disk := newMemFS()
	var failing bool
	disk.step = func(op, path string) error {
		if failing && op == "sync" && strings.HasSuffix(path, "1") {
			failing = false               // a second try would succeed, and mean nothing
			disk.names[path].writes = nil // as on Linux, they stay readable
			return syscall.EIO
		}
		return nil
	}
	s := startShard(t, memOptions(disk))
	must(t, s.commit(1))
	disk.mu.Lock()
	failing = true
	disk.mu.Unlock()
	expectError(t, s.commit(1), "journal-000000000001", "input/output error")
	s.append(1)
	expectError(t, s.Snapshot().Commit(), "stopped")
	expectError(t, s.Close(), "input/output error")
	if s.durable != 1 {
		t.Fatalf("batch %d was reported durable", s.durable)
	}
	expectCount(t, memOptions(disk), 2)
	expectCount(t, memOptions(disk.afterPowerLoss(rand.New(rand.NewPCG(4, 4)), 0)), 2)
}

func TestFailedSnapshotLeavesTheJournalRunning(t *testing.T) {
	disk := newMemFS()
	disk.step = func(op, path string) error {
		if op == "sync" && strings.Contains(path, snapshotFile.prefix) {
			return syscall.ENOSPC
		}
		return nil
	}
	s := startShard(t, memOptions(disk))
	expectError(t, s.snapshot(), "the disk is full", "snapshot-")
	must(t, s.commit(3))
	must(t, s.Close())
	for name := range disk.contents() {
		if strings.Contains(name, snapshotFile.prefix) {
			t.Errorf("%s was left behind", name)
		}
	}
	expectCount(t, memOptions(disk), s.count)
}

func TestEverySecWritesAtOnceAndSyncsByItself(t *testing.T) {
	t.Parallel()
	disk := newMemFS()
	options := memOptions(disk)
	options.Mode = EverySec
	s := startShard(t, options)
	must(t, s.wait(s.append(1)))
	expectCount(t, memOptions(disk.killed()), 1)
	for s.Stats().Syncs == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	expectCount(t, memOptions(disk.killed().afterPowerLoss(rand.New(rand.NewPCG(3, 3)), 0)), 1)
}
