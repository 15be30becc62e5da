package simulation

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/shardd/node"
	"sluice/wire/auth"
	"sluice/wire/link"
	"sluice/wire/transport"
)

// scriptPollTime is the virtual time that a script takes between two polls of its host.
const scriptPollTime = 400 * time.Millisecond

// A nodeHost is a node's machine and disk, on which one shardd process runs after another.
type nodeHost struct {
	cluster *cluster
	shard   *shard
	id      string
	machine *virtual.Machine
	disk    *virtual.Disk // nil under durability none
	port    int

	current    *nodeProcess
	startCount int
	// lostSince is from when it may lack batches that it has acknowledged, or never.
	lostSince time.Duration
}

func newNodeHost(c *cluster, sh *shard, id string) *nodeHost {
	w := c.scenario.world
	n := &nodeHost{cluster: c, shard: sh, id: id, machine: w.NewMachine("node" + id), port: 7000, lostSince: never}
	if sh.durability != "none" {
		n.disk = c.newDisk(c.scenario.plan)
	}
	return n
}

func (c *cluster) newDisk(r virtual.Random) *virtual.Disk {
	c.diskCount++
	return &virtual.Disk{ID: fmt.Sprint("directory", c.diskCount), Latency: c.diskLatency, SnapshotBatchCount: r.Choose(8, 60, 1_000_000)}
}

func (n *nodeHost) start() {
	if n.cluster.scenario.world.Chance(0.2) {
		n.port ^= 1
	}
	n.current = n.startProcess(n.machine, n.disk, fmt.Sprintf("%s:%d", n.machine.Name, n.port))
}

func (n *nodeHost) startProcess(machine *virtual.Machine, disk *virtual.Disk, addr string) *nodeProcess {
	c := n.cluster
	n.startCount++
	p := &nodeProcess{Process: machine.Start(fmt.Sprintf("node%s.%d", n.id, n.startCount)), scenario: c.scenario, host: n, disk: disk, addr: addr}
	c.scenario.world.Tracef(p.Name, "starts at %s, for shard %s with durability %s", p.addr, n.shard.id, n.shard.durability)
	c.nodeProcesses[p.Process] = n
	p.OnFlush = func() { p.server.Flush() }
	p.Post(func() {
		p.load(nil)
		p.Listen(p.addr, func() transport.Handler { return p.server.Accept() })
		c.store.Watch(p.Process, func(m *slot.Map) {
			p.watched = m
			p.server.SetMap(m)
		})
	})
	return p
}

// kill ends the process, or its whole machine, and drops what the disk may lose.
func (n *nodeHost) kill(powerLoss bool) {
	s := n.cluster.scenario
	if n.cluster.noteVerifiedNodes(); powerLoss {
		n.machine.PowerOff()
	}
	if n.current.Kill(); n.disk == nil {
		n.noteLoss(0)
	} else if since, lost := n.disk.Crash(s.world, powerLoss); lost {
		n.noteLoss(since)
	}
}

// stop is SIGTERM, and calls done once the process is about to exit.
func (n *nodeHost) stop(done func()) {
	p := n.current
	p.Post(func() {
		p.server.Stop(func() {
			p.server.Close()
			done()
		})
	})
}

// A nodeProcess is one shardd process. It is its node's transport.Loop and node.Host.
type nodeProcess struct {
	*virtual.Process
	scenario *scenario
	host     *nodeHost
	disk     *virtual.Disk
	addr     string
	server   *node.Node
	journal  *virtual.Journal
	watched  *slot.Map // the last, for the node that a reload starts
}

// load starts a node from the disk.
func (p *nodeProcess) load(current *slot.Map) {
	s, c, sh := p.scenario, p.scenario.cluster, p.host.shard
	config := node.Config{
		Entry: slot.Shard{ID: sh.id, Primary: p.host.id, Addr: p.addr, Durability: sh.durability}, Map: current,
		Loop: p, Store: c.store.Connect(p.Process), Host: p, Limits: c.limits, FailoverTimeout: c.failoverTimeout,
		Password: auth.NewPassword(password), Seed: s.world.Rand.Uint64(), NewNonce: c.newNonce, Log: s.newLogger(p.Name),
	}
	if p.disk != nil {
		p.journal = p.disk.Open(p.Process, sh.durability == "always")
		config.Journal, config.Cluster, config.Entry.Directory = p.journal, p.disk.Cluster, p.disk.ID
	}
	p.server = node.New(config)
	s.cleanups = append(s.cleanups, p.server.Close)
	if p.disk != nil {
		p.journal.OnProgress = p.server.OnJournalProgress
		if err := p.journal.Replay(p.server.Replay); err != nil {
			s.failf("replay", "%s: %v", p.Name, err)
			p.Kill()
			return
		}
	}
	if p.server.Start(); p.watched != nil {
		p.server.SetMap(p.watched)
	}
}

