package node

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

const database = slot.HashCount // the slot of database 1

// A fixture is a node with a clock, a disk, a map store and a proxy that the test drives by hand.
type fixture struct {
	*Node
	t       testing.TB
	config  Config
	loop    *fakeLoop
	disk    *fakeJournal
	current *slot.Map
	proxy   *fakeProxy
	failure error
	reloads int
}

func makeMap(epoch uint64, owner string, moves ...slot.Move) *slot.Map {
	m := &slot.Map{Cluster: "test", Epoch: epoch, Moves: moves, Shards: []slot.Shard{{ID: "1", Addr: "[::1]:1"}, {ID: "2", Addr: "[::1]:2"}}}
	m.Shard(owner).Slots.Add(database)
	return m
}

func startFixture(t testing.TB, options ...func(*Config)) *fixture {
	f := &fixture{t: t, disk: new(fakeJournal), current: makeMap(1, "1")}
	f.config = Config{Entry: f.current.Shards[0], Cluster: "test", Journal: f.disk, Log: slog.New(slog.DiscardHandler), NewNonce: func() string { return "nonce" }}
	for _, option := range options {
		option(&f.config)
	}
	f.start()
	f.proxy = &fakeProxy{fixture: f}
	f.proxy.connect()
	f.proxy.read()
	return f
}

func withoutJournal(config *Config) { config.Journal = nil }

func (f *fixture) start() {
	f.loop = &fakeLoop{now: 1}
	f.config.Loop, f.config.Store, f.config.Host = f.loop, f, f
	f.config.Seed += 2
	n := New(f.config)
	f.Node = n
	f.t.Cleanup(n.Close)
	for _, records := range slices.Concat(f.disk.snapshot, f.disk.batches) {
		f.must(f.Replay(records))
	}
	f.Start()
	f.settle()
}

