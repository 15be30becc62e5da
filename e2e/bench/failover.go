package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"sluice/e2e/harness"
)

const (
	// detectionTime is Sluice's --failover-timeout, and Sentinel's down-after-milliseconds.
	detectionTime = 200 * time.Millisecond
	// gigabyteKeyCount is how many of setKilobyte make 1 GB.
	gigabyteKeyCount = million
)

func setKilobyte(i int) []string { return []string{"SET", sixteen(i), filler[:1000]} }

// A replicatedStack is a primary and a replica.
type replicatedStack struct {
	primary  *harness.Process
	client   *goredis.Client
	handOver func()
	// hasFailedOver reports whether the replica is the primary.
	hasFailedOver func() bool
}

// failover measures shards with a replica, all synced.
func failover(b *bench) {
	logging.Disable() // of each failed dial
	sentinel := stack{name: "Redis Sentinel", program: "redis-server"}
	events := []struct {
		name  string
		cause func(*replicatedStack)
	}{
		{"killed", func(s *replicatedStack) { s.primary.Kill() }},
		{"hangs", func(s *replicatedStack) { s.primary.Pause() }},
		{"hands over", func(s *replicatedStack) { s.handOver() }},
	}
	timeoutFlag := "--failover-timeout=" + detectionTime.String()
	for _, event := range events {
		b.compare(b.available(sluice, sentinel), func(kind *stack) []float64 {
			if kind.program != "" {
				return b.measureFailover(b.startSentinel(), event.cause)
			}
			return b.measureFailover(b.startReplicatedShard(timeoutFlag), event.cause)
		}, "Primary "+event.name+": pause, ms", "Primary "+event.name+": acknowledged writes lost")
	}
	b.compareOne(b.available(sluice), "Primary hangs, default --failover-timeout: pause, ms", func(*stack) float64 {
		return b.measureFailover(b.startReplicatedShard(), events[1].cause)[0]
	})
	// One shard serves all of these, since filling it takes most of the time.
	b.compare(b.available(sluice), func(*stack) []float64 {
		s := b.startShard(gigabyteKeyCount, timeoutFlag)
		figures := b.addReplicaUnderLoad(s, timeoutFlag)
		for _, event := range slices.Backward(events) {
			s.cluster.AwaitInSync(1)
			replicated := newReplicatedStack(s.cluster)
			figures = append(figures, b.measureFailover(replicated, event.cause)[0])
			replicated.primary.Resume()
		}
		return figures
	}, "New replica of 1 GB: longest pause, ms", "New replica of 1 GB: primary's extra memory, %", "New replica of 1 GB: in sync after, s",
		"With 1 GB, primary hands over: pause, ms", "With 1 GB, primary hangs: pause, ms", "With 1 GB, primary killed: pause, ms")
	compareReplicatedHandOff(b)
}

func compareReplicatedHandOff(b *bench) {
	kind := viaBLPOP
	if kind.name = "With a replica each, synced BLPOP"; !b.wants(kind.name + " hand-off") {
		return
	}
	replicatedPredixy := predixy
	replicatedPredixy.launch = func(b *bench, s *stack, durable bool) {
		launchPredixy(b, s, durable)
		for _, addr := range s.flush {
			startRedisReplica(b, addr)
		}
	}
	stacks := b.available(sluiceWith("Sluice", "--replicas", "1"), replicatedPredixy)
	for i, s := range stacks {
		stacks[i] = b.start(s, true)
	}
	b.compareHandOff(stacks, kind)
}

// startShard starts a cluster of one shard that nothing restarts, and gives it keyCount keys.
func (b *bench) startShard(keyCount int, flags ...string) *stack {
	s := new(stack)
	b.onStackCore(func() { s.cluster = harness.Separate(b, 1, flags...) })
	s.addr = s.cluster.Addr
	b.dial(s).fill(keyCount, setKilobyte)
	return s
}

func (b *bench) addReplica(c *harness.Cluster, flags ...string) {
	b.onStackCore(func() { c.AddShard("2", append(flags, "--replica-of", "1")...) })
	c.AwaitInSync(1)
}

func (b *bench) startReplicatedShard(flags ...string) *replicatedStack {
	c := b.startShard(0, flags...).cluster
	b.addReplica(c, flags...)
	return newReplicatedStack(c)
}

func newReplicatedStack(c *harness.Cluster) *replicatedStack {
	const message = "primary now"
	nodes := c.Status().Shard("1").Nodes
	replica := c.Shards[nodes[1].ID]
	promotionCount := strings.Count(replica.Output(), message)
	return &replicatedStack{
		primary:       c.Shards[nodes[0].ID].Process,
		client:        goredis.NewClient(&goredis.Options{Addr: c.Addr, MaxRetries: -1, ReadTimeout: harness.Timeout}),
		handOver:      func() { c.MustRun("failover", "1") },
		hasFailedOver: func() bool { return strings.Count(replica.Output(), message) > promotionCount },
	}
}

