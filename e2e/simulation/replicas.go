package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/shardd/node"
	"sluice/wire/link"
)

// FirstReplicatedSeed is the lowest seed that may draw replicas.
const FirstReplicatedSeed = 1_000_000

func listReplicaFaultKinds() []faultKind {
	return []faultKind{
		{"wipe a node", 0, makesShardAbsent, (*scenario).wipeNode},
		{"end all nodes of a shard", 0, makesShardAbsent, (*scenario).restartShard},
		{"isolate a primary that adds a replica", 0, makesShardAbsent, (*scenario).isolateDuringProposal},
		{"isolate a node", 0, makesShardAbsent, (*scenario).isolateNode},
		{"disturb the path to a replica", 0, makesShardAbsent, (*scenario).disturbReplication},
		{"hand over", 0, makesShardAbsent, (*scenario).requestHandOver},
		{"lose a node", 0, makesShardAbsent, makeSequence((*sequence).loseNode)},
		{"restart one node long before the others", 0, makesShardAbsent, makeSequence((*sequence).restartOneNodeFirst)},
		{"isolate a primary that has added a replica", 0, makesShardAbsent | keepsShardBusy, makeSequence((*sequence).isolateAfterAddition)},
		{"promote from an old map", 0, makesShardAbsent, makeSequence((*sequence).promoteFromOldMap)},
		{"power a move's target off", 0, makesShardAbsent, makeSequence((*sequence).powerTargetOff)},
		{"outdate a proposal", 0, makesShardAbsent, makeSequence((*sequence).outdateProposal)},
		{"interrupt a catch-up", 0, makesShardAbsent, makeSequence((*sequence).interruptCatchUp)},
		{"delay a commit past a failover", 0, makesShardAbsent, makeSequence((*sequence).delayCommit)},
		{"fail over during a large batch", 0, makesShardAbsent | keepsShardBusy, makeSequence((*sequence).failOverDuringApply)},
	}
}

func (c *cluster) drawReplicas() {
	plan := c.scenario.plan
	c.failoverTimeout = plan.Choose(node.DefaultFailoverTimeout, 3*time.Second)
	for _, sh := range c.shards {
		sh.nodeCount = cmp.Or(c.scenario.focus.NodeCount, plan.Choose(1, 2, 2, 2, 3, 3))
		for i := 1; i < sh.nodeCount; i++ {
			c.replicas = append(c.replicas, newNodeHost(c, sh, fmt.Sprintf("%s-%d", sh.id, i)))
		}
	}
}

// scheduleStart starts a replica at once, or while its shard serves.
func (c *cluster) scheduleStart(n *nodeHost) {
	plan := c.scenario.plan
	c.scenario.world.After(plan.Choose(0, 0, plan.DrawDuration(100*time.Millisecond, 2*time.Second)), func() {
		c.nodes = append(c.nodes, n)
		n.start()
	})
}

// scheduleReplicaFault adds a fault on a replicated shard, if there is one, to an episode.
func (s *scenario) scheduleReplicaFault(kind *faultKind, r virtual.Random) {
	if len(s.cluster.replicas) == 0 {
		return
	}
	f := s.newFault(kind, r)
	sh := r.Choose(s.cluster.replicas...).shard
	if f.node = s.cluster.findPrimary(sh); r.Chance(0.6) {
		f.node = r.Choose(append(f.node.listPeers(), f.node)...)
	}
	if r.Chance(0.7) {
		s.scheduleFault(f, s.drawRoundTrips(12), nil)
	} else {
		s.scheduleFault(f, triggerTimeout, new(r.Choose(onMapChange, drawTrigger(r))))
	}
}

func (c *cluster) findNode(id string) *nodeHost {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *nodeHost) bool { return n.id == id })]
}

func (c *cluster) findPrimary(sh *shard) *nodeHost {
	return c.findNode(c.store.Current().Shard(sh.id).PrimaryID())
}

// listPeers returns the other nodes of a node's shard.
func (n *nodeHost) listPeers() []*nodeHost {
	return slices.DeleteFunc(slices.Clone(n.cluster.nodes), func(other *nodeHost) bool { return other.shard != n.shard || other == n })
}

