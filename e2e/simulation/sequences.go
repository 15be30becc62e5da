package simulation

import (
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/wire/link"
)

// The faults in this file are sequences of steps. Each arranges a situation in which one
// condition of the replication protocol matters, and which random faults would take thousands of seeds to reach.

// A sequence is a fault in progress. It ends, and undoes its steps, when its function returns.
type sequence struct {
	*actor
	fault   *fault
	repairs []func()
}

// makeSequence returns a faultKind's inject. run reports whether the fault applied.
func makeSequence(run func(*sequence) bool) func(*scenario, *fault) {
	return func(s *scenario, f *fault) {
		s.startActor("fault", 0, func(a *actor) {
			q := &sequence{actor: a, fault: f}
			if !run(q) {
				s.cancelFault(f)
				return
			}
			q.repair()
			s.endFault(f)
		})
	}
}

func (q *sequence) repair() {
	for _, repair := range q.repairs {
		repair()
	}
	q.repairs = nil
}

// cut drops the packets between a machine and each of others, in both directions.
func (q *sequence) cut(machine *virtual.Machine, others ...*virtual.Machine) {
	network := &q.scenario.world.Network
	for _, other := range others {
		q.repairs = append(q.repairs, network.Cut(machine, other), network.Cut(other, machine))
	}
}

// isolate cuts a node off from etcd and its shard's other nodes, for longer than a failover takes.
func (q *sequence) isolate(n *nodeHost) {
	q.cut(n.machine, q.scenario.cluster.store.Machine)
	for _, peer := range n.listPeers() {
		q.cut(n.machine, peer.machine)
	}
	q.sleep(q.scenario.cluster.failoverTimeout + time.Second)
}

// kill ends a node's process, and returns a function that starts the next. That does nothing if another fault has ended the process.
func (q *sequence) kill(n *nodeHost, powerLoss bool) (start func()) {
	s := q.scenario
	if s.isVictim(n.current.Process) {
		return func() {}
	}
	part := &fault{kind: q.fault.kind, target: target{n, q.fault.proxy}, period: period{s.world.Now(), never}, victim: n.current.Process, parent: q.fault}
	s.faults = append(s.faults, part)
	s.world.Tracef("FAULT", "%s ends; power loss: %v", n.current.Name, powerLoss)
	n.kill(powerLoss)
	return func() {
		part.end = s.world.Now()
		n.start()
	}
}

func (q *sequence) stallDisk(n *nodeHost) (repair func()) {
	disk := n.disk
	if disk == nil {
		return func() {}
	}
	disk.StallCount++
	return func() { disk.StallCount-- }
}

// runLoadUntil keeps the workloads busy until condition holds, and reports whether it did within timeout.
func (q *sequence) runLoadUntil(timeout time.Duration, condition func() bool) bool {
	const burstInterval = 150 * time.Millisecond
	for ; timeout > 0; timeout -= burstInterval {
		if q.scenario.startBurst(); q.waitUntil(min(timeout, burstInterval), condition) {
			return true
		}
	}
	return false
}

func (q *sequence) runLoad(duration time.Duration) {
	q.runLoadUntil(duration, func() bool { return false })
}

// expectServing waits for timeout, and checks that the node's shard has answered a proxy
// since a time, unless another fault has interfered.
func (q *sequence) expectServing(since, timeout time.Duration) {
	s, f := q.scenario, q.fault
	q.sleep(timeout)
	if slices.ContainsFunc(s.listFaults(period{f.start, s.world.Now()}), func(other *fault) bool {
		return other != f && other.parent != f && (other.kind.name != reloadName || other.start < f.start)
	}) {
		return
	}
	s.cover("pause checked: " + f.kind.name)
	if !slices.ContainsFunc(s.links, func(h *linkHistory) bool {
		return h.shard == f.node.shard && (slices.ContainsFunc(h.resumes, func(r resume) bool { return r.at > since }) ||
			slices.ContainsFunc(h.pongs, func(p pong) bool { return p.pingAt > since }))
	}) {
		s.failf("long pause", "shard %s has answered nothing since %v, during the fault %q", f.node.shard.id, since, f.kind.name)
	}
}

