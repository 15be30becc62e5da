package command

import (
	"testing"

	"sluice/e2e/allocs"
)

// These cases depend on the clock, so the differential test cannot draw them.

func (r *outcomeRig) setTime(now int64) *outcomeRig {
	r.Now, r.Keyspace.Now = now, now
	return r
}

func TestHandlersDoNotSeeExpiredFields(t *testing.T) {
	r := newOutcomeRig()
	r.expect(t, `
		HSETEX h PX 500 FIELDS 3 a 1 b 2 c 3 => :1 dirty touches wakes
		HINCRBY h a 1 => :2 dirty touches wakes
		HSET h b 5 => :0 dirty touches wakes
		HPEXPIRE h 900 LT FIELDS 2 a none => :0 :-2
		HTTL h FIELDS 2 a b => :1 :-1`)
	r.setTime(1500).expect(t, "HLEN h => :3")
	r.setTime(1501).expect(t, `
		HGETALL h => b 5
		HGETEX h PX 1 FIELDS 1 b => 5 dirty touches wakes`)
	r.setTime(1503).expect(t, "EXISTS h => :0")
}

func TestClaimWaitsForTheOldestPendingEntry(t *testing.T) {
	r := newOutcomeRig()
	r.Keyspace.SetOwned(0, true)
	for _, setup := range []string{"XGROUP CREATE s g 0 MKSTREAM", "XADD s 1 f v", "XREADGROUP GROUP g first STREAMS s >"} {
		r.describe(setup)
	}
	const read = "XREADGROUP GROUP g second BLOCK 0 CLAIM 300 STREAMS s > => "
	r.setTime(1299).expect(t, read+"dirty blocks 0s")
	if next := r.Keyspace.NextExpiry(); next != 1300 {
		t.Errorf("the wake is due at %d", next)
	}
	r.Woken = true
	r.setTime(1300).expect(t, read+"s 1-0 f v :300 :1 dirty")
}

func TestReceiptsExpire(t *testing.T) {
	r := newOutcomeRig()
	r.expect(t, "XADD s IDMP p m * f v => 1000-0 dirty touches wakes")
	r.setTime(100_999).expect(t, "XADD s IDMP p m * f v => 1000-0 dirty")
	r.setTime(101_000).expect(t, "XADD s IDMP p m * f v => 101000-0 dirty touches wakes")
}

func TestSteadyFieldExpiryDoesNotAllocate(t *testing.T) {
	const script = "HSETEX h EX 9 FIELDS 2 a 1 b 2, HEXPIRE h 5 LT FIELDS 1 a, HTTL h FIELDS 1 a, HGETEX h PERSIST FIELDS 1 a, DUMP h, HGETDEL h FIELDS 2 a b"
	if allocations := allocs.PerRun(t, 200, steadyRound(t, script)); allocations != 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}
