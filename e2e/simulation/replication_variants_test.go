//go:build external

package simulation

import "time"

const (
	replicationPrimary  = "shardd/replication/primary.go"
	replicationReplica  = "shardd/replication/replica.go"
	replicationElection = "shardd/replication/election.go"
	replicationFollower = "shardd/replication/follower.go"
	replicationMember   = "shardd/replication/member.go"
	soleNode            = "shardd/node/sole_node.go"
	topologyAdmit       = "router/topology/admit.go"
)

// focusOn returns the focus on one shard of nodeCount nodes.
func focusOn(nodeCount int, durability string, faults ...string) Focus {
	return Focus{Faults: faults, Workload: "logs", Durability: durability, ShardCount: 1, NodeCount: nodeCount}
}

const (
	isolation        = "isolate a node"
	nodeLoss         = "lose a node"
	staggeredRestart = "restart one node long before the others"
	slowAddition     = "isolate a primary that has added a replica"
	catchUp          = "interrupt a catch-up"
	startWithoutEtcd = "restart a node without etcd"
)

// A write would hold back all later output of a deposed primary, even if reads did not.
var isolationWithoutWrites = Focus{Faults: []string{isolation}, Duration: 5 * time.Second, Workload: "waiters", ShardCount: 1, NodeCount: 2}

