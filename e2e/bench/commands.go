package main

import (
	"bytes"
	"encoding/csv"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

var commandTests = []string{"SET", "GET", "LPUSH", "LPOP", "ZADD", "ZPOPMIN"}

// manyKeyCommands draw a new key each time: redis-benchmark's built-in list and
// sorted-set tests use a single key. Each pop follows the push that fills its keys.
var manyKeyCommands = []string{
	"SET s:__rand_int__ xxx", "GET s:__rand_int__",
	"LPUSH l:__rand_int__ xxx", "LPOP l:__rand_int__",
	"ZADD z:__rand_int__ __rand_int__ m:__rand_int__", "ZPOPMIN z:__rand_int__",
}

func pipelined(b *bench) {
	for _, durable := range []bool{false, true} {
		suffix := map[bool]string{false: " -P 16, per s", true: " -P 16, synced, per s"}[durable]
		b.scope(func() {
			stacks := b.startAvailable(durable, sluice, baseline, predixy, twemproxy, redis, valkey)
			b.compareInSteps(stacks, len(manyKeyCommands), func(s *stack, step int) []float64 {
				if step == 0 {
					b.flushAll(s)
				}
				return b.redisBenchmark(s, strings.Fields("-c 50 -P 16 -r 10000 -n 600000 "+manyKeyCommands[step])...)
			}, nameRows(suffix)...)
		})
	}
}

func nameRows(suffix string) (names []string) {
	for _, test := range commandTests {
		names = append(names, test+suffix)
	}
	return names
}

func unpipelined(b *bench) {
	stacks := b.running(sluice, predixy, twemproxy, redis, valkey)
	b.commandRates(stacks, ", per s", "-c", "50", "-n", "60000")
	b.compareOne(stacks, "One client's SET, µs", func(s *stack) float64 {
		return 1e6 / b.redisBenchmark(s, "-c", "1", "-n", "15000", "-t", "SET")[0]
	})
}

// otherShapes varies the size of values, and how clients connect. A later -r replaces redisBenchmark's own.
func otherShapes(b *bench) {
	stacks := b.running(sluice, predixy, redis)
	for _, shape := range [][2]string{
		{"4 KB -P 16", "-c 50 -P 16 -d 4096 -r 5000 -n 80000"},
		{"1 MB, 10 clients", "-c 10 -d 1000000 -r 50 -n 500"},
		{"-P 1000, 4 clients", "-c 4 -P 1000 -n 600000"},
		{"on a new connection", "-c 50 -k 0 -n 5000"},
	} {
		b.compare(stacks, func(s *stack) []float64 {
			b.flushAll(s)
			return b.redisBenchmark(s, append(strings.Fields(shape[1]), "-t", "SET,GET")...)
		}, "SET "+shape[0]+", per s", "GET "+shape[0]+", per s")
	}
}

func (b *bench) commandRates(stacks []*stack, suffix string, flags ...string) {
	b.compare(stacks, func(s *stack) []float64 {
		b.flushAll(s)
		return b.redisBenchmark(s, append(flags, "-t", strings.Join(commandTests, ","))...)
	}, nameRows(suffix)...)
}

// redisBenchmark returns the rate of each test that it runs.
func (b *bench) redisBenchmark(s *stack, flags ...string) (rates []float64) {
	host, port, _ := strings.Cut(s.addr, ":")
	output, err := exec.Command("redis-benchmark", append([]string{"-h", host, "-p", port, "-r", "100000", "--csv"}, flags...)...).Output()
	b.must(err)
	rows, err := csv.NewReader(bytes.NewReader(output)).ReadAll()
	b.must(err)
	for _, row := range rows[1:] {
		perSecond, err := strconv.ParseFloat(row[1], 64)
		b.must(err)
		rates = append(rates, perSecond)
	}
	return rates
}

const tenCalls = `local k = KEYS[1]
redis.call('INCR', k) redis.call('HSET', k .. 'h', 'state', ARGV[1]) redis.call('HGET', k .. 'h', 'state')
redis.call('LPUSH', k .. 'l', ARGV[1]) redis.call('LLEN', k .. 'l') redis.call('RPOP', k .. 'l')
redis.call('ZADD', k .. 'z', 1, ARGV[1]) redis.call('ZSCORE', k .. 'z', ARGV[1]) redis.call('ZREM', k .. 'z', ARGV[1])
return redis.call('GET', k)`

// atomicWork times transactions and scripts from 50 clients.
func atomicWork(b *bench) {
	stacks := b.running(sluice, redis)
	for _, depth := range []int{1, 16} {
		suffix := map[int]string{1: ", per s", 16: " -P 16, per s"}[depth]
		b.compareOne(stacks, "MULTI of five commands"+suffix, func(s *stack) float64 {
			return b.repeat(s, depth, func(key string) [][]string {
				return [][]string{{"MULTI"}, {"INCR", key}, {"SADD", key + "s", "default"}, {"LPUSH", key + "l", "job"}, {"RPOP", key + "l"}, {"GET", key}, {"EXEC"}}
			})
		})
		b.compareOne(stacks, "Script of ten calls"+suffix, func(s *stack) float64 {
			sha := string(b.dial(s).do("SCRIPT", "LOAD", tenCalls)[0])
			return b.repeat(s, depth, func(key string) [][]string { return [][]string{{"EVALSHA", sha, "1", key, "job"}} })
		})
	}
}

// repeat has each client send its commands over and over, depth times to a write, and returns the rate of that.
func (b *bench) repeat(s *stack, depth int, commands func(key string) [][]string) float64 {
	const clients, each = 50, 2400
	conns, began := b.dialMany(s, clients), time.Now()
	together(conns, func(i int, c *conn) {
		unit := commands("{" + strconv.Itoa(i) + "}")
		for _, command := range unit {
			c.queue(command...)
		}
		write := bytes.Repeat(c.out, depth)
		for range each / depth {
			c.out = write
			c.skip(depth * len(unit))
		}
	})
	return rate(clients*each, began)
}

// fanOut times messages to 1,000 subscribers of one channel.
func fanOut(b *bench) {
	const subscribers, messages, depth = 1000, 500, 10
	b.compareOne(b.running(sluice, redis), "Deliveries to 1,000 subscribers, per s", func(s *stack) float64 {
		conns, publisher := b.dialMany(s, subscribers), b.dial(s)
		together(conns, func(_ int, c *conn) { c.do("SUBSCRIBE", "news") })
		began := time.Now()
		together(append(conns, publisher), func(_ int, c *conn) {
			for range messages / depth {
				for i := 0; c == publisher && i < depth; i++ {
					c.queue("PUBLISH", "news", filler[:100])
				}
				c.skip(depth)
			}
		})
		return rate(subscribers*messages, began)
	})
}

// shardCounts shows what more links cost the proxy.
func shardCounts(b *bench) {
	const commands = 500_000
	for _, n := range []string{"2", "16", "64"} {
		b.scope(func() {
			b.compare(b.running(sluiceWith("Sluice", "--shards", n)), func(s *stack) (costs []float64) {
				for _, depth := range []int{16, 1} {
					count := commands / (17 - depth) * 4
					before := cpuTime(s.front...)
					b.redisBenchmark(s, "-c", "50", "-P", strconv.Itoa(depth), "-n", strconv.Itoa(count), "-t", "SET")
					costs = append(costs, micros(cpuTime(s.front...)-before)/float64(count))
				}
				return costs
			}, n+" shards: proxy CPU per SET -P 16, µs", n+" shards: proxy CPU per SET, µs")
		})
	}
}