// crash restarts the node with what was synced.
func (f *fixture) crash() {
	f.Close()
	f.disk.positions = f.disk.positions[:len(f.disk.positions)-f.disk.unsyncedCount]
	f.disk.batches, f.disk.unsyncedCount = f.disk.batches[:len(f.disk.batches)-f.disk.unsyncedCount], 0
	f.start()
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// step runs one poll round.
func (f *fixture) step() {
	tasks := f.loop.tasks
	f.loop.tasks, f.loop.flushArmed = nil, false
	for _, task := range tasks {
		task()
	}
	f.Flush()
}

func (f *fixture) sync() {
	f.disk.unsyncedCount = 0
	index := uint64(len(f.disk.positions))
	f.OnJournalProgress(index, index)
}

// settle runs rounds and syncs until nothing is left to do.
func (f *fixture) settle() {
	for f.step(); ; f.step() {
		if f.sync(); len(f.loop.tasks) == 0 {
			if f.step(); len(f.loop.tasks) == 0 && f.disk.unsyncedCount == 0 {
				return
			}
		}
	}
}

// advance lets time pass, with one round after each timer.
func (f *fixture) advance(duration time.Duration) {
	end := f.loop.now + duration
	for timer := f.loop.findNextTimer(end); timer != nil; timer = f.loop.findNextTimer(end) {
		f.loop.now, timer.armed = max(f.loop.now, timer.deadline), false
		timer.run()
		f.step()
	}
	f.loop.now = end
}

func (f *fixture) setMap(m *slot.Map) {
	f.current = m
	f.SetMap(m)
}

func (f *fixture) Read(done func(*slot.Map, error)) { f.loop.Post(func() { done(f.current, nil) }) }

func (f *fixture) Update(change func(*slot.Map) error, done func(*slot.Map, error)) {
	f.loop.Post(func() {
		next := f.current.Clone()
		next.Epoch++
		err := change(next)
		if err == nil {
			f.current = next
		}
		done(next, err)
	})
}

func (*fixture) OnMapMissing()             {}
func (*fixture) OnFirstJoin(string) error  { return nil }
func (*fixture) OnJoined()                 {}
func (*fixture) OnReady(uint64)            {}
func (*fixture) AddStats(*link.ShardStats) {}
func (f *fixture) Reload(*slot.Map)        { f.reloads++ }
func (f *fixture) Fail(err error)          { f.failure = err }

type fakeJournal struct {
	Journal           // only a node with replicas calls the other methods
	snapshot, batches [][]byte
	unsyncedCount     int
	positions         []record.Position // of all batches
	full, snapshotDue bool
}

func (*fakeJournal) GetSoleNode() (string, uint64)    { return "", 0 }
func (*fakeJournal) SetSoleNode(string, uint64) error { return nil }
func (*fakeJournal) ClearSoleNode() error             { return nil }

func (*fakeJournal) IsRestored() bool         { return false }
func (*fakeJournal) Sync()                    {}
func (*fakeJournal) Backlog() int             { return 0 }
func (j *fakeJournal) Full() bool             { return j.full }
func (j *fakeJournal) SnapshotDue(int64) bool { return j.snapshotDue }

func (j *fakeJournal) History() (history record.History) {
	for _, at := range j.positions {
		if err := history.Advance(at); err != nil {
			panic(err)
		}
	}
	return history
}

func (j *fakeJournal) Commit(at record.Position, batch []byte) bool {
	j.positions, j.batches = append(j.positions, at), append(j.batches, slices.Clone(batch))
	j.unsyncedCount++
	return false
}

func (j *fakeJournal) BeginSnapshot() SnapshotWriter {
	j.snapshotDue = false
	return &fakeSnapshot{journal: j, batchCount: len(j.batches)}
}

type fakeSnapshot struct {
	journal    *fakeJournal
	chunks     [][]byte
	batchCount int
}

func (s *fakeSnapshot) Write(chunk []byte, done func(error)) {
	s.chunks = append(s.chunks, slices.Clone(chunk))
	done(nil)
}

func (s *fakeSnapshot) Commit(done func(error)) {
	s.journal.snapshot, s.journal.batches = s.chunks, s.journal.batches[s.batchCount:]
	done(nil)
}

type fakeLoop struct {
	now        time.Duration
	tasks      []func()
	timers     []*fakeTimer
	flushArmed bool
	clockStep  time.Duration // passes with each reading of the clock
}

func (l *fakeLoop) Now() time.Duration                  { l.now += l.clockStep; return l.now }
func (l *fakeLoop) BootTime() time.Duration             { return l.now }
func (l *fakeLoop) WallTime() time.Time                 { return time.Unix(1_800_000_000, int64(l.now)) }
func (l *fakeLoop) Post(task func())                    { l.tasks = append(l.tasks, task) }
func (l *fakeLoop) ArmFlush()                           { l.flushArmed = true }
func (*fakeLoop) Dial(string, transport.Handler) func() { return func() {} }

func (l *fakeLoop) NewTimer(run func()) transport.Timer {
	l.timers = append(l.timers, &fakeTimer{loop: l, run: run})
	return l.timers[len(l.timers)-1]
}

func (l *fakeLoop) findNextTimer(end time.Duration) (next *fakeTimer) {
	for _, timer := range l.timers {
		if timer.armed && timer.deadline <= end && (next == nil || timer.deadline < next.deadline) {
			next = timer
		}
	}
	return next
}

type fakeTimer struct {
	loop     *fakeLoop
	run      func()
	deadline time.Duration
	armed    bool
}

func (t *fakeTimer) Reset(delay time.Duration) { t.deadline, t.armed = t.loop.now+delay, true }
func (t *fakeTimer) Stop()                     { t.armed = false }
func (t *fakeTimer) Armed() bool               { return t.armed }

// A fakeConn is the node's end of a connection.
type fakeConn struct {
	transport.Conn
	handler            transport.Handler
	input, output      []byte
	sent, acknowledged int64
	unsent             int
	closed, peerClosed bool
}

func (f *fixture) dial() *fakeConn {
	c := &fakeConn{handler: f.Accept()}
	c.handler.OnOpen(c)
	return c
}

func (c *fakeConn) receive(data []byte) {
	c.input = append(c.input, data...)
	c.Redeliver()
}

func (c *fakeConn) Redeliver() { c.input = append(c.input[:0], c.input[c.handler.OnData(c.input):]...) }

func (c *fakeConn) Write(data []byte) {
	if !c.closed {
		c.output, c.sent = append(c.output, data...), c.sent+int64(len(data))
	}
}

func (c *fakeConn) Unsent() int                 { return c.unsent }
func (c *fakeConn) End() int64                  { return c.sent }
func (c *fakeConn) Acknowledged() (int64, bool) { return c.acknowledged, c.closed }
func (*fakeConn) SetUserTimeout(time.Duration)  {}
func (c *fakeConn) Buffered() int               { return len(c.input) }
func (c *fakeConn) PeerClosed() bool            { return c.peerClosed }
func (c *fakeConn) Finish()                     { c.closed = true }
func (c *fakeConn) Close()                      { c.closed = true }
func (c *fakeConn) Abort()                      { c.closed = true }

// A fakeProxy is the far end of a link. It does only what its test says.
type fakeProxy struct {
	fixture      *fixture
	conn         *fakeConn
	session      int64
	lastReceived int64
	lastID       uint64
	lastPop      link.Frame
	resumed      link.Frame
}

func (p *fakeProxy) connect() {
	p.conn = p.fixture.dial()
	p.conn.receive(resp.AppendCommand(nil, "SLUICE", "LINK", "test", p.fixture.config.Entry.ID, strconv.FormatInt(p.session, 10), strconv.FormatInt(p.lastReceived, 10)))
	if string(p.conn.output) != "+OK\r\n" {
		p.fixture.t.Fatalf("the handshake got %q", p.conn.output)
	}
	p.conn.output = nil
}

func (p *fakeProxy) disconnect() { p.conn.handler.OnEOF() }

// submit sends a frame on the database's slot, with a new id and with commands as its body.
func (p *fakeProxy) submit(f link.Frame, commands ...string) {
	p.lastID++
	f.ID, f.Slot = p.lastID, database
	for _, words := range commands {
		f.Body = resp.AppendCommand(f.Body, strings.Fields(words)...)
	}
	p.conn.receive(f.Append(nil))
}

func (p *fakeProxy) send(client uint64, words string) {
	kind := link.KindCommand
	if strings.HasPrefix(words, "B") || strings.Contains(words, " BLOCK ") {
		kind = link.KindWait
	}
	p.submit(link.Frame{Kind: kind, Client: client}, words)
}

func (p *fakeProxy) acknowledge(leases ...int64) {
	ack := link.Frame{Kind: link.KindAck, Sequence: p.lastReceived}
	for _, lease := range leases {
		ack.Body = link.AppendLease(ack.Body, lease)
	}
	p.submit(ack)
}

func (p *fakeProxy) requeue(pop link.Frame) {
	pop.Kind, pop.Client = link.KindRequeue, 0
	p.submit(pop)
}

func (p *fakeProxy) subscribe(channel string) {
	p.submit(link.Frame{Kind: link.KindSubscribe, SubscriberCount: 1, Body: []byte(channel)})
	p.submit(link.Frame{Kind: link.KindSubscribed})
}

// read lets the node finish its work, and describes the frames that have arrived.
func (p *fakeProxy) read() string {
	p.fixture.settle()
	return p.readArrived()
}

func (p *fakeProxy) readArrived() string {
	var descriptions []string
	for next := p.lastReceived + 1; len(p.conn.output) > 0; {
		var f link.Frame
		size, err := f.Parse(p.conn.output)
		p.fixture.must(err)
		if p.conn.output = p.conn.output[size:]; f.Kind.Numbered() {
			p.lastReceived = max(p.lastReceived, next)
			next++
		}
		text := strings.Join(strings.Fields(string(f.Body)), " ")
		switch f.Kind {
		case link.KindSequence:
			next = f.Sequence
			continue
		case link.KindResumed:
			p.resumed, p.session, p.lastReceived, next = f, f.Session, f.Sequence, f.Sequence+1
			text = "resumed " + []string{"complete", "leases", "unknown", "erased"}[f.History]
		case link.KindRetry:
			text = "retry " + []string{"busy", "backlog", "order", "expired"}[f.Reason]
		case link.KindPop:
			p.lastPop, text = f, "pop "+text
		case link.KindPong:
			text = fmt.Sprint("pong busy=", f.Flags&link.FlagBusy != 0)
		default:
			text = strings.TrimSpace(map[link.Kind]string{link.KindMoved: "moved ", link.KindParked: "parked ", link.KindMessagesLost: "messages lost"}[f.Kind] + text)
		}
		descriptions = append(descriptions, fmt.Sprintf("%d:%s", f.Client, text))
	}
	return strings.Join(descriptions, " | ")
}

func (p *fakeProxy) expect(expected string) {
	p.fixture.t.Helper()
	if got := p.read(); got != expected {
		p.fixture.t.Fatalf("got      %.300s\nexpected %s", got, expected)
	}
}

// expectReply sends a command, and checks how the frames that follow start.
func (p *fakeProxy) expectReply(words, prefix string) {
	p.fixture.t.Helper()
	p.send(1, words)
	if got := p.read(); !strings.HasPrefix(got, "1:"+prefix) {
		p.fixture.t.Fatalf("%.100s\ngot      %.300s\nexpected 1:%s", words, got, prefix)
	}
}