func (n *nodeHost) resetPeerConnections() {
	for _, peer := range n.listPeers() {
		n.cluster.scenario.world.Network.ResetConnections(n.machine, peer.machine)
	}
}

// noteRoles is called with each new map.
func (c *cluster) noteRoles() {
	for _, sh := range c.shards {
		entry := c.store.Current().Shard(sh.id)
		if entry == nil {
			continue
		}
		if now := c.scenario.world.Now(); len(sh.inSync) > 0 && entry.PrimaryID() != sh.inSync[0] && !c.scenario.hasFault(makesShardAbsent|keepsShardBusy, period{0, now}) {
			c.scenario.failf("needless failover", "node %s has taken shard %s over, although there has been no fault", entry.PrimaryID(), sh.id)
		}
		if entry.Term != sh.term {
			sh.term, sh.formerInSync = entry.Term, sh.inSync
		}
		sh.inSync = nil
		for _, member := range entry.Nodes() {
			if member.InSync {
				sh.inSync = append(sh.inSync, member.ID)
			}
		}
	}
}

// noteLoss says that a node has lost what it did since a time. With replicas, that
// excuses a lost write only if all nodes in sync have lost theirs: see notePromotion.
func (n *nodeHost) noteLoss(since time.Duration) {
	if n.shard.nodeCount == 1 {
		n.cluster.scenario.recordLoss(n.shard, since)
	} else {
		n.lostSince = min(n.lostSince, since)
	}
}

// noteVerifiedNodes forgets the losses of the replicas that have copied their primary's log since.
func (c *cluster) noteVerifiedNodes() {
	for _, n := range c.nodes {
		if n.lostSince != never {
			if stats := n.getStats(); stats.Verified && stats.State == link.ReplicaStreaming {
				n.lostSince = never
			}
		}
	}
}

func (n *nodeHost) notePromotion(term uint64) {
	c, sh := n.cluster, n.shard
	formerInSync := sh.formerInSync
	// A shard's only node continues its term if etcd is down.
	continuesTerm := term <= sh.servedTerm && slices.Equal(sh.inSync, []string{n.id})
	if continuesTerm {
		formerInSync = sh.inSync
	}
	if term > sh.servedTerm || continuesTerm {
		sh.server, sh.servedTerm, sh.servedSince = n.current.Process, max(term, sh.servedTerm), c.scenario.world.Now()
	}
	if sh.nodeCount == 1 || len(formerInSync) == 0 {
		return
	}
	if n.id != formerInSync[0] {
		c.scenario.cover("replica promoted")
	}
	if !slices.ContainsFunc(formerInSync, func(id string) bool { return c.findNode(id).lostSince == never }) {
		c.scenario.recordLoss(sh, n.lostSince)
	}
	n.lostSince = never
}

// checkPong checks that a deposed primary answers no ping that was sent after its successor began to
// serve. Reads pass the same gate, but few reach a deposed primary before a write has blocked it.
func (s *scenario) checkPong(sh *shard, sender *virtual.Process, pingAt time.Duration) {
	if sh.nodeCount > 1 && sender != sh.server && pingAt > sh.servedSince {
		s.failf("stale answer", "%s answered a ping of %v, but %s has served since %v", sender.Name, pingAt, sh.server.Name, sh.servedSince)
	}
}

// checkReplicas checks that every node is in sync again, once the faults have ended.
func (s *scenario) checkReplicas() {
	for _, sh := range s.cluster.shards {
		if len(sh.inSync) != sh.nodeCount {
			s.failf("replica not in sync", "shard %s has %d nodes, but only %v are in sync", sh.id, sh.nodeCount, sh.inSync)
		}
	}
}

// wipeNode is a fault: it kills a node and, if another in sync still has its disk, replaces the node's.
func (s *scenario) wipeNode(f *fault) {
	c, n := s.cluster, f.node
	if n.disk == nil || n.shard.nodeCount == 1 || s.isVictim(n.current.Process) {
		s.cancelFault(f)
		return
	}
	f.victim = n.current.Process
	n.kill(f.plan.Chance(0.5))
	s.endFaultLater(f, func() {
		n.replaceDisk(c.newDisk(f.plan))
		n.start()
	})
}

