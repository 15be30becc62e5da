package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

const (
	cacheKeyCount = 200_000
	cacheCapacity = 20_000 // in keys
	cacheDatabase = 1
)

// measureEviction compares hit rates on a Zipf workload, at the same number of resident keys.
func measureEviction(b *bench) {
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"} {
		b.compare(b.available(sluice, redis), func(kind *stack) []float64 {
			s := b.start(kind, false)
			c := b.dialDB(s, cacheDatabase)
			b.limitCache(s, c, policy)
			return b.runCacheWorkload(c)
		}, policy+": hits, %", policy+": resident keys")
	}
}

func formatCacheKey(n uint64) string { return fmt.Sprintf("key:%08d", n) }

func makeCacheWrite(n uint64) []string {
	return []string{"SET", formatCacheKey(n), filler[:jobSize], "EX", "3600"}
}

// limitCache sets the limit to the memory of cacheCapacity keys, and leaves the cache empty.
func (b *bench) limitCache(s *stack, c *conn, policy string) {
	control := harness.Dial(b, s.addr)
	control.Expect("+OK", "SELECT", strconv.Itoa(cacheDatabase))
	setLimits := func(maxMemory string) {
		if s.cluster != nil {
			s.cluster.MustRun("db", "--db", strconv.Itoa(cacheDatabase), "--eviction", policy, "--max-memory", maxMemory)
		} else {
			control.Expect("+OK", "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", maxMemory)
		}
	}
	setLimits("1gb")
	c.fill(cacheCapacity, func(i int) []string { return makeCacheWrite(uint64(i)) })
	setLimits(control.Info("memory")["used_memory"])
	c.do("FLUSHDB")
}

// runCacheWorkload reads keys and stores those that it missed. It returns the hit rate of its second half, and the number of keys.
// It is paced, because Redis's LRU clock counts whole seconds.
func (b *bench) runCacheWorkload(c *conn) []float64 {
	const batchCount, batchSize, batchInterval = 2000, 100, 5 * time.Millisecond
	zipf, start := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), 1.01, 5, cacheKeyCount-1), time.Now()
	var keys [batchSize]uint64
	hitCount := 0
	for batch := range batchCount {
		time.Sleep(time.Until(start.Add(time.Duration(batch) * batchInterval)))
		for i := range keys {
			keys[i] = zipf.Uint64()
			c.queue("GET", formatCacheKey(keys[i]))
		}
		missed := keys[:0]
		for _, key := range keys {
			if len(c.reply()) == 0 {
				missed = append(missed, key)
			} else if batch >= batchCount/2 {
				hitCount++
			}
		}
		c.fill(len(missed), func(i int) []string { return makeCacheWrite(missed[i]) })
	}
	residentCount, err := strconv.Atoi(string(c.do("DBSIZE")[0]))
	b.must(err)
	return []float64{100 * float64(hitCount) / (batchCount / 2 * batchSize), float64(residentCount)}
}
