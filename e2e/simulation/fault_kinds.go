package simulation

import (
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
)

// An effect is something that a fault excuses.
type effect uint8

const (
	makesShardAbsent effect = 1 << iota // from a proxy's point of view
	delaysClients                       // the proxy, or the path to it, does not run in time
	breaksClients                       // the clients' connections may fail
	keepsShardBusy
	refusesWrites
)

// A faultKind is one way to disturb the cluster. inject must see to endFault or cancelFault.
type faultKind struct {
	name    string
	weight  int
	effects effect
	inject  func(*scenario, *fault)
}

// A host can be ended and started again.
type host interface {
	start()
	kill(powerLoss bool)
	stop(done func())
}

// An ending is a way for a process to end.
type ending uint8

const (
	bySIGKILL ending = iota
	bySIGTERM
	byPowerLoss
)

const (
	killNodeName     = "kill a node"
	powerNodeOffName = "power a node off"
	disturbLinkName  = "disturb a link"
	resetLinkName    = "reset a link"
	moveSlotsName    = "move slots"
	reloadName       = "reload" // which is no fault, but a restart to a proxy
	stopProxyName    = "stop a proxy"
	// stopTimeout is how long after SIGTERM a supervisor sends SIGKILL.
	stopTimeout = 30 * time.Second
)

func listFaultKinds() []faultKind {
	restartNode := func(how ending) func(*scenario, *fault) {
		return func(s *scenario, f *fault) { s.restart(f, f.node, f.node.current.Process, how) }
	}
	restartProxy := func(how ending) func(*scenario, *fault) {
		return func(s *scenario, f *fault) { s.restart(f, f.proxy, f.proxy.process, how) }
	}
	const stopsProxy = makesShardAbsent | delaysClients
	return []faultKind{
		{killNodeName, 8, makesShardAbsent, restartNode(bySIGKILL)},
		{"stop a node", 2, makesShardAbsent, restartNode(bySIGTERM)},
		{powerNodeOffName, 6, makesShardAbsent, restartNode(byPowerLoss)},
		{"pause a node", 3, makesShardAbsent, func(s *scenario, f *fault) { s.endFaultLater(f, f.node.current.Pause()) }},
		{"suspend a node's machine", 1, makesShardAbsent, func(s *scenario, f *fault) { s.endFaultLater(f, f.node.machine.Suspend()) }},
		{"replace a paused node", 2, makesShardAbsent, (*scenario).replacePausedNode},
		{"replace a killed node", 1, makesShardAbsent, (*scenario).replaceKilledNode},
		{"restart a node without etcd", 4, makesShardAbsent, makeSequence((*sequence).restartWithoutEtcd)},
		{"restart a move's source without etcd", 1, makesShardAbsent, makeSequence((*sequence).restartSourceWithoutEtcd)},
		{"kill a proxy", 4, stopsProxy, restartProxy(bySIGKILL)},
		{stopProxyName, 2, stopsProxy, restartProxy(bySIGTERM)},
		{"power a proxy off", 2, stopsProxy | breaksClients, restartProxy(byPowerLoss)},
		{"pause a proxy", 5, stopsProxy, func(s *scenario, f *fault) { s.endFaultLater(f, f.proxy.process.Pause()) }},
		{"suspend a proxy's machine", 2, stopsProxy | breaksClients, func(s *scenario, f *fault) { s.endFaultLater(f, f.proxy.machine.Suspend()) }},
		{disturbLinkName, 12, makesShardAbsent, func(s *scenario, f *fault) { s.disturbPath(f, f.proxy.machine, f.node.machine) }},
		{resetLinkName, 4, makesShardAbsent, func(s *scenario, f *fault) {
			s.world.Network.ResetConnections(f.proxy.machine, f.node.machine)
			s.endFault(f)
		}},
		{"disturb a client's path", 2, delaysClients | breaksClients, func(s *scenario, f *fault) {
			s.disturbPath(f, f.proxy.machine, s.world.Choose(s.actors...).process.Machine)
		}},
		{"disturb the path between nodes", 2, makesShardAbsent, func(s *scenario, f *fault) {
			s.disturbPath(f, f.node.machine, f.plan.Choose(s.cluster.nodes...).machine)
		}},
		{"disturb a path to etcd", 2, makesShardAbsent, func(s *scenario, f *fault) {
			s.disturbPath(f, s.cluster.store.Machine, s.world.Choose(f.node.machine, f.proxy.machine))
		}},
		{"stop etcd", 3, makesShardAbsent, func(s *scenario, f *fault) { s.endFaultLater(f, s.cluster.store.Machine.Suspend()) }},
		{"delay compare-and-swaps", 2, makesShardAbsent, func(s *scenario, f *fault) { s.addDelay(f, &s.cluster.store.ApplyDelay) }},
		{"delay watches", 2, makesShardAbsent, func(s *scenario, f *fault) { s.addDelay(f, &s.cluster.store.WatchDelay) }},
		{"fill a disk", 2, refusesWrites, func(s *scenario, f *fault) {
			s.disturbDisk(f, func(d *virtual.Disk) *int { return &d.FullCount })
		}},
		{"stall a disk", 2, makesShardAbsent, func(s *scenario, f *fault) {
			s.disturbDisk(f, func(d *virtual.Disk) *int { return &d.StallCount })
		}},
		{"set a clock", 2, 0, (*scenario).setClock},
		{"fill a shard's memory", 1, refusesWrites, (*scenario).fillMemory},
		{"run a long script", 2, keepsShardBusy, (*scenario).runLongScript},
	}
}

