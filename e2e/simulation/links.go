package simulation

import (
	"bytes"
	"fmt"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// handshakeLength is the number of RESP messages that precede the frames, in each direction.
const handshakeLength = 3

var kindNames = map[link.Kind]string{
	link.KindCommand: "Command", link.KindWait: "Wait", link.KindExec: "Exec", link.KindWatch: "Watch",
	link.KindAllSlots: "AllSlots", link.KindShard: "Shard", link.KindCheck: "Check", link.KindRequeue: "Requeue",
	link.KindBroadcast: "Broadcast", link.KindKillScript: "KillScript", link.KindAnswer: "Answer",
	link.KindSubscribe: "Subscribe", link.KindSubscribed: "Subscribed", link.KindCancel: "Cancel",
	link.KindUnwatch: "Unwatch", link.KindAck: "Ack", link.KindPing: "Ping", link.KindGoodbye: "Goodbye",
	link.KindClientClosed: "ClientClosed",
	link.KindReply:        "Reply", link.KindPop: "Pop", link.KindRetry: "Retry", link.KindMoved: "Moved",
	link.KindParked: "Parked", link.KindMessage: "Message", link.KindMessagesLost: "MessagesLost",
	link.KindSequence: "Sequence", link.KindResumed: "Resumed", link.KindPong: "Pong", link.KindQuery: "Query",
	link.KindDenials: "Denials", link.KindKillResult: "KillResult", link.KindScriptsDropped: "ScriptsDropped",
	link.KindInvalidate: "Invalidate", link.KindFlushed: "Flushed", link.KindMonitored: "Monitored", link.KindMonitorLines: "MonitorLines",
}

// A frameDecoder finds the frames in one direction of a connection to a node.
type frameDecoder struct {
	onFrame      func(*link.Frame)
	pending      []byte
	messageCount int
	isLink       *bool
}

func (d *frameDecoder) feed(data []byte) {
	if d.messageCount == handshakeLength && !*d.isLink {
		return
	}
	d.pending = append(d.pending, data...)
	rest := d.pending
	for d.messageCount < handshakeLength {
		message, after, whole := resp.CutReply(rest)
		if !whole {
			break
		}
		*d.isLink = *d.isLink || bytes.Contains(message, []byte("\n"+link.PurposeLink+"\r"))
		rest = after
		d.messageCount++
	}
	for d.messageCount == handshakeLength && *d.isLink {
		var f link.Frame
		size, err := f.Parse(rest)
		if err != nil {
			panic(err)
		} else if size == 0 {
			break
		}
		d.onFrame(&f)
		rest = rest[size:]
	}
	d.pending = append(d.pending[:0], rest...)
}

// A linkHistory is what one proxy process and one shard have said to each other.
// The checks use it only to tell whether one of the design's exceptions applies.
type linkHistory struct {
	proxy *virtual.Process
	shard *shard

	heardAt    []time.Duration // when the shard read a frame
	pingTimes  map[int64]time.Duration
	pongs      []pong
	resumes    []resume
	pops       []*elementFrame
	requeues   []*elementFrame
	requeueIDs map[uint64]*elementFrame
}

// A pong shows that the shard had committed all that the proxy sent before pingAt.
type pong struct{ pingAt, sentAt time.Duration }

// A resume is a KindResumed that the proxy has read.
type resume struct {
	at      time.Duration
	history link.History
}

// An elementFrame is a KindPop or a KindRequeue.
type elementFrame struct {
	body       []byte
	sentAt     time.Duration
	answeredAt time.Duration // sentAt for a pop
}

func (s *scenario) findLink(proxy *virtual.Process, sh *shard) *linkHistory {
	for _, h := range s.links {
		if h.proxy == proxy && h.shard == sh {
			return h
		}
	}
	h := &linkHistory{proxy: proxy, shard: sh, pingTimes: map[int64]time.Duration{}, requeueIDs: map[uint64]*elementFrame{}}
	s.links = append(s.links, h)
	return h
}

// observeConnection decodes a connection to a node, for the history, the trace and the triggers of faults.
func (s *scenario) observeConnection(dialer, acceptor *virtual.Conn) {
	n, p := s.cluster.nodeProcesses[acceptor.Process], s.cluster.findProxy(dialer.Process.Machine)
	if n == nil {
		return
	}
	s.nodeDialers = append(s.nodeDialers, dialer)
	if p == nil {
		dialer.OnWrite = func(data []byte) { s.traceImport(dialer, data) }
		acceptor.OnWrite = func(data []byte) { s.traceImport(acceptor, data) }
		return
	}
	h, isLink := s.findLink(dialer.Process, n.shard), new(bool)
	observe := func(conn *virtual.Conn, isRead bool, record func(*link.Frame, time.Duration)) func([]byte) {
		return (&frameDecoder{isLink: isLink, onFrame: func(f *link.Frame) {
			if isRead && conn.Process.Dead() { // what it wrote in its last call has left
				return
			}
			record(f, s.world.Now())
			if s.world.Tracing() {
				s.traceFrame(conn, isRead, f)
			}
			s.fireTrigger(trigger{f.Kind, isRead}, target{n, p})
		}}).feed
	}
	dialer.OnWrite, dialer.OnRead = observe(dialer, false, h.recordProxyWrite), observe(dialer, true, h.recordProxyRead)
	acceptor.OnWrite, acceptor.OnRead = observe(acceptor, false, func(f *link.Frame, now time.Duration) {
		if h.recordShardWrite(f, now); f.Kind == link.KindPong {
			s.checkPong(n.shard, acceptor.Process, h.pingTimes[f.SentAt])
		}
	}), observe(acceptor, true, func(_ *link.Frame, now time.Duration) {
		if s.cluster.findPrimary(n.shard).current.Process == acceptor.Process { // what a deposed or replaced primary reads keeps no lease
			h.heardAt = append(h.heardAt, now)
		}
	})
}

func (h *linkHistory) recordProxyWrite(f *link.Frame, now time.Duration) {
	switch {
	case f.Kind == link.KindPing:
		h.pingTimes[f.SentAt] = now
	case f.Kind == link.KindRequeue && h.requeueIDs[f.ID] == nil:
		requeue := &elementFrame{body: bytes.Clone(f.Body), sentAt: now, answeredAt: never}
		h.requeues, h.requeueIDs[f.ID] = append(h.requeues, requeue), requeue
	}
}

func (h *linkHistory) recordProxyRead(f *link.Frame, now time.Duration) {
	switch requeue := h.requeueIDs[f.ID]; {
	case f.Kind == link.KindResumed:
		h.resumes = append(h.resumes, resume{now, f.History})
	case f.Kind == link.KindReply && requeue != nil:
		requeue.answeredAt = min(requeue.answeredAt, now)
	}
}

func (h *linkHistory) recordShardWrite(f *link.Frame, now time.Duration) {
	switch {
	case f.Kind == link.KindPop:
		h.pops = append(h.pops, &elementFrame{body: bytes.Clone(f.Body), sentAt: now, answeredAt: now})
	case f.Kind == link.KindPong && f.Flags&link.FlagBusy == 0:
		h.pongs = append(h.pongs, pong{h.pingTimes[f.SentAt], now})
	}
}

// hasResumedWith reports whether, within a period, the proxy resumed with a history that is at most as complete as best.
func (h *linkHistory) hasResumedWith(best link.History, within period) bool {
	for _, r := range h.resumes {
		if r.history >= best && within.contains(r.at) {
			return true
		}
	}
	return false
}

func (s *scenario) traceImport(from *virtual.Conn, data []byte) {
	s.world.Tracef(from.Process.Name, "to %s: %d bytes", from.Peer.Process.Name, len(data))
	s.fireTrigger(onNodeMessage, target{s.cluster.nodeProcesses[s.world.Choose(from, from.Peer).Process], nil})
}

func (s *scenario) traceFrame(conn *virtual.Conn, isRead bool, f *link.Frame) {
	if isRead {
		if f.Kind != link.KindPing && f.Kind != link.KindPong {
			s.world.Tracef(conn.Process.Name, "  read %s id=%d from %s", kindNames[f.Kind], f.ID, conn.Peer.Process.Name)
		}
		return
	}
	text := kindNames[f.Kind]
	for _, field := range []struct {
		name  string
		value int64
	}{
		{"id", int64(f.ID)}, {"client", int64(f.Client)}, {"slot", int64(f.Slot)}, {"flags", int64(f.Flags)}, {"lease", f.Lease},
		{"sequence", f.Sequence}, {"session", f.Session}, {"history", int64(f.History)}, {"reason", int64(f.Reason)}, {"epoch", f.Epoch},
	} {
		if field.value != 0 {
			text += fmt.Sprintf(" %s=%d", field.name, field.value)
		}
	}
	if f.Kind == link.KindAck {
		for lease, rest, ok := link.CutLease(f.Body); ok; lease, rest, ok = link.CutLease(rest) {
			text += fmt.Sprintf(" lease=%d", lease)
		}
	} else if len(f.Body) > 0 {
		text += fmt.Sprintf(" %q", abbreviate(string(f.Body)))
	}
	s.world.Tracef(conn.Process.Name, "to %s: %s", conn.Peer.Process.Name, text)
}