// findNodes returns the primary of the fault's shard and a replica in sync, which is nil if there is none.
func (q *sequence) findNodes() (primary, replica *nodeHost) {
	c, sh := q.scenario.cluster, q.fault.node.shard
	if len(sh.inSync) > 1 {
		replica = c.findNode(q.fault.plan.Choose(sh.inSync[1:]...))
	}
	return c.findPrimary(sh), replica
}

func (n *nodeHost) isInSync() bool { return slices.Contains(n.shard.inSync, n.id) }

// loseNode checks how long the loss of one node pauses a shard that has another in sync.
func (q *sequence) loseNode() bool {
	const margin = 600 * time.Millisecond
	s, n := q.scenario, q.fault.node
	if len(n.shard.inSync) < 2 {
		return false
	}
	since, timeout := s.world.Now(), margin
	if s.cluster.findPrimary(n.shard) != n {
		timeout += link.PingInterval // no link resumes, so only a pong tells
	}
	switch way := q.fault.plan.Rand.IntN(4); {
	case way == 0:
		q.repairs = append(q.repairs, q.kill(n, false))
	case way == 1:
		q.repairs, timeout = append(q.repairs, q.kill(n, true)), timeout+s.cluster.failoverTimeout
	case way == 2 || n.disk == nil:
		q.repairs, timeout = append(q.repairs, n.current.Pause()), timeout+s.cluster.failoverTimeout
	default:
		q.repairs = append(q.repairs, q.stallDisk(n))
		q.runLoad(margin)
		since, timeout = s.world.Now(), timeout+link.FenceTimeout+4*s.cluster.failoverTimeout
	}
	q.expectServing(since, timeout)
	return true
}

// restartOneNodeFirst ends all nodes of a shard. The one that may have lost the most returns long before the others.
func (q *sequence) restartOneNodeFirst() bool {
	const absentNodeTimeout = 10 * time.Second
	s, n, plan := q.scenario, q.fault.node, q.fault.plan
	if len(n.shard.inSync) < 2 {
		return false
	}
	var replacement *virtual.Disk
	if n.disk != nil {
		replacement = plan.Choose(nil, nil, n.disk.BackUp(), s.cluster.newDisk(plan))
	}
	unstall := func() {}
	if plan.Chance(0.5) {
		unstall = q.stallDisk(n)
	}
	q.runLoad(300 * time.Millisecond)
	isOwnVictim, start := !s.isVictim(n.current.Process), q.kill(n, true)
	for _, peer := range n.listPeers() {
		q.repairs = append(q.repairs, q.kill(peer, false))
	}
	unstall()
	isReplaced := isOwnVictim && replacement != nil && n.replaceDisk(replacement)
	q.sleep(plan.DrawDuration(time.Millisecond, time.Second))
	start()
	switch timeout := absentNodeTimeout + s.cluster.failoverTimeout + 2*time.Second; {
	case plan.Chance(0.3):
		q.sleep(plan.DrawDuration(time.Millisecond, time.Second))
	case n.shard.durability == "always" && !isReplaced && n.isInSync():
		q.expectServing(s.world.Now(), timeout)
	default:
		q.sleep(timeout)
	}
	return true
}

// isolateAfterAddition has a primary remove a replica and add it again over a slow path, and isolates it once the map says so.
func (q *sequence) isolateAfterAddition() bool {
	const delay, timeout = 200 * time.Millisecond, 3 * time.Second
	network := &q.scenario.world.Network
	primary, replica := q.findNodes()
	if replica == nil {
		return false
	}
	q.repairs = append(q.repairs, network.Delay(primary.machine, replica.machine, delay))
	network.ResetConnections(primary.machine, replica.machine)
	if q.waitUntil(timeout, func() bool { return !replica.isInSync() }) && q.runLoadUntil(timeout, replica.isInSync) {
		q.isolate(primary)
	}
	return true
}

