package upstream

import (
	"cmp"
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/wire/buffer"
	"sluice/wire/link"
)

// A Request is something asked of a shard, or an entry in a pipeline, and usually both.
type Request struct {
	id       uint64
	serial   uint64    // the order in which requests were made
	pipeline *Pipeline // nil if the proxy asks for itself
	link     *Link     // from stateQueued to stateWriting
	next     *Request
	body     []byte // the command; once answered, the reply; with a pop, both
	details  *details

	// Transform, if set, gets the reply in its turn, and returns what the client is to get.
	Transform func(reply []byte) []byte

	arrivalTime time.Duration
	submitTime  time.Duration
	sendIndex   uint64 // how many requests its link had sent, this one included

	slot        slot.ID
	commandID   uint16
	traits      Traits
	kind        link.Kind
	state       requestState
	flags       link.Flags // of its frame
	answerFlags link.Flags
	crashCount  uint8  // how often a connection was lost right after it alone was sent
	suspectTerm uint32 // see Link.getTerm; as of the first of those
}

// details is what a KindCommand does not need. It is allocated once for each table entry that has needed it.
type details struct {
	watchCount, epoch int64
	done              func(Outcome, []byte) // of a request without a pipeline
	client, user      uint64                // likewise; 0 if it is for no client

	arrival int64         // of a wait, in Unix nanoseconds
	timeout time.Duration // of a wait; see getTimeout

	leaseLink      *Link // that made the pop, while lease is not 0
	lease, expires int64
	source         link.Source
	popOffset      int   // in body
	streamEnd      int64 // where the pop ends in the client's output
}

type requestState uint8

const (
	stateFree      requestState = iota
	stateReserved               // not submitted
	stateHeld                   // has not run, and waits in its pipeline or the retry queue
	stateQueued                 // has not run, and waits for its link to open
	stateSent                   // may have run
	stateAnswered               // waits for its turn to be written
	stateFailed                 // has no reply, so its client must be disconnected
	statePopped                 // holds a lease, and none of the pop is written
	stateWriting                // holds a lease, and some of the pop has yet to reach the client's socket
	stateDelivered              // has ended its lease, and waits for the client's TCP acknowledgement
	stateRevoked                // its pop was written, at least in part, and the shard has requeued it
)

// Traits say what a request may do, and how it is to be treated.
type Traits uint16

// The traits.
const (
	Writes        Traits = 1 << iota // running it twice is not the same as once
	Blocks                           // the shard may park it
	Leases                           // a blocking pop, whose only effect is leased
	Publishes                        // may send messages
	Signals                          // may tell another client of earlier writes, so it waits for them
	Muted                            // by CLIENT REPLY
	Consumes                         // makes its client a consumer of a queue, although it writes nothing
	FailsIfAbsent                    // does not wait for its shard to return

	abandoned          // a wait whose client has left
	unblocked          // a wait that CLIENT UNBLOCK is ending
	orphaned           // a wait that the proxy has ended, kept in case the shard has popped for it
	endsWithConnection // waits for an unresponsive shard, but not for another connection
	holdsLease         // a requeue whose lease was not ended
)

// Is reports whether the request has any of the traits.
func (r *Request) Is(traits Traits) bool { return r.traits&traits != 0 }

// ArrivalTime returns when the request was made.
func (r *Request) ArrivalTime() time.Duration { return r.arrivalTime }

// IsDone reports whether the request has a reply or a pop, or has failed.
func (r *Request) IsDone() bool { return r.state >= stateAnswered }

// HasFailed reports whether the request has ended without a reply.
func (r *Request) HasFailed() bool { return r.state == stateFailed }

// Reply returns the stored reply of a request that is done.
func (r *Request) Reply() []byte {
	if r.HasPop() {
		return r.body[r.details.popOffset:]
	}
	return r.body
}

// SetWatchCount sets the WatchCount of a KindExec or KindWatch.
func (r *Request) SetWatchCount(count int64) { r.details.watchCount = count }

func (r *Request) resetDetails() {
	if r.details == nil {
		r.details = new(details)
	}
	*r.details = details{}
}

func (r *Request) setBody(body []byte) { r.replaceBodyFrom(0, body) }

func (r *Request) replaceBodyFrom(offset int, data []byte) {
	if p := r.pipeline; p != nil {
		p.addBytes(offset + len(data) - len(r.body))
	}
	r.body = buffer.Append(r.body[:offset], data)
}

// detach takes a request off its link, if it is on one.
func (r *Request) detach() {
	if r.link == nil {
		return
	}
	r.link.requestCount--
	r.link = nil
	if p := r.pipeline; p != nil && !r.Is(Blocks) {
		if p.inFlightCount--; p.inFlightCount == 0 {
			p.usedLinks, p.writes = 0, writeSummary{}
		}
	}
}

