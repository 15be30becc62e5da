package replication

import (
	"slices"
	"time"

	"sluice/router/slot"
	"sluice/shardd/record"
)

const (
	// absentNodeTimeout is how long a restarted node that syncs every batch waits to compare logs with the others.
	absentNodeTimeout = 10 * time.Second
	// reportTimeout is how long a candidate waits to learn whether another replica has a longer log.
	reportTimeout = 30 * time.Millisecond
	probeInterval = 100 * time.Millisecond
)

// An election decides when a node proposes itself as primary. etcd decides whether it becomes that.
type election struct {
	member    *Member
	startedAt time.Duration
	// verified says that the node has every batch that it, or an earlier process with its id, has acknowledged.
	verified bool

	probes         []*probe
	isCandidate    bool // verified and in sync, while the primary is absent
	candidateSince time.Duration
	updater        mapUpdater
}

// A probe asks another node in sync where its log ends.
type probe struct {
	node     slot.Node
	channel  *channel
	isAsking bool
	sentAt   time.Duration // or dialed

	hasReport bool // from when that node had the map's term
	position  record.Position
}

// withdraw ends the campaign. A proposal that is on its way may still apply.
func (e *election) withdraw() {
	for _, p := range e.probes {
		p.close()
	}
	e.probes, e.isCandidate = nil, false
}

// campaign is called at each step while the primary is absent, or has asked this node to take over.
func (e *election) campaign(isAsked bool) {
	m := e.member
	if !canBePromoted(m.current, m.shard, &m.config.Self) {
		e.withdraw()
		return
	}
	if !isAsked {
		e.updateProbes()
		e.verified = e.verified || e.hasLongestLog() || e.trustsJournal()
	}
	if !e.verified {
		return
	}
	if now := m.clock.Now(); !e.isCandidate {
		e.isCandidate, e.candidateSince = true, now
		m.wakeup.Reset(reportTimeout)
	}
	if !e.updater.isReady(m) || !isAsked && e.yields() {
		return
	}
	self, lastTerm := m.config.Self, m.log.getLast().Term
	const warning = "the shard's primary is absent, but etcd has not accepted this node in its place"
	e.updater.start(m, m.shard.Term, warning, func(next *slot.Map, shard *slot.Shard) error {
		if !canBePromoted(next, shard, &self) {
			return errSuperseded
		}
		shard.Promote(self, lastTerm)
		return nil
	})
}

// canBePromoted reports whether a map calls this process, with its directory, in sync.
func canBePromoted(m *slot.Map, shard *slot.Shard, self *slot.Node) bool {
	entry, found := shard.FindNode(self.ID)
	return found && !shard.Halted && entry.InSync && entry.Addr == self.Addr &&
		(entry.Directory == self.Directory || shard.PrimaryID() == self.ID && m.AcceptsDirectory(shard, self.Directory))
}

// hasLongestLog reports whether all other nodes in sync have reported logs that end no later than this node's.
func (e *election) hasLongestLog() bool {
	last := e.member.log.getLast()
	return !slices.ContainsFunc(e.probes, func(p *probe) bool { return !p.hasReport || p.position.Compare(last) > 0 })
}

// trustsJournal reports whether the journal cannot have lost an acknowledged batch, and the others have had their time.
func (e *election) trustsJournal() bool {
	m := e.member
	entry, _ := m.shard.FindNode(m.config.Self.ID)
	return m.config.Journal != nil && !m.config.Journal.IsRestored() && entry.Directory == m.config.Self.Directory &&
		entry.Durability == durabilityAlways && m.clock.Now()-e.startedAt >= absentNodeTimeout
}

// yields reports whether to leave the turn to a node with a longer log, which would
// otherwise need a snapshot, or to a restarted primary with the same log.
func (e *election) yields() bool {
	m := e.member
	waited, last := m.clock.Now()-e.candidateSince, m.log.getLast()
	return slices.ContainsFunc(e.probes, func(p *probe) bool {
		isPrimary := p.node.ID == m.shard.PrimaryID()
		if !p.hasReport {
			return !isPrimary && p.channel != nil && waited < reportTimeout
		}
		order := p.position.Compare(last)
		return (order > 0 || order == 0 && isPrimary) && waited < m.timeouts.failover
	})
}

func (e *election) updateProbes() {
	m := e.member
	e.probes = slices.DeleteFunc(e.probes, func(p *probe) bool {
		node, _ := m.shard.FindNode(p.node.ID)
		if node != p.node {
			p.close()
		}
		return node != p.node
	})
	for _, node := range m.shard.Nodes() {
		if node.InSync && node.ID != m.config.Self.ID && !slices.ContainsFunc(e.probes, func(p *probe) bool { return p.node == node }) {
			e.probes = append(e.probes, &probe{node: node, channel: m.dial(node), sentAt: m.clock.Now()})
		}
	}
	for _, p := range e.probes {
		p.step(m)
	}
}

func (p *probe) step(m *Member) {
	now := m.clock.Now()
	if p.channel == nil {
		if now-p.sentAt >= probeInterval {
			p.channel, p.sentAt = m.dial(p.node), now
		}
		return
	}
	if report, ok := p.channel.peek(); ok {
		if report.kind == typeReport && report.term == m.shard.Term && string(report.body) == p.node.ID {
			p.hasReport, p.position = true, report.position
		}
		p.channel.Discard()
		p.isAsking = false
	}
	switch isFirst := p.channel.Received() == 0; {
	case p.channel.Err() != nil || now-p.sentAt > m.timeouts.stall:
		p.close()
	case p.channel.IsOpen() && !p.isAsking && (isFirst || now-p.sentAt >= probeInterval):
		p.isAsking, p.sentAt = true, now
		p.channel.send(message{kind: typeProbe})
	}
}

func (p *probe) close() {
	if p.channel != nil {
		p.channel.Close()
	}
	p.channel, p.isAsking = nil, false
}
