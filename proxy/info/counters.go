package info

import (
	"maps"
	"math/bits"
	"strings"
	"time"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/link"
)

// Stats describes one proxy. CONFIG RESETSTAT zeroes the counters.
type Stats struct {
	Clients, Blocked, Subscribers int
	Totals
	Rejected int64 // connections
	Links    []LinkStats
	// Failures has the commands that the proxy itself has answered with an error, by name.
	Failures map[string]link.CommandStats
	// Latency is the time from a command's arrival to its reply, for the last
	// command of each pipeline, unless it may block.
	Latency Histogram
}

// Totals are the counters that add up over workers and proxies.
type Totals struct {
	Connections       int64
	Commands          int64
	BytesIn, BytesOut int64 // from and to clients
	CrossSlot         int64 // refusals
	Requeues          int64
	Redirects         int64
	Resends           int64 // after a connection to a shard was lost

	Reads, Writes                   int64 // from and to clients
	PollRounds                      int64
	InputOverflows, OutputOverflows int64 // clients that were closed at the limit of that buffer

	Denials [acl.ReasonCount]int64
}

// Add adds other to t.
func (t *Totals) Add(other Totals) {
	t.Connections += other.Connections
	t.Commands += other.Commands
	t.BytesIn += other.BytesIn
	t.BytesOut += other.BytesOut
	t.CrossSlot += other.CrossSlot
	t.Requeues += other.Requeues
	t.Redirects += other.Redirects
	t.Resends += other.Resends
	for reason, count := range other.Denials {
		t.Denials[reason] += count
	}
	t.Reads += other.Reads
	t.Writes += other.Writes
	t.PollRounds += other.PollRounds
	t.InputOverflows += other.InputOverflows
	t.OutputOverflows += other.OutputOverflows
}

// LinkStats counts the links to one shard. There is one for each worker.
type LinkStats struct {
	Shard    string
	Up, Down int
}

// A Histogram has Prometheus's shape: cumulative counts by upper bound, in seconds.
type Histogram struct {
	Buckets map[float64]uint64
	Count   uint64
	Sum     float64
}

// Latencies counts durations in buckets that double, from 16 µs to 17 s, and one for the rest.
type Latencies struct {
	buckets [22]uint64
	sum     time.Duration
}

const firstBucketBits = 14

// Observe counts one duration.
func (h *Latencies) Observe(d time.Duration) {
	h.buckets[min(bits.Len64(uint64(d)>>firstBucketBits), len(h.buckets)-1)]++
	h.sum += d
}

// AddTo adds the counts to total.
func (h *Latencies) AddTo(total *Histogram) {
	if total.Buckets == nil {
		total.Buckets = map[float64]uint64{}
	}
	var cumulative uint64
	for i, count := range h.buckets {
		if cumulative += count; i < len(h.buckets)-1 {
			total.Buckets[(time.Duration(1) << (firstBucketBits + i)).Seconds()] += cumulative
		}
	}
	total.Count += cumulative
	total.Sum += h.sum.Seconds()
}

// Counters are what a worker counts.
type Counters struct {
	Totals
	// ByCommand is indexed by command ID. For a command that shards run, Calls
	// corrects their count, since one command may reach them as several.
	ByCommand []link.CommandStats
	Unknown   link.CommandStats // of the commands that the table lacks
	Latency   Latencies
	Durations link.DurationCounts // of the commands that the proxy runs
	Peaks     BufferPeaks         // since the last sample

	errors        map[string]int64 // the proxy's own, by code
	sampledTotals Totals           // as of sampleTime
	sampledPeaks  BufferPeaks
	sampleTime    time.Duration
	rates         Rates
}

// Rates are the increases of Totals in one second.
type Rates struct{ Commands, BytesIn, BytesOut, PollRounds int64 }

// BufferPeaks are the largest buffers of any one client, in bytes.
type BufferPeaks struct{ Input, Output int }

// Reset zeroes the counters. It must be called before their first use.
func (c *Counters) Reset() {
	*c = Counters{ByCommand: make([]link.CommandStats, len(command.Commands())), errors: map[string]int64{}}
}

// CountError counts an error reply of the proxy's own.
func (c *Counters) CountError(err error) {
	code, _, _ := strings.Cut(err.Error(), " ")
	c.errors[code]++
}

// AddFailures adds to total.Failures. Unknown commands share one name, since clients choose theirs.
func (c *Counters) AddFailures(total *Stats) {
	if total.Failures == nil {
		total.Failures = map[string]link.CommandStats{}
	}
	add := func(name string, stats link.CommandStats) {
		if sum := total.Failures[name]; stats.Failed+stats.Rejected > 0 {
			total.Failures[name] = link.CommandStats{Failed: sum.Failed + stats.Failed, Rejected: sum.Rejected + stats.Rejected}
		}
	}
	add("unknown", c.Unknown)
	for id, stats := range c.ByCommand {
		add(command.Commands()[id].Name, stats)
	}
}

// SampleRate updates the rates, once a second.
func (c *Counters) SampleRate(now time.Duration) {
	if elapsed := now - c.sampleTime; elapsed >= time.Second {
		getRate := func(increase int64) int64 { return int64(float64(increase) / elapsed.Seconds()) }
		before := &c.sampledTotals
		c.rates = Rates{
			getRate(c.Commands - before.Commands), getRate(c.BytesIn - before.BytesIn),
			getRate(c.BytesOut - before.BytesOut), getRate(c.PollRounds - before.PollRounds),
		}
		c.sampledTotals, c.sampleTime, c.sampledPeaks, c.Peaks = c.Totals, now, c.Peaks, BufferPeaks{}
	}
}

// A Report is a worker's share of INFO.
type Report struct {
	Totals
	Clients, Subscribers int
	TrackingClients      int
	Rejected             int64
	Rates                Rates
	Peaks                BufferPeaks
	BufferedBytes        int                               // of commands that have not been answered
	Durations            map[string]link.DurationHistogram `json:",omitempty"`
	Calls                map[string]link.CommandStats
	Errors               map[string]int64
}

// MakeReport returns the counters' part of a report, with each command's if withCalls is set.
func (c *Counters) MakeReport(withCalls bool) Report {
	r := Report{Totals: c.Totals, Rates: c.rates, Errors: maps.Clone(c.errors)}
	r.Peaks = BufferPeaks{max(c.Peaks.Input, c.sampledPeaks.Input), max(c.Peaks.Output, c.sampledPeaks.Output)}
	if !withCalls {
		return r
	}
	r.Calls, r.Durations = map[string]link.CommandStats{}, c.Durations.Collect(command.GetName)
	for id, stats := range c.ByCommand {
		if stats != (link.CommandStats{}) {
			r.Calls[command.Commands()[id].Name] = stats
		}
	}
	return r
}
