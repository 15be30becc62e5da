package info

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// The expected text is Redis's for the same samples.
func TestGraphMergesShards(t *testing.T) {
	page := &Page{Time: time.Unix(106, 0), Shards: make([]link.ShardStats, 2)}
	for i, samples := range [][]link.LatencySample{
		{{Time: 101, Milliseconds: 3}, {Time: 103, Milliseconds: 2}, {Time: 105, Milliseconds: 7}},
		{{Time: 102, Milliseconds: 16}, {Time: 104, Milliseconds: 10}, {Time: 105, Milliseconds: 25}},
	} {
		page.Shards[i].Server.Latency = map[string]link.LatencyEvent{"command": {Samples: samples}}
	}
	var w resp.Writer
	if err := page.WriteLatencyGraph(&w, "command"); err != nil {
		t.Fatal(err)
	}
	expected := "$176\r\ncommand - high 25 ms, low 2 ms (all time high 25 ms)\n" + strings.Repeat("-", 80) +
		"\n    #\n o  |\n | o|\n_|_||\n     \n54321\nsssss\n\r\n"
	if string(w.Buf) != expected {
		t.Errorf("got %q, expected %q", w.Buf, expected)
	}
}

func TestHistogramHasRedisBounds(t *testing.T) {
	var counts link.DurationCounts
	for _, duration := range []time.Duration{0, 1023, 1024, 2 * time.Millisecond, time.Hour} {
		counts.Add(command.Named("get").ID, duration, 1)
	}
	var w resp.Writer
	writeCumulativeCounts(&w, counts.Collect(command.GetName)["get"])
	if got, expected := strings.Join(strings.Fields(string(w.Buf)), " "), "*8 :1 :2 :2 :3 :2113 :4 :1082130 :5"; got != expected {
		t.Errorf("got %s, expected %s", got, expected)
	}
}

func TestPercentilesAreClose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		var counts link.DurationCounts
		duration := time.Duration(random.Int64N(1 << random.IntN(30)))
		counts.Add(0, duration, 99)
		counts.Add(0, time.Second, 1)
		if got := findPercentile(counts.Collect(command.GetName)[command.GetName(0)], 100, 99); got < duration || got > duration+duration/16 {
			t.Fatalf("the 99th percentile is %d ns, expected %d ns", got, duration)
		}
	}
}
