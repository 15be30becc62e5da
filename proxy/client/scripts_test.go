package client

import (
	"crypto/sha1"
	"fmt"
	"testing"

	"sluice/wire/link"
)

func TestScriptsReachEveryShard(t *testing.T) {
	f := newFixture(t)
	c := f.connect("EVAL return 1 b")
	f.shards[0].answer(f.shards[0].expectFrame(link.KindShard, "SLUICE SCRIPT return"), "+sha")
	f.shards[0].answer(f.shards[0].expectCommand("EVAL return 1 b"), ":1")
	c.expectOutput("")
	f.shards[1].answer(f.shards[1].expectFrame(link.KindShard, "SLUICE SCRIPT return"), "+sha")
	c.expectOutput(":1")
	c.send("EVAL return 1 a")
	f.shards[1].expectCommand("EVAL return 1 a")

	for _, history := range []link.History{link.HistoryComplete, link.HistoryErased} {
		f.shards[0].reconnect(history)
		f.shards[0].expectFrame(link.KindShard, "SLUICE SCRIPT return")
	}
}

// The shard may have lost the journal batch that has the script, and kept the session.
func TestScriptIsReloadedBeforeAResentEvalSHA(t *testing.T) {
	f := newFixture(t)
	evalsha := fmt.Sprintf("EVALSHA %x 1 b", sha1.Sum([]byte("return")))
	f.connect("SCRIPT LOAD return", evalsha)
	for _, shard := range f.shards {
		shard.answer(shard.expectFrame(link.KindShard, "SCRIPT LOAD return"), "+sha")
	}
	f.shards[0].expectCommand(evalsha)
	f.shards[0].restart()
	f.shards[0].expectFrame(link.KindShard, "SCRIPT LOAD return")
	f.shards[0].expectCommand(evalsha)
}

func TestScriptIsReloadedAfterARestartDuringScriptLoad(t *testing.T) {
	f := newFixture(t)
	c := f.connect("SCRIPT LOAD return")
	f.shards[0].answer(f.shards[0].expectFrame(link.KindShard, "SCRIPT LOAD return"), "+sha")
	f.shards[0].restart()
	f.shards[1].answer(f.shards[1].expectFrame(link.KindShard, "SCRIPT LOAD return"), "+sha")
	c.expectOutput("+sha")
	f.shards[0].expectFrame(link.KindShard, "SCRIPT LOAD return")
}

func TestScriptsAreReloadedInBatches(t *testing.T) {
	const scriptCount = 1000
	f := newFixture(t)
	shard := f.shards[0]
	for i := range scriptCount {
		f.worker.scripts.Add(fmt.Append(nil, i), true)
	}
	shard.reconnect(link.HistoryErased)
	firstBatch := shard.frames
	if shard.frames = nil; len(firstBatch) > scriptCount/4 {
		t.Fatalf("%d frames precede all requests", len(firstBatch))
	}
	evalsha := fmt.Sprintf("EVALSHA %x 1 b", sha1.Sum([]byte("0")))
	f.connect(evalsha)
	shard.expectFrame(link.KindShard, "SCRIPT LOAD 0")
	shard.expectCommand(evalsha)
	loadedCount := 1
	for shard.frames = firstBatch; len(shard.frames) > 0; {
		frame := shard.frames[0]
		if shard.frames = shard.frames[1:]; describeBody(frame.Body) != "PING" {
			loadedCount++
		}
		shard.answer(frame, "+OK")
	}
	if loadedCount != scriptCount {
		t.Fatalf("%d scripts were loaded", loadedCount)
	}
}

func TestScriptKillPrefersTheShardThatKilled(t *testing.T) {
	f := newFixture(t)
	c := f.connect("SCRIPT KILL")
	for i, reply := range [][]byte{notBusyReply, []byte("+OK\r\n")} {
		f.shards[i].send(link.Frame{Kind: link.KindKillResult, ID: f.shards[i].expectFrame(link.KindKillScript, "").ID, Body: reply})
	}
	c.expectOutput("+OK")
}
