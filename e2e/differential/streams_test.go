//go:build external

package differential

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
)

// Idempotent XADD needs the ID "*", which is deterministic only after an ID in the future.
func TestIdempotentAdds(t *testing.T) {
	p := &pair{T: t, tally: newTally(), sluice: harness.Up(t).Dial(), redis: harness.Redis8(t).Dial(), proto: 2}
	commands := [][]string{{"XADD", "k", fmt.Sprintf("%d000-0", random.FarFuture), "f", "v"}}
	for i := range 1000 {
		producer, message := "p"+strconv.Itoa(i*i%7), strconv.Itoa(i*i*i%13)
		switch {
		case i%100 == 0:
			commands = append(commands, []string{"XCFGSET", "k", "IDMP-MAXSIZE", strconv.Itoa(1 + i/200)})
		case i%3 == 0 && i < 900:
			commands = append(commands, []string{"XADD", "k", "IDMPAUTO", "auto", "*", "a", strconv.Itoa(i % 2), "b", producer},
				[]string{"XADD", "k", "IDMPAUTO", "auto", "*", "b", producer, "a", strconv.Itoa(i % 2)})
		default:
			commands = append(commands, []string{"XADD", "k", "IDMP", producer, message, "MAXLEN", "20", "*", "f", "v"})
		}
	}
	p.compareAll("a pipeline", commands)
	for _, c := range []*harness.Client{p.sluice, p.redis} {
		c.Expect("+OK", "XGROUP", "CREATE", "k", "g", "0")
		harness.ExpectIn(t, c.Do("XINFO", "STREAM", "k", "FULL").String(), `"pel-count", 0, "nacked-count", 0, "pending"`)
	}
	const firstField, endField = 14, 26 // from idmp-duration to iids-duplicates
	infos, expectedInfos := p.both([][]string{{"XINFO", "STREAM", "k"}, {"XINFO", "STREAM", "k", "FULL"}})
	for i, info := range infos {
		if got, expected := fmt.Sprint(info.Elems[firstField:endField]), fmt.Sprint(expectedInfos[i].Elems[firstField:endField]); got != expected {
			t.Errorf("XINFO STREAM has %s, expected %s", got, expected)
		}
	}
	p.compareAll("explicit IDs", [][]string{strings.Fields("XADD k IDMP p m 5-1 f v"), strings.Fields("XADD k IDMPAUTO p 5-* f v")})
	ours, theirs := p.both([][]string{{"DUMP", "k"}})
	p.sluice.Expect("+OK", "RESTORE", "k", "0", theirs[0].Text, "REPLACE")
	p.redis.Expect("+OK", "RESTORE", "k", "0", ours[0].Text, "REPLACE")
	p.compareAll("after exchanging dumps", commands[len(commands)-50:])
}

func TestBlockedClaims(t *testing.T) {
	for name, server := range map[string]*harness.Server{"sluice": harness.Up(t).Server, "redis": harness.Redis8(t)} {
		t.Run(name, func(t *testing.T) {
			c, plain, claimer := server.Dial(), server.Dial(), server.Dial()
			expectClaim := func(deliveryCount int) {
				t.Helper()
				expected := fmt.Sprintf(`[["s", [["1-0", ["f", "v"], , %d]]]]`, deliveryCount)
				if actual := blankIdleTimes(claimer.Receive()).String(); actual != expected {
					t.Fatalf("got %s, expected %s", actual, expected)
				}
			}
			c.Expect("+OK", "XGROUP", "CREATE", "s", "g", "0", "MKSTREAM")
			plain.Send(strings.Fields("XREADGROUP GROUP g plain BLOCK 0 STREAMS s >")...)
			c.AwaitBlocked(1)
			claimer.Send(strings.Fields("XREADGROUP GROUP g claimer BLOCK 0 CLAIM 50 STREAMS s >")...)
			c.AwaitBlocked(2)
			c.Do("XADD", "s", "1", "f", "v")
			plain.ExpectReply(`[["s", [["1-0", ["f", "v"]]]]]`)
			expectClaim(1) // once the entry has been idle

			plain.Send(strings.Fields("XREADGROUP GROUP g plain BLOCK 0 STREAMS s >")...)
			c.AwaitBlocked(1)
			claimer.Send(strings.Fields("XREADGROUP GROUP g claimer BLOCK 0 CLAIM 9000000 STREAMS s >")...)
			c.AwaitBlocked(2)
			c.Expect("1", "XNACK", "s", "g", "FAIL", "IDS", "1", "1-0")
			expectClaim(2)
		})
	}
}
