package upstream

import (
	"fmt"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	// A shard keeps what it has sent until it is acknowledged.
	ackFrameCount = 64
	ackByteCount  = 256 << 10
	// A body this large is written from where it is, not copied into a batch.
	largeBodySize = 64 << 10
	// A batch this large is written before its round ends, while it is still in the cache.
	fullBatchSize = 96 << 10
)

// A Link carries a worker's requests to one shard, over one connection after another.
type Link struct {
	pool    *Pool
	shardID string
	bit     uint64 // in Pipeline.usedLinks
	mapped  bool   // otherwise it is retired as soon as it is idle

	state        linkState
	connection   *connection // from linkDialing on
	output       []byte
	dirty        bool
	isShared     bool
	requestCount int // of the requests whose link it is

	sentCount    uint64 // of requests
	handledCount uint64 // the shard has answered or parked the requests up to this sendIndex

	session                  int64
	nextSequence             int64
	lastReceivedSequence     int64
	lastAcknowledgedSequence int64
	unacknowledgedBytes      int
	reconnectCount           int // connections in a row that were lost before their resends had run

	fenceDeadline  time.Duration // by BootTime; 0 until a ping on this connection is answered
	hasFencedPops  bool
	endedLeases    []byte         // the body of the next KindAck
	requeuedLeases map[int64]bool // those that a requeue in flight names

	endedLeaseCount  int
	lastLeaseEndTime time.Duration
	isPoppingOften   bool // as of the first of endedLeases

	health
	dialer
}

type linkState uint8

const (
	linkRetired     linkState = iota // its shard has left the map, or the proxy is stopping
	linkDown                         // waits to dial
	linkDialing                      // waits for a connection
	linkHandshaking                  // waits to be admitted
	linkRepeating                    // the shard repeats the frames that the proxy may have missed
	linkResending                    // the proxy repeats the unanswered requests, and queues new ones
	linkOpen
)

// linkTransitions lists the states that may follow each state.
var linkTransitions = [...][]linkState{
	linkRetired:     {},
	linkDown:        {linkDialing, linkRetired},
	linkDialing:     {linkHandshaking, linkDown, linkRetired},
	linkHandshaking: {linkRepeating, linkDown, linkRetired},
	linkRepeating:   {linkResending, linkDown, linkRetired},
	linkResending:   {linkOpen, linkDown, linkRetired},
	linkOpen:        {linkDown, linkRetired},
}

func (l *Link) setState(next linkState) {
	if !slices.Contains(linkTransitions[l.state], next) {
		panic(fmt.Sprintf("link to shard %s: no transition from state %d to %d", l.shardID, l.state, next))
	}
	l.state = next
}

func newLink(p *Pool, shardID string) *Link {
	l := &Link{pool: p, shardID: shardID, bit: 1 << (p.linkCount % 64), state: linkDown, requeuedLeases: map[int64]bool{}}
	l.redialTimer = p.NewTimer(l.dial)
	p.linkCount++
	return l
}

// ShardID returns the id of the link's shard.
func (l *Link) ShardID() string { return l.shardID }

// CanSend reports whether the link has a connection that takes frames.
func (l *Link) CanSend() bool { return l.state >= linkResending }

// submit sends a request, now or when the link is next open.
func (l *Link) submit(r *Request) {
	r.link, r.state, r.submitTime = l, stateQueued, l.pool.now
	l.requestCount++
	if l.state == linkOpen {
		l.transmit(r)
	}
}

func (l *Link) transmit(r *Request) {
	var f link.Frame // a literal would be built elsewhere and copied, which stalls the processor
	f.Kind, f.Flags, f.Slot, f.ID, f.Body = r.kind, r.flags, uint16(r.slot), r.id, r.body
	if r.pipeline != nil {
		f.Client, f.User = r.pipeline.clientID, r.pipeline.UserID
	} else {
		f.Client, f.User = r.details.client, r.details.user
	}
	if d := r.details; r.kind != link.KindCommand {
		f.Arrival, f.Waited, f.WatchCount, f.Epoch = d.arrival, int64(l.pool.now-r.arrivalTime), d.watchCount, d.epoch
		f.Lease, f.Expires, f.Source = d.lease, d.expires, d.source
	}
	l.sentCount++
	r.state, r.sendIndex = stateSent, l.sentCount
	r.flags |= link.FlagResent
	if l.Send(&f); r.Is(abandoned) {
		l.sendCancel(r, f.Client)
	}
}

// Send adds a frame to this round's batch. Unless CanSend is true, it is dropped.
func (l *Link) Send(f *link.Frame) {
	if !l.CanSend() {
		return
	}
	l.output = f.AppendHeader(l.output)
	if len(f.Body) >= largeBodySize {
		l.writeOutput()
		l.connection.conn.Write(f.Body)
		return
	}
	if l.output = append(l.output, f.Body...); len(l.output) >= fullBatchSize {
		l.writeOutput()
	}
	l.markDirty()
}

