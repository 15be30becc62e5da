package simulation

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

const fixedSeedCount, replicatedSeedCount = 400, 100

// requiredSituations must each be reached by a fixed seed, so that no check passes for lack of input.
var requiredSituations = []string{
	"client unblocked", "closed: a shard is absent", "closed: the outcome of a write is unknown", "counter checked",
	"every shard's keys counted", "job repeated: its delivery was not acknowledged", "message delivered", "move aborted",
	"move committed", "payload read", "pipeline for an absent shard abandoned", "pipeline sent before a close",
	"replica promoted", "handed over", "node wiped",
	"reload after a script's rollback", "waiters' order checked", "write refused by a full shard",
}

func runSeed(t *testing.T, seed uint64) Result {
	t.Helper()
	return runFocusedSeed(t, seed, Focus{})
}

func runFocusedSeed(t *testing.T, seed uint64, focus Focus) Result {
	t.Helper()
	result := Run(seed, focus, nil)
	if len(result.Violations) > 0 {
		t.Errorf("seed %d: %s\nreplay: %s", seed, result.Violations[0], FormatReplayCommand(seed, focus))
	}
	return result
}

func TestFixedSeeds(t *testing.T) {
	missing := slices.Clone(requiredSituations)
	for seed := range uint64(fixedSeedCount + replicatedSeedCount) {
		if seed >= fixedSeedCount {
			seed += FirstReplicatedSeed - fixedSeedCount
		}
		coverage := runSeed(t, seed+1).Coverage
		missing = slices.DeleteFunc(missing, func(situation string) bool { return coverage[situation] > 0 })
	}
	if len(missing) > 0 {
		t.Errorf("no seed reaches %q", missing)
	}
}

// Some faults apply only to a few clusters, so the fixed seeds may miss them.
func TestEveryFaultApplies(t *testing.T) {
	const maxSeedCount = 200
	for _, kind := range listAllFaultKinds() {
		focus, hasApplied := Focus{Faults: []string{kind.name}}, false
		for seed := uint64(FirstReplicatedSeed); seed < FirstReplicatedSeed+maxSeedCount && !hasApplied; seed++ {
			hasApplied = runFocusedSeed(t, seed, focus).Coverage["fault: "+kind.name] > 0
		}
		if !hasApplied {
			t.Errorf("the fault %q applies in none of %d seeds", kind.name, maxSeedCount)
		}
	}
}

func TestBulkLoads(t *testing.T) {
	commitCount := 0
	for seed := range uint64(30) {
		commitCount += runSeed(t, FirstImportSeed+seed).Coverage["bulk load committed"]
	}
	if commitCount == 0 {
		t.Error("no seed commits a bulk load")
	}
}

// The trace has a hash of each journal batch and snapshot chunk, and the digest covers their bytes.
func TestOneSeedGivesOneTrace(t *testing.T) {
	for seed := range uint64(20) {
		seed += seed % 2 * FirstReplicatedSeed
		var first, second bytes.Buffer
		digests := []uint64{Run(seed, Focus{}, &first).Digest, Run(seed, Focus{}, &second).Digest, Run(seed, Focus{}, nil).Digest}
		firstLines, secondLines := strings.Split(first.String(), "\n"), strings.Split(second.String(), "\n")
		for i := range min(len(firstLines), len(secondLines)) {
			if firstLines[i] != secondLines[i] {
				t.Fatalf("seed %d: the traces differ at line %d:\n%s\n%s", seed, i+1, firstLines[i], secondLines[i])
			}
		}
		if len(firstLines) != len(secondLines) || len(slices.Compact(slices.Clone(digests))) != 1 {
			t.Fatalf("seed %d: traces of %d and %d lines, and the digests %x", seed, len(firstLines), len(secondLines), digests)
		}
	}
}
