package main

import (
	"encoding/json"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"time"

	"sluice/e2e/harness"
	"sluice/wire/link"
)

// snapshots measures snapshots, restarts and the size of the data directory, on one durable shard.
func snapshots(b *bench) {
	const elements = 5 * million
	oneShard := sluiceWith("Sluice", "--shards", "1")
	for _, c := range []struct {
		name  string
		load  func(int) []string
		churn func(int) []string
	}{
		{"5M keys", setString, func(int) []string { return setString(rand.N(elements)) }},
		{"A list of 5M", pushJob, pushOrPop},
	} {
		b.compare(b.available(oneShard), func(kind *stack) []float64 {
			s := b.start(kind, true)
			b.dial(s).fill(elements, c.load)
			return b.duringSnapshot(s, c.churn)
		}, c.name+", snapshot: longest pause, ms", c.name+", snapshot: more memory, %")

		b.compareOne(b.available(oneShard, redis), c.name+": restart, ms", func(kind *stack) float64 {
			s := b.start(kind, kind.program == "")
			b.dial(s).fill(elements, c.load)
			return b.restart(s)
		})
	}
	b.compare(b.available(oneShard), func(kind *stack) []float64 {
		s := b.start(kind, true)
		b.dial(s).fill(2*elements, pushOrPop)
		return []float64{directorySize(filepath.Join(s.cluster.Dir, "shard-1")) / million, resident(s.backends...) / million}
	}, "After 5M jobs through a short queue: directory, MB", "After 5M jobs through a short queue: shard's RSS, MB")
}

func pushOrPop(i int) []string {
	if i%2 == 0 {
		return pushJob(i)
	}
	return []string{"LPOP", "list"}
}

// duringSnapshot writes until the shard has taken a whole snapshot.
func (b *bench) duringSnapshot(s *stack, churn func(int) []string) []float64 {
	shard, writer := harness.Dial(b, s.cluster.Status().Shards[0].Addr), b.dial(s)
	writeUntil := func(snapshotting bool, each func()) {
		for stats := (link.ShardStats{Snapshotting: !snapshotting}); stats.Snapshotting != snapshotting; {
			each()
			writer.fill(1000, churn)
			b.must(json.Unmarshal([]byte(shard.Do("SLUICE", "STATS").Text), &stats))
		}
	}
	var before, most float64
	writeUntil(false, func() {})
	pause := b.longestPause(s, 0, func() {
		writeUntil(true, func() { before = resident(s.backends...) })
		writeUntil(false, func() { most = max(most, resident(s.backends...)) })
	})
	return []float64{pause, 100 * (most - before) / before}
}

// restart kills the process that holds the data, and times it until the first read. Redis loads an RDB file, its fastest.
func (b *bench) restart(s *stack) float64 {
	if s.cluster != nil {
		c := b.dial(s)
		b.must(syscall.Kill(s.backends[0], syscall.SIGKILL))
		for syscall.Kill(s.backends[0], 0) == nil { // Redis is not charged for its exit either
			time.Sleep(time.Millisecond)
		}
		began := time.Now()
		c.do("EXISTS", "list")
		return millis(time.Since(began))
	}
	b.dial(s).do("SAVE")
	s.server.Kill()
	began := time.Now()
	b.onStackCore(s.server.Restart)
	s.server.Await("Redis listens", func() bool { return harness.Listening(s.addr) })
	for c := s.server.Dial(); c.Do("EXISTS", "list").IsError(); {
		time.Sleep(5 * time.Millisecond)
	}
	return millis(time.Since(began))
}

func directorySize(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // a segment may be deleted meanwhile
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}
