package engine

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/wait"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const queueTestStart = 1_800_000_000 // in Unix seconds

// A queueFixture is an engine that serves database 1 on a fake clock, and the peer of its requests.
type queueFixture struct {
	*Engine
	t       *testing.T
	origin  Origin
	journal record.Batch
	elapsed time.Duration
	reply   []byte
	lastPop link.Frame
}

func newQueueFixture(t *testing.T, elapsed time.Duration, records []byte) *queueFixture {
	f := &queueFixture{t: t, journal: record.Batch{Enabled: true}}
	f.Engine = New(Config{
		Records: &f.journal, DiskFull: func(int) bool { return false }, ScriptTimeout: time.Minute, Waiters: wait.Limits{Total: 100, PerKey: 100},
		Clock: func() time.Duration { return 1 + f.elapsed }, Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(f.Close)
	f.origin.Peer, f.slots.state[slot.ForDatabase(1)] = f, owned
	f.keys.SetOwned(slot.ForDatabase(1), true)
	if err := f.Replay(records, nil); err != nil {
		t.Fatal(err)
	}
	f.advanceClock(elapsed)
	f.Start()
	return f
}

func (f *queueFixture) Buffer() []byte               { return f.reply[:0] }
func (f *queueFixture) Commit(buffer []byte, _ bool) { f.reply = buffer }
func (f *queueFixture) Refuse(answer *link.Frame)    { f.t.Fatalf("refused: %+v", answer) }
func (f *queueFixture) Send(frame *link.Frame, _ bool) {
	if frame.Kind == link.KindPop {
		_, _ = f.lastPop.Parse(frame.Append(nil))
	}
}

func (f *queueFixture) advanceClock(duration time.Duration) {
	f.elapsed += duration
	f.SetTime(1+f.elapsed, time.Unix(queueTestStart, 0).Add(f.elapsed))
}

// runSteps runs steps that are separated by "; ". One is a duration, "requeue", "close N", or a command that may start with "N:" for its client.
func (f *queueFixture) runSteps(steps string) {
	f.t.Helper()
	for step := range strings.SplitSeq(steps, "; ") {
		words := strings.Fields(step)
		if duration, err := time.ParseDuration(step); err == nil {
			f.advanceClock(duration)
		} else if step == "requeue" {
			f.Requeue(&f.lastPop)
		} else if words[0] == "close" {
			client, _ := strconv.ParseUint(words[1], 10, 64)
			f.RemoveConsumer(client)
		} else if client, err := strconv.ParseUint(strings.TrimSuffix(words[0], ":"), 10, 64); err == nil {
			f.runCommand(client, words[1:]...)
		} else {
			f.runCommand(99, words...)
		}
	}
}

func (f *queueFixture) runCommand(client uint64, words ...string) {
	f.t.Helper()
	frame := link.Frame{Kind: link.KindWait, Slot: uint16(slot.ForDatabase(1)), Client: client, Body: resp.AppendCommand(nil, words...)}
	for f.Run(&f.origin, &frame); f.Busy(); {
		f.Resume()
	}
	if len(f.reply) > link.HeaderSize && f.reply[link.HeaderSize] == '-' {
		f.t.Fatalf("%q: %s", words, f.reply[link.HeaderSize:])
	}
}

// readQueues returns the queues by key, or by "key group".
func (f *queueFixture) readQueues(patterns ...[]byte) map[string]link.QueueStats {
	queues := map[string]link.QueueStats{}
	for query, isFirst := (link.QueueQuery{Patterns: patterns}), true; isFirst || query.Cursor != 0; isFirst = false {
		page := f.ReadQueuePage(&query)
		for _, q := range page.Queues {
			queues[strings.TrimSpace(string(q.Key)+" "+string(q.Group))] = q
		}
		query.Cursor = page.Cursor
	}
	return queues
}

func (f *queueFixture) takeSnapshot() (records []byte) {
	for snapshot, isDone := f.BeginSnapshot(nil), false; !isDone; {
		var piece []byte
		piece, isDone = snapshot.Next()
		records = append(records, piece...)
	}
	return records
}

func TestOldestAge(t *testing.T) {
	// These leave elements a, b and c, which are 30, 20 and 10 s old.
	const list, sortedSet = "RPUSH q a; 10s; RPUSH q b; 10s; RPUSH q c; 10s", "ZADD q 3 a; 10s; ZADD q 1 b; 10s; ZADD q 2 c; 10s"
	const stream = "XADD q * k a; 10s; XADD q * k b; 10s; XADD q * k c; 10s"
	for steps, expectedSeconds := range map[string]int{
		list:                                                           30,
		list + "; LPOP q":                                              20,
		list + "; RPOP q 2":                                            30,
		list + "; LPUSH q d; RPOP q":                                   30,
		list + "; LPUSH q d; LREM q 1 a":                               20,
		list + "; LREM q 0 b; LPOP q":                                  10,
		list + "; LTRIM q 2 2":                                         10,
		list + "; LINSERT q BEFORE b d; LPOP q":                        20,
		list + "; LSET q 0 d":                                          30,
		list + "; LMOVE q q LEFT RIGHT":                                20,
		list + "; LMOVE q other LEFT LEFT":                             20,
		list + "; RENAME q p; 5s; RENAME p q":                          35,
		list + "; COPY q p; LPOP p; RENAME p q":                        20,
		list + "; EXPIRE q 1000":                                       30,
		list + "; SORT q ALPHA STORE q; 5s":                            5,
		list + "; BLPOP q 0; 5s; requeue":                              35,
		list + "; BLMPOP 0 1 q RIGHT COUNT 3; 5s; requeue":             35,
		list + "; EVAL redis.call('lpop','q')redis.call('lpop','q') 0": 10,
		list + "; LINSERT q AFTER c d; 5s; LREM q 1 a; LPOP q 2":       5,
		"RPUSH p a; 10s; RPOPLPUSH p q; 5s":                            5,
		"1: BLPOP q 0; 10s; RPUSH q a; 5s; requeue":                    5,
		sortedSet:                                 30,
		sortedSet + "; ZPOPMIN q 2":               30,
		sortedSet + "; ZPOPMAX q":                 20,
		sortedSet + "; ZADD q 0 a":                30,
		sortedSet + "; ZREM q a b":                10,
		sortedSet + "; BZPOPMAX q 0; 5s; requeue": 35,
		sortedSet + "; ZUNIONSTORE q 1 q; 5s":     5,
		"ZADD q 1800000020 a 1800000900 b; 30s":   10,
		"ZADD q 1700000000000 a; 30s":             30,
		stream:                                    30,
		stream + "; XTRIM q MAXLEN 2":             20,
	} {
		f := newQueueFixture(t, 0, nil)
		f.runSteps(steps)
		for source, engine := range map[string]*queueFixture{
			"live": f, "replayed": newQueueFixture(t, f.elapsed, f.journal.Encoded), "loaded": newQueueFixture(t, f.elapsed, f.takeSnapshot()),
		} {
			if actual := engine.readQueues()["q"].OldestAge; actual != time.Duration(expectedSeconds)*time.Second {
				t.Errorf("%s: the %s age is %v, expected %d s", steps, source, actual, expectedSeconds)
			}
		}
	}
}

func TestConsumerCount(t *testing.T) {
	for steps, expected := range map[string]int{
		"RPUSH q a b; LTRIM q 0 0; LRANGE q 0 -1":                       0,
		"1: BLPOP q 0; 2: BLPOP q 0; RPUSH q a; 30m":                    2,
		"1: BLPOP q 0; 2: BLPOP q 0; RPUSH q a b c; close 1":            1,
		"RPUSH p a; 1: BRPOP p q 2; RPUSH q a; 30m":                     1,
		"1: LPOP q; 1: LPOP q; 2: ZPOPMIN q":                            2,
		"1: EVAL redis.call('rpoplpush','q','active') 0; RPUSH q a; 5s": 1,
		"1: LPOP q; RPUSH q a; 61m":                                     0,
		"1: BLPOP q 0; 61m":                                             1,
		"XADD q * k v; 1: XREAD STREAMS q 0":                            1,
	} {
		f := newQueueFixture(t, 0, nil)
		f.runSteps(steps)
		if q, found := f.readQueues()["q"]; !found || q.Consumers != expected {
			t.Errorf("%s: got %+v, expected %d consumers", steps, q, expected)
		}
		if f.Disconnect(&f.origin); f.readQueues()["q"].Consumers != 0 {
			t.Errorf("%s: consumers outlast their link", steps)
		}
	}
}

func TestRates(t *testing.T) {
	f := newQueueFixture(t, 0, nil)
	for range 300 {
		f.runSteps("RPUSH q a b c; LPOP q 2; 100ms")
	}
	if q := f.readQueues()["q"]; q.PushRate != 30 || q.PopRate != 20 || q.PushCount != 900 || q.PopCount != 600 {
		t.Errorf("got %+v, expected 30 pushes and 20 pops a second", q.QueueFigures)
	}
	if f.advanceClock(10 * time.Second); f.readQueues()["q"].PushRate != 0 {
		t.Errorf("an idle queue has %+v", f.readQueues()["q"])
	}
}

func TestStreamGroups(t *testing.T) {
	f := newQueueFixture(t, 0, nil)
	f.runSteps("XGROUP CREATE s fast 0 MKSTREAM; XGROUP CREATE s slow 0; XADD s * k a; 10s; XADD s * k b; 10s; XADD s * k c; 10s")
	f.runSteps("1: XREADGROUP GROUP fast one COUNT 2 STREAMS s >; XDEL s 1800000010000-0")
	queues := f.readQueues()
	if q := queues["s fast"]; q.Waiting != 1 || q.Active != 2 || q.Consumers != 1 || q.PopCount != 2 || q.PushCount != 3 || q.OldestAge != 10*time.Second {
		t.Errorf("group fast has %+v", q)
	}
	if q := queues["s slow"]; q.Waiting != 2 || q.Active != 0 || q.Consumers != 0 || q.PopCount != 0 || q.OldestAge != 30*time.Second || len(queues) != 2 {
		t.Errorf("group slow has %+v, among %d queues", q, len(queues))
	}
}

func TestLayoutsNeedEvidence(t *testing.T) {
	f := newQueueFixture(t, 0, nil)
	f.runSteps("ZADD orders:completed 1 a; ZADD retry 1 a; RPUSH orders:wait a; ZADD mail 1 a; RPUSH mail\x06\x163 a")
	f.runSteps("HSET {app}:video:meta paused 1; RPUSH {app}:video:paused a; RPUSH {app}:video:7:logs a; ZADD {app}:video:completed 1 a")
	queues := f.readQueues()
	for _, key := range []string{"orders:completed", "retry", "orders:wait", "mail", "mail\x06\x163"} {
		if q := queues[key]; q.Library != "" || q.Waiting != 1 {
			t.Errorf("%q has %+v", key, q)
		}
	}
	if q := queues["{app}:video:wait"]; q.Library != "bullmq" || !q.IsPaused || q.Waiting != 1 || q.Completed != 1 || len(queues) != 6 {
		t.Errorf("got %+v, among %d queues", q, len(queues))
	}
}

func TestManyShortListsPayNothingForAges(t *testing.T) {
	const listCount = 25_000
	fill := func(interval time.Duration) *queueFixture {
		f := newQueueFixture(t, 0, nil)
		f.journal.Enabled = false
		f.runSteps("1: LPOP jobs")
		for range 3 {
			f.runSteps("RPUSH jobs a")
			for i := range listCount {
				f.runCommand(99, "RPUSH", fmt.Sprint("inbox:", i), "message")
			}
			f.advanceClock(interval)
		}
		return f
	}
	baseline, f := fill(0), fill(time.Minute)
	if f.Size() > baseline.Size()+baseline.Size()/1000 {
		t.Errorf("the lists take %d bytes, and %d if all elements arrive at once", f.Size(), baseline.Size())
	}
	f.runSteps("1: LPOP jobs")
	page := f.ReadQueuePage(&link.QueueQuery{Cursor: 1 << 20})
	if queues := f.readQueues([]byte("jobs"), []byte("inbox:?")); len(page.Queues) > 1000 || len(queues) != 11 ||
		queues["jobs"].OldestAge != 2*time.Minute || queues["jobs"].PushCount != 3 || queues["inbox:7"].OldestAge != 3*time.Minute {
		t.Errorf("a page has %d queues, and %d match; got %+v and %+v", len(page.Queues), len(queues), queues["jobs"], queues["inbox:7"])
	}
}
