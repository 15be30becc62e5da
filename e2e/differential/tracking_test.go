//go:build external

package differential

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
)

func TestRandomInvalidations(t *testing.T) {
	sluice, redis := harness.Up(t, "--shards", "1", "--durability", "none"), harness.Redis(t)
	for _, seed := range seeds(t) {
		for i, family := range random.Families {
			db := 3 * (i % 2)
			g := random.New(seed, family, db)
			g.Reference = random.Redis7
			actual, expected := dialTracking(t, sluice.Server, db), dialTracking(t, redis, db)
			for round := range eventRoundCount {
				commands, requests := drawEventRequests(g, round)
				for j, args := range commands {
					if random.LeftToChance(args) || strings.HasPrefix(strings.ToLower(args[0]), "sort") {
						continue // unlike Redis, Sluice also tracks SORT_RO's patterns
					}
					if a, e := collectInvalidations(actual, requests[j]), collectInvalidations(expected, requests[j]); !slices.Equal(a, e) {
						t.Fatalf("seed %d, family %s, round %d: %s\nsluice: %.70q\n redis: %.70q", seed, family, round, show(args), a, e)
					}
				}
			}
			actual.Close()
			expected.Close()
		}
	}
}

func dialTracking(t *testing.T, server *harness.Server, db int) *harness.Client {
	c := harness.Dial(t, server.Addr)
	c.Pipeline([][]string{{"HELLO", "3"}, {"SELECT", strconv.Itoa(db)}, {"FLUSHALL"}})
	c.Expect("+OK", "CLIENT", "TRACKING", "ON")
	return c
}

// collectInvalidations returns, sorted, the pushes that precede the reply to the last request.
func collectInvalidations(c *harness.Client, requests [][]string) (pushes []string) {
	for _, args := range requests {
		c.Send(args...)
	}
	for replyCount := 0; replyCount < len(requests); {
		if reply := c.Receive(); reply.Type == '>' {
			pushes = append(pushes, reply.String())
		} else {
			replyCount++
		}
	}
	slices.Sort(pushes)
	return pushes
}
