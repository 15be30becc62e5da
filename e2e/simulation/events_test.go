package simulation

import "testing"

func TestEventSeeds(t *testing.T) {
	coverage := map[string]int{}
	for n := range uint64(60) {
		for situation, count := range runSeed(t, FirstEventSeed+n+n%2*FirstReplicatedSeed).Coverage {
			coverage[situation] += count
		}
	}
	for _, situation := range []string{"cache invalidated", "command monitored", "expiry announced", "move committed", "replica promoted"} {
		if coverage[situation] == 0 {
			t.Errorf("no seed reaches %q", situation)
		}
	}
}
