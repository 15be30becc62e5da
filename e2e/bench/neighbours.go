package main

import (
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sluice/e2e/harness"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const floodDatabase, neighbourDatabase = 1, 2

// measureNeighbours times one database's commands while another on the same shard floods it with pipelines.
func measureNeighbours(b *bench) {
	for _, variant := range []struct {
		name, loops string
		durable     bool
	}{{"", "1", false}, {", synced", "1", true}, {", 2 loops", "2", false}} {
		for _, flood := range [][2]string{{"1 connection", "-c 1 -P 1000"}, {"50 connections", "-c 50 -P 100"}} {
			prefix := flood[0] + variant.name + ": "
			b.compare(b.available(sluiceWith("Sluice", "--shards=1", "--loops="+variant.loops), redis), func(kind *stack) []float64 {
				s := b.start(kind, variant.durable)
				idle := b.measureProbeLatency(s)
				b.startFlood(s, flood[1])
				time.Sleep(floodWarmUp)
				rateAlone := b.measureCommandRate(s, func() { time.Sleep(time.Second) })
				var flooded []float64
				rateShared := b.measureCommandRate(s, func() { flooded = b.measureProbeLatency(s) })
				idleTail, floodedTail := percentile(idle, 99), percentile(flooded, 99)
				return []float64{median(idle), median(flooded), idleTail, floodedTail, floodedTail / idleTail, rateAlone, rateShared}
			}, prefix+"neighbour's p50 when idle, µs", prefix+"neighbour's p50 in the flood, µs",
				prefix+"neighbour's p99 when idle, µs", prefix+"neighbour's p99 in the flood, µs", prefix+"ratio of the p99s",
				prefix+"flood alone, per s", prefix+"flood beside the neighbour, per s")
		}
	}
}

// floodWarmUp also outlasts the probe's time as a neighbour.
const floodWarmUp = link.NeighbourTimeout + 2*link.PingInterval

// startFlood runs redis-benchmark until the current scope ends. It has the lowest priority, as it shares a core with the probe.
func (b *bench) startFlood(s *stack, flags string) {
	host, port, _ := strings.Cut(s.addr, ":")
	args := fmt.Sprintf("-n 19 redis-benchmark -h %s -p %s --dbnum %d -r 10000 -n 30000000 -t SET -q %s", host, port, floodDatabase, flags)
	flood := exec.Command("nice", strings.Fields(args)...)
	b.must(flood.Start())
	b.Cleanup(func() { _, _ = flood.Process.Kill(), flood.Wait() })
	c := b.dialDB(s, floodDatabase)
	harness.WaitUntil(b, "the flood to start", func() bool { return string(c.do("DBSIZE")[0]) != "0" })
}

func (b *bench) measureCommandRate(s *stack, work func()) float64 {
	control := harness.Dial(b, s.addr)
	countCommands := func() int {
		count, err := strconv.Atoi(control.Info("stats")["total_commands_processed"])
		b.must(err)
		return count
	}
	before, start := countCommands(), time.Now()
	work()
	return rate(countCommands()-before, start)
}

// measureProbeLatency returns the round trips of a write that is sent once a millisecond, in microseconds.
// It uses blocking system calls, so that the figure has no wait for Go's scheduler.
func (b *bench) measureProbeLatency(s *stack) []float64 {
	const warmUpCount, sampleCount = 600, 1500
	file, err := b.dialDB(s, neighbourDatabase).socket.(*net.TCPConn).File()
	b.must(err)
	defer file.Close()
	fd, request, reply := int(file.Fd()), resp.AppendCommand(nil, "SET", "probe", "value"), make([]byte, 64)
	b.must(unix.SetNonblock(fd, false))
	var latencies []float64
	for range warmUpCount + sampleCount {
		time.Sleep(time.Millisecond)
		start := time.Now()
		_, err := file.Write(request)
		b.must(err)
		_, err = file.Read(reply)
		b.must(err)
		latencies = append(latencies, micros(time.Since(start)))
	}
	return latencies[warmUpCount:]
}
