package main

import (
	"math/rand/v2"
	"strconv"
	"time"
)

// measureExpiryEvents measures how late the events of timers arrive, among a million keys that expire over an hour.
func measureExpiryEvents(b *bench) {
	const db, timerCount, spacing, timeout = 1, 200, 10 * time.Millisecond, 5 * time.Second
	b.compare(b.available(sluice, redis), func(kind *stack) []float64 {
		s := b.start(kind, false)
		c, subscriber := b.dialDB(s, db), b.dial(s)
		c.do("CONFIG", "SET", "notify-keyspace-events", "Kx")
		c.fill(million, func(i int) []string { return append(setString(i), "PX", strconv.Itoa(1+rand.N(3_600_000))) })
		subscriber.do("PSUBSCRIBE", "__keyspace@1__:timer:*")
		first := time.Now().Add(time.Second).Truncate(time.Millisecond)
		c.fill(timerCount, func(i int) []string {
			due := strconv.FormatInt(first.Add(time.Duration(i)*spacing).UnixMilli(), 10)
			return []string{"SET", "timer:" + due, "", "PXAT", due}
		})
		// Reading a timer that is overdue announces it, which bounds the run.
		overdue := time.AfterFunc(time.Until(first)+timerCount*spacing+timeout, func() {
			c.fill(timerCount, func(i int) []string {
				return []string{"EXISTS", "timer:" + strconv.FormatInt(first.Add(time.Duration(i)*spacing).UnixMilli(), 10)}
			})
		})
		defer overdue.Stop()
		delays := make([]float64, timerCount)
		for i := range delays {
			due, err := strconv.ParseInt(string(subscriber.reply()[2][len("__keyspace@1__:timer:"):]), 10, 64)
			b.must(err)
			delays[i] = millis(time.Since(time.UnixMilli(due)))
		}
		return []float64{median(delays), percentile(delays, 99)}
	}, "delay of an expiry event, median, ms", "delay of an expiry event, p99, ms")
}