// SendOneWay sends a request whose answer does not matter.
func (l *Link) SendOneWay(f link.Frame) {
	l.pool.requests.oneWayCount++
	f.ID = firstOneWayID | l.pool.requests.oneWayCount
	l.Send(&f)
}

func (l *Link) markDirty() {
	if p := l.pool; !l.dirty {
		l.dirty = true
		p.dirtyLinks = append(p.dirtyLinks, l)
		p.ArmFlush()
	}
}

func (l *Link) writeOutput() {
	if len(l.output) > 0 {
		l.connection.conn.Write(l.output)
		l.output = l.output[:0]
	}
}

func (l *Link) flush() {
	if len(l.endedLeases) > 0 || l.lastReceivedSequence-l.lastAcknowledgedSequence >= ackFrameCount {
		l.acknowledge()
	}
	l.dirty = false
	l.writeOutput()
}

func (l *Link) acknowledge() {
	if l.CanSend() && (l.lastAcknowledgedSequence != l.lastReceivedSequence || len(l.endedLeases) > 0) {
		l.Send(&link.Frame{Kind: link.KindAck, Sequence: l.lastReceivedSequence, Body: l.endedLeases})
		l.lastAcknowledgedSequence, l.unacknowledgedBytes, l.endedLeases = l.lastReceivedSequence, 0, l.endedLeases[:0]
	}
}

// receive handles the shard's frames, and has the replies that they complete written.
func (l *Link) receive(data []byte) (used int) {
	p, f, connection := l.pool, &l.pool.frame, l.connection
	p.flushing = true
	for l.connection == connection {
		size, err := f.Parse(data[used:])
		if err != nil {
			l.logWarningOnce("a shard sent a malformed frame", err)
			l.disconnect(err)
		}
		if size == 0 {
			break
		}
		if used += size; f.Kind.Numbered() {
			l.lastReceivedSequence = max(l.lastReceivedSequence, l.nextSequence) // a repeated pop may be older
			l.nextSequence++
		}
		l.handleFrame(f)
	}
	f.Body = nil
	if l.unacknowledgedBytes += used; l.unacknowledgedBytes >= ackByteCount {
		l.acknowledge()
	}
	// Pops come after the other replies, so that the producers' next pushes arrive meanwhile, and all make the next batch.
	pending := p.listener.FlushClients()
	if p.announcePops() {
		pending = p.listener.FlushClients()
	}
	if l.lastAcknowledgedSequence != l.lastReceivedSequence && !p.ackTimer.Armed() {
		p.ackTimer.Reset(ackDelay)
	}
	p.endFlush(pending)
	return used
}

func (l *Link) handleFrame(f *link.Frame) {
	p := l.pool
	switch f.Kind {
	case link.KindReply, link.KindKillResult, link.KindRetry, link.KindMoved, link.KindParked:
		if f.Kind == link.KindRetry && f.Reason == link.RetryLeaseExpired {
			l.handleExpiry(f)
		} else if r := p.requests.find(f.ID); r != nil && r.link == l && r.state == stateSent {
			l.handleAnswer(r, f)
		}
	case link.KindPop:
		l.handlePop(f)
	case link.KindPong:
		l.handlePong(f)
	case link.KindSequence:
		l.nextSequence = f.Sequence
	case link.KindResumed:
		if l.state == linkRepeating {
			l.resume(f)
		}
	default:
		if p.announcePops() { // a blocked client may get a message too, which must not overtake
			p.listener.FlushClients()
		}
		p.listener.OnNotification(l, f)
	}
}

func (l *Link) handleAnswer(r *Request, f *link.Frame) {
	p := l.pool
	r.flags |= f.Flags & link.FlagWasParked
	switch f.Kind {
	case link.KindReply:
		l.noteHandled(r.sendIndex)
		r.answerFlags = f.Flags
		p.complete(r, f.Body)
	case link.KindKillResult: // which overtakes earlier requests
		p.complete(r, f.Body)
	case link.KindRetry:
		p.scheduleRetry(r, f.Reason)
	case link.KindMoved:
		p.Counters.Redirects++
		p.followRedirect(slot.ID(f.Slot), string(f.Body), uint64(f.Epoch))
		if r.kind == link.KindRequeue {
			r.forgetLease()
		}
		if p.Route(r.slot) == l { // either the shard or the map is behind
			p.scheduleRetry(r, link.RetryBusy)
		} else {
			p.scheduleRetry(r, link.RetryOrder)
		}
	case link.KindParked:
		if r.flags |= link.FlagWasParked; len(f.Body) > 0 {
			r.setBody(f.Body)
		}
	}
}

// noteHandled notes that the shard has handled the requests up to sendIndex, so
// the unanswered ones are parked. Repeats prove nothing, because they may skip frames.
func (l *Link) noteHandled(sendIndex uint64) {
	if l.state != linkRepeating {
		l.handledCount = max(l.handledCount, sendIndex)
	}
}
