package crash

import (
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

func TestHandOffWhileShardsCrash(t *testing.T) {
	workload.HandOff(t, crashing(t, 8), workload.BLPop, 100_000, 200)
}

func TestEachStyleWhileShardsCrash(t *testing.T) {
	for _, style := range workload.Styles[1:] {
		t.Run(style.Name, func(t *testing.T) {
			t.Parallel()
			workload.HandOff(t, crashing(t, 4), style, 10_000, 200)
		})
	}
}

// A killed process loses nothing that it has written, synced or not.
func TestEverySecWhileShardsCrash(t *testing.T) {
	t.Parallel()
	workload.HandOff(t, crashing(t, 4, "--durability", "everysec"), workload.Multi, 10_000, 200)
}

func TestHandOffWhileLinksAreCut(t *testing.T) {
	t.Parallel()
	target := cutting(t)
	for _, style := range workload.Styles {
		t.Log(style.Name)
		workload.HandOff(t, target, style, 6000, 200)
		harness.Dial(t, target.Addrs[0]).Expect("+OK", "FLUSHALL")
	}
}

func TestSteadyLoads(t *testing.T) {
	t.Parallel()
	crashes := func(n int) func(*testing.T) workload.Target {
		return func(t *testing.T) workload.Target { return crashing(t, n) }
	}
	for name, test := range map[string]struct {
		load   func(harness.T, workload.Target, int)
		target func(*testing.T) workload.Target
		size   int
	}{
		"pipelines while shards crash":     {workload.Pipelines, crashes(6), 3000},
		"pipelines while links are cut":    {workload.Pipelines, cutting, 3000},
		"linearizable":                     {workload.Linearizable, crashes(0), 5000},
		"linearizable while shards crash":  {workload.Linearizable, crashes(4), 5000},
		"linearizable while links are cut": {workload.Linearizable, cutting, 5000},
		"conservation":                     {workload.Conserve, crashes(0), 1500},
		"conservation while shards crash":  {workload.Conserve, crashes(4), 1000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.load(t, test.target(t), test.size)
		})
	}
}
