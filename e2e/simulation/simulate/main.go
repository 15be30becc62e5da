// Command simulate runs the simulator on a range of seeds, or replays one with its trace.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"sluice/e2e/simulation"
)

var (
	firstSeed      = flag.Uint64("seed", rand.Uint64N(simulation.TimingSeedStep), "the first seed; by default a random one")
	seedCount      = flag.Uint64("count", 5000, "the number of seeds to run")
	seedStep       = flag.Uint64("step", 1, "the difference between two seeds; 1000000000000 varies only the timing")
	maxFailures    = flag.Int("failures", 1, "stop after this many seeds have failed")
	onlyCheck      = flag.String("check", "", "report only the violations of this check, such as \"job lost\"")
	printsTrace    = flag.Bool("trace", false, "run only the first seed, and print its trace")
	printsCoverage = flag.Bool("coverage", false, "print how many scenarios reached each situation")
	focus          simulation.Focus
)

func main() {
	flag.Func("faults", "inject these faults, separated by commas, in place of random ones", func(names string) error {
		focus.Faults = strings.Split(names, ",")
		return nil
	})
	flag.StringVar(&focus.Trigger, "trigger", "", "inject those faults at a link frame of this kind, such as Pop")
	flag.DurationVar(&focus.Duration, "duration", 0, "how long those faults last")
	flag.StringVar(&focus.Workload, "workload", "", "run only queue, logs, counters, channel, waiters, caches, timers or monitors")
	flag.StringVar(&focus.Durability, "durability", "", "give every shard this durability")
	flag.IntVar(&focus.ShardCount, "shards", 0, "the number of shards; by default 1 to 3")
	flag.IntVar(&focus.NodeCount, "nodes", 0, "the number of nodes of each shard; by default the seed decides")
	flag.Parse()
	if err := focus.Validate(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	debug.SetGCPercent(800) // the live heap is a few MiB
	run := runSeeds
	if *printsTrace {
		run = replaySeed
	}
	if !run() {
		os.Exit(1)
	}
}

func replaySeed() (passed bool) {
	output := bufio.NewWriter(os.Stdout)
	result := simulation.Run(*firstSeed, focus, output)
	fmt.Fprintf(output, "seed %d: %d violations, digest %016x\n", *firstSeed, len(result.Violations), result.Digest)
	if err := output.Flush(); err != nil {
		fmt.Fprintln(os.Stderr, "writing the trace:", err)
		return false
	}
	return len(result.Violations) == 0
}

func runSeeds() (passed bool) {
	started, runCount, failureCount := time.Now(), uint64(0), 0
	var virtualTime time.Duration
	coverage := map[string]int{}
	for ; runCount < *seedCount && failureCount < *maxFailures; runCount++ {
		seed := *firstSeed + runCount**seedStep
		result := simulation.Run(seed, focus, nil)
		virtualTime += result.Duration
		for situation := range result.Coverage {
			coverage[situation]++
		}
		if i := slices.IndexFunc(result.Violations, func(v simulation.Violation) bool { return *onlyCheck == "" || v.Check == *onlyCheck }); i >= 0 {
			failureCount++
			fmt.Printf("seed %d: %s\n  replay: %s\n", seed, result.Violations[i], simulation.FormatReplayCommand(seed, focus))
		}
	}
	if *printsCoverage {
		for _, situation := range slices.Sorted(maps.Keys(coverage)) {
			fmt.Printf("%7d  %s\n", coverage[situation], situation)
		}
	}
	fmt.Printf("%d scenarios from seed %d, %d failed; %.0f a minute; %v of virtual time\n",
		runCount, *firstSeed, failureCount, float64(runCount)/time.Since(started).Minutes(), virtualTime.Round(time.Minute))
	return failureCount == 0
}
