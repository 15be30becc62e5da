package info

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// LatencySources are those of the LATENCY subcommands about events.
var LatencySources = Sources{Shards: true, Parts: link.StatsLatency}

// mergeLatencyEvents keeps the longest delay of any shard in each second.
func (p *Page) mergeLatencyEvents() map[string]link.LatencyEvent {
	events := map[string]link.LatencyEvent{}
	for _, s := range p.Shards {
		for name, event := range s.Server.Latency {
			merged := events[name]
			for _, sample := range event.Samples {
				merged.Add(sample)
			}
			merged.Max = max(merged.Max, event.Max)
			events[name] = merged
		}
	}
	return events
}

// WriteLatestLatencies writes the reply to LATENCY LATEST.
func (p *Page) WriteLatestLatencies(w *resp.Writer) {
	events := p.mergeLatencyEvents()
	w.Array(len(events))
	for _, name := range slices.Sorted(maps.Keys(events)) {
		samples := events[name].Samples
		w.Array(4)
		w.BulkString(name)
		w.Int(samples[len(samples)-1].Time)
		w.Int(samples[len(samples)-1].Milliseconds)
		w.Int(events[name].Max)
	}
}

// WriteLatencyHistory writes the reply to LATENCY HISTORY.
func (p *Page) WriteLatencyHistory(w *resp.Writer, name string) {
	samples := p.mergeLatencyEvents()[name].Samples
	w.Array(len(samples))
	for _, sample := range samples {
		w.Array(2)
		w.Int(sample.Time)
		w.Int(sample.Milliseconds)
	}
}

var latencyAdvice = map[string]string{
	"command":          "SLOWLOG GET lists the commands that took 10 ms or more. A slow command delays every client of its shard.",
	"fast-command":     "These commands take constant time, unless their values are large. Check whether the shards compete for a CPU, or swap.",
	"expire-cycle":     "Many keys, or large ones, expire at the same time. Spread their expiry times.",
	"aof-fsync-always": "Replies wait for the disk. Give the data directories a faster one, or use --durability everysec.",
}

// WriteLatencyDoctor writes the reply to LATENCY DOCTOR.
func (p *Page) WriteLatencyDoctor(w *resp.Writer) {
	events, threshold := p.mergeLatencyEvents(), cmp.Or(p.Settings.Values[link.LatencyThresholdSetting], "0")
	var text strings.Builder
	for i, name := range slices.Sorted(maps.Keys(events)) {
		samples := events[name].Samples
		average := sumBy(samples, func(s *link.LatencySample) int64 { return s.Milliseconds }) / int64(len(samples))
		fmt.Fprintf(&text, "%d. %s: %d latency spikes (average %dms). Worst all time event %dms.\n   %s\n", i+1, name, len(samples), average, events[name].Max, latencyAdvice[name])
	}
	switch {
	case len(events) > 0:
	case threshold == "0":
		text.WriteString("Latency monitoring is disabled. Enable it with CONFIG SET latency-monitor-threshold <milliseconds>.\n")
	default:
		text.WriteString("No shard has recorded a latency spike of " + threshold + " ms or more.\n")
	}
	w.Verbatim("txt", text.String())
}

// WriteLatencyGraph writes the reply to LATENCY GRAPH, or returns its error.
func (p *Page) WriteLatencyGraph(w *resp.Writer, name string) error {
	const columnCount = 80
	event := p.mergeLatencyEvents()[name]
	if len(event.Samples) == 0 {
		return resp.Error("ERR No samples available for event '" + name + "'")
	}
	byDelay := func(a, b link.LatencySample) int { return cmp.Compare(a.Milliseconds, b.Milliseconds) }
	low, high := slices.MinFunc(event.Samples, byDelay).Milliseconds, slices.MaxFunc(event.Samples, byDelay).Milliseconds
	var blocks []string
	for samples := range slices.Chunk(event.Samples, columnCount) {
		var columns []string
		for _, sample := range samples {
			columns = append(columns, drawBar(sample.Milliseconds-low, high-low)+" "+formatAge(p.Time.Unix()-sample.Time))
		}
		blocks = append(blocks, transposeColumns(columns))
	}
	w.Verbatim("txt", fmt.Sprintf("%s - high %d ms, low %d ms (all time high %d ms)\n%s\n%s",
		name, high, low, event.Max, strings.Repeat("-", columnCount), strings.Join(blocks, "\n")))
	return nil
}

// drawBar returns a column from top to bottom, whose height is value's part of limit.
func drawBar(value, limit int64) string {
	const rowCount, tops = 4, "_o#"
	const stepCount = rowCount * len(tops)
	step := min(int(value*int64(stepCount)/max(limit, 1)), stepCount-1)
	fullRows := step / len(tops)
	return strings.Repeat(" ", rowCount-1-fullRows) + tops[step%len(tops):][:1] + strings.Repeat("|", fullRows)
}

func formatAge(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case seconds < minute:
		return strconv.FormatInt(seconds, 10) + "s"
	case seconds < hour:
		return strconv.FormatInt(seconds/minute, 10) + "m"
	case seconds < day:
		return strconv.FormatInt(seconds/hour, 10) + "h"
	}
	return strconv.FormatInt(seconds/day, 10) + "d"
}

func transposeColumns(columns []string) string {
	var text []byte
	for row := range len(slices.MaxFunc(columns, func(a, b string) int { return len(a) - len(b) })) {
		for _, column := range columns {
			if row < len(column) {
				text = append(text, column[row])
			} else {
				text = append(text, ' ')
			}
		}
		text = append(text, '\n')
	}
	return string(text)
}
