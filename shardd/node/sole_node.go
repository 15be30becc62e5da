package node

import (
	"fmt"
	"sync/atomic"

	"sluice/router/slot"
	"sluice/wire/transport"
)

// A soleNode lets the only node of a shard start while etcd is down.
//
// No other node can take such a shard over until this one has given it a copy, and no slot
// can leave it until this one has journaled a freeze. So the directory records that the node
// is alone, and that record is deleted before any replica is served.
type soleNode struct {
	node  *Node
	timer transport.Timer
	state soleNodeState
	term  uint64 // in the record that the node has started with
	// syncIndex is the last batch when the node last found itself alone.
	syncIndex uint64
	// isUnconfirmed says that the node serves although it has not joined. Changes of the map read it on any goroutine.
	isUnconfirmed atomic.Bool
}

type soleNodeState uint8

const (
	soleNodeUnknown  soleNodeState = iota // the directory may have a record, of an earlier process
	soleNodeCleared                       //
	soleNodeSyncing                       // the batches that a former replica may have must not be lost and rewritten
	soleNodeRecorded                      //
)

// start is called before the node tries to join. It returns false if the node has failed.
func (s *soleNode) start() bool {
	config := &s.node.config
	if config.Journal == nil {
		return true
	}
	addr, term := config.Journal.GetSoleNode()
	if addr != config.Entry.Addr {
		// The join publishes another address, after which a process at the recorded one would seem replaced.
		return addr == "" || s.clear()
	}
	s.term, s.timer = term, config.Loop.NewTimer(s.serve)
	s.timer.Reset(verifyTimeout)
	return true
}

// stopTimer is called once etcd has answered.
func (s *soleNode) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
	}
}

func (s *soleNode) serve() {
	n := s.node
	if n.role != joining {
		return
	}
	n.config.Log.Warn("etcd has not answered, so this shard of one node serves the slots that its data directory records")
	s.isUnconfirmed.Store(true)
	entry := n.config.Entry
	entry.Term = s.term
	n.engine.ServeJournaledSlots()
	n.setRole(replica)
	n.member.Start(&slot.Map{Shards: []slot.Shard{entry}})
}

// checkNotReplaced keeps a node that serves without having joined from taking its id back from another process.
func (s *soleNode) checkNotReplaced(m *slot.Map) error {
	own := &s.node.config.Entry
	if shard := m.Shard(own.ID); shard != nil && s.isUnconfirmed.Load() {
		if entry, found := shard.FindNode(own.PrimaryID()); found && entry.Addr != own.Addr {
			return fmt.Errorf("another process has taken over shard %s as node %s, at %s", own.ID, entry.ID, entry.Addr)
		}
	}
	return nil
}

func (s *soleNode) isAloneIn(m *slot.Map) bool {
	own := &s.node.config.Entry
	shard := m.Shard(own.ID)
	return shard != nil && len(shard.Replicas) == 0 && shard.PrimaryID() == own.PrimaryID() && shard.Addr == own.Addr
}

// clearUnlessAlone must precede any other use of a map. It returns false if the node has failed.
func (s *soleNode) clearUnlessAlone(m *slot.Map) bool {
	return s.node.config.Journal == nil || s.state == soleNodeCleared || s.isAloneIn(m) || s.clear()
}

func (s *soleNode) clear() bool {
	s.state = soleNodeCleared
	err := s.node.config.Journal.ClearSoleNode()
	if err != nil {
		s.node.fail(fmt.Errorf("cannot record that the shard has other nodes: %w", err))
	}
	return err == nil
}

// recordIfAlone is called with each map that a primary has applied.
func (s *soleNode) recordIfAlone(m *slot.Map) {
	n := s.node
	if n.config.Journal == nil || s.state >= soleNodeSyncing || !s.isAloneIn(m) {
		return
	}
	index := n.member.GetLast().Index
	s.state, s.syncIndex = soleNodeSyncing, index
	n.log.sync(func() {
		// A replica may have come and gone meanwhile, and then a later call is waiting.
		if s.state != soleNodeSyncing || index < s.syncIndex {
			return
		}
		s.state = soleNodeRecorded
		if err := n.config.Journal.SetSoleNode(n.config.Entry.Addr, n.membership.term); err != nil {
			n.config.Log.Warn("cannot record that this is the shard's only node, so its next start may wait for etcd", "err", err)
		}
	})
}
