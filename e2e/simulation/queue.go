package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/router/slot"
)

const (
	// longestWait bounds the timeouts of blocking commands.
	longestWait = 8 * time.Second
	// transferScript is a consumer's script. If it is cut in half, it loses a job.
	transferScript = "local job = redis.call('RPOP', KEYS[1]) if job then redis.call('LPUSH', KEYS[2], job) end return job"
)

// padding makes a job larger than a small socket buffer.
var padding = strings.Repeat("x", 700)

// A queue is producers and consumers of jobs, on a list, a sorted set or a stream.
type queue struct {
	scenario *scenario
	kind     string
	database int
	slot     slot.ID
	key      string
	// takenKey is the list that BLMOVE and scripts move jobs to.
	takenKey    string
	hasPayloads bool

	jobs   []*job
	takes  []*call // the consumers' commands
	reads  []payloadRead
	queued []string // at the audit
	taken  []string // at the audit: in takenKey, or pending in the stream's group
}

type job struct {
	token   string
	push    *call
	payload *call // the write that precedes the push, if any
	slot    slot.ID
}

type payloadRead struct {
	token string
	read  *call
}

func (s *scenario) startQueue() workload {
	q := &queue{scenario: s, kind: s.plan.Choose("list", "list", "list", "zset", "stream"), database: s.drawDatabase()}
	q.key, q.slot = s.drawKey(q.database, q.kind)
	q.takenKey, q.hasPayloads = q.key+":taken", q.database == 0 && s.plan.Chance(0.5)
	for range 1 + s.plan.Rand.IntN(2) {
		s.startActor("producer", q.database, q.produce)
	}
	for range 1 + s.plan.Rand.IntN(4) {
		s.startActor("consumer", q.database, q.consume)
	}
	if s.plan.Chance(0.3) {
		s.startActor("unblocker", 0, q.unblock)
	}
	return q
}

func (q *queue) produce(a *actor) {
	s, w := q.scenario, q.scenario.world
	for a.awaitStep() {
		var pipeline []*call
		jobs := make([]*job, w.Choose(1, 1, 1, 2, 3))
		if q.kind == "stream" {
			jobs = jobs[:1]
		}
		push := newCall(map[string]string{"list": w.Choose("LPUSH", "RPUSH"), "zset": "ZADD", "stream": "XADD"}[q.kind], q.key)
		for i := range jobs {
			j := &job{token: s.newToken("job"), push: push}
			if jobs[i] = j; q.hasPayloads {
				j.payload, j.slot = newCall("HSET", j.token, "data", "1"), slot.ForKey([]byte(j.token))
				pipeline = append(pipeline, j.payload)
			}
			switch q.kind {
			case "zset":
				push.args = append(push.args, strconv.Itoa(w.Rand.IntN(5)))
			case "stream":
				push.args = append(push.args, "*", "job")
			}
			push.args = append(push.args, j.token+w.Choose("", "", "", padding))
		}
		a.connect().send(append(pipeline, push)...)
		q.jobs = append(q.jobs, jobs...)
		a.awaitReplies(never)
	}
}

// drawTake draws a command that takes jobs.
func (q *queue) drawTake(a *actor) *call {
	w := q.scenario.world
	timeout := w.Choose(0, 0, w.DrawDuration(time.Millisecond, longestWait).Truncate(time.Millisecond))
	seconds, milliseconds := strconv.FormatFloat(timeout.Seconds(), 'f', 3, 64), strconv.FormatInt(timeout.Milliseconds(), 10)
	count, emptyKey := w.Choose("1", "2"), q.key+":empty"
	var args []string
	switch q.kind {
	case "list":
		args = w.Choose(
			[]string{"BLPOP", q.key, seconds}, []string{"BRPOP", q.key, seconds}, []string{"BRPOP", emptyKey, q.key, seconds},
			[]string{"BLMPOP", seconds, "1", q.key, w.Choose("LEFT", "RIGHT"), "COUNT", count},
			w.Choose([]string{"BLMOVE", q.key, q.takenKey, "LEFT", "RIGHT", seconds}, []string{"BRPOPLPUSH", q.key, q.takenKey, seconds}),
			w.Choose([]string{"BLPOP", q.key, seconds}, []string{"EVAL", transferScript, "2", q.key, q.takenKey}))
	case "zset":
		args = w.Choose([]string{"BZPOPMIN", q.key, seconds}, []string{"BZPOPMAX", emptyKey, q.key, seconds},
			[]string{"BZMPOP", seconds, "1", q.key, "MIN", "COUNT", count})
	default:
		args = []string{"XREADGROUP", "GROUP", "group", a.name, "COUNT", count, "BLOCK", milliseconds, "STREAMS", q.key, ">"}
	}
	take := newCall(args...)
	take.blocks, take.timeout, take.consumes = args[0] != "EVAL", timeout, true
	take.leases = strings.Contains(args[0], "POP") && args[0] != "BRPOPLPUSH"
	return take
}

