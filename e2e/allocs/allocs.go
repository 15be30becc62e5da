// Package allocs counts allocations for unit tests. It never counts under the
// race detector, which allocates by itself and makes pools drop what they hold.
package allocs

import (
	"runtime/debug"
	"slices"
	"testing"
)

// PerRun is testing.AllocsPerRun, except that it skips the rest of the test under the race detector.
func PerRun(t *testing.T, runs int, f func()) float64 {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("allocations do not count under the race detector")
	}
	n := testing.AllocsPerRun(runs, f)
	// The runtime's own goroutines count too. Over several runs, a stray allocation is rounded away.
	if n > 0 && runs == 1 {
		n = min(n, testing.AllocsPerRun(runs, f))
	}
	return n
}
