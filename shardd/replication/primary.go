package replication

import (
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/stream"
	"sluice/wire/link"
)

// Clients pause while a joining replica stores the bytes that it lacks. So the primary starts to wait for one
// that lacks at most closeJoinLag, or under heavy writes for one that has stayed within maxJoinLag for the failover timeout.
const (
	closeJoinLag = 256 << 10
	maxJoinLag   = 4 << 20
)

// A primary sends its log to the replicas, decides what is committed, and keeps the in-sync set.
//
// Each batch and each read barrier has a ticket. A ticket is released once the
// batches before it are durable everywhere, and every replica has seen the ticket.
// "Every" means the required replicas: those that any map might call in sync.
type primary struct {
	member         *Member
	replicas       []*replica
	termStartIndex uint64 // of a batch of this term
	syncIndex      uint64 // the replicas are to sync up to it

	issuedTicket  uint64
	ticketIndexes []uint64 // for each ticket that is not released, the last batch when it was issued

	busyUntil    time.Duration // see Member.AnnounceLongWork
	handOver     handOver
	updater      mapUpdater
	lastProposed []*replica // those that only the updater's last attempt has proposed
}

// A handOver is the state of the map's request for one.
type handOver struct {
	state     handOverState
	startedAt time.Duration
}

type handOverState uint8

const (
	handOverNone     handOverState = iota
	handOverDraining               // no requests run, and the output is being released
	handOverOffered                // the successor has been told to take over
	handOverFailed                 // until the request has been removed from the map
)

func newPrimary(m *Member) *primary {
	// Until now each batch's ticket has been its index.
	p := &primary{member: m, issuedTicket: m.log.getLast().Index}
	for index := m.log.durableIndex + 1; index <= p.issuedTicket; index++ {
		p.ticketIndexes = append(p.ticketIndexes, index)
	}
	p.adoptMap()
	return p
}

// adoptMap brings the list of replicas into line with the member's map.
func (p *primary) adoptMap() {
	m := p.member
	p.replicas = slices.DeleteFunc(p.replicas, func(r *replica) bool {
		node := m.shard.Replica(r.node.ID)
		isGone := node == nil || node.Directory != r.node.Directory || node.Addr != r.node.Addr
		if isGone {
			r.disconnect(nil)
		}
		return isGone
	})
	for _, node := range m.shard.Replicas {
		r := p.findReplica(node.ID)
		if r == nil {
			r = &replica{primary: p, node: node, heardAt: m.clock.Now(), usefulIndex: m.log.getFirstIndex()}
			p.replicas = append(p.replicas, r)
		}
		if node.InSync != r.node.InSync {
			m.config.Log.Info("the set of nodes in sync has changed", "replica", node.ID, "in_sync", node.InSync)
		}
		// A proposal is tied to the epoch that it was made in, so it cannot apply any more.
		r.node, r.isProposed = node, false
		r.isJoining = r.isJoining && !node.InSync
	}
	if m.shard.Successor == "" {
		p.handOver = handOver{}
	}
}

func (p *primary) findReplica(id string) *replica {
	if i := slices.IndexFunc(p.replicas, func(r *replica) bool { return r.node.ID == id }); i >= 0 {
		return p.replicas[i]
	}
	return nil
}

// attach takes over the channel of a replica, if the map has one with the identity in hello.
func (p *primary) attach(c *channel, hello message) (attached bool) {
	for _, r := range p.replicas {
		if string(hello.body) == makeIdentity(r.node.ID, r.node.Directory) {
			c.Discard()
			r.attach(c, hello.position)
			return true
		}
	}
	return false
}

func (p *primary) hasRequiredReplicas() bool {
	return slices.ContainsFunc(p.replicas, (*replica).isRequired)
}

// progress is how far a node has come.
type progress struct{ ticket, durableIndex, syncedIndex uint64 }

// findQuorum returns the least progress of this node and the required replicas.
func (p *primary) findQuorum() progress {
	least := progress{p.issuedTicket, p.member.log.durableIndex, p.member.log.syncedIndex}
	for _, r := range p.replicas {
		if r.isRequired() {
			a := &r.acknowledged
			least = progress{min(least.ticket, a.ticket), min(least.durableIndex, a.durableIndex), min(least.syncedIndex, a.syncedIndex)}
		}
	}
	return least
}

func (p *primary) issueTicket() {
	p.issuedTicket++
	p.ticketIndexes = append(p.ticketIndexes, p.member.log.getLast().Index)
	p.send()
}

func (p *primary) send() {
	for _, r := range p.replicas {
		r.send()
	}
}

func (p *primary) releaseTickets() (issued, released uint64) {
	quorum, count := p.findQuorum(), 0
	released = p.issuedTicket - uint64(len(p.ticketIndexes))
	for count < len(p.ticketIndexes) && released < quorum.ticket && p.ticketIndexes[count] <= quorum.durableIndex {
		count, released = count+1, released+1
	}
	p.ticketIndexes = slices.Delete(p.ticketIndexes, 0, count)
	return p.issuedTicket, released
}

