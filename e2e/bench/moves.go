package main

import (
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"sluice/e2e/harness"
	"sluice/router/slot"
)

var redisCluster = stack{name: "Redis Cluster", program: "redis-cli", launch: func(b *bench, s *stack, durable bool) {
	var nodes []*harness.Client
	for _, slots := range [][2]string{{"0", "16382"}, {"16383", "16383"}} {
		_, bus, _ := strings.Cut(harness.FreeAddr(b), ":")
		addBackend(b, s, "redis-server", durable, "--cluster-enabled", "yes", "--cluster-port", bus)
		node := s.server.Dial()
		node.Expect("+OK", "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1])
		host, port, _ := strings.Cut(s.server.Addr, ":")
		for _, earlier := range nodes {
			earlier.Expect("+OK", "CLUSTER", "MEET", host, port, bus)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		harness.WaitUntil(b, "the cluster forms", func() bool { return strings.Contains(node.Do("CLUSTER", "INFO").Text, "state:ok") })
	}
	s.addr = s.flush[0]
}}

// moves times slot moves, on durable shards.
func moves(b *bench) {
	b.compareOne(b.available(sluice, redisCluster), "Moving half of 1M keys, s", func(kind *stack) float64 {
		s := b.start(kind, kind.program == "")
		// Slot 16383 is the second Redis's, since each needs one.
		b.dial(s).fill(million, func(i int) []string {
			for slot.ForKey([]byte(setString(i)[1])) == slot.HashCount-1 {
				i += million
			}
			return setString(i)
		})
		if s.cluster != nil {
			return b.timeMove(s, "--slots", "0-8191", "--to", "2")
		}
		id := func(node int) string { return harness.Dial(b, s.flush[node]).Do("CLUSTER", "MYID").Text }
		reshard := exec.Command("redis-cli", "--cluster", "reshard", s.addr, "--cluster-from", id(0), "--cluster-to", id(1),
			"--cluster-slots", strconv.Itoa(slot.HashCount/2), "--cluster-yes")
		began := time.Now()
		b.must(reshard.Run())
		return time.Since(began).Seconds()
	})
	b.compareOne(b.available(sluice), "Moving all 16,384 slots, near empty, s", func(kind *stack) float64 {
		s := b.start(kind, true)
		b.dial(s).fill(1000, setString)
		b.timeMove(s, "--slots", "0-16383", "--to", "1")
		return b.timeMove(s, "--slots", "0-16383", "--to", "2")
	})
	b.compare(b.available(sluice), b.moveUnderLoad, "Moving a 1 GB database under writes: longest pause, ms", "Moving a 1 GB database under writes, s")
}

func (b *bench) timeMove(s *stack, flags ...string) float64 {
	began := time.Now()
	s.cluster.MustRun("move", flags...)
	return time.Since(began).Seconds()
}

func (b *bench) moveUnderLoad(kind *stack) []float64 {
	const db = 1
	s := b.start(kind, true)
	writer := b.dialDB(s, db)
	writer.fill(gigabyteKeyCount, setKilobyte)
	took := make(chan float64, 1)
	pause := b.longestPause(s, db, func() {
		go func() { took <- b.timeMove(s, "--db", "1", "--to", "2") }()
		for len(took) == 0 {
			writer.fill(16, func(int) []string { return setKilobyte(rand.N(gigabyteKeyCount)) })
		}
	})
	return []float64{pause, <-took}
}
