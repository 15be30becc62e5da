package engine

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func (f *memoryFixture) setLimits(db int, limits slot.Limits) {
	m := slot.Map{Epoch: f.settings.Epoch + 1, Settings: f.settings}
	if err := m.ChangeLimits(db, func(current *slot.Limits) { *current = limits }); err != nil {
		f.t.Fatal(err)
	}
	f.adoptSettings(m.Settings)
}

// fillDatabase selects a database, and runs every kind of producer until all are refused. It returns the database's size.
func (f *memoryFixture) fillDatabase(db int, requests ...string) int64 {
	f.t.Helper()
	f.database = db
	for payload, isAdmitted := strings.Repeat("p", 1000), true; isAdmitted; {
		isAdmitted = false
		for _, request := range requests {
			client := f.newClient()
			isAdmitted = f.try(client, fmt.Sprintf(request, client, payload)) || isAdmitted
		}
		if f.Size() > 2*testLimit {
			f.t.Fatalf("database %d is never refused", db)
		}
	}
	return f.keys.GetDatabaseSize(db)
}

func expectWithin(t *testing.T, name string, actual, lowest, highest int64) {
	t.Helper()
	if actual < lowest || actual > highest {
		t.Fatalf("%s is %d, expected %d to %d", name, actual, lowest, highest)
	}
}

func TestQuotaRefusesProducersOfOneDatabase(t *testing.T) {
	const quota = 1 << 20
	f := newMemoryFixture(t)
	f.setLimits(1, slot.Limits{MaxMemory: quota})
	expectWithin(t, "the size at the quota", f.fillDatabase(1, "SET key%d %s"), quota, quota+2000)
	expectWithin(t, "the size after all producers", f.fillDatabase(1, producerRequests...), quota, quota*5/4)
	f.expect(true, 1, "RPOP none", "SADD workers new")
	f.database = 2
	f.expect(true, 2, "LPUSH q job", "SET k v")

	f.database = 1
	job := resp.AppendCommand(nil, "q", "job")
	if !f.Requeue(&link.Frame{Slot: uint16(slot.ForDatabase(1)), Source: link.SourceLeft, Body: job}) || f.run(1, "LLEN q") != ":1\r\n" {
		t.Fatal("the requeue was refused")
	}
	f.restart().expect(false, 3, "LPUSH q job")
	f.setLimits(1, slot.Limits{MaxMemory: 2 * quota})
	f.expect(true, 3, "LPUSH q job")
	f.expect(false, 3, "SET large "+strings.Repeat("x", 2*quota), "SET a 1 | SET large "+strings.Repeat("x", 2*quota))
	f.setLimits(1, slot.Limits{MaxMemory: quota / 10})
	f.expect(false, 3, "LPUSH q job")
	f.expect(true, 4, "ZADD unacked_index 0 tag | HSET unacked tag job")
	f.setLimits(1, slot.Limits{})
	f.expect(true, 3, "LPUSH q job")
}

func TestDeletingSmallKeysFreesQuota(t *testing.T) {
	f := newMemoryFixture(t)
	f.setLimits(1, slot.Limits{MaxMemory: 256 << 10})
	keyCount := 0
	for f.try(1, fmt.Sprintf("SET key%06d value", keyCount)) {
		keyCount++
	}
	for n := range 100 {
		f.expect(true, 1, fmt.Sprintf("DEL key%06d", n))
	}
	for n := range 100 {
		f.expect(true, 1, fmt.Sprintf("SET new%06d value", n))
	}
	f.expect(false, 1, "SET another value")
}

func TestQuotaOfDatabaseZeroIsDividedByHashSlots(t *testing.T) {
	const quota = 1 << 20
	f := newMemoryFixture(t)
	f.setLimits(0, slot.Limits{MaxMemory: quota})
	var others slot.Set
	others.AddRange(0, slot.HashCount*3/4-1)
	f.slots.change(&others, absent, 0)
	expectWithin(t, "the size", f.fillDatabase(0, "SET {a}%d %s"), quota/4, quota/4+2000)
}

func TestDatabaseCannotFillShardAgainstNeighbours(t *testing.T) {
	f := newMemoryFixture(t)
	expectWithin(t, "the first database", f.fillDatabase(1, "SET key%d %s"), testLimit*90/100, testLimit*91/100)
	expectWithin(t, "the first with its headroom", f.fillDatabase(1, producerRequests...), testLimit, testLimit*114/100)
	expectWithin(t, "the second database", f.fillDatabase(2, "SET key%d %s"), testLimit*6/100, testLimit*7/100)
	expectWithin(t, "the third database", f.fillDatabase(3, "SET key%d %s"), testLimit/100, testLimit*2/100)
	f = f.restart()
	f.database = 4
	f.expect(true, 1, "LPUSH q job")
	f.database = 1
	f.expect(false, 1, "LPUSH q job")
}

func TestLargestDatabaseIsRefusedFirst(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit * 30 / 100)
	f.fillDatabase(2, "SET key%d %s")
	expectWithin(t, "the smaller database", f.fillDatabase(1, "SET key%d %s"), testLimit*32/100, testLimit*35/100)
}

func TestShardStaysWithinItsHeadroom(t *testing.T) {
	for seed := range uint64(4) {
		f, random := newMemoryFixture(t), rand.New(rand.NewPCG(seed, 0))
		for range 12 {
			db := 1 + random.IntN(8)
			f.fillDatabase(db, producerRequests...)
			f.fillDatabase(db, "LPOP none | SET result%d %s")
			if random.IntN(4) == 0 {
				f.expect(true, 1, "FLUSHDB")
			}
			expectWithin(t, fmt.Sprint("with seed ", seed, " the size"), f.Size(), 0, testLimit*128/100)
		}
	}
}

func TestCeleryRetryIsAdmittedAtLimit(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit)
	for retryCount, expected := range []string{"-OOM", ":1", ":2"} {
		message := fmt.Sprintf(`{"body": "e30=", "headers": {"retries": %d}, "properties": {"delivery_tag": "a"}}`, retryCount)
		f.Run(&f.origin, &link.Frame{Kind: link.KindCommand, Slot: uint16(slot.ForDatabase(1)), Client: f.newClient(), Body: resp.AppendCommand(nil, "LPUSH", "q", message)})
		if reply := string(f.reply[link.HeaderSize:]); !strings.HasPrefix(reply, expected) {
			t.Errorf("with %d retries the reply is %q, expected %s", retryCount, reply, expected)
		}
	}
}