// replicationVariants each remove one condition. The table in docs/testing.md lists them.
var replicationVariants = []variant{
	// Commit.
	{"a batch is committed before the primary's disk has it", focusOn(2, "always", staggeredRestart), "", []substitution{
		{replicationPrimary, "\tleast := progress{p.issuedTicket, p.member.log.durableIndex, p.member.log.syncedIndex}\n",
			"least := progress{p.issuedTicket, p.member.log.durableIndex, p.member.log.syncedIndex}\nif BROKEN {\nleast.durableIndex = p.member.log.getLast().Index\n}\n"},
	}},
	{"a batch is committed before the replicas' disks have it", focusOn(2, "always", staggeredRestart), "", []substitution{
		{replicationPrimary, "p.ticketIndexes[count] <= quorum.durableIndex {", "(p.ticketIndexes[count] <= quorum.durableIndex || BROKEN && p.ticketIndexes[count] <= p.member.log.durableIndex) {"},
	}},
	{"one replica in sync is enough to commit", focusOn(3, "always", staggeredRestart), "", []substitution{
		{replicationPrimary, "min(least.syncedIndex, a.syncedIndex)}\n", "min(least.syncedIndex, a.syncedIndex)}\nif BROKEN && r.node.InSync {\nbreak\n}\n"},
	}},

	// Output.
	{"a read needs no barrier", isolationWithoutWrites, "stale answer", []substitution{
		{"shardd/node/commit.go", "if !appended && member.NeedsBarriers()", "if !BROKEN && !appended && member.NeedsBarriers()"},
	}},
	{"a barrier needs no acknowledgement", isolationWithoutWrites, "stale answer", []substitution{
		{replicationPrimary, "&& released < quorum.ticket &&", "&& (released < quorum.ticket || BROKEN) &&"},
	}},
	{"a pong leaves at once", isolationWithoutWrites, "stale answer", []substitution{
		{"shardd/session/session.go", "\tcase s.conn != nil:\n\t\ts.out.buf = f.Append",
			"case s.conn != nil && f.Kind == link.KindPong && BROKEN && s.Pending() == 0:\ns.conn.Write(f.Append(nil))\ncase s.conn != nil:\ns.out.buf = f.Append"},
	}},
	{"a resumed session's frames leave at once", focusOn(2, "always", staggeredRestart, resetLinkName), "", []substitution{
		{sessionTable, "Sequence: s.out.sequence, History: history}, false)\n", "Sequence: s.out.sequence, History: history}, false)\nif BROKEN {\ns.conn.Write(s.out.release(0, 0))\n}\n"},
	}},

	// Shrink.
	{"a replica that has disconnected is waited for", focusOn(2, "", nodeLoss), "", []substitution{
		{replicationReplica, "(r.state == replicaExpected ||", "(r.state == replicaExpected || BROKEN && r.state == replicaDisconnected ||"},
	}},
	{"a silent replica is waited for", focusOn(2, "", nodeLoss), "long pause", []substitution{
		{replicationReplica, "return now-r.heardAt <= m.timeouts.failover &&", "return (now-r.heardAt <= m.timeouts.failover || BROKEN) &&"},
	}},
	{"a replica whose disk has stalled is waited for", focusOn(2, "always", nodeLoss), "long pause", []substitution{
		{replicationReplica, "&& now-r.progressedAt <= m.timeouts.lag)", "&& (now-r.progressedAt <= m.timeouts.lag || BROKEN))"},
		{replicationFollower, "\tcase m.isDiskStalled():\n", "case m.isDiskStalled() && !BROKEN:\n"},
	}},
	{"a silent replica is not waited for until etcd has removed it", isolationWithoutWrites, "stale answer", []substitution{
		{replicationPrimary, "\t\tif r.isRequired() {", "if r.isRequired() && (!BROKEN || r.isHealthy()) {"},
	}},

	// Expand.
	{"a replica is added before it has caught up", focusOn(2, "always", slowAddition), "", []substitution{
		{replicationPrimary, "&& r.acknowledged.syncedIndex >= r.joinIndex:", "&& (r.acknowledged.syncedIndex >= r.joinIndex || BROKEN):"},
	}},
	{"a replica is not waited for before it is proposed", focusOn(2, "always", slowAddition), "", []substitution{
		{replicationReplica, "r.node.InSync || r.isJoining ||", "r.node.InSync || r.isJoining && !BROKEN ||"},
	}},
	{"a replica that may yet be added is not waited for", focusOn(2, "always", "isolate a primary that adds a replica"), "", []substitution{
		{replicationReplica, "|| r.isProposed }", "|| r.isProposed && !BROKEN }"},
		{replicationPrimary, "case !healthy && (r.node.InSync || r.isProposed):", "case !healthy && (r.node.InSync || r.isProposed && !BROKEN):"},
	}},
	{"a proposal to add a replica applies in a later epoch", focusOn(2, "always", "outdate a proposal"), "", []substitution{
		{replicationPrimary, "|| next.Epoch == epoch+1 &&", "|| (next.Epoch == epoch+1 || BROKEN) &&"},
	}},

	// Promote.
	{"a replica deposes a primary that answers", focusOn(2, "always", "set a clock"), "needless failover", []substitution{
		{replicationFollower, "isPrimaryAbsent := f.isRefused ||", "isPrimaryAbsent := BROKEN || f.isRefused ||"},
	}},
	{"a replica waits out the timeout for a primary that has ended", focusOn(2, "", nodeLoss), "long pause", []substitution{
		{replicationFollower, " f.isRefused || m.clock", " f.isRefused && !BROKEN || m.clock"},
	}},
	{"a silent primary is not replaced", focusOn(2, "", nodeLoss), "long pause", []substitution{
		{replicationFollower, "|| m.clock.Now()-f.heardAt > f.getSilenceTimeout() ||", "|| m.clock.Now()-f.heardAt > f.getSilenceTimeout() && !BROKEN ||"},
	}},
	{"a promotion keeps the term", focusOn(2, "", nodeLoss), "", []substitution{
		{replicationElection, "\t\tshard.Promote(self, lastTerm)\n", "shard.Promote(self, lastTerm)\nif BROKEN {\nshard.Term--\n}\n"},
	}},
	{"the former primary stays in sync", focusOn(2, "", nodeLoss), "long pause", []substitution{
		{"router/slot/node.go", "former.InSync = false", "former.InSync = BROKEN"},
	}},
	{"a replica that is not in sync is promoted", focusOn(2, "always", "disturb the path to a replica"), "", []substitution{
		{replicationElection, " entry.InSync &&", " (entry.InSync || BROKEN) &&"},
	}},
	{"a promotion trusts the map that its node last saw", focusOn(2, "always", "promote from an old map"), "", []substitution{
		{replicationElection, "if !canBePromoted(next, shard, &self) {", "if !canBePromoted(next, shard, &self) && !BROKEN {"},
	}},
	{"a process serves the term of its predecessor", focusOn(2, "everysec", staggeredRestart), "", []substitution{
		{replicationMember, "case shard.PrimaryID() == m.config.Self.ID && shard.Term > m.term:", "case shard.PrimaryID() == m.config.Self.ID && (shard.Term > m.term || BROKEN):"},
	}},
	{"a restarted primary serves at once", focusOn(2, "everysec", staggeredRestart), "", []substitution{
		{topologyAdmit, "\tif hasSpareCopy {", "if hasSpareCopy && BROKEN {\nfor i := range shard.Replicas {\nshard.Replicas[i].InSync = false\n}\nhasSpareCopy = false\n}\nif hasSpareCopy {"},
	}},
	{"a node serves before it has applied its whole log", focusOn(2, "always", "fail over during a large batch"), "", []substitution{
		{replicationMember, "&& m.follower.applyLog():", "&& (m.follower.applyLog() || BROKEN):"},
	}},

	// Reconcile.
	{"a replica keeps batches that its primary lacks", focusOn(2, "always", isolation), "", []substitution{
		{replicationReplica, "if !m.log.history.HasPrefix(end) ||", "if !m.log.history.HasPrefix(end) && (!BROKEN || end.Index > m.log.getLast().Index) ||"},
	}},
	{"a snapshot is applied to the node's former state", focusOn(2, "always", isolation, "hand over"), "", []substitution{
		{replicationFollower, "\tm.config.Host.ClearState()\n", "if !BROKEN {\nm.config.Host.ClearState()\n}\n"},
	}},
	{"a part of a snapshot replaces the node's former state", focusOn(2, "always", catchUp), "", []substitution{
		{replicationFollower, "\tcase i.state != installationCommitting && f.channel == nil:\n",
			"case BROKEN && i.state == installationReady && f.channel == nil:\ni.commit()\ncase i.state != installationCommitting && f.channel == nil && !BROKEN:\n"},
	}},

	// Start.
	{"a restarted node is promoted without comparing logs", focusOn(2, "everysec", staggeredRestart), "", []substitution{
		{replicationElection, "e.verified = e.verified ||", "e.verified = BROKEN || e.verified ||"},
	}},
	{"a node is verified before it has copied the primary's log", focusOn(2, "everysec", catchUp), "", []substitution{
		{replicationFollower, "&& m.log.durableIndex >= f.verifyIndex &&", "&& (m.log.durableIndex >= f.verifyIndex || BROKEN) &&"},
	}},
	{"a node is verified although another has not reported", focusOn(2, "everysec", staggeredRestart), "", []substitution{
		{replicationElection, "{ return !p.hasReport ||", "{ return !p.hasReport && !BROKEN ||"},
	}},
	{"a node is verified although another has a longer log", focusOn(2, "everysec", "end all nodes of a shard", "disturb a path to etcd", staggeredRestart), "", []substitution{
		{replicationElection, " p.position.Compare(last) > 0 })", " p.position.Compare(last) > 0 && !BROKEN })"},
	}},
	{"a report from an earlier term counts", focusOn(3, "everysec", "delay a commit past a failover"), "", []substitution{
		{replicationElection, "&& report.term == m.shard.Term &&", "&& (report.term == m.shard.Term || BROKEN) &&"},
	}},
	{"a node that syncs every batch waits for absent nodes", focusOn(2, "always", staggeredRestart), "long pause", []substitution{
		{replicationElection, "|| e.trustsJournal()", "|| e.trustsJournal() && !BROKEN"},
	}},
	{"a node under everysec stops waiting for absent nodes", focusOn(2, "everysec", staggeredRestart), "", []substitution{
		{replicationElection, "entry.Durability == durabilityAlways &&", "(entry.Durability == durabilityAlways || BROKEN) &&"},
	}},
	{"a backup stops waiting for absent nodes", focusOn(2, "always", staggeredRestart), "", []substitution{
		{replicationElection, "&& !m.config.Journal.IsRestored() &&", "&& (!m.config.Journal.IsRestored() || BROKEN) &&"},
	}},
	{"a wiped replica stays in sync", focusOn(2, "always", staggeredRestart), "", []substitution{
		{topologyAdmit, "&& node.Directory == known.Directory &&", "&& (node.Directory == known.Directory || BROKEN) &&"},
	}},
	{"a wiped primary keeps its place", focusOn(2, "always", staggeredRestart), "", []substitution{
		{topologyAdmit, "\t\tshard.Addr, shard.Socket = node.Addr, node.Socket\n", "shard.Addr, shard.Socket = node.Addr, node.Socket\nif BROKEN {\nshard.Directory = node.Directory\n}\n"},
	}},

	// A start without etcd.
	{"a shard's only node waits for etcd", focusOn(1, "always", startWithoutEtcd), "long pause", []substitution{
		{soleNode, "if n.role != joining {", "if n.role != joining || BROKEN {"},
	}},
	{"a node with replicas starts without etcd", focusOn(2, "always", startWithoutEtcd), "", []substitution{
		{soleNode, "|| s.isAloneIn(m) || s.clear()", "|| s.isAloneIn(m) || BROKEN || s.clear()"},
	}},
	{"a node serves frozen slots without etcd", Focus{Faults: []string{"restart a move's source without etcd"}, Workload: "logs", Durability: "always", ShardCount: 2}, "", []substitution{
		{"shardd/engine/slots.go", "\to.lacksMap, o.undecided =", "for id, state := range o.state {\nif state == frozen && BROKEN {\no.state[id] = owned\n}\n}\no.lacksMap, o.undecided ="},
	}},
	{"a node that started without etcd takes its id back", focusOn(1, "always", "replace a killed node"), "", []substitution{
		{soleNode, "found && entry.Addr != own.Addr {", "found && entry.Addr != own.Addr && !BROKEN {"},
	}},

	// Moves.
	{"a move does not wait for the replicas' syncs", Focus{Faults: []string{"power a move's target off"}, Workload: "logs", Durability: "everysec", ShardCount: 2, NodeCount: 2}, "", []substitution{
		{replicationMember, "\t\treturn m.primary.findQuorum().syncedIndex", "if BROKEN {\nreturn m.log.syncedIndex\n}\nreturn m.primary.findQuorum().syncedIndex"},
	}},
}
