package engine

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/resp"
)

const testLimit = 4 << 20

// A memoryFixture is an engine that serves all databases within testLimit, and the peer of its requests.
type memoryFixture struct {
	*Engine
	t          *testing.T
	origin     Origin
	reply      []byte
	lastClient uint64
	diskFull   bool
	database   int // of the requests; 1 at first
	now        time.Duration
}

// An emptyHub has no proxy to tell of a flush.
type emptyHub struct{ Hub }

func (emptyHub) SendInvalidation(*link.Frame) {}

func newMemoryFixture(t *testing.T) *memoryFixture {
	f := &memoryFixture{t: t, lastClient: 100, database: 1, now: 1}
	f.Engine = New(Config{
		Records: &record.Batch{Enabled: true}, MaxMemory: testLimit, DiskFull: func(int) bool { return f.diskFull }, ScriptTimeout: time.Minute,
		Hub: emptyHub{}, Clock: func() time.Duration { return f.now }, Log: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(f.Close)
	var all slot.Set
	all.AddRange(0, slot.Count-1)
	f.slots.change(&all, owned, 1)
	f.origin.Peer = f
	f.SetTime(f.now, time.Unix(1_800_000_000, 0))
	f.Start()
	return f
}

// restart returns a fixture that has replayed the records.
func (f *memoryFixture) restart() *memoryFixture {
	next := newMemoryFixture(f.t)
	next.keys.Replaying, next.database = true, f.database
	if err := next.Replay(f.config.Records.Encoded, nil); err != nil {
		f.t.Fatal(err)
	}
	next.Start()
	return next
}

func (f *memoryFixture) Buffer() []byte               { return f.reply[:0] }
func (f *memoryFixture) Commit(buffer []byte, _ bool) { f.reply = buffer }
func (f *memoryFixture) Refuse(answer *link.Frame)    { f.t.Fatalf("refused: %+v", answer) }
func (f *memoryFixture) Send(reply *link.Frame, _ bool) {
	f.reply = reply.Append(f.reply[:0])
}

func (f *memoryFixture) newClient() uint64 {
	f.lastClient++
	return f.lastClient
}

// run returns the reply to a command, or to a transaction of commands separated by " | ".
func (f *memoryFixture) run(client uint64, request string) string {
	frame := link.Frame{Kind: link.KindCommand, Slot: uint16(slot.ForDatabase(f.database)), Client: client}
	if f.database == 0 {
		frame.Slot = uint16(slot.ForKey([]byte(strings.Fields(request)[1])))
	}
	if strings.Contains(request, " | ") {
		frame.Kind = link.KindExec
	}
	for words := range strings.SplitSeq(request, " | ") {
		frame.Body = resp.AppendCommand(frame.Body, strings.Fields(words)...)
	}
	for f.Run(&f.origin, &frame); f.Busy(); {
		f.Resume()
	}
	return string(f.reply[link.HeaderSize:])
}

// try reports whether a request was admitted.
func (f *memoryFixture) try(client uint64, request string) bool {
	f.t.Helper()
	reply := f.run(client, request)
	refusal := errOOM
	if f.diskFull {
		refusal = errDiskFull
	}
	if reply[0] == '-' && !strings.Contains(reply, string(refusal)) {
		f.t.Fatalf("%.80s: %s", request, reply)
	}
	return reply[0] != '-'
}

func (f *memoryFixture) expect(expected bool, client uint64, requests ...string) {
	f.t.Helper()
	for _, request := range requests {
		if admitted := f.try(client, request); admitted != expected {
			f.t.Fatalf("%.80s: admitted is %v at %d%% of the limit", request, admitted, 100*f.Size()/testLimit)
		}
	}
}

// fillTo adds strings of 4 KiB until the data is larger than size.
func (f *memoryFixture) fillTo(size int64) {
	f.memory.setShardLimit(0)
	for f.Size() <= size {
		f.expect(true, 0, fmt.Sprint("SET filler", f.newClient(), " ", strings.Repeat("x", 4096)))
	}
	f.memory.setShardLimit(testLimit)
}

// producerRequests are formats of an id and a payload.
var producerRequests = []string{
	"LPUSH other:list %[2]s",
	"SET other:%d %s",
	"XADD other:stream * job %[2]s",
	"ZADD other:schedule 0 %d%s",
	"HSET other:job:%d data %s",
	"HSET other:jobs %d %s",
	"SADD other:set %d%s",
	"SADD other:queues list | LPUSH other:list %[2]s",
	"HSET other:job:%[1]d data %[2]s | ZADD other:delayed 0 %[1]d",
	"EVAL redis.call('incr','id')redis.call('lpush','other:list',ARGV[1]) 0 %[2]s",
	"EVAL redis.call('del','flag')redis.call('zadd','other:delayed',0,ARGV[1]) 0 %d%s",
}

func TestProducersAreRefusedAtLimit(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit)
	for _, request := range []string{"LPUSH q job", "RPUSH q job", "XADD s * job 1", "SET k v", "SET k v EX 9", "SET k v NX", "MSET a 1 b 2",
		"SET a 1 | SET b 2", "SADD queues q | LPUSH q job", "LPUSH q job | LTRIM q 0 9"} {
		client := f.newClient()
		f.expect(false, client, request, "HSET h field value", "ZADD z 0 job", "INCR n")
		f.expect(true, client, "GET k", "DEL k", "GET k | DEL k", "SET lock token NX PX 100", "LPOP q")
		f.expect(false, client, request) // it has removed nothing
	}
}

func TestRemovalEarnsOnePush(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit * 85 / 100)
	f.expect(true, 1, "ZADD schedule 0 a 0 b", "ZREM schedule a")
	f.fillTo(testLimit + 8192) // between the scheduler's two requests
	f.expect(false, 2, "LPUSH q a")
	f.expect(true, 1, "SADD queues q", "LPUSH q a")
	f.expect(false, 1, "LPUSH q a")
	f.expect(true, 1, "ZREM schedule b", "SADD queues q | LPUSH q b")
	f.expect(true, 2, "ZREM unacked tag | RPUSH q job")
}

