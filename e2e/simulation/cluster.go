package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sluice/cmd/placement"
	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/shardd/node"
)

// A cluster is the shards, the proxies and the map's store.
type cluster struct {
	scenario *scenario
	store    *virtual.MapStore
	shards   []*shard
	nodes    []*nodeHost
	replicas []*nodeHost // each is added to nodes when it first starts
	proxies  []*proxyHost
	operator *virtual.Process
	// nodeProcesses has every process that a node has had.
	nodeProcesses map[*virtual.Process]*nodeHost

	limits          node.Limits
	shardTimeout    time.Duration
	failoverTimeout time.Duration // 0 without replicas
	diskLatency     time.Duration
	diskCount       int
	lastClientID    uint64
}

// A shard owns slots. Its nodes are the processes that hold them.
type shard struct {
	id         string
	durability string
	nodeCount  int // that it will have
	// term is that of the last map, and inSync its nodes in sync. formerInSync is that set at the end of the term before.
	term                 uint64
	inSync, formerInSync []string
	// server is the process that has served the highest term, servedTerm, since servedSince.
	server      *virtual.Process
	servedTerm  uint64
	servedSince time.Duration
}

// A loss is a period whose writes to some slots a crash has undone, as their durability allows.
type loss struct {
	slots slot.Set
	period
}

func newCluster(s *scenario) *cluster {
	w := s.world
	w.Network.Latency = s.plan.DrawDuration(100*time.Microsecond, 4*time.Millisecond)
	w.Network.BufferSize = s.plan.Choose(512, 4<<10, 256<<10, 256<<10)
	w.Network.SplitChance = s.plan.Choose(0, 0, 0.05, 0.4)
	w.Network.OnConnect = s.observeConnection
	c := &cluster{
		scenario: s, store: w.NewMapStore(), operator: w.NewMachine("operator").Start("operator"),
		nodeProcesses: map[*virtual.Process]*nodeHost{},
		shardTimeout:  s.plan.Choose(3*time.Second, 10*time.Second, 10*time.Minute),
		diskLatency:   s.plan.DrawDuration(100*time.Microsecond, 8*time.Millisecond),
		limits: node.Limits{
			MaxMemory:          maxMemory,
			SessionTimeout:     s.plan.Choose(time.Minute, time.Minute, node.DefaultSessionTimeout),
			ScriptWriteTimeout: s.plan.Choose(6*time.Second, node.DefaultScriptWriteTimeout),
		},
	}
	w.Tracef("cluster", "latency %v, socket buffers of %d bytes, split chance %v, disk latency %v, shard timeout %v, limits %+v",
		w.Network.Latency, w.Network.BufferSize, w.Network.SplitChance, c.diskLatency, c.shardTimeout, c.limits)
	drawDurability := func() string {
		return cmp.Or(s.focus.Durability, s.plan.Choose("always", "always", "always", "everysec", "none"))
	}
	durability, isMixed := drawDurability(), s.plan.Chance(0.2)
	for i := range cmp.Or(s.focus.ShardCount, 1+s.plan.Rand.IntN(3)) {
		if isMixed {
			durability = drawDurability()
		}
		sh := &shard{id: strconv.Itoa(i + 1), durability: durability, nodeCount: 1}
		c.shards, c.nodes = append(c.shards, sh), append(c.nodes, newNodeHost(c, sh, sh.id))
	}
	for i := range 1 + s.plan.Rand.IntN(2) {
		c.proxies = append(c.proxies, newProxyHost(c, i+1))
	}
	if s.mayHaveReplicas {
		c.drawReplicas()
	}
	return c
}

// start starts every process, and assigns the slots as `sluice init` does.
func (c *cluster) start(director *actor) {
	for _, n := range c.nodes {
		n.start()
	}
	for _, n := range c.replicas {
		c.scheduleStart(n)
	}
	c.store.OnChange = func() {
		c.noteRoles()
		director.wake()
	}
	director.waitUntil(never, func() bool { return c.store.Current() != nil && len(c.store.Current().Shards) == len(c.shards) })
	c.updateMap(func(m *slot.Map) error {
		placement.Spread(m.Shards)
		return nil
	})
	c.store.OnChange = func() {
		c.noteRoles()
		c.scenario.noteMapChange()
		director.wake()
	}
	for _, p := range c.proxies {
		p.start()
	}
	director.executeUntilAnswered("DBSIZE")
}

// updateMap makes one attempt to change the map, as an operator's command does.
func (c *cluster) updateMap(change func(*slot.Map) error) {
	c.store.Connect(c.operator).Update(change, func(*slot.Map, error) {})
}

func (c *cluster) newNonce() string { return fmt.Sprintf("%016x", c.scenario.world.Rand.Uint64()) }

func (c *cluster) findProxy(m *virtual.Machine) *proxyHost {
	if i := slices.IndexFunc(c.proxies, func(p *proxyHost) bool { return p.machine == m }); i >= 0 {
		return c.proxies[i]
	}
	return nil
}

// recordLoss notes that a shard has lost what it did since a time.
func (s *scenario) recordLoss(sh *shard, since time.Duration) {
	m, now := s.cluster.store.Current(), s.world.Now()
	l := loss{slots: m.Shard(sh.id).Slots, period: period{since, now}}
	for _, move := range m.Moves {
		if move.To == sh.id && sh.durability == "none" { // the source may still commit the move
			for id := range move.Slots.All() {
				l.slots.Add(id)
			}
		}
	}
	s.losses = append(s.losses, l)
	s.world.Tracef("cluster", "shard %s has lost its writes since %v", sh.id, since)
}

// listLosses returns the losses of a slot that overlap a period.
func (s *scenario) listLosses(id slot.ID, within period) (losses []*loss) {
	for i := range s.losses {
		if l := &s.losses[i]; l.slots.Has(id) && l.overlaps(within) {
			losses = append(losses, l)
		}
	}
	return losses
}

func (s *scenario) hasLoss(id slot.ID, within period) bool { return len(s.listLosses(id, within)) > 0 }

var allTime = period{0, never}

func (s *scenario) hasShardWithoutJournal() bool {
	return slices.ContainsFunc(s.cluster.shards, func(sh *shard) bool { return sh.durability == "none" })
}