// A requestTable finds requests by id, and recycles them. An id is an index in
// the table, and above that, how often the index has been used.
type requestTable struct {
	all                    []*Request
	free                   *Request
	usedCount, orphanCount int
	serial, oneWayCount    uint64
}

const (
	idIncrement     = 1 << 32
	firstOneWayID   = 1 << 63
	maxReusedID     = firstOneWayID - 1<<56 // leaves room for renewID
	maxKeptCapacity = 256                   // of a recycled request's body
)

func (t *requestTable) allocate() *Request {
	r := t.free
	if r == nil {
		r = &Request{id: idIncrement | uint64(len(t.all))}
		t.all = append(t.all, r)
	}
	t.free, r.next = r.next, nil
	t.usedCount++
	t.serial++
	r.serial, r.state = t.serial, stateReserved
	return r
}

// Free recycles a request that has left its pipeline.
func (p *Pool) Free(r *Request) {
	t := &p.requests
	t.usedCount--
	if cap(r.body) > maxKeptCapacity {
		buffer.Release(r.body)
		r.body = nil
	}
	r.body, r.Transform = r.body[:0], nil
	r.kind, r.flags, r.answerFlags, r.state, r.traits, r.crashCount = 0, 0, 0, stateFree, 0, 0
	if r.renewID(); r.id < maxReusedID { // or else its ids are used up
		r.next, t.free = t.free, r
	}
}

// renewID makes the frames that name the request's former id refer to nothing.
func (r *Request) renewID() { r.id += idIncrement }

func (t *requestTable) find(id uint64) *Request {
	if index := int(uint32(id)); index < len(t.all) && t.all[index].id == id {
		return t.all[index]
	}
	return nil
}

// swapIDs makes the answer to either request go to the other.
func (t *requestTable) swapIDs(a, b *Request) {
	a.id, b.id = b.id, a.id
	t.all[uint32(a.id)], t.all[uint32(b.id)] = a, b
}

// A reference is to a request that may end, and be recycled, before it is used.
type reference struct {
	request *Request
	serial  uint64
}

func (r *Request) makeReference() reference { return reference{r, r.serial} }

// resolve returns the request if it has not been recycled and is in the given state, or else nil.
func (ref reference) resolve(state requestState) *Request {
	if r := ref.request; r.serial == ref.serial && r.state == state {
		return r
	}
	return nil
}

// listRequests returns a link's requests, oldest first. Searching for them when a
// connection is lost is cheaper than listing them on every command.
func (l *Link) listRequests() []reference {
	if l.requestCount == 0 {
		return nil
	}
	found := make([]reference, 0, l.requestCount)
	for _, r := range l.pool.requests.all {
		if r.link == l {
			found = append(found, r.makeReference())
		}
	}
	slices.SortFunc(found, func(a, b reference) int { return cmp.Compare(a.serial, b.serial) })
	return found
}

// An Outcome says how a request of the proxy's own has ended.
type Outcome uint8

// The outcomes.
const (
	Failed   Outcome = iota // its shard is absent, or it may have run without a reply
	Answered                // it has a reply
	Refused                 // it did not run, and may be tried again
)

// complete ends a request with its shard's reply.
func (p *Pool) complete(r *Request, reply []byte) {
	r.detach()
	if pipeline := r.pipeline; pipeline != nil {
		pipeline.Complete(r, reply)
	} else {
		p.endOwnRequest(r, Answered, reply)
	}
}

// fail ends a request without a reply. Its pipeline sends nothing more.
func (p *Pool) fail(r *Request) {
	pipeline := r.pipeline
	if pipeline == nil {
		p.endOwnRequest(r, Failed, nil)
		return
	}
	if r.state == stateSent && r.Is(Writes) && !r.Is(Leases) && r.link.CanSend() {
		r.link.connection.hasFailedWrite = true
	}
	p.withdraw(r)
	r.state, pipeline.failed = stateFailed, true
	pipeline.owner.OnProgress()
}

// withdraw takes a pipeline's request out of the state that it waits in.
func (p *Pool) withdraw(r *Request) {
	if r.state == stateHeld {
		r.pipeline.heldCount--
	} else if r.state == stateSent && r.Is(Blocks) {
		p.leaveOrphan(r)
	}
	r.detach()
}

func (p *Pool) endOwnRequest(r *Request, outcome Outcome, reply []byte) {
	r.detach()
	if r.Is(orphaned) {
		p.requests.orphanCount--
	}
	if r.kind == link.KindRequeue {
		p.endRequeue(r, outcome, reply)
	}
	done := r.details.done
	r.details.done = nil
	if p.Free(r); done != nil {
		done(outcome, reply)
	}
}