func TestConsumersKeepTheirJobsOnFullDisk(t *testing.T) {
	f := newMemoryFixture(t)
	f.memory.setShardLimit(0)
	f.expect(true, 1, "ZADD schedule 0 a 0 b", "ZREM schedule a")
	f.diskFull = true // between the scheduler's two requests
	f.expect(false, 2, "LPUSH q a", "SET k v", "HSET h field value")
	f.expect(true, 1, "LPUSH q a")
	f.expect(false, 1, "LPUSH q a")
	f.expect(true, 1, "ZREM schedule b", "SADD queues q | LPUSH q b")
	f.expect(true, 3, "RPOP q")
	f.expect(true, 4, "ZADD unacked_index 0 tag | HSET unacked tag a")

	before := f.Size()
	for id := 0; f.try(f.newClient(), fmt.Sprintf("ZADD delayed 0 %d%s", id, strings.Repeat("x", 4096))); id++ {
		if added := f.Size() - before; added > diskHeadroom/2 {
			t.Fatalf("a producer has added %d bytes", added)
		}
	}
	f.diskFull = false
	f.expect(true, 2, "LPUSH q c", "SET k v")
}

func TestConsumersOutlastProducers(t *testing.T) {
	for seed := range uint64(12) {
		f, random := newMemoryFixture(t), rand.New(rand.NewPCG(seed, 0))
		payload, persistentClient := strings.Repeat("p", []int{100, 1000, 20000}[seed%3]), f.newClient()
		produce := func() (admitted bool) {
			for _, index := range random.Perm(len(producerRequests)) {
				client := f.newClient()
				request := fmt.Sprintf(producerRequests[index], client, payload)
				admitted = f.try([]uint64{client, persistentClient}[seed/3%2], request) || admitted
			}
			if f.Size() > testLimit*5/4 {
				t.Fatalf("seed %d: %d bytes are in use", seed, f.Size())
			}
			return admitted
		}
		consume := func(client uint64, requests ...string) {
			t.Helper()
			for _, request := range requests {
				produce()
				f.expect(true, client, request)
			}
		}
		const jobCount = 100
		job := strings.Repeat("j", 2000)
		for n := range jobCount {
			f.expect(true, 1, fmt.Sprint("ZADD schedule 0 ", job, n))
		}
		f.fillTo(testLimit * 8 / 10)
		for seed >= 6 && produce() { // otherwise they compete with the consumers from the start
		}
		f.fillTo(testLimit)

		const scheduler, fetcher, bookkeeper = 2, 3, 4
		consume(f.newClient(), "DEL worker | HSET worker birth 1 | SADD workers worker | EXPIRE worker 99", "HSET worker state idle", "SET lock 1 NX EX 99")
		for n := range jobCount {
			id := strconv.Itoa(n)
			consume(scheduler, "ZREM schedule "+job+id, "SADD queues jobs", "LPUSH jobs "+job+id)
			consume(fetcher, "RPOP jobs")
			consume(bookkeeper, "ZADD unacked_index 0 tag | HSET unacked tag "+job, "ZREM unacked_index tag | HDEL unacked tag")
			consume(f.newClient(), "HSET worker state busy", "SETEX result"+id+" 99 done | EXPIRE worker 99 | HINCRBY worker count 1")
		}
	}
}