func (p *nodeProcess) OnFirstJoin(cluster string) error {
	if p.disk != nil {
		p.disk.Cluster = cluster
	}
	return nil
}

func (p *nodeProcess) OnJoined() {}

func (p *nodeProcess) OnReady(term uint64) {
	p.scenario.world.Tracef(p.Name, "serves term %d", term)
	if p.host.current == p {
		p.host.notePromotion(term)
	}
}

func (p *nodeProcess) Reload(current *slot.Map) {
	s := p.scenario
	if s.world.Tracef(p.Name, "reloads"); current != nil {
		s.cover("reload after a script's rollback")
	}
	reload := &faultKind{name: reloadName, effects: makesShardAbsent}
	s.faults = append(s.faults, &fault{kind: reload, period: period{s.world.Now(), s.world.Now()}})
	if p.disk == nil {
		p.host.noteLoss(0)
	} else {
		p.journal.Close()
	}
	p.Post(func() {
		p.load(current)
		if p.watched != nil {
			p.server.SetMap(p.watched)
		}
	})
}

func (p *nodeProcess) OnMapMissing() { p.Fail(errors.New("the slot map is missing")) }

func (p *nodeProcess) Fail(err error) {
	if p.Kill(); p.host.current == p {
		p.scenario.failf("node failed", "%s: %v", p.Name, err)
	}
	p.scenario.world.Tracef(p.Name, "exits: %v", err)
}

func (p *nodeProcess) AddStats(*link.ShardStats) {}

// Now makes scripts take virtual time. The engine reads the clock from inside the
// interpreter after each slice of a script's work, and that is all that its process sees of it.
func (p *nodeProcess) Now() time.Duration {
	if p.scenario.longScriptCount > 0 && isCalledByScript() {
		p.Spend(scriptPollTime)
	}
	return p.Process.Now()
}

func isCalledByScript() bool {
	var callers [6]uintptr
	for _, pc := range callers[:runtime.Callers(3, callers[:])] {
		if strings.HasPrefix(runtime.FuncForPC(pc).Name(), "sluice/shardd/script/vm.") {
			return true
		}
	}
	return false
}

// beginReplacement reports whether a node may be replaced by its backup. The original can
// only know that through etcd, so no other fault may overlap this one.
func (s *scenario) beginReplacement(f *fault) bool {
	now := s.world.Now()
	if f.node.disk == nil || f.node.shard.nodeCount > 1 || len(s.listFaults(period{now, now})) > 1 {
		s.cancelFault(f)
		return false
	}
	s.exclusiveFault = f
	return true
}

// startReplacement starts a backup of the node on another machine, and later calls resumeOriginal.
func (s *scenario) startReplacement(n *nodeHost, resumeOriginal func()) {
	w := s.world
	w.After(w.DrawDuration(10*time.Millisecond, time.Second), func() {
		n.machine, n.disk = w.NewMachine(n.machine.Name+"b"), n.disk.BackUp()
		n.start()
		w.After(w.DrawDuration(time.Second, deliveryTime), resumeOriginal)
	})
}

func (s *scenario) endReplacement(f *fault, original *nodeProcess) {
	if !original.Dead() {
		s.failf("replaced node runs", "%s has not exited, although %s has its id", original.Name, f.node.current.Name)
	}
	s.endFault(f)
}

// replacePausedNode is a fault: the original resumes while one proxy still has its address, and must serve nothing.
func (s *scenario) replacePausedNode(f *fault) {
	if !s.beginReplacement(f) {
		return
	}
	original := f.node.current
	resume, reconnect := original.Pause(), s.world.Network.Cut(s.cluster.store.Machine, f.proxy.machine)
	s.startReplacement(f.node, func() {
		resume()
		s.startBurst()
		s.world.After(2*time.Second, func() {
			reconnect()
			s.endReplacement(f, original)
		})
	})
}

// replaceKilledNode is a fault: the original starts again without etcd, and must exit once it reaches that.
func (s *scenario) replaceKilledNode(f *fault) {
	if !s.beginReplacement(f) {
		return
	}
	w, n, killed := s.world, f.node, f.node.current
	n.kill(false)
	s.startReplacement(n, func() {
		reconnect := w.Network.Cut(s.cluster.store.Machine, killed.Machine)
		original := n.startProcess(killed.Machine, killed.disk, killed.addr)
		s.startBurst()
		w.After(3*time.Second, reconnect)
		w.After(6*time.Second, func() { s.endReplacement(f, original) })
	})
}
