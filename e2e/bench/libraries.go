package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"

	"sluice/e2e/frameworks"
)

// measureLibraries compares the CPU time of all of a synced stack's processes for each job of a real queue library.
func measureLibraries(b *bench) {
	stacks := b.startAvailable(true, sluice, baseline, redis)
	for _, library := range [][2]string{{"Sidekiq", "sidekiq/steady.rb"}, {"Celery", "celery/steady.py"}} {
		b.compareOne(stacks, library[0]+": server CPU for each job, µs", func(s *stack) float64 {
			b.flushAll(s)
			driver := frameworks.Start(b, "frameworks/"+library[1], frameworks.Target{Addr: s.addr, DB: 1}, "BATCH_SIZE=1000")
			waitForJobs := func(minCount int) (count int) {
				driver.Await("jobs complete", func() bool {
					count = strings.Count(driver.Output(), ".")
					return count >= minCount
				})
				return count
			}
			warmUpCount, before := waitForJobs(1), cpuTime(s.pids()...)
			count, used := waitForJobs(warmUpCount+3000)-warmUpCount, cpuTime(s.pids()...)-before
			driver.Signal(syscall.SIGINT)
			frameworks.Succeed(b, driver)
			return micros(used) / float64(count)
		})
	}
	b.compareOne(stacks, "BullMQ: server CPU for each job, µs", func(s *stack) float64 {
		b.flushAll(s)
		before := cpuTime(s.pids()...)
		b.runBullMQ(s)
		return micros(cpuTime(s.pids()...)-before) / bullMQJobCount
	})
}

const bullMQJobCount = 20_000

// runBullMQ adds and processes jobs, and returns their rate.
func (b *bench) runBullMQ(s *stack) float64 {
	node := frameworks.Start(b, "frameworks/bullmq/bench.js", frameworks.Target{Addr: s.addr, DB: 1}, fmt.Sprint("JOBS=", bullMQJobCount))
	frameworks.Succeed(b, node)
	var result struct {
		Rate float64 `json:"jobs_per_s"`
	}
	b.must(json.Unmarshal([]byte(node.Output()), &result))
	return result.Rate
}
