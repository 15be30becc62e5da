package node

import (
	"fmt"
	"time"

	"sluice/router/slot"
	"sluice/shardd/engine"
	"sluice/shardd/record"
	"sluice/shardd/session"
	"sluice/wire/link"
	"sluice/wire/resp"
	"sluice/wire/transport"
)

// maxPendingOutput is as much as is worth gathering for one write. More would leave the cache first.
const maxPendingOutput = 128 << 10

// largeInputSize is the size of a request whose copies may block the event loop for a failover timeout.
const largeInputSize = 16 << 20

// maxRunTime is how long one link's requests run in a row. The rest are deferred, so that pings are answered.
const maxRunTime = 20 * time.Millisecond

// A proxyLink is the connection of a proxy's session.
type proxyLink struct {
	transport.Conn
	node    *Node
	session *session.Session
	origin  engine.Origin
	closed  bool
	frame   link.Frame

	deferred []byte // frames that arrived while the node could not serve
	waiting  bool   // in ports.waiting
}

func (n *Node) attachLink(conn transport.Conn, sessionID, lastReceived int64) *proxyLink {
	s, history := n.sessions.Find(sessionID)
	l := &proxyLink{Conn: conn, node: n, session: s, origin: engine.Origin{Peer: s, Session: s.ID()}}
	s.Attach(l, history, lastReceived, int64(n.engine.Running(s)))
	return l
}

// OnOpen is not called: a link starts as a local client.
func (l *proxyLink) OnOpen(transport.Conn) {}

// OnData runs the proxy's frames, or keeps them for later.
func (l *proxyLink) OnData(data []byte) (used int) {
	if l.closed {
		return len(data)
	}
	l.node.beginEvent()
	if l.session.NoteInput(); len(data) > largeInputSize {
		l.node.member.AnnounceLongWork()
	}
	deadline := l.node.engine.Now() + maxRunTime
	if len(l.deferred) == 0 && len(l.node.ports.waiting) == 0 {
		used = l.runFrames(data)
	}
	if l.node.available() && len(l.deferred) == 0 && len(l.node.ports.waiting) == 0 && l.node.engine.Now() < deadline {
		return used
	}
	return used + l.deferFrames(data[used:])
}

// runFrames runs whole frames for as long as the node serves, up to maxRunTime, and returns their size.
func (l *proxyLink) runFrames(data []byte) (used int) {
	n, f := l.node, &l.frame
	l.session.MeasureBacklog()
	flushAt := l.session.Pending() + maxPendingOutput
	for warm, deadline := 0, n.engine.Now()+maxRunTime; n.available() && n.engine.Now() < deadline; {
		if used >= warm {
			warm = used + n.engine.Prefetch(data[used:])
		}
		size := l.parse(data[used:])
		if size == 0 {
			break
		}
		if f.Flags&link.FlagResent != 0 {
			// It may have blocked the former primary for too long, and must not depose each in turn.
			n.member.AnnounceLongWork()
		}
		if err := l.handle(f); err != nil {
			l.fail(err)
		}
		if used += size; l.session.Pending() > flushAt && used < len(data) {
			n.engine.EndRun()
			n.log.flush()
			n.beginEvent()
			l.session.MeasureBacklog()
			flushAt = l.session.Pending() + maxPendingOutput
		}
	}
	f.Body = nil
	n.engine.EndRun()
	return used
}

// parse reads l.frame, and returns its size or else 0.
func (l *proxyLink) parse(data []byte) int {
	if l.closed {
		return 0
	}
	size, err := l.frame.Parse(data)
	if err != nil {
		l.fail(err)
	}
	return size
}

// deferFrames answers what cannot wait for a script, keeps the other whole frames, and returns their size.
func (l *proxyLink) deferFrames(data []byte) (used int) {
	n, f := l.node, &l.frame
	if !n.isPrimary() {
		return len(data) // the proxy resends them
	}
	for size := l.parse(data); size > 0; size = l.parse(data[used:]) {
		switch f.Kind {
		case link.KindPing:
			l.answerPing(f, link.FlagBusy)
		case link.KindKillScript:
			if !l.answerScriptControl(f) {
				l.deferred = append(l.deferred, data[used:used+size]...)
			}
		case link.KindAck: // its sequence number must wait for the requests before it
			l.session.EndLeases(f.Body)
			fallthrough
		default:
			l.deferred = append(l.deferred, data[used:used+size]...)
		}
		used += size
	}
	f.Body = nil
	l.waitIfDeferred()
	return used
}