func TestHeadroomIsBounded(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit)
	payload := strings.Repeat("p", 1000)
	for n := range 5 * maxAccounts { // each script is a shape of its own, and looks like a consumer's
		f.try(f.newClient(), fmt.Sprintf("EVAL redis.call('lpop','none')redis.call('set','k%d',ARGV[1]) 0 %s", n, payload))
	}
	if size := f.Size(); size < testLimit*11/10 || size > testLimit*5/4+8192 || len(f.memory.database.accounts) > maxAccounts {
		t.Errorf("%d bytes are in use, with %d accounts", size, len(f.memory.database.accounts))
	}
	for range 3 * maxClientsPerGeneration {
		f.expect(false, f.newClient(), "LPUSH q job")
	}
	if count := len(f.memory.clients.states) + len(f.memory.clients.olderStates); count > 2*maxClientsPerGeneration {
		t.Errorf("%d clients are tracked", count)
	}
}

func TestHeadroomStartsAfterWriteThatCrossedLimit(t *testing.T) {
	f := newMemoryFixture(t)
	f.expect(false, 1, "SET large "+strings.Repeat("x", 2*testLimit))
	f.expect(true, 1, fmt.Sprint("EVAL redis.call('set','large',string.rep('x',", 2*testLimit, ")) 0"))
	f.expect(false, 1, "LPUSH q job")
	f.expect(true, 2, "SADD workers new")
	f.expect(true, 1, "DEL large", "LPUSH q job", "HSET h field value")
}

func TestRestartGrantsNoMoreHeadroom(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit * 124 / 100)
	f = f.restart()
	f.expect(false, 1, "HSET h field "+strings.Repeat("x", testLimit/100))
	f.expect(true, 2, "SADD workers new")
}

func TestScriptWithAllowOOMAlwaysDrains(t *testing.T) {
	f := newMemoryFixture(t)
	f.fillTo(testLimit)
	f.expect(true, 1, "EVAL redis.call('set','large',string.rep('x',"+strconv.Itoa(testLimit)+")) 0")
	f.expect(false, 1, "EVAL redis.call('lpop','q') 0")
	body := resp.AppendCommand(nil, "EVAL", "#!lua flags=allow-oom\nreturn redis.call('del', 'large')", "0")
	for f.Run(&f.origin, &link.Frame{Slot: uint16(slot.ForDatabase(1)), Kind: link.KindCommand, Body: body}); f.Busy(); {
		f.Resume()
	}
	if reply := string(f.reply[link.HeaderSize:]); reply != ":1\r\n" {
		t.Errorf("got %q", reply)
	}
}
