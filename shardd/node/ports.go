package node

import (
	"maps"
	"slices"

	"sluice/wire/transport"
)

// firstLocalClient is above every client id that a proxy gives out.
const firstLocalClient = 1 << 62

// ports holds a node's connections.
type ports struct {
	node     *Node
	open     map[uint64]*localClient // by client id, also after they have become links
	accepted uint64
	waiting  []resumer // those with input that had to wait, oldest first
}

// A resumer is a connection that can go on once the node serves.
type resumer interface{ resume() }

// Accept returns the handler for a new connection to the node's port. The node must have been started.
func (n *Node) Accept() transport.Handler {
	n.ports.accepted++
	return &localClient{node: n, id: firstLocalClient + n.ports.accepted, login: n.policy.NewLogin()}
}

func (p *ports) add(c *localClient) {
	if p.open == nil {
		p.open = map[uint64]*localClient{}
	}
	p.open[c.id] = c
}

// resumeWaiting gives each waiting connection a turn, so that none starves the others with scripts.
func (p *ports) resumeWaiting() {
	if len(p.waiting) == 0 {
		return
	}
	p.node.beginEvent()
	for count := len(p.waiting); count > 0 && (p.node.available() || p.node.role == replica); count-- {
		next := p.waiting[0]
		p.waiting[0], p.waiting = nil, p.waiting[1:]
		next.resume()
	}
}

// resumeHandshakes admits, during a script, the peers that dialed while the node was verifying.
// The other connections return to the queue in the same order.
func (p *ports) resumeHandshakes() {
	if !p.node.engine.Busy() {
		return
	}
	waiting := p.waiting
	p.waiting = nil
	for _, next := range waiting {
		next.resume()
	}
}

func (p *ports) listOpen() (clients []*localClient) {
	for _, id := range slices.Sorted(maps.Keys(p.open)) {
		clients = append(clients, p.open[id])
	}
	return clients
}

// closeLeaseHolders closes the local clients that may have a pop on its way, so that it is requeued.
func (p *ports) closeLeaseHolders() {
	for _, c := range p.listOpen() {
		if c.blocks || len(c.pops.unacknowledged) > 0 {
			c.close()
		}
	}
}

// closeSessionHolders closes the local clients that refer to the engine.
func (p *ports) closeSessionHolders() {
	for _, c := range p.listOpen() {
		if c.session != nil {
			c.close()
		}
	}
}

func (p *ports) closeAll() {
	for _, c := range p.listOpen() {
		c.closeConn()
	}
}
