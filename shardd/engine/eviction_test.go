package engine

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
)

func (f *memoryFixture) advanceTime(elapsed time.Duration) {
	f.now += elapsed
	f.advance(int64(f.now))
}

func (f *memoryFixture) runTicks() {
	for f.advanceTime(evictionDelay); f.memory.evictionTime != 0; f.advanceTime(evictionDelay) {
		f.Tick()
	}
}

func (f *memoryFixture) expectReply(request, expected string) {
	f.t.Helper()
	if reply := f.run(1, request); !strings.HasPrefix(reply, expected) {
		f.t.Fatalf("%.80s: got %.200q, expected %q", request, reply, expected)
	}
}

func (f *memoryFixture) listKeys() (keys []string) {
	f.keys.Keys(f.database, func(key []byte) { keys = append(keys, string(key)) })
	return keys
}

func TestEvictionKeepsQuotaAndReplays(t *testing.T) {
	const quota = 128 << 10
	for policy := slot.AllKeysLRU; policy <= slot.VolatileTTL; policy++ {
		f, random := newMemoryFixture(t), rand.New(rand.NewPCG(uint64(policy), 0))
		f.database = int(policy % 2)
		f.expect(true, 1, "SET permanent value")
		f.setLimits(f.database, slot.Limits{MaxMemory: quota, Eviction: policy})
		var snapshot *Snapshot
		for step := range 3000 {
			if step == 1500 { // the journal starts anew, with a snapshot that is read after the other writes
				snapshot, f.config.Records.Encoded = f.BeginSnapshot(nil), nil
			}
			key, value := "key"+strconv.Itoa(random.IntN(2000)), strings.Repeat("v", 1+random.IntN(600))
			f.advanceTime(time.Millisecond)
			f.expect(true, 1, []string{
				"SET " + key + " " + value + " EX 999", "GETEX " + key + " EX 999", "STRLEN " + key,
				"RPUSH list" + key + " " + value + " | EXPIRE list" + key + " 999", "EVAL return(redis.call('del',ARGV[1])) 0 " + key,
			}[random.IntN(4+f.database)])
			expectWithin(t, "the size under "+policy.String(), f.keys.GetDatabaseSize(f.database), 0, quota)
		}
		stats := f.stats.collectDatabases()[f.database]
		if stats.Evicted < 100 || stats.Memory < quota*9/10 || policy.IsVolatile() && !slices.Contains(f.listKeys(), "permanent") {
			t.Errorf("%s: %+v", policy, stats)
		}
		var pieces []byte
		for done := false; !done; {
			var piece []byte
			piece, done = snapshot.Next()
			pieces = append(pieces, piece...)
		}
		f.config.Records.Encoded = append(pieces, f.config.Records.Encoded...)
		if !slices.Equal(f.listKeys(), f.restart().listKeys()) {
			t.Errorf("%s: the replay has other keys", policy)
		}
	}
}

func TestVolatilePolicyRefusesOnceNoKeyHasExpiry(t *testing.T) {
	const quota = 1 << 20
	for db := range 2 {
		f := newMemoryFixture(t)
		f.setLimits(db, slot.Limits{MaxMemory: quota, Eviction: slot.VolatileTTL})
		f.database = db
		f.expect(true, 1, "SET soon v EX 10", "SET persisted v EX 5", "PERSIST persisted")
		expectWithin(t, "the size", f.fillDatabase(db, "SET key%d %s"), quota, quota+2000)
		f.expectReply("EXISTS soon", ":0")
		f.expectReply("EXISTS persisted", ":1")
	}
}

func TestVolatileTTLEvictsSoonestExpiries(t *testing.T) {
	f := newMemoryFixture(t)
	for n := range 2000 {
		f.expect(true, 1, fmt.Sprintf("SET key%04d value EX %d", n, 100+n))
	}
	f.setLimits(1, slot.Limits{MaxMemory: f.Size() * 3 / 4, Eviction: slot.VolatileTTL})
	f.runTicks()
	lateKeys := slices.DeleteFunc(f.listKeys(), func(key string) bool { return key < "key1000" })
	expectWithin(t, "the number of late keys", int64(len(lateKeys)), 990, 1000)
}

func TestLoweredQuotaEvictsInSteps(t *testing.T) {
	f := newMemoryFixture(t)
	for n := range 5000 {
		f.expect(true, 1, fmt.Sprint("SET key", n, " value"))
	}
	f.setLimits(1, slot.Limits{MaxMemory: 4096, Eviction: slot.AllKeysLRU})
	f.expect(true, 1, "SET new value")
	expectWithin(t, "the evictions of one request", f.stats.evictedCount, 1, maxEvictionsPerRequest)
	if f.NextTick() == 0 {
		t.Fatal("no tick is scheduled")
	}
	f.runTicks()
	expectWithin(t, "the size", f.Size(), 4000, 4096)
	f.expectReply("EXISTS new", ":1")
	f.expect(false, 1, "SET large "+strings.Repeat("x", 5000))
}

func TestCacheWithoutQuotaYieldsToNeighbour(t *testing.T) {
	f := newMemoryFixture(t)
	f.setLimits(1, slot.Limits{Eviction: slot.AllKeysLRU})
	payload := strings.Repeat("p", 4000)
	for n := range 2 * testLimit / len(payload) {
		f.expect(true, 1, fmt.Sprint("SET key", n, " ", payload))
	}
	expectWithin(t, "the cache", f.Size(), testLimit*89/100, testLimit*91/100)
	for f.database = 2; f.keys.GetDatabaseSize(2) < testLimit*45/100; f.runTicks() {
		f.expect(true, 2, "LPUSH q "+payload)
	}
	expectWithin(t, "the shard", f.Size(), testLimit*90/100, testLimit)
}