func listAllFaultKinds() []faultKind {
	return slices.Concat(listFaultKinds(), listReplicaFaultKinds(), []faultKind{{name: moveSlotsName, inject: (*scenario).submitMove}})
}

func findFaultKind(name string) *faultKind {
	kinds := listAllFaultKinds()
	return &kinds[slices.IndexFunc(kinds, func(kind faultKind) bool { return kind.name == name })]
}

func drawFaultKind(r virtual.Random) *faultKind {
	kinds, totalWeight := listFaultKinds(), 0
	for _, kind := range kinds {
		totalWeight += kind.weight
	}
	i := 0
	for draw := r.Rand.IntN(totalWeight); draw >= kinds[i].weight; i++ {
		draw -= kinds[i].weight
	}
	return &kinds[i]
}

func (s *scenario) isVictim(p *virtual.Process) bool {
	return slices.ContainsFunc(s.faults, func(f *fault) bool { return f.victim == p })
}

func (s *scenario) restart(f *fault, h host, process *virtual.Process, how ending) {
	if s.isVictim(process) {
		s.cancelFault(f)
		return
	}
	f.victim = process
	end := func() {
		if !process.Dead() {
			h.kill(how == byPowerLoss)
			s.endFaultLater(f, h.start)
		}
	}
	if how == bySIGTERM {
		h.stop(end)
		s.world.After(stopTimeout, end)
	} else {
		end()
	}
}

// disturbPath cuts or slows the path between two machines, in one direction or in both.
func (s *scenario) disturbPath(f *fault, a, b *virtual.Machine) {
	w := s.world
	var repairs []func()
	cuts, delay := f.plan.Chance(0.75), f.plan.DrawDuration(20*time.Millisecond, 8*time.Second)
	both := [][2]*virtual.Machine{{a, b}, {b, a}}
	for _, path := range f.plan.Choose(both, both[:1], both[1:]) {
		if cuts {
			w.Tracef("FAULT", "packets from %s to %s are dropped", path[0].Name, path[1].Name)
			repairs = append(repairs, w.Network.Cut(path[0], path[1]))
		} else {
			w.Tracef("FAULT", "packets from %s to %s take %v longer", path[0].Name, path[1].Name, delay)
			f.kind.effects |= keepsShardBusy // to a proxy, a shard whose bytes still arrive is only slow
			f.packetDelay = delay
			repairs = append(repairs, w.Network.Delay(path[0], path[1], delay))
		}
	}
	s.endFaultLater(f, repairs...)
}

func (s *scenario) addDelay(f *fault, setting *time.Duration) {
	delay := f.plan.DrawDuration(50*time.Millisecond, 6*time.Second)
	*setting += delay
	s.endFaultLater(f, func() { *setting -= delay })
}

func (s *scenario) disturbDisk(f *fault, findCounter func(*virtual.Disk) *int) {
	if f.node.disk == nil {
		s.cancelFault(f)
		return
	}
	counter := findCounter(f.node.disk)
	*counter++
	s.endFaultLater(f, func() { *counter-- })
}

func (s *scenario) setClock(f *fault) {
	w := s.world
	machine := f.plan.Choose(f.node.machine, f.proxy.machine)
	step := time.Duration(f.plan.Choose(-1, 1)) * f.plan.DrawDuration(10*time.Millisecond, time.Hour)
	w.Tracef("FAULT", "the clock of %s jumps by %v", machine.Name, step)
	machine.WallOffset += step
	s.endFaultLater(f, func() { machine.WallOffset -= step })
}