// promoteFromOldMap has a replica miss its removal, and then lose its primary.
func (q *sequence) promoteFromOldMap() bool {
	c := q.scenario.cluster
	primary, replica := q.findNodes()
	if replica == nil {
		return false
	}
	const watchDelay = 5 * time.Second
	c.store.WatchDelay += watchDelay
	reconnect := q.scenario.world.Network.Cut(replica.machine, c.store.Machine)
	q.repairs = append(q.repairs, func() { c.store.WatchDelay -= watchDelay })
	q.cut(primary.machine, replica.machine)
	primary.resetPeerConnections()
	q.runLoad(300 * time.Millisecond)
	reconnect()
	q.sleep(c.failoverTimeout + 2*time.Second)
	return true
}

// outdateProposal changes the map while a primary's proposal to add its replicas is on its way, and disconnects them.
func (q *sequence) outdateProposal() bool {
	const applyDelay = time.Second
	c := q.scenario.cluster
	primary, replica := q.findNodes()
	if replica == nil {
		return false
	}
	c.store.ApplyDelay += applyDelay
	primary.resetPeerConnections()
	q.sleep(applyDelay * 3 / 2)
	c.store.ApplyDelay -= applyDelay
	c.store.AdvanceEpoch(c.operator)
	primary.resetPeerConnections()
	for _, peer := range primary.listPeers() {
		q.cut(primary.machine, peer.machine)
	}
	if q.runLoadUntil(applyDelay, replica.isInSync) {
		q.isolate(primary)
	}
	return true
}

// interruptCatchUp isolates a primary as soon as a replica that has lost data begins to copy from it.
func (q *sequence) interruptCatchUp() bool {
	s, plan := q.scenario, q.fault.plan
	primary, replica := q.findNodes()
	if replica == nil || s.isVictim(replica.current.Process) {
		return false
	}
	q.runLoad(500 * time.Millisecond)
	isOwnVictim, start := !s.isVictim(replica.current.Process), q.kill(replica, true)
	if isWiped := isOwnVictim && replica.disk != nil && plan.Chance(0.4) && replica.replaceDisk(s.cluster.newDisk(plan)); !isWiped {
		q.cut(primary.machine, s.cluster.store.Machine) // so that the replica stays in sync
	}
	start()
	for range 500 {
		if q.sleep(s.world.Network.Latency / 4); replica.getStats().State != link.ReplicaDisconnected {
			primary.resetPeerConnections()
			q.isolate(primary)
			break
		}
	}
	return true
}

// delayCommit has one replica acknowledge some batches, take over and lose them, before the other gets them from the former primary.
func (q *sequence) delayCommit() bool {
	s := q.scenario
	c, sh := s.cluster, q.fault.node.shard
	if len(sh.inSync) < 3 {
		return false
	}
	primary, successor, laggard := c.findNode(sh.inSync[0]), c.findNode(sh.inSync[1]), c.findNode(sh.inSync[2])
	restorePath := s.world.Network.Cut(primary.machine, laggard.machine)
	q.cut(c.store.Machine, primary.machine, laggard.machine, q.fault.proxy.machine)
	q.runLoad(100 * time.Millisecond)
	unstall := q.stallDisk(successor)
	q.cut(primary.machine, successor.machine)
	q.waitUntil(2*c.failoverTimeout, func() bool { return c.findPrimary(sh) == successor })
	q.kill(successor, true)()
	unstall()
	q.sleep(100 * time.Millisecond)
	restorePath()
	q.sleep(2 * time.Second)
	return true
}

// largeBatchScript makes a batch of 8 MB that leaves no data but two tokens, at its end.
const largeBatchScript = `local value = string.rep('x', 200000)
for i = 1, 40 do redis.call('SET', KEYS[1] .. ':large', value) end
redis.call('DEL', KEYS[1] .. ':large')
return redis.call('RPUSH', KEYS[1], ARGV[1], ARGV[2])`