func TestObjectReportsUse(t *testing.T) {
	f := newMemoryFixture(t)
	f.expect(true, 1, "SET old v", "SET key v")
	f.expectReply("OBJECT IDLETIME key", "-ERR idle time is tracked only")
	f.expectReply("OBJECT FREQ missing", "$-1")
	f.setLimits(1, slot.Limits{Eviction: slot.AllKeysLRU})
	f.expectReply("OBJECT FREQ key", "-ERR An LFU maxmemory policy is not selected")
	f.advanceTime(5 * time.Second)
	f.expect(true, 1, "GET key")
	f.advanceTime(3 * time.Second)
	f.expect(true, 1, "EXISTS key", "TYPE key", "TTL key")
	f.expectReply("OBJECT IDLETIME key", ":3\r")
	f.expectReply("OBJECT IDLETIME old", ":8\r")
	f.expectReply("TOUCH old | OBJECT IDLETIME old", "*2\r\n:1\r\n:0\r")

	f.setLimits(1, slot.Limits{Eviction: slot.AllKeysLFU})
	f.expectReply("OBJECT IDLETIME key", "-ERR An LFU maxmemory policy is selected")
	f.expectReply("SET new v | OBJECT FREQ new", "*2\r\n+OK\r\n:5\r")
	f.expectReply("SET new longer EX 999 | OBJECT FREQ new", "*2\r\n+OK\r\n:6\r")
	f.advanceTime(2 * time.Minute)
	f.expectReply("OBJECT FREQ new", ":4\r")
	const restore = "EVAL return(redis.call('restore','copy',0,redis.call('dump','new'),'replace',ARGV[1],77)) 0 "
	f.expect(true, 1, restore+"FREQ")
	f.expectReply("OBJECT FREQ copy", ":77\r")
	f.setLimits(1, slot.Limits{Eviction: slot.VolatileLRU})
	f.expect(true, 1, restore+"IDLETIME")
	f.expectReply("OBJECT IDLETIME copy", ":77\r")
}

// A redisCache models the eviction that Redis documents: five samples feed a pool of the 16 best
// candidates, the LRU clock counts seconds, and the LFU counter is logarithmic.
type redisCache struct {
	policy  slot.EvictionPolicy
	random  *rand.Rand
	keys    []int
	entries map[int]*redisEntry
	pool    []redisCandidate
}

type redisEntry struct{ index, second, frequency int }

type redisCandidate struct{ key, rank int } // the lowest rank is evicted

func (c *redisCache) access(key, second, capacity int) (isHit bool) {
	if e := c.entries[key]; e != nil {
		if e.second = second; c.random.IntN((e.frequency-5)*10+1) == 0 {
			e.frequency++
		}
		return true
	}
	c.entries[key], c.keys = &redisEntry{len(c.keys), second, 5}, append(c.keys, key)
	if len(c.keys) > capacity {
		victim, last := c.selectVictim(), c.keys[len(c.keys)-1]
		index := c.entries[victim].index
		c.keys[index], c.entries[last].index = last, index
		c.keys = c.keys[:len(c.keys)-1]
		delete(c.entries, victim)
	}
	return false
}

func (c *redisCache) selectVictim() int {
	if c.policy == slot.AllKeysRandom {
		return c.keys[c.random.IntN(len(c.keys))]
	}
	for range 5 {
		key := c.keys[c.random.IntN(len(c.keys))]
		candidate := redisCandidate{key, c.entries[key].second}
		if c.policy.IsLFU() {
			candidate.rank = c.entries[key].frequency
		}
		c.pool = append(c.pool, candidate)
	}
	slices.SortStableFunc(c.pool, func(a, b redisCandidate) int { return cmp.Compare(a.rank, b.rank) })
	victim := c.pool[0].key
	c.pool = slices.DeleteFunc(c.pool[:min(len(c.pool), 16)], func(candidate redisCandidate) bool { return candidate.key == victim })
	return victim
}

func TestHitRatesMatchRedis(t *testing.T) {
	const keyCount, capacity, requestCount, interval = 20_000, 2_000, 50_000, time.Millisecond
	for _, policy := range []slot.EvictionPolicy{slot.AllKeysLRU, slot.AllKeysLFU, slot.AllKeysRandom} {
		f, random := newMemoryFixture(t), rand.New(rand.NewPCG(1, 0))
		f.setLimits(1, slot.Limits{Eviction: policy})
		f.expect(true, 1, "SET key99999 value")
		f.setLimits(1, slot.Limits{Eviction: policy, MaxMemory: capacity * f.Size()})
		model, zipf := redisCache{policy: policy, random: random, entries: map[int]*redisEntry{}}, rand.NewZipf(random, 1.01, 5, keyCount-1)
		var hitRate, redisHitRate float64
		for range requestCount {
			key := int(zipf.Uint64())
			if f.advanceTime(interval); model.access(key, int(f.now/time.Second), capacity) {
				redisHitRate += 100.0 / requestCount
			}
			if name := fmt.Sprintf("key%05d", key); f.run(1, "GET "+name) != "$-1\r\n" {
				hitRate += 100.0 / requestCount
			} else {
				f.expect(true, 1, "SET "+name+" value")
			}
		}
		t.Logf("%s: %.1f%%, and %.1f%% in the model", policy, hitRate, redisHitRate)
		if residentCount := len(f.listKeys()); math.Abs(hitRate-redisHitRate) > 2 || residentCount != capacity {
			t.Errorf("%s: with %d keys, the hit rates differ by more than two points", policy, residentCount)
		}
	}
}
