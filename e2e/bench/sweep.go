package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	sweepBudget = 12 * time.Millisecond // of a server's CPU, for one figure
	sweepLimit  = 1.5                   // what a command may cost, over Redis's cost
	// Growth is a ratio of ratios. Caches and noise move it this much with no change of algorithm.
	growthLimit = 3
)

// A cost is the CPU time of one case, in µs.
type cost struct {
	name          string
	sluice, redis float64
}

func (c cost) ratio() float64 { return c.sluice / c.redis }

// A sweeper times every command beside Redis.
type sweeper struct {
	*bench
	stacks    []*stack
	costs     []cost
	growing   []string
	hasRedis8 bool
}

func sweep(b *bench) {
	s := &sweeper{bench: b, stacks: b.running(sluiceWith("Sluice", "--script-timeout", "10m"), redis)}
	if len(s.stacks) < 2 {
		b.Fatalf("the sweep needs redis-server")
	}
	b.scope(func() {
		s.hasRedis8 = len(b.dial(s.stacks[1]).do("COMMAND", "LIST", "FILTERBY", "PATTERN", "xnack")) > 0
	})
	if !s.hasRedis8 {
		fmt.Println("\nredis-server is older than 8.8, so the commands from Redis 8 are skipped.")
	}
	fmt.Println("\nCPU of the shard in µs, or of the proxy where it answers (Sluice ÷ Redis).")
	for _, f := range families {
		s.family(f)
	}
	if len(s.costs) > 0 {
		s.summarize()
	}
}

// family prints a table with a row for each case, and a column for each size and way.
func (s *sweeper) family(f family) {
	cases, measured := f.parse(), len(s.costs)
	rows, header := make([][]cost, len(cases)), "| "+f.name+" |"
	for _, size := range f.sizes {
		s.scope(func() {
			var drivers []*driver
			for _, w := range ways {
				header += fmt.Sprintf(" %s, %s |", size.name, w)
			}
			for i, c := range cases {
				for _, w := range ways {
					figure := cost{name: fmt.Sprintf("%s, %s, %s: %s", f.name, size.name, w, c.text)}
					if c.allows(w, f.db) && (s.hasRedis8 || !c.needsRedis8) && s.wants(figure.name) {
						if drivers == nil {
							drivers = []*driver{s.prepare(s.stacks[0], f, size.n), s.prepare(s.stacks[1], f, size.n)}
						}
						if strings.Contains(c.text, "$dump") {
							drivers[1].payload = string(drivers[1].do("DUMP", "k")[0])
							drivers[0].payload = drivers[1].payload
						}
						figure.sluice, figure.redis = s.measure(drivers[0], drivers[1], c, w)
						s.costs = append(s.costs, figure)
					}
					rows[i] = append(rows[i], figure)
				}
			}
		})
	}
	if len(s.costs) > measured {
		fmt.Printf("\n%s\n|%s\n", header, strings.Repeat("---|", 1+len(rows[0])))
		for i, row := range rows {
			s.report(cases[i], row)
		}
	}
}

// measure times a case on both servers. It spends further rounds only on a short case that is near the limit.
func (s *sweeper) measure(ours, theirs *driver, c sweepCase, w way) (sluice, redis float64) {
	var rounds []cost
	for len(rounds) < s.rounds {
		watchdog := time.AfterFunc(measurementTimeout, func() { s.Fatalf("%s did not finish", c.text) })
		ourCost, theirCost := ours.run(c, w), theirs.run(c, w)
		watchdog.Stop()
		rounds = append(rounds, cost{sluice: ourCost(), redis: theirCost()})
		if first := rounds[0]; first.ratio() < 0.8*sweepLimit || first.redis > 10*micros(sweepBudget) {
			break
		}
	}
	slices.SortFunc(rounds, worstFirst)
	middle := rounds[len(rounds)/2]
	return middle.sluice, middle.redis
}

func worstFirst(a, b cost) int { return cmp.Compare(b.ratio(), a.ratio()) }

// report prints a case's row, and notes whether its cost outgrows Redis's.
func (s *sweeper) report(c sweepCase, row []cost) {
	if !slices.ContainsFunc(row, func(c cost) bool { return c.redis > 0 }) {
		return
	}
	fmt.Printf("| `%s` |", c.text)
	for i, large := range row {
		if large.redis == 0 {
			fmt.Print(" |")
			continue
		}
		fmt.Printf(" %s (%.2fx) |", format(large.sluice), large.ratio())
		// What is within the limit at the large size only had less overhead at the small one.
		if small := row[i%len(ways)]; small.redis > 0 && large.ratio() > max(growthLimit*small.ratio(), sweepLimit) {
			s.growing = append(s.growing, fmt.Sprintf("`%s` grows %s times, Redis's %s times",
				large.name, format(large.sluice/small.sluice), format(large.redis/small.redis)))
		}
	}
	fmt.Println()
}

func (s *sweeper) summarize() {
	slices.SortFunc(s.costs, worstFirst)
	fmt.Print("\n| The ten worst | Sluice, µs | Redis, µs | Ratio |\n|---|---|---|---|\n")
	over := 0
	for i, c := range s.costs {
		if i < 10 {
			fmt.Printf("| `%s` | %s | %s | %.2fx |\n", c.name, format(c.sluice), format(c.redis), c.ratio())
		}
		if c.ratio() > sweepLimit {
			over++
		}
	}
	fmt.Printf("\n%d of %d figures are over %.1fx. The median is %.2fx. %d grow well faster with size than Redis's.\n",
		over, len(s.costs), sweepLimit, s.costs[len(s.costs)/2].ratio(), len(s.growing))
	for _, line := range s.growing {
		fmt.Println("-", line)
	}
}
