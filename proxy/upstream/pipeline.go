package upstream

import (
	"time"

	"sluice/router/slot"
	"sluice/wire/link"
)

// An Owner is the client of a pipeline.
type Owner interface {
	// OnReply gets a request's reply, which is valid until it returns. Unless the
	// owner removes the request from the pipeline, it must call StoreReply.
	OnReply(r *Request, reply []byte)
	// OnProgress asks the owner to look at Head and to call Release when it is next flushed.
	OnProgress()
}

// A Pipeline is one client's requests, in the order of their replies. It sends
// them so that those on one slot run in that order, and a signal after its payload.
type Pipeline struct {
	// UserID is the User of its frames. It may change only while the pipeline is empty.
	UserID uint64

	pool       *Pool
	owner      Owner
	clientID   uint64
	head, tail *Request
	byteCount  int

	length        int32
	inFlightCount int32  // of those, the ones on a link, apart from a wait
	heldCount     int32  // and the ones in stateHeld
	generation    uint32 // of the routes that the requests in flight took
	usedLinks     uint64 // a bit for each link that they may be on
	writes        writeSummary
	busySince     time.Duration // since when retries have made no progress, or 0

	conditions conditions
	closed     bool // the client has closed, so it may repeat its requests elsewhere
	failed     bool
	mayConsume bool // a shard may count the client as a consumer of a queue
}

// conditions are what a pipeline waits for before it sends again.
type conditions uint8

const (
	awaitingAnswers conditions = 1 << iota // to all requests in flight
	awaitingTimer                          // or a new map
	awaitingReader                         // the client is to read its replies
)

// Init prepares an empty pipeline.
func (p *Pipeline) Init(pool *Pool, owner Owner, clientID uint64) {
	p.pool, p.owner, p.clientID = pool, owner, clientID
}

// ClientID returns the id that Init was given.
func (p *Pipeline) ClientID() uint64 { return p.clientID }

// Head returns the oldest request, or nil.
func (p *Pipeline) Head() *Request { return p.head }

// Tail returns the newest request, or nil.
func (p *Pipeline) Tail() *Request { return p.tail }

// Len counts the requests.
func (p *Pipeline) Len() int { return int(p.length) }

// ByteCount counts the bytes of the commands and stored replies.
func (p *Pipeline) ByteCount() int { return p.byteCount }

// HasInFlight reports whether a request other than a wait is on a link.
func (p *Pipeline) HasInFlight() bool { return p.inFlightCount > 0 }

// IsAccepting reports whether a new request has a chance of being sent.
func (p *Pipeline) IsAccepting() bool { return p.conditions == 0 && !p.failed }

// NeedsRelease reports whether Release has anything to do.
func (p *Pipeline) NeedsRelease() bool { return p.heldCount > 0 || p.conditions != 0 }

// AwaitsReader reports whether requests are held until the client has read its replies.
func (p *Pipeline) AwaitsReader() bool { return p.conditions&awaitingReader != 0 }

func (p *Pipeline) addBytes(count int) {
	p.byteCount += count
	p.pool.requestBytes += count
}

// Reserve appends an entry that is not sent, but ended with Complete.
func (p *Pipeline) Reserve() *Request {
	r := p.pool.requests.allocate()
	r.pipeline, r.arrivalTime = p, p.pool.now
	if p.tail == nil {
		p.head = r
	} else {
		p.tail.next = r
	}
	p.tail = r
	p.length++
	return r
}

// Append appends a request for Submit. Requests with the same commandID are the same command.
func (p *Pipeline) Append(kind link.Kind, id slot.ID, commandID int, traits Traits, flags link.Flags, body []byte) *Request {
	r := p.Reserve()
	if traits&Publishes != 0 {
		flags |= link.FlagPublishes
	}
	r.kind, r.slot, r.commandID, r.traits, r.flags = kind, id, uint16(commandID), traits, flags
	p.mayConsume = p.mayConsume || traits&(Writes|Consumes) != 0
	r.setBody(body)
	if kind != link.KindCommand {
		if r.resetDetails(); kind == link.KindWait {
			r.details.arrival, r.details.timeout = p.pool.loop.WallTime().UnixNano(), unparsedTimeout
		}
	}
	return r
}

// AppendReply appends a reply that needs no shard.
func (p *Pipeline) AppendReply(reply []byte) {
	r := p.tail
	if r == nil || r.state != stateAnswered || r.Transform != nil || r.traits != 0 {
		r = p.Reserve()
		r.state = stateAnswered
	}
	r.replaceBodyFrom(len(r.body), reply)
}

// Complete ends a request that is on no link with its reply.
func (p *Pipeline) Complete(r *Request, reply []byte) {
	r.state, p.busySince = stateAnswered, 0
	p.owner.OnReply(r, reply)
}

