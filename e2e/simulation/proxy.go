package simulation

import (
	"fmt"

	"sluice/e2e/simulation/virtual"
	"sluice/proxy/client"
	"sluice/router/acl"
	"sluice/router/slot"
	"sluice/wire/auth"
	"sluice/wire/transport"
)

// A proxyHost is a machine that runs a proxy with one worker.
type proxyHost struct {
	cluster *cluster
	machine *virtual.Machine
	addr    string

	process    *virtual.Process
	worker     *client.Worker
	startCount int

	listensAtFirstMap bool
}

func newProxyHost(c *cluster, number int) *proxyHost {
	name := fmt.Sprint("proxy", number)
	return &proxyHost{cluster: c, machine: c.scenario.world.NewMachine(name), addr: name + ":6379"}
}

func (p *proxyHost) start() {
	c, s := p.cluster, p.cluster.scenario
	p.startCount++
	p.process = p.machine.Start(fmt.Sprintf("%s.%d", p.machine.Name, p.startCount))
	s.world.Tracef(p.process.Name, "starts")
	worker := client.NewWorker(client.Config{
		ShardTimeout: c.shardTimeout, Policy: acl.Policy{Password: auth.NewPassword(password)},
		Log: s.newLogger(p.process.Name), Seed: s.world.Rand.Uint64(), NewNonce: c.newNonce,
		Process: client.Process{UpdateMap: c.store.Connect(p.process).Update},
	}, p.process)
	p.worker, p.process.OnFlush = worker, worker.Flush
	p.listensAtFirstMap = true // Worker.NewClient requires a map
	c.store.Watch(p.process, func(m *slot.Map) {
		if worker.SetMap(m); p.listensAtFirstMap {
			p.listensAtFirstMap = false
			p.process.Listen(p.addr, func() transport.Handler {
				c.lastClientID++
				return worker.NewClient(c.lastClientID)
			})
		}
	})
}

// kill ends the process, or its whole machine.
func (p *proxyHost) kill(powerLoss bool) {
	if powerLoss {
		p.machine.PowerOff()
	}
	p.process.Kill()
}

// stop is SIGTERM, and calls done once the process is about to exit.
func (p *proxyHost) stop(done func()) {
	p.listensAtFirstMap = false
	p.process.StopListening(p.addr)
	p.process.Post(func() { p.worker.Drain(func(error) { done() }) })
}
