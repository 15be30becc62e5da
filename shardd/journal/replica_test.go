package journal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"sluice/shardd/record"
)

// install replaces the shard's journal by a snapshot of count payloads.
func (s *testShard) install(count int) error {
	var history record.History
	for index := range uint64(count) {
		if err := history.Advance(positionAt(index + 1)); err != nil {
			return err
		}
	}
	snapshot := s.Install(history)
	for n := range count {
		if err := snapshot.Write(payload(n)); err != nil {
			return err
		}
	}
	err := snapshot.Commit()
	s.count = count
	s.notify(func() { s.durable = s.synced })
	return err
}

func TestInstallKeepsTheFormerDataUntilItIsComplete(t *testing.T) {
	for _, counts := range []struct{ former, installed int }{{0, 7}, {20, 7}, {4, 30}} {
		disk := newMemFS()
		s := startShard(t, memOptions(disk))
		must(t, s.commitEach(counts.former))
		crashes := recordCrashes(disk, s)
		must(t, s.install(counts.installed))
		if expected := positionAt(uint64(counts.installed)); s.Last() != expected || s.synced != expected.Index {
			t.Fatalf("the last position is %v and the synced index %d, expected %v", s.Last(), s.synced, expected)
		}
		must(t, errors.Join(s.commit(1), s.Close()))
		expectCount(t, memOptions(disk.afterKill()), counts.installed+1)
		random := rand.New(rand.NewPCG(1, 0))
		for _, c := range *crashes {
			count, _, err := recovered(memOptions(c.disk.afterPowerLoss(random, 0.5)))
			if err != nil || count != counts.former && count != counts.installed && count != counts.installed+1 {
				t.Fatalf("%+v: a power loss before %s left %d payloads, and the error %v", counts, c.step, count, err)
			}
		}
	}
}

func TestReadTailEndsWithTheLastBatch(t *testing.T) {
	for count := 1; count < 40; count += 3 {
		options := memOptions(newMemFS())
		s := startShard(t, options)
		must(t, errors.Join(s.commitEach(3), s.snapshot(), s.commitEach(count), s.Close()))
		s = startShard(t, options)
		var last record.Position
		must(t, s.ReadTail(func(at record.Position, data []byte) {
			if at != positionAt(at.Index) || last.Index != 0 && at.Index != last.Index+1 || !bytes.Equal(data, payload(int(at.Index-1))) {
				t.Errorf("batch %v with payload %q follows batch %v", at, data, last)
			}
			last = at
		}))
		if last != s.Last() {
			t.Errorf("the tail of %d batches ends at %v, expected %v", count, last, s.Last())
		}
	}
}
