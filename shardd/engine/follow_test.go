package engine

import (
	"slices"
	"testing"
	"time"

	"sluice/router/slot"
)

func (f *memoryFixture) startFollowing(duration time.Duration) {
	m := slot.Map{Epoch: f.settings.Epoch + 1, Settings: f.settings}
	if err := m.ChangeSettings(func(values map[string]string) error {
		slot.SetFollowDeadline(values, f.database, f.keys.Now+duration.Milliseconds())
		return nil
	}); err != nil {
		f.t.Fatal(err)
	}
	f.adoptSettings(m.Settings)
}

func TestExpiryResumesAtTheFollowDeadline(t *testing.T) {
	f := newMemoryFixture(t)
	f.advanceTime(time.Hour)
	f.expect(true, 1, "SET earlier v PX 5")
	f.startFollowing(time.Minute)
	f.expect(true, 1, "RPUSH list a b", "PEXPIREAT list 1", "LPOP list", "HSET hash f v", "HPEXPIREAT hash 1 FIELDS 1 f", "XADD stream IDMP p m 5-0 f v")
	f.advanceTime(59 * time.Second)
	f.Tick()
	f.expectReply("EXISTS earlier list hash", ":3")
	if at := f.keys.NextExpiry(); at <= f.keys.Now {
		t.Errorf("the next expiry is at %d, so the event loop would spin at %d", at, f.keys.Now)
	}
	if replayed := f.restart().listKeys(); len(replayed) != 4 {
		t.Errorf("the replay has keys %q", replayed)
	}

	f.advanceTime(2 * time.Second)
	f.Tick()
	if keyCount, _ := f.keys.Counts(f.database); keyCount != 1 || !slices.Equal(f.listKeys(), []string{"stream"}) {
		t.Errorf("%d keys are left: %q", keyCount, f.listKeys())
	}
	f.expectReply("XADD stream IDMP p other 6-0 f v", "-ERR syntax error")
}

func TestFollowingDatabaseEvictsNothing(t *testing.T) {
	f := newMemoryFixture(t)
	f.setLimits(f.database, slot.Limits{MaxMemory: 1 << 20, Eviction: slot.AllKeysLRU})
	f.startFollowing(time.Hour)
	if f.fillDatabase(f.database, "SET key%d %s"); f.stats.evictedCount > 0 {
		t.Errorf("%d keys were evicted", f.stats.evictedCount)
	}
}
