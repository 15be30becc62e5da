package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// advanceClock lets the writer check the space a few times. It needs a synctest bubble.
func advanceClock() {
	time.Sleep(4 * spaceCheckInterval)
	synctest.Wait()
}

func expectFull(t *testing.T, s *testShard, expected bool) {
	t.Helper()
	if advanceClock(); s.Full() != expected {
		t.Fatalf("Full is %v after %d payloads", !expected, s.count)
	}
}

func (s *testShard) isDurable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.durable == s.Last().Index
}

func TestFullDiskUsesTheReserveThenWaitsThenRecovers(t *testing.T) {
	for _, mode := range []Mode{Always, EverySec} {
		for _, isQuota := range []bool{false, true} {
			for available := 0; available < 3*testSegmentSize; available += 97 {
				synctest.Test(t, func(t *testing.T) { checkFullDisk(t, mode, isQuota, available) })
			}
		}
	}
}

func checkFullDisk(t *testing.T, mode Mode, isQuota bool, available int) {
	disk := newMemFS()
	disk.hidesCapacity = isQuota
	options := memOptions(disk)
	options.Mode = mode
	s := startShard(t, options)
	must(t, s.commit(1))
	expectFull(t, s, false)
	disk.setAvailableBytes(available)
	for !s.Full() {
		must(t, s.commit(1))
		advanceClock()
	}
	reserveCount := 0
	for ; s.isDurable(); reserveCount++ {
		s.acknowledged.Store(int64(s.count))
		s.append(1)
		expectFull(t, s, true)
	}
	if reserveCount < 3 {
		t.Fatalf("with %d bytes available, only %d batches followed Full", available, reserveCount)
	}
	s.append(2)
	expectError(t, s.Snapshot().Commit(), "the disk is full")
	s.append(3)
	advanceClock()
	c := crash{step: "a stalled write", disk: disk.killed(), acknowledged: int(s.acknowledged.Load())}
	must(t, c.survivesPowerLoss(rand.New(rand.NewPCG(2, 2)), 0, 0.5, 1))

	disk.setAvailableBytes(1 << 20)
	expectFull(t, s, false)
	if !s.isDurable() {
		t.Fatal("the stalled batches were not written")
	}
	must(t, errors.Join(s.commitEach(20), s.snapshot(), s.Close()))
	expectCount(t, options, s.count)
}

// Only a failed sync of batches, or a directory that cannot be opened, may end the journal.
func TestBrieflyFullDiskAtEveryStep(t *testing.T) {
	for first, reached := 0, true; reached; first++ {
		synctest.Test(t, func(t *testing.T) {
			disk, stepCount, syncFailed := newMemFS(), 0, false
			s := startShard(t, memOptions(disk))
			synctest.Wait()
			disk.step = func(op, path string) error {
				if stepCount++; stepCount <= first || stepCount > first+3 || op == "remove" || op == "truncate" {
					return nil
				}
				syncFailed = syncFailed || op == "sync" && path != testDir && !strings.HasSuffix(path, draftSuffix)
				return syscall.ENOSPC
			}
			err := s.commitEach(12)
			_ = s.snapshot() // may fail
			err = errors.Join(err, s.commitEach(12))
			advanceClock()
			disk.mu.Lock()
			reached = stepCount > first
			disk.step = func(string, string) error { return nil }
			disk.mu.Unlock()
			if syncFailed {
				expectError(t, s.Close(), "the disk is full", testDir)
			} else {
				expectFull(t, s, false)
				must(t, errors.Join(err, s.snapshot()))
			}
			c := crash{step: fmt.Sprint("step ", first), disk: disk.killed(), acknowledged: int(s.acknowledged.Load())}
			must(t, c.survivesPowerLoss(rand.New(rand.NewPCG(2, 2)), 0, 0.5, 1))
		})
	}
}

func TestStopAndStartOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, disk, count := usedDirectory(t)
		disk.setAvailableBytes(0)
		s := startShard(t, memOptions(disk))
		expectFull(t, s, true)
		must(t, s.Close())

		disk.setAvailableBytes(10)
		s = startShard(t, memOptions(disk))
		s.appendPayload(make([]byte, 2*testSegmentSize))
		expectFull(t, s, true)
		expectError(t, s.Close(), "the disk is full")
		disk.setAvailableBytes(0)
		expectCount(t, memOptions(disk), count)
	})
}

func TestFailingSnapshotsDoNotUseUpSegments(t *testing.T) {
	disk := newMemFS()
	s := startShard(t, memOptions(disk))
	for range 20 {
		snapshot := s.Snapshot()
		must(t, snapshot.Write(nil))
		snapshot.Abort()
	}
	if size := disk.killed().countUsedBytes(); size > 5*testSegmentSize {
		t.Fatalf("the directory has %d bytes", size)
	}
	must(t, errors.Join(s.commit(1), s.Close()))
	expectCount(t, memOptions(disk), 1)
}

func TestReserveRefusesABatchThatWouldFillTheDisk(t *testing.T) {
	disk := newMemFS()
	disk.capacity = 8 << 20
	s := startShard(t, memOptions(disk))
	if s.Full() || !s.Reserve(6<<20) || s.Reserve(7<<20) {
		t.Fatal("a disk of 8 MiB must keep 1 MiB available, and no more")
	}
}

func TestFullDiskBringsASnapshotForward(t *testing.T) {
	var p policy
	p.written.Store(2 << 20)
	if now := time.Now(); p.due(1<<20, false, now) || !p.due(1<<20, true, now) || p.due(3<<20, true, now) {
		t.Fatal("a snapshot must be due on a full disk exactly if it would free space")
	}
}