func (p *primary) step() {
	m := p.member
	for _, r := range p.replicas {
		r.step()
	}
	quorum := p.findQuorum()
	usefulIndex := m.log.syncedIndex + 1 // this node may be a replica after its next start
	for _, r := range p.replicas {
		// The batch of this term shows that no earlier primary can commit any more.
		if !r.node.InSync && !r.isJoining && r.checkCaughtUp() && quorum.durableIndex >= p.termStartIndex {
			r.isJoining, r.joinIndex = true, m.log.getLast().Index
			p.syncIndex = r.joinIndex // it has missed the earlier requests
		}
		if r.usefulIndex >= m.log.getFirstIndex() {
			usefulIndex = min(usefulIndex, r.usefulIndex)
		}
		r.send()
	}
	m.log.limitTail(usefulIndex, p.findQuorum().durableIndex+1, m.config.Host.Size())
	if m.shard.Successor != "" && p.findSuccessor() == nil && p.handOver.state != handOverFailed {
		m.config.Log.Warn("cannot hand over, and goes on as the primary", "successor", m.shard.Successor)
		p.handOver.state = handOverFailed
	}
	if p.updater.isReady(m) {
		p.updateMap()
	}
}

// updateMap proposes the in-sync set that the replicas' health calls for.
func (p *primary) updateMap() {
	m := p.member
	if !p.updater.hasRun { // so an outage of etcd makes the shard depend on no more nodes
		for _, r := range p.lastProposed {
			r.isProposed = false
		}
	}
	p.lastProposed = nil
	var added, removed []string
	for _, r := range p.replicas {
		switch healthy := r.isHealthy(); {
		case !healthy && (r.node.InSync || r.isProposed):
			removed = append(removed, r.node.ID)
		case healthy && r.isJoining && r.acknowledged.syncedIndex >= r.joinIndex:
			if !r.isProposed {
				p.lastProposed = append(p.lastProposed, r)
			}
			added, r.isProposed = append(added, r.node.ID), true
		}
	}
	refusedSuccessor := ""
	if p.handOver.state == handOverFailed {
		refusedSuccessor = m.shard.Successor
	}
	if len(added)+len(removed) == 0 && refusedSuccessor == "" && m.shard.Term == m.term {
		return
	}
	epoch, term, self := m.current.Epoch, m.term, m.config.Self.ID
	const warning = "etcd has not accepted a change of the nodes in sync; while one of them is absent, the shard answers nothing"
	p.updater.start(m, term, warning, func(next *slot.Map, shard *slot.Shard) error {
		if shard.PrimaryID() != self {
			return errSuperseded
		}
		if shard.Term = term; shard.Successor == refusedSuccessor { // a recovered map may have a lower term
			shard.Successor = ""
		}
		for i := range shard.Replicas {
			node := &shard.Replicas[i]
			node.InSync = node.InSync && !slices.Contains(removed, node.ID) || next.Epoch == epoch+1 && slices.Contains(added, node.ID)
		}
		return nil
	})
}

// findSuccessor returns the replica that the map asks for, while a hand-over to it can succeed.
func (p *primary) findSuccessor() *replica {
	m, h := p.member, &p.handOver
	if m.shard.Successor == "" || h.state == handOverFailed || h.state != handOverNone && m.clock.Now()-h.startedAt > 2*m.timeouts.failover {
		return nil
	}
	// A successor disconnects when it takes over. Running requests again before the
	// map tells would add batches that it lacks, and cost this node a whole snapshot.
	if r := p.findReplica(m.shard.Successor); r != nil && r.node.InSync && (r.isHealthy() || h.state == handOverOffered) {
		return r
	}
	return nil
}

func (p *primary) continueHandOver() {
	h := &p.handOver
	if h.state == handOverNone {
		h.state, h.startedAt = handOverDraining, p.member.clock.Now()
	}
	if h.state == handOverDraining && len(p.ticketIndexes) == 0 {
		h.state = handOverOffered
		p.member.config.Loop.ArmFlush()
	}
}

// chooseBarrierType returns what a replica is to know besides the ticket.
func (p *primary) chooseBarrierType(r *replica) stream.Type {
	switch m := p.member; {
	case p.handOver.state == handOverOffered && r.node.ID == m.shard.Successor, m.isDiskStalled():
		return typeTakeOver
	case m.clock.Now() < p.busyUntil:
		return typeBusy
	}
	return typeBarrier
}

func (p *primary) describeReplicas() (all []link.ReplicaStats) {
	for _, node := range p.member.shard.Replicas {
		r := p.findReplica(node.ID)
		durableIndex := r.acknowledged.durableIndex
		all = append(all, link.ReplicaStats{
			Node: node.ID, Addr: node.Addr, State: r.getState(), InSync: node.InSync,
			DurableIndex: durableIndex, LagBatches: p.member.log.getLast().Index - durableIndex,
			Durability: node.Durability, SyncedIndex: r.acknowledged.syncedIndex,
		})
	}
	return all
}

func (p *primary) close() {
	for _, r := range p.replicas {
		r.disconnect(nil)
	}
}
