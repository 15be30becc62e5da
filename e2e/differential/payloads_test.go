//go:build external

package differential

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
)

// fillDatabase leaves keys of every type in Redis's small and large encodings.
func fillDatabase(c *harness.Client, seed uint64, reference random.Reference) {
	for _, family := range []string{"string", "list", "set", "sorted-set", "hash", "stream"} {
		g := random.New(seed, family, 3)
		g.Reference = reference
		c.Pipeline(g.Batch(300))
	}
	// These cross each size limit of the encodings of integers, strings and listpack elements.
	elements := strings.Fields("0 127 128 -1 -4096 4095 4096 -32768 32768 8388607 -8388609 2147483647 2147483648 -9223372036854775808")
	for _, size := range []int{0, 63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379, 70_000} {
		elements = append(elements, strings.Repeat("x", size))
	}
	for i, element := range elements {
		c.Do("RPUSH", "{a}l1", element)
		if len(element) != 16378 || reference == random.Redis7 { // Redis 8 cannot read how 7.4 stores this size
			c.Do("XADD", "{c}x2", "9000000-"+strconv.Itoa(i), "f", element)
		}
	}
}

// TestPayloadsRoundTrip migrates random data from Redis to Sluice, and restores Sluice's dumps in Redis.
func TestPayloadsRoundTrip(t *testing.T) {
	cluster := harness.Up(t)
	host, port, _ := net.SplitHostPort(cluster.Addr)
	for reference, server := range map[random.Reference]*harness.Server{random.Redis7: harness.Redis(t), random.Redis8: harness.Redis8(t)} {
		p := &pair{T: t, tally: newTally(), sluice: cluster.Dial(), redis: server.Dial(), proto: 2}
		p.both([][]string{{"SELECT", "3"}})
		for _, seed := range seeds(t) {
			for round := range uint64(3) {
				p.reset()
				fillDatabase(p.redis, 3*seed+round, reference)
				keys := p.redis.Do("KEYS", "*").Texts()
				p.redis.Expect("+OK", append([]string{"MIGRATE", host, port, "", "3", "60000", "COPY", "KEYS"}, keys...)...)
				for _, key := range keys { // MIGRATE sends a relative time
					if expires := p.redis.Do("PEXPIRETIME", key); expires.Int() > 0 {
						p.sluice.Expect("1", "PEXPIREAT", key, expires.Text)
					}
				}
				p.compareAll("after MIGRATE", random.Inspection())
				for _, key := range keys {
					expires := max(0, p.sluice.Do("PEXPIRETIME", key).Int())
					p.redis.Expect("+OK", "RESTORE", key, strconv.Itoa(expires), p.sluice.Do("DUMP", key).Text, "REPLACE", "ABSTTL")
				}
				p.compareAll("after RESTORE in Redis", random.Inspection())
			}
		}
	}
}
