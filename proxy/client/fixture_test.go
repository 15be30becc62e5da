package client

import (
	"bytes"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

const shardTimeout = 10 * time.Second

// A fixture is a worker with two shards. Keys "b" and "c" and the numbered databases
// are on the first, and key "a" on the second.
type fixture struct {
	*testing.T
	loop        *fakeLoop
	worker      *Worker
	slotMap     *slot.Map
	shards      [2]*fakeShard
	log         bytes.Buffer
	clientCount uint64
}

func newFixture(t *testing.T) *fixture { return newFixtureWith(t, Config{}) }

func newFixtureWith(t *testing.T, config Config) *fixture {
	f := &fixture{T: t, loop: &fakeLoop{now: time.Hour, dials: map[string]transport.Handler{}}, slotMap: &slot.Map{Cluster: "test"}}
	config.ShardTimeout, config.Log = shardTimeout, slog.New(slog.NewTextHandler(&f.log, nil))
	config.NewNonce = func() string { return "nonce" }
	f.worker = NewWorker(config, f.loop)
	f.loop.flush = f.worker.Flush
	f.changeMap(func(m *slot.Map) {
		for i := range f.shards {
			shard := slot.Shard{ID: strconv.Itoa(i + 1), Addr: "shard:" + strconv.Itoa(i+1), Durability: "always"}
			shard.Slots.AddRange(slot.ID(i*8192), slot.ID(i*8192+8191))
			m.Shards, f.shards[i] = append(m.Shards, shard), &fakeShard{fixture: f, addr: shard.Addr, password: config.Policy.Password.Values()[0]}
		}
		m.Shards[0].Slots.AddRange(slot.HashCount, slot.Count-1)
	})
	for _, shard := range f.shards {
		shard.reconnect(link.HistoryUnknown)
	}
	return f
}

func (f *fixture) changeMap(change func(*slot.Map)) {
	f.slotMap = f.slotMap.Clone()
	f.slotMap.Epoch++
	change(f.slotMap)
	f.worker.SetMap(f.slotMap)
	f.loop.runRounds()
}

// moveKeyB gives the slot of key "b" to the second shard.
func (f *fixture) moveKeyB() {
	f.changeMap(func(m *slot.Map) {
		m.Shards[0].Slots.Remove(slot.ForKey([]byte("b")))
		m.Shards[1].Slots.Add(slot.ForKey([]byte("b")))
	})
}

// advanceTime runs the timers. Meanwhile the shards answer pings.
func (f *fixture) advanceTime(duration time.Duration) {
	for deadline := f.loop.now + duration; f.loop.runNextTimer(deadline); {
		for _, shard := range f.shards {
			shard.readFrames()
		}
	}
}

func (f *fixture) expectNoRequestsLeft() {
	f.Helper()
	f.advanceTime(2 * sweepPeriod)
	if pool := f.worker.pool; pool.RequestCount() != 0 || pool.RequestBytes() != 0 || f.worker.inputBytes != 0 {
		f.Fatalf("%d requests of %d bytes and %d bytes of input are left", pool.RequestCount(), pool.RequestBytes(), f.worker.inputBytes)
	}
}

// A fakeShard is the far end of a link. It answers pings, and otherwise does only what its test says.
type fakeShard struct {
	*fixture
	addr, password string
	conn           *fakeConn
	paused         bool // it reads nothing
	busy           bool // it runs a script

	handshakeArgs []string // session and sequence number, from the last handshake
	frames        []link.Frame
	endedLeases   []int64
	lastAck       int64
}

func (s *fakeShard) disconnect() { s.conn.receiveReset() }

func (s *fakeShard) acceptConnection() {
	s.Helper()
	if s.conn != nil {
		s.disconnect()
	}
	for attempt := 0; s.loop.dials[s.addr] == nil; attempt++ {
		if s.advanceTime(time.Millisecond); attempt > 100 {
			s.Fatalf("%s is not dialed", s.addr)
		}
	}
	handler := s.loop.dials[s.addr]
	delete(s.loop.dials, s.addr)
	s.conn, s.frames, s.endedLeases = openFakeConn(s.loop, handler), nil, nil
	s.conn.receive([]byte("+challenge\r\n"))
	words := strings.Fields(describeBody(s.conn.output))
	s.handshakeArgs, s.conn.output = words[len(words)-2:], nil
	proof := link.Challenge{Addr: s.addr, DialerNonce: "nonce", ShardNonce: "challenge"}.ShardProof(s.password)
	s.conn.receive([]byte("+" + proof + "\r\n+OK\r\n"))
}

// reconnect takes a new connection, repeats frames and resumes.
func (s *fakeShard) reconnect(history link.History, repeats ...link.Frame) {
	s.Helper()
	s.acceptConnection()
	s.send(append(repeats, link.Frame{Kind: link.KindResumed, Session: 77, History: history})...)
}

func (s *fakeShard) restart(repeats ...link.Frame) {
	s.Helper()
	s.reconnect(link.HistoryComplete, repeats...)
}

func (s *fakeShard) send(frames ...link.Frame) {
	var data []byte
	for _, f := range frames {
		data = f.Append(data)
	}
	s.conn.receive(data)
	s.readFrames()
}

// readFrames handles the frames that keep a link alive, and stores the others.
func (s *fakeShard) readFrames() {
	for !s.paused && s.conn != nil && !s.conn.closed {
		var f link.Frame
		size, _ := f.Parse(s.conn.output)
		if size == 0 {
			return
		}
		switch s.conn.output = s.conn.output[size:]; f.Kind {
		case link.KindPing:
			pong := link.Frame{Kind: link.KindPong, SentAt: f.SentAt}
			if s.busy {
				pong.Flags = link.FlagBusy
			}
			s.conn.receive(pong.Append(nil))
		case link.KindAck:
			s.lastAck = f.Sequence
			for lease, rest, ok := link.CutLease(f.Body); ok; lease, rest, ok = link.CutLease(rest) {
				s.endedLeases = append(s.endedLeases, lease)
			}
		case link.KindSubscribed, link.KindClientClosed:
		default:
			s.frames = append(s.frames, f)
		}
	}
}

// expectFrame returns the next frame, answering PINGs on the way. Its body must be
// expected: a command as words, or other bytes as they are.
func (s *fakeShard) expectFrame(kind link.Kind, expected string) link.Frame {
	s.Helper()
	for s.readFrames(); len(s.frames) > 0; {
		f := s.frames[0]
		s.frames = s.frames[1:]
		if body := describeBody(f.Body); f.Kind == kind && body == expected {
			return f
		} else if f.Kind != link.KindShard || body != "PING" {
			s.Fatalf("%s got kind %d %q, expected kind %d %q", s.addr, f.Kind, body, kind, expected)
		}
		s.answer(f, "+PONG")
	}
	s.Fatalf("%s got nothing, expected kind %d %q", s.addr, kind, expected)
	return link.Frame{}
}

func (s *fakeShard) expectCommand(expected string) link.Frame {
	s.Helper()
	return s.expectFrame(link.KindCommand, expected)
}

func (s *fakeShard) expectWait(expected string) link.Frame {
	s.Helper()
	return s.expectFrame(link.KindWait, expected)
}

func (s *fakeShard) expectRequeue(lease int64, element string) link.Frame {
	s.Helper()
	f := s.expectFrame(link.KindRequeue, "b "+element)
	if f.Lease != lease || f.Source != link.SourceLeft || f.Expires != 1234 || slot.ID(f.Slot) != slot.ForKey([]byte("b")) {
		s.Fatalf("requeued as %+v, expected lease %d", f, lease)
	}
	return f
}

// expectNothing answers PINGs, and fails on any other frame.
func (s *fakeShard) expectNothing() {
	s.Helper()
	for s.readFrames(); len(s.frames) > 0; {
		s.answer(s.expectFrame(link.KindShard, "PING"), "+PONG")
	}
}

func (s *fakeShard) expectEndedLeases(expected ...int64) {
	s.Helper()
	if s.readFrames(); !slices.Equal(s.endedLeases, expected) {
		s.Fatalf("leases %v were ended, expected %v", s.endedLeases, expected)
	}
	s.endedLeases = nil
}

// answer sends a reply whose lines are separated by spaces.
func (s *fakeShard) answer(request link.Frame, reply string) { s.send(makeReply(request, reply)) }

func describeBody(body []byte) string {
	var req resp.Request
	var words [][]byte
	for rest, ok := body, len(body) > 0 && body[0] == '*'; ok && len(rest) > 0; {
		rest, ok = req.Parse(rest)
		words = append(words, req.Args...)
	}
	if words == nil {
		return string(body)
	}
	return string(bytes.Join(words, []byte(" ")))
}

func makeReply(request link.Frame, reply string) link.Frame {
	return link.Frame{Kind: link.KindReply, ID: request.ID, Body: []byte(strings.ReplaceAll(reply, " ", "\r\n") + "\r\n")}
}

func withFlags(f link.Frame, flags link.Flags) link.Frame {
	f.Flags |= flags
	return f
}

func makeRetry(request link.Frame, reason link.RetryReason) link.Frame {
	return link.Frame{Kind: link.KindRetry, ID: request.ID, Reason: reason}
}

func makeMoved(request link.Frame, shardID string, epoch int64) link.Frame {
	return link.Frame{Kind: link.KindMoved, ID: request.ID, Slot: request.Slot, Epoch: epoch, Body: []byte(shardID)}
}

func makePop(wait link.Frame, lease int64, element string) link.Frame {
	return link.Frame{
		Kind: link.KindPop, ID: wait.ID, Slot: wait.Slot, Lease: lease, Expires: 1234, Source: link.SourceLeft,
		Body: resp.AppendCommand(nil, "b", element),
	}
}

func makeExpiry(wait link.Frame, lease int64) link.Frame {
	return link.Frame{Kind: link.KindRetry, ID: wait.ID, Reason: link.RetryLeaseExpired, Lease: lease}
}

func makeMessage(channel, payload string) link.Frame {
	return link.Frame{Kind: link.KindMessage, ChannelLength: int64(len(channel)), Body: []byte(channel + payload)}
}

const jobReply = "*2 $1 b $3 job"

type fakeClient struct {
	*testing.T
	*fakeConn
	id string
}

func (f *fixture) connect(commands ...string) *fakeClient {
	f.clientCount++
	c := &fakeClient{f.T, openFakeConn(f.loop, f.worker.NewClient(f.clientCount)), strconv.FormatUint(f.clientCount, 10)}
	c.send(commands...)
	return c
}

// send writes inline commands in one piece.
func (c *fakeClient) send(commands ...string) {
	if len(commands) > 0 {
		c.receive([]byte(strings.Join(commands, "\r\n") + "\r\n"))
	}
}

func (c *fakeClient) takeOutput() string {
	output := strings.TrimSuffix(strings.ReplaceAll(string(c.output), "\r\n", " "), " ")
	c.output = nil
	return output
}

// expectOutput checks all output since the last call, with spaces for line breaks, and that the connection is open.
func (c *fakeClient) expectOutput(expected string) {
	c.Helper()
	if got := c.takeOutput(); got != expected || c.closed {
		c.Fatalf("client %s got %.200q (closed: %v), expected %.200q", c.id, got, c.closed, expected)
	}
}

func (c *fakeClient) expectClosedAfter(expected string) {
	c.Helper()
	if got := c.takeOutput(); got != expected || !c.closed {
		c.Fatalf("client %s got %q (closed: %v), expected %q and a close", c.id, got, c.closed, expected)
	}
}
