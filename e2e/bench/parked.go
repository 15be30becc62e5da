package main

import (
	"math/rand/v2"
	"strconv"
	"time"

	"sluice/e2e/harness"
)

// parked measures what blocked clients cost, and how late their timeouts come.
func parked(b *bench) {
	b.compare(b.available(sluice, predixy, redis), b.parkedCost,
		"5,000 parked: bytes each", "5,000 parked again after a job: bytes each", "5,000 parked: backend connections added")
	b.compareOne(b.running(sluice, predixy, redis), "Timeout late by, median ms", b.lateness)
	stacks := b.running(sluice, redis)
	for _, n := range []int{10, 15_000} {
		prefix := strconv.Itoa(n) + " parked on one key: the shard's CPU to "
		b.compare(stacks, func(s *stack) []float64 { return b.turnover(s, n) }, prefix+"serve one, µs", prefix+"cancel one, µs")
	}
}

func (b *bench) parkedCost(kind *stack) []float64 {
	const waiters = 5000
	s := b.start(kind, false)
	pusher := b.dial(s)
	key := func(i int) string { return "jobs:{" + strconv.Itoa(i%queueCount) + "}" }
	pusher.fill(queueCount, func(i int) []string { return []string{"LPOP", key(i)} })
	memory, files := resident(s.pids()...), openFiles(s.backends...)
	conns := b.dialMany(s, waiters)
	var figures []float64
	var added float64
	for range 2 {
		for i, c := range conns {
			c.queue("BLPOP", key(i), "0")
			c.flush()
		}
		b.awaitBlocked(s, waiters)
		figures, added = append(figures, (resident(s.pids()...)-memory)/waiters), openFiles(s.backends...)-files
		pusher.fill(waiters, func(i int) []string { return []string{"LPUSH", key(i), filler[:jobSize]} })
		for _, c := range conns {
			c.reply()
		}
	}
	return append(figures, added)
}

func (b *bench) awaitBlocked(s *stack, want int) {
	var clients []*harness.Client
	for _, addr := range s.flush {
		clients = append(clients, harness.Dial(b, addr))
	}
	harness.WaitUntil(b, "the clients block", func() bool {
		blocked := 0
		for _, c := range clients {
			n, _ := strconv.Atoi(c.Info("clients")["blocked_clients"])
			blocked += n
		}
		return blocked == want
	})
}

func (b *bench) lateness(s *stack) float64 {
	const timeout = 50 * time.Millisecond
	c, late := b.dial(s), make([]float64, 9)
	for i := range late {
		time.Sleep(rand.N(2 * timeout)) // out of step with a server's periodic tick
		began := time.Now()
		c.do("BLPOP", "empty", "0.05")
		late[i] = millis(time.Since(began) - timeout)
	}
	return median(late)
}

// turnover serves, and then cancels, waiters who at once line up again. It returns the
// shards' CPU time for each. The proxy's would mostly be that of polling.
func (b *bench) turnover(s *stack, waiters int) (costs []float64) {
	const turns = 15_000
	b.awaitBlocked(s, 0)
	conns, other, ids := b.dialMany(s, waiters), b.dial(s), make([]string, waiters)
	wait := func(c *conn) {
		c.queue("BLPOP", "crowded", "1000")
		c.flush()
	}
	for i, c := range conns {
		ids[i] = string(c.do("CLIENT", "ID")[0])
		wait(c)
	}
	b.awaitBlocked(s, waiters)
	for _, cancel := range []bool{false, true} {
		before := cpuTime(s.backends...)
		for turn := range turns {
			i := turn % waiters
			if cancel {
				i = rand.N(waiters)
				for string(other.do("CLIENT", "UNBLOCK", ids[i])[0]) != "1" { // it may still be on its way
					time.Sleep(time.Microsecond)
				}
			} else {
				other.do("LPUSH", "crowded", "job")
			}
			conns[i].reply()
			wait(conns[i])
		}
		costs = append(costs, micros(cpuTime(s.backends...)-before)/turns)
	}
	return costs
}