// failOverDuringApply kills a primary while its replicas, on busy machines, apply a large batch.
func (q *sequence) failOverDuringApply() bool {
	const roundDelay = 10 * time.Millisecond
	s := q.scenario
	if s.world.Network.BufferSize < 64<<10 || s.cluster.shardTimeout < time.Minute { // or else the batch takes too long to send
		return false
	}
	l := s.newLogs(1)
	write := l.newWrite(2)
	s.workloads = append(s.workloads, l)
	q.database = l.database
	primary := s.cluster.findNode(s.cluster.store.Current().Owner(write.list.slot).PrimaryID())
	for _, peer := range primary.listPeers() {
		process := peer.current
		process.RoundDelay += roundDelay
		q.repairs = append(q.repairs, func() { process.RoundDelay -= roundDelay })
	}
	write.last = newCall("EVAL", largeBatchScript, "1", write.list.key, write.tokens[0], write.tokens[1])
	write.last.expectedError = "ERR"
	q.connect().send(write.last)
	l.writes = append(l.writes, write)
	q.awaitReplies(never)
	q.repairs = append(q.repairs, q.kill(primary, false))
	q.sleep(time.Second)
	return true
}

// restartWithoutEtcd restarts a node that cannot reach etcd, perhaps with a proxy that cannot either.
func (q *sequence) restartWithoutEtcd() bool {
	s, n, plan := q.scenario, q.fault.node, q.fault.plan
	etcd, addr := s.cluster.store.Machine, n.current.addr
	if plan.Chance(0.4) {
		q.repairs = append(q.repairs, etcd.Suspend())
	} else {
		q.cut(etcd, n.machine, q.fault.proxy.machine)
	}
	start := q.kill(n, plan.Chance(0.3))
	q.sleep(plan.DrawDuration(time.Millisecond, 2*time.Second))
	start()
	s.world.After(2*time.Second, s.startBurst)
	if n.shard.nodeCount == 1 && n.disk != nil && n.current.addr == addr {
		q.expectServing(s.world.Now(), link.FenceTimeout+time.Second)
	} else {
		q.sleep(3 * time.Second)
	}
	q.sleep(q.fault.drawDuration() / 10)
	return true
}

// awaitCommittedMove submits a move, and returns at the moment at which one is committed. It returns nil if none is.
func (q *sequence) awaitCommittedMove() (committed *slot.Move) {
	s := q.scenario
	if len(s.cluster.shards) == 1 {
		return nil
	}
	s.scheduleFault(s.newFault(findFaultKind(moveSlotsName), q.fault.plan), 0, nil)
	q.waitUntil(time.Second, func() bool {
		moves := s.cluster.store.Current().Moves
		if i := slices.IndexFunc(moves, func(move slot.Move) bool { return move.Committed }); i >= 0 {
			committed = &moves[i]
		}
		return committed != nil
	})
	return committed
}

func (q *sequence) restartSourceWithoutEtcd() bool {
	move := q.awaitCommittedMove()
	if move == nil {
		return false
	}
	q.fault.node = q.scenario.cluster.findPrimary(q.scenario.cluster.findNode(move.From).shard)
	return q.restartWithoutEtcd()
}

// powerTargetOff has all nodes of a move's target lose power, and its primary its disk.
func (q *sequence) powerTargetOff() bool {
	c, move := q.scenario.cluster, q.awaitCommittedMove()
	if move == nil {
		return false
	}
	primary := c.findPrimary(c.findNode(move.To).shard)
	isOwnVictim := !q.scenario.isVictim(primary.current.Process)
	for _, n := range append(primary.listPeers(), primary) {
		q.repairs = append(q.repairs, q.kill(n, true))
	}
	if isOwnVictim && primary.disk != nil {
		primary.replaceDisk(c.newDisk(q.fault.plan))
	}
	q.sleep(time.Second)
	return true
}

// getStats describes a node's replication, as far as its process has joined.
func (n *nodeHost) getStats() link.ReplicationStats {
	if p := n.current; !p.Dead() && p.server != nil && p.server.Joined() {
		return p.server.Stats().Replication
	}
	return link.ReplicationStats{State: link.ReplicaDisconnected}
}