func (q *queue) consume(a *actor) {
	s, w := q.scenario, q.scenario.world
	disconnectChance := s.plan.Choose(0, 0.1, 0.5)
	for hasGroup := q.kind != "stream"; a.awaitStep(); {
		if !hasGroup {
			create := newCall("XGROUP", "CREATE", q.key, "group", "0", "MKSTREAM")
			create.expectedError = "BUSYGROUP"
			hasGroup = a.execute(create)
		}
		take := q.drawTake(a)
		if q.kind == "stream" {
			take.expectedError = "NOGROUP" // a full disk may have refused the group, and a crash may have lost it
		}
		c := a.connect()
		if s.stopping {
			return
		}
		c.send(take)
		q.takes = append(q.takes, take)
		if w.Chance(disconnectChance) {
			// It leaves during a burst of work, so that the close races a push.
			burst := s.burstNumber
			isDone := func() bool { return take.isAnswered() || !c.isOpen() }
			a.waitUntil(never, func() bool { return isDone() || a.burstCount > 0 || s.burstNumber > burst })
			if !a.awaitReplies(s.drawRoundTrips(6)) && !s.stopping {
				a.disconnect()
			}
		}
		a.awaitReplies(never)
		hasGroup = hasGroup && !take.reply.isError() || q.kind != "stream"
		for _, token := range listTokens(take.reply.listTexts()) {
			if a.burstCount++; q.hasPayloads && !s.stopping {
				read := newCall("HGET", token, "data")
				a.execute(read)
				q.reads = append(q.reads, payloadRead{token, read})
			}
		}
	}
}

func (q *queue) unblock(a *actor) {
	s, w := q.scenario, q.scenario.world
	for a.awaitStep() {
		if len(q.takes) > 0 && w.Chance(0.5) {
			victim := q.takes[max(len(q.takes)-1-w.Rand.IntN(3), 0)].connection
			unblock := newCall("CLIENT", "UNBLOCK", victim.clientID, w.Choose("TIMEOUT", "ERROR"))
			a.connect().send(unblock)
			s.unblocks = append(s.unblocks, unblock)
			a.awaitReplies(never)
		}
	}
}

// listTokens returns the tokens among texts, without their padding.
func listTokens(texts []string) (tokens []string) {
	for _, text := range texts {
		if strings.HasPrefix(text, "<") {
			tokens = append(tokens, strings.TrimSuffix(text, padding))
		}
	}
	return tokens
}

func (q *queue) audit(a *actor) {
	a.selectDatabase(q.database)
	read := func(args ...string) []string { return listTokens(a.executeUntilAnswered(args...).listTexts()) }
	switch q.kind {
	case "list":
		q.queued, q.taken = read("LRANGE", q.key, "0", "-1"), read("LRANGE", q.takenKey, "0", "-1")
	case "zset":
		q.queued = read("ZRANGE", q.key, "0", "-1")
	default:
		pending := newCall("XPENDING", q.key, "group", "-", "+", "100000")
		pending.expectedError = "NOGROUP"
		a.execute(pending)
		pendingIDs := pending.reply.listTexts()
		for _, entry := range a.executeUntilAnswered("XRANGE", q.key, "-", "+").items {
			if tokens := listTokens(entry.listTexts()); slices.Contains(pendingIDs, entry.items[0].text) {
				q.taken = append(q.taken, tokens...)
			} else {
				q.queued = append(q.queued, tokens...)
			}
		}
	}
}
