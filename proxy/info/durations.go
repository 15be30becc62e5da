package info

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// DurationSources are those of WriteHistograms.
var DurationSources = Sources{Shards: true, Workers: true, Parts: link.StatsDurations}

// mergeDurations returns the histogram of a command, and its count. It takes the times of
// the proxies for a command that they arrange, which may reach any number of shards.
func (p *Page) mergeDurations(cmd *command.Command) (merged link.DurationHistogram, count int64) {
	merged = link.DurationHistogram{}
	add := func(histogram link.DurationHistogram) {
		for bound, more := range histogram {
			merged[bound] += more
			count += more
		}
	}
	if cmd.Route == command.Local && !cmd.Is(command.Publishes) && cmd.Name != "exec" {
		for _, r := range p.Workers {
			add(r.Durations[cmd.Name])
		}
	} else {
		for _, s := range p.Shards {
			add(s.Server.Durations[cmd.Name])
		}
	}
	return merged, count
}

func findPercentile(histogram link.DurationHistogram, count int64, percent float64) (bound time.Duration) {
	rank := max(int64(math.Round(float64(count)*percent/100)), 1)
	for _, bound = range histogram.ListBounds() {
		if rank -= histogram[bound]; rank <= 0 {
			break
		}
	}
	return bound
}

func (p *Page) writeLatencyStats() {
	for _, cmd := range command.Commands() {
		if histogram, count := p.mergeDurations(cmd); count > 0 {
			var values []string
			for _, percent := range []float64{50, 99, 99.9} {
				values = append(values, fmt.Sprintf("p%g=%.3f", percent, float64(findPercentile(histogram, count, percent))/float64(time.Microsecond)))
			}
			p.writeField("latency_percentiles_usec_"+cmd.Name, strings.Join(values, ","))
		}
	}
}

// WriteHistograms writes the reply to LATENCY HISTOGRAM. A container's name stands for its subcommands too.
func (p *Page) WriteHistograms(w *resp.Writer, names []string) {
	commands := command.Commands()
	if len(names) > 0 {
		commands = nil
	}
	for _, name := range names {
		if cmd := command.Named(strings.ToLower(name)); cmd != nil {
			commands = append(append(commands, cmd), cmd.Subcommands...)
		}
	}
	mark, commandCount := w.Mark(), 0
	for _, cmd := range commands {
		if histogram, count := p.mergeDurations(cmd); count > 0 {
			commandCount++
			w.BulkString(cmd.Name)
			w.Map(2)
			w.BulkString("calls")
			w.Int(count)
			w.BulkString("histogram_usec")
			writeCumulativeCounts(w, histogram)
		}
	}
	w.MapAt(mark, commandCount)
}

// writeCumulativeCounts uses Redis's bounds: powers of two from 1,024 ns, raised by the 1/128 of its histogram's precision.
func writeCumulativeCounts(w *resp.Writer, histogram link.DurationHistogram) {
	const minBits, precisionBits = 10, 7
	var counts [64]int64
	for bound, count := range histogram {
		counts[max(bits.Len64(uint64(bound)), minBits)] += count
	}
	w.Map(len(slices.DeleteFunc(slices.Clone(counts[:]), func(count int64) bool { return count == 0 })))
	var sum int64
	for power, count := range counts {
		if sum += count; count > 0 {
			w.Int((time.Duration(1)<<power + time.Duration(1)<<(power-precisionBits) - 1).Microseconds())
			w.Int(sum)
		}
	}
}