// StoreReply keeps a reply until its turn.
func (r *Request) StoreReply(reply []byte) { r.setBody(reply) }

// RemoveHead removes the oldest request, which must be done. The caller frees or requeues it.
func (p *Pipeline) RemoveHead() {
	r := p.head
	p.length--
	p.addBytes(-len(r.body))
	if p.head = r.next; p.head == nil {
		p.tail = nil
	}
	r.pipeline = nil
}

// FindLastReply returns the serial of the last request whose reply has arrived from a shard, in whole
// or in part, or 0. It also counts the requests on a slot that are in flight on a link other than l.
func (p *Pipeline) FindLastReply(id slot.ID, l *Link) (serial uint64) {
	isIncluded := true // the head may be a later part of a command
	for r := p.head; r != nil; r = r.next {
		isElsewhere := id != NoSlot && r.slot == id && r.state == stateSent && r.link != l && !r.Is(Blocks)
		if isIncluded = r.IsDone() && r.kind != 0 || isElsewhere || isIncluded && r.Transform != nil; isIncluded {
			serial = r.serial
		}
	}
	return serial
}

// GetLastSerial returns the serial of the newest request, or 0.
func (p *Pipeline) GetLastSerial() uint64 {
	if p.tail == nil {
		return 0
	}
	return p.tail.serial
}

// HasDelivered reports whether the requests up to a serial have left the pipeline.
func (p *Pipeline) HasDelivered(serial uint64) bool { return p.head == nil || p.head.serial > serial }

// Submit sends a request, or holds it for Release.
func (p *Pipeline) Submit(r *Request) {
	if p.generation != p.pool.generation {
		p.adoptRoutes()
	}
	l := p.pool.Route(r.slot)
	if l == nil || p.heldCount > 0 || !p.IsAccepting() || r.Is(Signals) && p.writes.mayDelay(r, l) {
		p.hold(r)
		return
	}
	p.send(r, l)
}

func (p *Pipeline) adoptRoutes() {
	if p.inFlightCount > 0 {
		p.conditions |= awaitingAnswers
	} else {
		p.generation = p.pool.generation
	}
}

func (p *Pipeline) hold(r *Request) {
	r.state = stateHeld
	p.heldCount++
	p.owner.OnProgress()
}

func (p *Pipeline) send(r *Request, l *Link) {
	if r.flags &^= link.FlagFollows; p.usedLinks&l.bit != 0 {
		r.flags |= link.FlagFollows
	}
	if !r.Is(Blocks) {
		p.inFlightCount++
		p.usedLinks |= l.bit
		if r.Is(Writes | Publishes) {
			p.writes.add(r, l)
		}
	}
	l.submit(r)
}

// Release sends the held requests whose time has come. A wait in flight need not
// be waited for: it is the last in the pipeline.
func (p *Pipeline) Release(hasUnreadReplies bool) {
	if !p.failed {
		if p.generation != p.pool.generation {
			p.adoptRoutes()
		}
		if p.conditions&awaitingAnswers != 0 && p.inFlightCount > 0 || p.conditions&awaitingTimer != 0 ||
			p.AwaitsReader() && hasUnreadReplies {
			return
		}
		if p.AwaitsReader() {
			p.busySince = 0
		}
		p.conditions = 0
		p.sendHeldRequests()
	}
	for r := p.head; r != nil && p.failed; r = r.next {
		if r.state == stateHeld {
			p.pool.fail(r)
		}
	}
}

func (p *Pipeline) sendHeldRequests() {
	pool, order := p.pool, &p.pool.order
	timedOut := p.busySince != 0 && pool.now-p.busySince > pool.config.ShardTimeout
	order.reset()
	for r, left := p.head, p.heldCount; left > 0 && !p.failed; r = r.next {
		if r.state != stateHeld {
			if !r.IsDone() {
				order.addSent(r, r.link)
			}
			continue
		}
		left--
		switch l := pool.Route(r.slot); {
		case l == nil && p.closed, timedOut && !pool.isValidWait(r):
			pool.fail(r)
		case (l == nil || timedOut) && pool.isPastDeadline(r):
			pool.endWait(r, 0)
		case l == nil && r.Is(abandoned):
			pool.endWait(r, link.FlagCancelled)
		case l == nil:
			pool.delayPipeline(p)
			return
		case order.mustWait(r, l):
			order.addHeld(r)
		default:
			p.heldCount--
			p.send(r, l)
			order.addSent(r, l)
		}
	}
}

// Close says that the client has closed its connection. Its requests still run,
// unless their shard is absent: then the client is about to repeat them.
func (p *Pipeline) Close() {
	p.closed = true
	for r := p.head; r != nil && p.pool.absentCount > 0; r = r.next {
		p.pool.expireRequest(r)
	}
}
