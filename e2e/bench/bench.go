package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

// measurementTimeout bounds one measurement, so that a lost job cannot hang the run.
const measurementTimeout = 10 * time.Minute

// A bench runs one section. It is the harness's T.
type bench struct {
	rounds  int
	pinned  bool
	without []string
	only    string

	mu       sync.Mutex
	cleanups []func()
	failed   bool
	header   string // of the table being printed
}

func newBench(rounds int, pinned bool, without []string, only string) *bench {
	b := &bench{rounds: rounds, pinned: pinned, without: without, only: only}
	b.moveTo(loadCore)
	return b
}

func (b *bench) Helper()                           {}
func (b *bench) Failed() bool                      { return b.failed }
func (b *bench) Logf(format string, args ...any)   { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (b *bench) Errorf(format string, args ...any) { b.Fatalf(format, args...) }

func (b *bench) Cleanup(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cleanups = append(b.cleanups, f)
}

func (b *bench) Fatalf(format string, args ...any) {
	b.Logf("bench: "+format, args...)
	b.failed = true
	b.cleanUp(0)
	os.Exit(1)
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// scope stops whatever f starts.
func (b *bench) scope(f func()) {
	kept := len(b.cleanups)
	f()
	b.cleanUp(kept)
}

func (b *bench) cleanUp(kept int) {
	b.mu.Lock()
	due := slices.Clone(b.cleanups[min(kept, len(b.cleanups)):])
	b.cleanups = b.cleanups[:len(b.cleanups)-len(due)]
	b.mu.Unlock()
	for _, f := range slices.Backward(due) {
		f()
	}
}

// compare measures each stack in turn, round after round, and prints a row for
// each name. measure returns one figure for each. Sluice must be the first stack.
func (b *bench) compare(stacks []*stack, measure func(*stack) []float64, names ...string) {
	b.compareInSteps(stacks, 1, func(s *stack, _ int) []float64 { return measure(s) }, names...)
}

// compareInSteps is compare for rounds of several steps, each of which yields the figures of the next rows.
// The stacks take turns at each step, so that a drift of the machine's speed hits them alike.
func (b *bench) compareInSteps(stacks []*stack, stepCount int, measure func(s *stack, step int) []float64, names ...string) {
	if !b.wants(names...) {
		return
	}
	figures := make([][][]float64, len(names)) // by row, stack and round
	for row := range figures {
		figures[row] = make([][]float64, len(stacks))
	}
	for turn := range b.rounds * stepCount {
		step := turn % stepCount
		for i, s := range stacks {
			watchdog := time.AfterFunc(measurementTimeout, func() { b.Fatalf("%s: %s did not finish", s.name, names[0]) })
			b.scope(func() {
				for offset, figure := range measure(s, step) {
					row := step*len(names)/stepCount + offset
					figures[row][i] = append(figures[row][i], figure)
				}
			})
			watchdog.Stop()
		}
	}
	b.printHeader(stacks)
	for row, name := range names {
		printRow(name, figures[row])
	}
}

// compareOne is compare for one figure.
func (b *bench) compareOne(stacks []*stack, name string, measure func(*stack) float64) {
	b.compare(stacks, func(s *stack) []float64 { return []float64{measure(s)} }, name)
}

func (b *bench) wants(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, b.only) })
}

func (b *bench) printHeader(stacks []*stack) {
	header := "| |"
	for i, s := range stacks {
		if header += " " + s.name; i > 0 {
			header += " (Sluice ÷ it)"
		}
		header += " |"
	}
	if header != b.header {
		b.header = header
		fmt.Printf("\n%s\n|%s\n", header, strings.Repeat("---|", len(stacks)+1))
	}
}

// printRow prints each stack's median, and the median of the rounds' ratios.
func printRow(name string, byStack [][]float64) {
	fmt.Printf("| %s |", name)
	for i, rounds := range byStack {
		fmt.Print(" ", format(median(rounds)))
		if i > 0 && !slices.Contains(rounds, 0) {
			ratios := make([]float64, len(rounds))
			for r := range rounds {
				ratios[r] = byStack[0][r] / rounds[r]
			}
			fmt.Printf(" (%.2fx)", median(ratios))
		}
		fmt.Print(" |")
	}
	fmt.Println()
}

func format(figure float64) string {
	switch {
	case figure >= 10_000:
		return humanize.Comma(int64(figure/1000+0.5)) + "k"
	case figure >= 100:
		return humanize.Comma(int64(figure + 0.5))
	}
	return fmt.Sprintf("%.3g", figure)
}

func median(figures []float64) float64 { return percentile(figures, 50) }

func percentile(figures []float64, percent int) float64 {
	return slices.Sorted(slices.Values(figures))[min(len(figures)*percent/100, len(figures)-1)]
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// rate returns how many a second were done since began.
func rate(n int, began time.Time) float64 { return float64(n) / time.Since(began).Seconds() }
