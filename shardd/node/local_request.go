package node

import (
	"cmp"
	"fmt"
	"time"

	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/shardd/engine"
	"sluice/shardd/record"
	"sluice/wire/link"
	"sluice/wire/transport"
)

const (
	localRetryDelay = 2 * time.Millisecond
	// A pop's acknowledgement is polled for at growing intervals between these.
	minReceiptInterval, maxReceiptInterval = time.Millisecond, 100 * time.Millisecond
)

// submit has the engine run a command. Its answer comes to localConn.Write.
func (c *localClient) submit(kind link.Kind, id slot.ID, body []byte) error {
	n := c.node
	// A node that does not serve still describes itself, also to `sluice init --recover`.
	if isDescription := kind == link.KindShard && (n.role == joining || n.role == replica); !isDescription && !n.available() {
		return cmp.Or(n.refuseUnlessServing(), errMustWait)
	}
	if c.session == nil {
		c.session = n.sessions.OpenLocal(localConn{c})
		c.origin = engine.Origin{Peer: c.session, Local: true}
	}
	c.request = link.Frame{
		Kind: kind, Flags: link.ProtoFlag(c.login.Proto), Slot: uint16(id), ID: c.request.ID + 1, Client: c.id, User: acl.InternalUserID,
		Body: append(record.Recycle(c.request.Body), body...), Arrival: n.config.Loop.WallTime().UnixNano(),
	}
	c.blocks, c.submitted = kind == link.KindWait, n.now
	c.pops.everLeased = c.pops.everLeased || c.blocks
	c.runRequest()
	return nil
}

func (c *localClient) runRequest() {
	c.state = awaitingAnswer
	c.node.engine.Run(&c.origin, &c.request)
	if c.node.engine.EndRun(); c.eof {
		c.cancelWait()
	}
}

func (c *localClient) retry() {
	if !c.node.available() {
		c.timer.Reset(localRetryDelay)
		return
	}
	c.request.Waited = int64(c.node.now - c.submitted)
	c.runRequest()
}

func (c *localClient) cancelWait() {
	if c.blocks && c.state == awaitingAnswer {
		c.node.engine.Cancel(&c.origin, &c.request)
	}
}

// localConn is a local client as its session sees it.
type localConn struct{ *localClient }

func (localConn) Unsent() int { return 0 }

func (localConn) Close() {} // only the client ends its session

// Write takes the engine's answer, once that is committed.
func (c localConn) Write(frames []byte) {
	var f link.Frame
	for size, _ := f.Parse(frames); size > 0; size, _ = f.Parse(frames) {
		if frames = frames[size:]; f.Kind != link.KindParked {
			c.handleAnswer(&f)
		}
	}
}

func (c *localClient) handleAnswer(f *link.Frame) {
	n := c.node
	next := awaitingInput
	var owner *slot.Shard
	if f.Kind == link.KindMoved {
		owner = n.membership.current.Shard(string(f.Body))
	}
	switch {
	case f.Flags&link.FlagCancelled != 0, f.Kind == link.KindPop && f.Flags&link.FlagAtOnce == 0 && c.conn.PeerClosed():
		c.finish() // the session's end requeues a pop
		return
	case f.Kind == link.KindPop:
		c.writePop(f)
	case f.Kind == link.KindReply:
		c.conn.Write(f.Body)
	case f.Kind == link.KindMoved && owner != nil:
		c.reply.Error(fmt.Sprintf("MOVED %d %s", f.Slot, owner.Addr))
	case n.now-c.submitted > localTimeout:
		c.reply.Error("TRYAGAIN the slot is moving or has no owner, and the command did not run")
	default:
		next = awaitingRetry
	}
	if c.flushReplies(); next == awaitingRetry {
		c.state = next
		c.timer.Reset(localRetryDelay)
		return
	}
	if c.state, c.blocks = next, false; c.eof || c.conn.Buffered() > 0 {
		n.config.Loop.Post(c.proceed)
	}
}

// localPops are a local client's leases. Each ends once the client's TCP stack has acknowledged the pop.
type localPops struct {
	unacknowledged []writtenPop
	timer          transport.Timer
	interval       time.Duration
	everLeased     bool
}

type writtenPop struct{ lease, end int64 }

func (c *localClient) writePop(f *link.Frame) {
	p := &c.pops
	if p.timer == nil {
		p.timer = c.node.config.Loop.NewTimer(c.pollReceipts)
		c.conn.SetUserTimeout(link.DeliveryTimeout)
	}
	c.conn.Write(f.Body)
	p.unacknowledged = append(p.unacknowledged, writtenPop{f.Lease, c.conn.End()})
	if p.interval = minReceiptInterval; !p.timer.Armed() {
		p.timer.Reset(p.interval)
	}
}

func (c *localClient) pollReceipts() {
	p := &c.pops
	if c.state == closed {
		return
	}
	c.node.config.Loop.ArmFlush()
	switch broken := c.releaseAcknowledged(); {
	case broken:
		c.close()
	case len(p.unacknowledged) > 0:
		p.interval = min(2*p.interval, maxReceiptInterval)
		p.timer.Reset(p.interval)
	case c.state == awaitingClose:
		c.conn.Finish()
	}
}

func (c *localClient) releaseAcknowledged() (broken bool) {
	p := &c.pops
	if len(p.unacknowledged) == 0 {
		return false
	}
	count, broken := c.conn.Acknowledged()
	for ; len(p.unacknowledged) > 0 && p.unacknowledged[0].end <= count; p.unacknowledged = p.unacknowledged[1:] {
		c.session.EndLease(p.unacknowledged[0].lease)
	}
	return broken
}