func (l *proxyLink) waitIfDeferred() {
	if len(l.deferred) > 0 && !l.waiting {
		l.waiting, l.node.ports.waiting = true, append(l.node.ports.waiting, l)
	}
}

func (l *proxyLink) resume() {
	if l.PeerClosed() { // its clients may have repeated these requests
		l.Close()
	}
	frames := l.deferred
	l.waiting = false
	if used := l.runFrames(frames); used == len(frames) || l.closed {
		l.deferred = record.Recycle(frames)
	} else {
		l.deferred = frames[used:]
	}
	l.waitIfDeferred()
}

func (l *proxyLink) handle(f *link.Frame) error {
	s, e := l.session, l.node.engine
	if f.Slot >= slot.Count && f.Slot != link.NoSlot {
		return fmt.Errorf("link frame for slot %d", f.Slot)
	}
	switch f.Kind {
	case link.KindCommand, link.KindWait, link.KindExec, link.KindWatch, link.KindAllSlots:
		switch {
		case !s.Admit(f):
		case l.node.sessions.AwaitsSubscribers() && (f.Flags&link.FlagPublishes != 0 || e.Notifies()):
			s.Retry(f, link.RetryBusy)
		default:
			e.Run(&l.origin, f)
		}
	case link.KindShard, link.KindCheck:
		e.Run(&l.origin, f)
	case link.KindRequeue:
		if !s.Requeue(f) {
			e.Refuse(&l.origin, f)
		}
		e.ServeWaiters()
	case link.KindAck:
		s.Acknowledge(f)
	case link.KindCancel:
		e.Cancel(&l.origin, f)
	case link.KindUnwatch:
		e.Unwatch(&l.origin, f.Client)
	case link.KindClientClosed:
		e.RemoveConsumer(f.Client)
	case link.KindSubscribe:
		if f.Namespace == link.Prefixes {
			defer e.RefreshPrefixes()
		}
		return s.Subscribe(f)
	case link.KindSubscribed:
		s.CompleteSubscriptions()
	case link.KindMonitorLines:
		s.RelayToMonitors(f)
	case link.KindBroadcast:
		s.Broadcast(f)
	case link.KindAnswer:
		s.Answer(f)
	case link.KindPing:
		l.answerPing(f, 0)
	case link.KindKillScript:
		if !l.answerScriptControl(f) {
			f.Kind = link.KindShard
			e.Run(&l.origin, f)
		}
	case link.KindGoodbye:
		s.End()
		l.node.expireLeases()
	default:
		return fmt.Errorf("link frame of unknown kind %d", f.Kind)
	}
	return nil
}

func (l *proxyLink) answerPing(ping *link.Frame, flags link.Flags) {
	if l.node.engine.IsShared() {
		flags |= link.FlagShared
	}
	l.session.Send(&link.Frame{Kind: link.KindPong, Flags: flags, SentAt: ping.SentAt}, false)
}

// answerScriptControl answers a link.KindKillScript, unless that needs an idle engine.
func (l *proxyLink) answerScriptControl(f *link.Frame) (isAnswered bool) {
	var request resp.Request
	request.Parse(f.Body)
	isFunction, reply := len(request.Args) == 2, resp.Writer{Proto: f.Flags.Proto()}
	if isFunction && resp.Is(request.Args[1], "stats") {
		if !l.node.engine.WriteFunctionStats(&reply) {
			return false
		}
	} else if err := l.node.engine.KillScript(isFunction, f.User); err != nil {
		reply.Error(err.Error())
	} else {
		reply.OK()
	}
	l.session.Send(&link.Frame{Kind: link.KindKillResult, ID: f.ID, Client: f.Client, Body: reply.Buf}, false)
	return true
}

func (l *proxyLink) fail(err error) {
	l.node.config.Log.Warn("closing a link: check that proxies and shards run the same release", "err", err)
	l.Close()
}

// Close ends the link's waits and watches. The proxy resends what has not run.
func (l *proxyLink) Close() {
	if !l.closed {
		l.closed, l.deferred = true, nil
		l.Conn.Close()
		l.node.engine.Disconnect(&l.origin)
		l.session.Detach(l)
	}
}

// OnEOF unparks the link's waiters at once: a push in this same poll round must not serve them.
func (l *proxyLink) OnEOF() { l.Close() }

// OnDrain has nothing to do: the session refuses requests while its backlog is large.
func (l *proxyLink) OnDrain() {}

// OnClose implements transport.Handler.
func (l *proxyLink) OnClose(error) { l.Close() }