// replaceDisk gives a node that is down an empty disk or a backup, if another in sync still has its own.
func (n *nodeHost) replaceDisk(disk *virtual.Disk) (isReplaced bool) {
	c := n.cluster
	if disk.IsBackup() && disk.ID != n.disk.ID || !slices.ContainsFunc(c.store.Current().Shard(n.shard.id).Nodes(), func(other slot.Node) bool {
		otherDisk := c.findNode(other.ID).disk
		return other.ID != n.id && other.InSync && other.Directory == otherDisk.ID && !otherDisk.IsBackup()
	}) {
		return false
	}
	c.scenario.world.Tracef("FAULT", "%s gets another disk; a backup: %v", n.machine.Name, disk.IsBackup())
	c.scenario.cover(map[bool]string{false: "node wiped", true: "backup restored"}[disk.IsBackup()])
	c.store.AdvanceEpoch(c.operator) // or else its last process could still make it the only node in sync
	n.disk, n.lostSince = disk, 0
	return true
}

// restartShard is a fault: one node loses power, the others do or are killed, and they return one by one.
func (s *scenario) restartShard(f *fault) {
	for _, n := range f.node.listPeers() {
		other := &fault{kind: f.kind, plan: f.plan.Fork(), target: target{n, f.proxy}, period: f.period}
		s.faults = append(s.faults, other)
		s.restart(other, n, n.current.Process, f.plan.Choose(byPowerLoss, bySIGKILL, bySIGKILL))
	}
	s.restart(f, f.node, f.node.current.Process, byPowerLoss)
}

// isolateNode is a fault: a node and one proxy reach neither etcd nor the shard's other nodes.
func (s *scenario) isolateNode(f *fault) {
	network, etcd := &s.world.Network, s.cluster.store.Machine
	repairs := []func(){network.Cut(etcd, f.node.machine), network.Cut(f.node.machine, etcd), network.Cut(etcd, f.proxy.machine)}
	for _, peer := range f.node.listPeers() {
		repairs = append(repairs, network.Cut(f.node.machine, peer.machine), network.Cut(peer.machine, f.node.machine))
	}
	s.world.After(s.cluster.failoverTimeout+200*time.Millisecond, s.startBurst)
	s.endFaultLater(f, repairs...)
}

// isolateDuringProposal is a fault: a primary removes its replicas and proposes them
// again, and is cut off from them and from etcd before that compare-and-swap applies.
func (s *scenario) isolateDuringProposal(f *fault) {
	const applyDelay = time.Second
	w, store := s.world, s.cluster.store
	store.ApplyDelay += applyDelay
	f.node.resetPeerConnections()
	w.After(applyDelay*3/2, func() {
		store.ApplyDelay -= applyDelay
		f.node.resetPeerConnections()
		s.isolateNode(f)
		s.startBurst()
	})
}

// disturbReplication is a fault on the path between two nodes of one shard.
func (s *scenario) disturbReplication(f *fault) {
	switch peers := f.node.listPeers(); {
	case len(peers) == 0:
		s.cancelFault(f)
	case f.plan.Chance(0.3):
		s.world.Network.ResetConnections(f.node.machine, f.plan.Choose(peers...).machine)
		s.endFault(f)
	default:
		s.disturbPath(f, f.node.machine, f.plan.Choose(peers...).machine)
	}
}

// requestHandOver is a fault: it does what `sluice failover` does.
func (s *scenario) requestHandOver(f *fault) {
	w, sh := s.world, f.node.shard
	if len(sh.inSync) < 2 {
		s.cancelFault(f)
		return
	}
	successor, start := f.plan.Choose(sh.inSync[1:]...), w.Now()
	s.cluster.updateMap(func(m *slot.Map) error { return m.Shard(sh.id).RequestHandOver(successor) })
	w.After(time.Second, func() {
		isAlone := len(s.listFaults(period{start, w.Now()})) == 1
		if primary := s.cluster.findPrimary(sh); primary.id == successor {
			s.cover("handed over")
		} else if isAlone {
			s.failf("hand-over failed", "the primary of shard %s is %s, expected %s", sh.id, primary.id, successor)
		}
		s.endFault(f)
	})
}