func startRedisReplica(b *bench, primaryAddr string) *harness.Server {
	host, port, _ := strings.Cut(primaryAddr, ":")
	harness.Dial(b, primaryAddr).Expect("+OK", "CONFIG", "SET", "repl-diskless-sync-delay", "0")
	replica := new(stack)
	addBackend(b, replica, "redis-server", true, "--replicaof", host, port)
	client := replica.server.Dial()
	replica.server.Await("the replica is in sync", func() bool { return client.Info("replication")["master_link_status"] == "up" })
	return replica.server
}

// startSentinel starts three sentinels. Its client gives up on a connection after detectionTime, and then asks them again.
func (b *bench) startSentinel() *replicatedStack {
	const name, sentinelCount = "primary", 3
	var replica *harness.Server
	var addrs []string
	primary := new(stack)
	b.onStackCore(func() {
		addBackend(b, primary, "redis-server", true)
		replica = startRedisReplica(b, primary.server.Addr)
		for range sentinelCount {
			addr, path := harness.FreeAddr(b), filepath.Join(harness.TempDir(b), "sentinel.conf")
			host, port, _ := strings.Cut(addr, ":")
			b.must(os.WriteFile(path, fmt.Appendf(nil, "bind %s\nport %s\nsentinel monitor %s %s 2\nsentinel down-after-milliseconds %[3]s %[5]d\n"+
				"sentinel failover-timeout %[3]s 5000\n", host, port, name, strings.Replace(primary.server.Addr, ":", " ", 1), detectionTime.Milliseconds()), 0o600))
			addrs = append(addrs, serve(b, addr, "redis-server", path, "--sentinel").Addr)
		}
	})
	var sentinel *harness.Client
	for _, addr := range addrs {
		sentinel = harness.Dial(b, addr)
		harness.WaitUntil(b, "the sentinels to find each other", func() bool {
			return strings.Contains(sentinel.Do("INFO", "sentinel").Text, "slaves=1,sentinels="+strconv.Itoa(sentinelCount))
		})
	}
	return &replicatedStack{
		primary: primary.server.Process,
		client: goredis.NewFailoverClient(&goredis.FailoverOptions{
			MasterName: name, SentinelAddrs: addrs, MaxRetries: -1, DialerRetries: 1, ReadTimeout: detectionTime, PoolSize: 1000,
		}),
		handOver: func() {
			harness.WaitUntil(b, "a replica that Sentinel accepts", func() bool { return !sentinel.Do("SENTINEL", "FAILOVER", name).IsError() })
		},
		hasFailedOver: func() bool {
			return strings.Join(sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", name).Texts(), ":") == replica.Addr
		},
	}
}

// measureFailover writes once a millisecond. It returns the longest time between two
// acknowledged writes in milliseconds, and how many acknowledged writes are missing in the end.
func (b *bench) measureFailover(s *replicatedStack, cause func(*replicatedStack)) []float64 {
	const settleWriteCount = 1000 // a client of Sentinel may be told late
	ctx := context.Background()
	defer s.client.Close()
	var writeCount atomic.Int64
	var isEnding atomic.Bool
	var longest time.Duration
	var writer sync.WaitGroup
	b.must(s.client.Del(ctx, "probe").Err())
	writer.Go(func() {
		for last := time.Now(); !isEnding.Load(); time.Sleep(time.Millisecond) {
			if s.client.Incr(ctx, "probe").Err() == nil {
				longest, last = max(longest, time.Since(last)), time.Now()
				writeCount.Add(1)
			}
		}
	})
	awaitWrites := func(count int64) {
		goal := writeCount.Load() + count
		harness.WaitUntil(b, "writes", func() bool { return writeCount.Load() >= goal })
	}
	awaitWrites(10)
	cause(s)
	harness.WaitUntil(b, "the failover", s.hasFailedOver)
	awaitWrites(settleWriteCount)
	isEnding.Store(true)
	writer.Wait()
	stored, err := s.client.Get(ctx, "probe").Int64()
	b.must(err)
	return []float64{millis(longest), float64(max(writeCount.Load()-stored, 0))}
}

func (b *bench) addReplicaUnderLoad(s *stack, flags ...string) []float64 {
	writer, pid := b.dial(s), s.cluster.Shards["1"].PID()
	before, start := resident(pid), time.Now()
	peak := before
	pause := b.longestPause(s, 0, func() {
		var isInSync atomic.Bool
		var load sync.WaitGroup
		load.Go(func() {
			for !isInSync.Load() {
				writer.fill(16, func(int) []string { return setKilobyte(rand.N(gigabyteKeyCount)) })
				peak = max(peak, resident(pid))
			}
		})
		b.addReplica(s.cluster, flags...)
		isInSync.Store(true)
		load.Wait()
	})
	return []float64{pause, 100 * (peak - before) / before, time.Since(start).Seconds()}
}
