package node

import (
	"errors"
	"fmt"
	"time"

	"sluice/router/slot"
	"sluice/router/topology"
	"sluice/wire/transport"
)

const (
	joinRetryDelay = 100 * time.Millisecond
	// Nodes that start together join in any order, so the first attempts log nothing.
	quietJoinAttempts = 50
	// After a longer gap between two events, another process may have taken the node's id.
	maxUnverifiedPause = 600 * time.Millisecond
	// verifyTimeout keeps an outage of etcd from stopping a shard.
	verifyTimeout = time.Second
)

// membership is a node's standing in the slot map.
type membership struct {
	node    *Node
	cluster string
	latest  *slot.Map // nil until the node has joined, which a sole node may do after it has begun to serve
	current *slot.Map // the last that the engine has applied, or nil
	early   *slot.Map // one that was watched before the node had joined
	term    uint64    // that the node serves

	sole                   soleNode
	joinTimer, verifyTimer transport.Timer
	attemptCount           int // of joins that did not find the shard
}

func (m *membership) start() {
	n := m.node
	m.cluster, m.sole.node = n.config.Cluster, n
	m.joinTimer, m.verifyTimer = n.config.Loop.NewTimer(m.join), n.config.Loop.NewTimer(m.endVerification)
	if n.config.Map != nil {
		m.enterShard(n.config.Map)
		return
	}
	if n.setRole(joining); m.sole.start() {
		m.join()
	}
}

// join records the process in the map, which tells any earlier one with its id that
// it has been replaced. As a compare-and-swap it also keeps that one's changes from applying late.
func (m *membership) join() {
	n := m.node
	if n.role == fenced {
		return
	}
	entry, cluster, newCluster := n.config.Entry, m.cluster, n.config.NewNonce()
	entry.Term = max(n.member.GetLast().Term, m.sole.term)
	n.config.Store.Update(func(next *slot.Map) error {
		if err := m.sole.checkNotReplaced(next); err != nil {
			return err
		}
		return topology.Admit(next, entry, cluster, newCluster)
	}, func(joined *slot.Map, err error) {
		switch {
		case n.role == fenced:
		case errors.Is(err, topology.ErrNoMap):
			m.sole.stopTimer()
			n.config.Host.OnMapMissing()
			m.joinTimer.Reset(joinRetryDelay)
		case errors.Is(err, topology.ErrNoShard):
			if m.attemptCount++; m.attemptCount == quietJoinAttempts {
				n.config.Log.Warn("waiting for the shard's first node to join the cluster: check --replica-of")
			}
			m.joinTimer.Reset(joinRetryDelay)
		case errors.Is(err, topology.ErrUnavailable):
			m.joinTimer.Reset(joinRetryDelay)
		case err != nil:
			n.fail(err)
		case m.sole.isUnconfirmed.Load():
			m.confirm(joined)
		default:
			m.enterShard(joined)
		}
	})
}

// confirm continues in the term that a node which already serves has joined with.
func (m *membership) confirm(joined *slot.Map) {
	n := m.node
	if !m.sole.clearUnlessAlone(joined) {
		return
	}
	shard := joined.Shard(n.config.Entry.ID)
	if shard.PrimaryID() != n.config.Entry.PrimaryID() || shard.CountInSyncReplicas() > 0 {
		n.config.Log.Warn("the shard was given to another node while this one was away, so this node stops serving and reloads", "primary", shard.PrimaryID())
		n.restart(nil)
		return
	}
	n.config.Log.Info("etcd has answered, and this node goes on as the shard's primary", "term", shard.Term)
	m.sole.isUnconfirmed.Store(false)
	m.term = shard.Term
	n.member.BeginTerm(shard.Term)
	if m.adoptMap(joined); m.early != nil {
		n.SetMap(m.early)
	}
	if n.role != fenced {
		n.config.Host.OnReady(m.term)
		n.config.Host.OnJoined()
	}
}

// enterShard makes the node a replica, which the member may promote at once.
func (m *membership) enterShard(joined *slot.Map) {
	n := m.node
	if m.cluster == "" {
		m.cluster = joined.Cluster
		if err := n.config.Host.OnFirstJoin(joined.Cluster); err != nil {
			n.fail(err)
			return
		}
	}
	if !m.sole.clearUnlessAlone(joined) {
		return
	}
	m.latest = joined
	n.setRole(replica)
	if n.member.Start(joined); m.early != nil {
		n.SetMap(m.early)
	}
	if n.role != fenced {
		n.config.Host.OnJoined()
	}
	if n.role == replica {
		n.ports.resumeWaiting()
	}
}

// becomePrimary ends replay for good.
func (m *membership) becomePrimary(term uint64) {
	n := m.node
	n.log.batch.Enabled = n.log.batch.Enabled || n.config.Journal != nil
	n.beginEvent()
	n.engine.Start()
	n.sessions.AwaitSubscribers()
	if m.term = term; m.applyLatestMap() {
		n.setRole(primary)
		n.config.Host.OnReady(term)
	}
}

func (m *membership) receiveMap(next *slot.Map) {
	switch {
	case m.latest == nil:
		m.early = next
		if err := m.sole.checkNotReplaced(next); err != nil && next.Cluster == m.cluster {
			m.node.fail(err)
		}
	case next.Cluster == m.cluster && next.Epoch > m.latest.Epoch && m.sole.clearUnlessAlone(next):
		m.adoptMap(next)
	}
}

func (m *membership) adoptMap(next *slot.Map) {
	n := m.node
	m.latest = next
	if n.member.SetMap(next); n.role == fenced {
		return
	}
	if n.beginEvent(); n.available() {
		m.applyLatestMap()
	}
}

// applyLatestMap needs an engine that is not busy. It returns false if the node has failed.
func (m *membership) applyLatestMap() bool {
	next := m.latest
	if next == m.current {
		return true
	}
	if err := m.node.engine.SetMap(next); err != nil {
		m.node.fail(err)
		return false
	}
	m.current = next
	m.node.mover.SetMap(next)
	m.sole.recordIfAlone(next)
	return true
}

// verify holds requests until the map has been read, or until verifyTimeout.
func (m *membership) verify() {
	n := m.node
	n.setRole(verifying)
	m.verifyTimer.Reset(verifyTimeout)
	n.config.Store.Read(func(latest *slot.Map, err error) {
		if err == nil {
			n.SetMap(latest)
		}
		m.endVerification()
	})
}

func (m *membership) endVerification() {
	if m.verifyTimer.Stop(); m.node.role == verifying {
		m.node.setRole(primary)
	}
}

// updateAsPrimary is update, unless the node has been replaced. It compares
// addresses too, since a recovered map may start its terms over.
func (m *membership) updateAsPrimary(change func(*slot.Map) error, done func(error)) {
	own, term := &m.node.config.Entry, m.term
	m.update(func(next *slot.Map) error {
		if entry := next.Shard(own.ID); entry != nil && (entry.Term > term || entry.Addr != own.Addr) {
			return fmt.Errorf("another process has taken over shard %s, at %s", entry.ID, entry.Addr)
		}
		return change(next)
	}, done)
}

// update changes the map of this node's cluster.
func (m *membership) update(change func(*slot.Map) error, done func(error)) {
	n, cluster := m.node, m.cluster
	n.config.Store.Update(func(next *slot.Map) error {
		if next.Cluster != cluster {
			return topology.ErrNoMap
		}
		return change(next)
	}, func(published *slot.Map, err error) {
		if err == nil {
			n.SetMap(published) // sooner than the watch would
		}
		if n.role != fenced {
			done(err)
		}
	})
}
