package main

import (
	"time"
)

// measureBacklogReports measures what ages cost in memory, and what `sluice queues` costs a shard with many keys.
func measureBacklogReports(b *bench) {
	const database = 1
	pushToOwnList := func(i int) []string { return []string{"RPUSH", setString(i)[1], sixteen(i)} }
	b.compareOne(b.available(sluice, baseline), "A list of 3 items pushed seconds apart, keys: 1,000k, bytes", func(kind *stack) float64 {
		s := b.start(kind, false)
		before := resident(s.pids()...)
		for range 3 {
			b.dialDB(s, database).fill(million, pushToOwnList)
			time.Sleep(time.Second)
		}
		return (resident(s.pids()...) - before) / million
	})
	for _, keys := range []struct {
		name    string
		command func(int) []string
	}{{"1M strings", setString}, {"1M lists", pushToOwnList}} {
		b.compare(b.available(sluice), func(kind *stack) []float64 {
			const reportCount = 10
			s := b.start(kind, false)
			c := b.dialDB(s, database)
			c.fill(million, keys.command)
			c.do("RPUSH", "jobs", "a", "b")
			time.Sleep(2 * time.Second) // for the collector
			measure := func(flags ...string) float64 {
				before := cpuTime(s.backends...)
				for range reportCount {
					s.cluster.MustRun("queues", flags...)
				}
				return millis(cpuTime(s.backends...)-before) / reportCount
			}
			return []float64{measure(), measure("--match", "jobs"), b.longestPause(s, database, func() { measure("--match", "jobs") })}
		}, "`sluice queues` beside "+keys.name+": shards' CPU, ms", "With `--match`: shards' CPU, ms", "With `--match`: longest pause, ms")
	}
}
