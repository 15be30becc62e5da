package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"
)

const million = 1_000_000

func sixteen(i int) string { return fmt.Sprintf("%016d", i) }

func setString(i int) []string {
	return []string{"SET", "key:" + sixteen(i)[4:], "val:" + sixteen(i)[4:]}
}

func pushJob(i int) []string {
	return []string{"RPUSH", "list", filler[i%10_000*jobSize:][:jobSize]}
}

// memory measures RSS right after loading a million elements, into one key, 10,000 or a million.
func memory(b *bench) {
	measure := func(name string, command func(int) []string) {
		b.compareOne(b.available(sluice, redis, valkey), name+", bytes", func(kind *stack) float64 {
			s := b.start(kind, false)
			before := resident(s.pids()...)
			b.dial(s).fill(million, command)
			return (resident(s.pids()...) - before) / million
		})
	}
	for _, element := range []struct {
		name, command string
		getArguments  func(int) []string
	}{
		{"100-byte list item", "RPUSH", func(i int) []string { return pushJob(i)[2:] }},
		{"100-byte stream entry", "XADD", func(i int) []string { return []string{"*", "job", pushJob(i)[2]} }},
		{"16-byte sorted-set member", "ZADD", func(i int) []string { return []string{strconv.Itoa(rand.N(million)), "mem:" + sixteen(i)[4:]} }},
		{"16+16-byte hash field", "HSET", func(i int) []string { return setString(i)[1:] }},
	} {
		for _, keyCount := range []int{1, 10_000, million} {
			measure(element.name+", keys: "+format(float64(keyCount)), func(i int) []string {
				return append([]string{element.command, setString(i % keyCount)[1]}, element.getArguments(i)...)
			})
		}
	}
	measure("16+16-byte string", setString)
}

// longestPause runs work beside a client that writes once a millisecond, and
// returns that client's slowest round trip in milliseconds.
func (b *bench) longestPause(s *stack, db int, work func()) float64 {
	var probing sync.WaitGroup
	var longest time.Duration
	probe, stop := b.dialDB(s, db), make(chan struct{})
	probing.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
			}
			began := time.Now()
			probe.do("INCR", "probe")
			longest = max(longest, time.Since(began))
		}
	})
	work()
	close(stop)
	probing.Wait()
	return millis(longest)
}

// pauses looks for stalls with ten million keys in one database.
func pauses(b *bench) {
	const keys, db = 10 * million, 1
	b.compare(b.available(sluice, redis), func(kind *stack) []float64 {
		s := b.start(kind, false)
		c := b.dialDB(s, db)
		growing := b.longestPause(s, db, func() { c.fill(keys, setString) })
		expiring := b.longestPause(s, db, func() {
			at := strconv.FormatInt(time.Now().Add(4*time.Second).UnixMilli(), 10)
			c.fill(2*million, func(i int) []string { return append(setString(i), "PXAT", at) })
			for !strings.HasPrefix(string(c.do("DBSIZE")[0]), "80000") {
				time.Sleep(50 * time.Millisecond)
			}
		})
		c.fill(3*million, func(i int) []string { return []string{"ZADD", "huge", strconv.Itoa(i), sixteen(i)} })
		deleting := b.longestPause(s, db, func() {
			c.do("DEL", "huge")
			c.fill(million, setString)
		})
		return []float64{growing, expiring, deleting}
	}, "Growing to 10M keys: longest pause, ms", "2M of them expiring at once: longest pause, ms", "Deleting a 3M-member key: longest pause, ms")
}
