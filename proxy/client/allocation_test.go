//go:build !race

package client

import (
	"bytes"
	"runtime"
	"testing"

	"sluice/wire/link"
	"sluice/wire/resp"
)

func TestSteadyRequestsAllocateNothing(t *testing.T) {
	const depth = 16
	f := newFixture(t)
	c, shard := f.connect(), f.shards[0].conn
	reply := resp.AppendCommand(nil, "b", "job")
	var answers []byte
	answerAll := func() {
		answers = answers[:0]
		var request link.Frame
		for rest := shard.output; len(rest) > 0; {
			size, _ := request.Parse(rest)
			answer := link.Frame{Kind: link.KindReply, ID: request.ID, Lease: 1, Body: reply}
			if rest = rest[size:]; request.Kind == link.KindWait {
				answer.Kind = link.KindPop
			}
			answers = answer.Append(answers)
		}
		shard.output = shard.output[:0]
		shard.receive(answers)
	}
	for _, command := range [][]string{{"GET", "b"}, {"LPUSH", "b", "job"}, {"BLPOP", "b", "0"}} {
		pipeline := bytes.Repeat(resp.AppendCommand(nil, command...), depth)
		count := testing.AllocsPerRun(200, func() {
			c.output = c.output[:0]
			c.receive(pipeline)
			for i := 0; i < depth && len(c.output) < depth*len(reply); i++ {
				answerAll()
			}
		})
		if count > 0 || len(c.output) != depth*len(reply) {
			t.Errorf("%s: %v allocations for %d requests, %d bytes of replies", command[0], count, depth, len(c.output))
		}
	}
}

func measureLiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestParkedClientIsSmall(t *testing.T) {
	const clientCount, limit = 10_000, 900 // with its fakeConn
	f := newFixture(t)
	before := measureLiveHeap()
	for range clientCount {
		f.connect("BLPOP b 0").input = nil
		f.shards[0].conn.output = nil
	}
	size := (measureLiveHeap() - before) / clientCount
	if t.Logf("%d bytes each", size); size > limit || f.worker.blockedCount != clientCount {
		t.Errorf("%d clients are blocked, expected %d of at most %d bytes", f.worker.blockedCount, clientCount, limit)
	}
}
