package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// In a hand-off, producers push jobs, one for each round trip, to consumers that block.
const (
	queueCount  = 64
	consumers   = 200
	producers   = 16
	jobWindow   = 128 // the most jobs pushed but not yet delivered
	maxJobCount = 100_000
	maxJobBytes = 320 << 20
	jobSize     = 100
)

// filler is random, since Redis would compress anything else in its files. No digit starts it.
var filler = func() string {
	text := []byte("x")
	for len(text) < 1<<20 {
		text = append(text, rand.Text()...)
	}
	return string(text)
}()

// A queueKind gives the commands of one way to queue jobs, with places for KEY, JOB and consumer NAME.
type queueKind struct {
	name                string
	prepare, push, take string
	jobAt               int // among the scalars of take's reply
	jobSize             int // if not the default
	// ack, if any, is sent with the next take. It has a place for the reply's ID.
	ack  string
	idAt int
}

var (
	viaBLPOP  = queueKind{name: "BLPOP", push: "LPUSH KEY JOB", take: "BLPOP KEY 0", jobAt: 1}
	otherWays = []queueKind{
		{name: "BZPOPMIN", push: "ZADD KEY 1 JOB", take: "BZPOPMIN KEY 0", jobAt: 1},
		{name: "BLMOVE", push: "LPUSH KEY JOB", take: "BLMOVE KEY NAME RIGHT LEFT 0", ack: "LREM NAME 1 ID"},
		{
			name: "XREADGROUP", prepare: "XGROUP CREATE KEY g $ MKSTREAM", push: "XADD KEY * job JOB",
			take: "XREADGROUP GROUP g NAME COUNT 1 BLOCK 0 STREAMS KEY >", jobAt: 3, ack: "XACK KEY g ID", idAt: 1,
		},
	}
)

func handOffs(b *bench) {
	b.compareHandOff(b.running(sluice, baseline, predixy, redis, valkey), viaBLPOP)
}

func durableHandOff(b *bench) {
	stacks := b.startAvailable(true, sluice, baseline, predixy, redis)
	b.compareHandOff(stacks, viaBLPOP)
	for _, kilobytes := range []int{1, 16} {
		kind := viaBLPOP
		kind.name, kind.jobSize = fmt.Sprint(kilobytes, " KB BLPOP"), kilobytes<<10
		b.compareHandOff(stacks, kind)
	}
}

func otherQueues(b *bench) {
	stacks := b.running(sluice, redis)
	for _, kind := range otherWays {
		b.compareHandOff(stacks, kind)
	}
	b.compareOne(stacks, "BullMQ add and process, jobs per s", func(s *stack) float64 {
		b.flushAll(s)
		return b.runBullMQ(s)
	})
}

func (b *bench) compareHandOff(stacks []*stack, kind queueKind) {
	b.compare(stacks, func(s *stack) []float64 { return b.handOff(s, kind) }, kind.name+" hand-off, jobs per s", kind.name+" hand-off, p99 µs")
}

// A template is a command with places to fill.
type template []string

func (t template) queue(c *conn, key, name, job string) {
	var args [16]string
	for i, word := range t {
		switch word {
		case "KEY":
			word = key
		case "NAME":
			word = name
		case "JOB", "ID":
			word = job
		}
		args[i] = word
	}
	c.queue(args[:len(t)]...)
}

// A handOffRun checks that each job arrives once, and times it.
type handOffRun struct {
	kind      queueKind
	jobCount  int
	keys      [queueCount]string
	pushedAt  []atomic.Int64
	latency   []float64
	credits   chan struct{}
	delivered atomic.Int64
	done      chan struct{}
	epoch     time.Time
}

// handOff returns the rate of jobs, and the 99th percentile of their latency.
func (b *bench) handOff(s *stack, kind queueKind) []float64 {
	b.flushAll(s)
	size := cmp.Or(kind.jobSize, jobSize)
	jobCount := min(maxJobCount, maxJobBytes/size)
	h := &handOffRun{
		kind: kind, jobCount: jobCount, pushedAt: make([]atomic.Int64, jobCount), latency: make([]float64, jobCount),
		credits: make(chan struct{}, jobWindow), done: make(chan struct{}), epoch: time.Now(),
	}
	takers, pushers, push := b.dialMany(s, consumers), b.dialMany(s, producers), template(strings.Fields(kind.push))
	for q := range h.keys {
		if h.keys[q] = fmt.Sprintf("jobs:{%d}", q); kind.prepare != "" {
			template(strings.Fields(kind.prepare)).queue(pushers[0], h.keys[q], "", "")
			pushers[0].reply()
		}
	}
	left := make(chan struct{})
	go func() {
		together(takers, h.consume)
		close(left)
	}()
	time.Sleep(200 * time.Millisecond) // for the consumers to block; a straggler only takes its first job sooner

	var next atomic.Int64
	send := func(c *conn, id, queue int) {
		job := strconv.Itoa(id)
		push.queue(c, h.keys[queue%queueCount], "", job+filler[:size-len(job)])
		c.reply()
	}
	began := time.Now()
	together(pushers, func(_ int, c *conn) {
		for id := int(next.Add(1)) - 1; id < jobCount; id = int(next.Add(1)) - 1 {
			h.credits <- struct{}{}
			h.pushedAt[id].Store(int64(time.Since(h.epoch)))
			send(c, id, id)
		}
	})
	<-h.done
	perSecond := rate(jobCount, began)
	for i := range consumers {
		send(pushers[0], jobCount+i, i) // tells one to leave
	}
	<-left
	return []float64{perSecond, percentile(h.latency, 99)}
}

func (h *handOffRun) consume(i int, c *conn) {
	key := h.keys[i%queueCount]
	name, take, ack := key+strconv.Itoa(i), template(strings.Fields(h.kind.take)), template(strings.Fields(h.kind.ack))
	for acks := 0; ; {
		take.queue(c, key, name, "")
		c.skip(acks)
		reply := c.reply()
		job := reply[h.kind.jobAt]
		id, err := strconv.Atoi(string(job[:bytes.IndexByte(job, 'x')]))
		if c.b.must(err); id >= h.jobCount {
			return
		}
		pushedAt := h.pushedAt[id].Swap(0)
		if pushedAt == 0 || id%queueCount != i%queueCount {
			c.b.Fatalf("job %d came twice, or on the wrong queue", id)
		}
		h.latency[id] = micros(time.Since(h.epoch) - time.Duration(pushedAt))
		if <-h.credits; h.delivered.Add(1) == int64(h.jobCount) {
			close(h.done)
		}
		if len(ack) > 0 {
			ack.queue(c, key, name, string(reply[h.kind.idAt]))
			acks = 1
		}
	}
}
