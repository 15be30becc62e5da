package virtual

import (
	"errors"
	"fmt"
	"time"

	"sluice/wire/transport"
)

var (
	errRefused  = errors.New("connection refused")
	errReset    = errors.New("connection reset by peer")
	errTimedOut = errors.New("connection timed out")
)

// Linux's defaults for a SYN that gets no answer.
const (
	firstSYNTimeout = time.Second
	maxSYNTimeout   = 64 * time.Second
)

// A Network carries packets between machines.
type Network struct {
	// Latency is the longest that a packet takes on a healthy path.
	Latency time.Duration
	// BufferSize is the size of each socket's send buffer, and of its receive buffer.
	BufferSize int
	// SplitChance is the probability that a segment ends at a random byte.
	SplitChance float64
	// OnConnect, if set, is told of each connection before its handlers are.
	OnConnect func(dialer, acceptor *Conn)

	world     *World
	paths     map[[2]*Machine]*path
	listeners map[string]listener
	lastPort  int
}

// A path is one direction between two machines.
type path struct {
	world      *World
	from, to   *Machine
	cutCount   int
	extraDelay time.Duration
}

type listener struct {
	process *Process
	accept  func() transport.Handler
}

func newNetwork(w *World) Network {
	return Network{Latency: time.Millisecond, BufferSize: 64 << 10, world: w, paths: map[[2]*Machine]*path{}, listeners: map[string]listener{}}
}

func (n *Network) getPath(from, to *Machine) *path {
	key := [2]*Machine{from, to}
	if n.paths[key] == nil {
		n.paths[key] = &path{world: n.world, from: from, to: to}
	}
	return n.paths[key]
}

// Cut drops the packets from one machine to another, those in flight too, until restore is called.
func (n *Network) Cut(from, to *Machine) (restore func()) {
	p := n.getPath(from, to)
	p.cutCount++
	return func() { p.cutCount-- }
}

// Delay slows the packets from one machine to another, until restore is called.
func (n *Network) Delay(from, to *Machine, delay time.Duration) (restore func()) {
	p := n.getPath(from, to)
	p.extraDelay += delay
	return func() { p.extraDelay -= delay }
}

// ResetConnections resets both ends of the connections between two machines, as a firewall can.
func (n *Network) ResetConnections(a, b *Machine) {
	for _, s := range a.sockets {
		if s.path.to == b {
			s.destroy(errReset)
			s.peer.destroy(errReset)
		}
	}
}

func (p *path) drawLatency() time.Duration {
	latency := p.world.Network.Latency
	return p.extraDelay + p.world.DrawDuration(latency/4, latency)
}

// send calls arrive after delay, unless the packet is dropped.
func (p *path) send(delay time.Duration, arrive func()) {
	if p.cutCount == 0 && p.from.isOnline() {
		p.world.schedule(delay, action{arrive, p})
	}
}

func (p *path) delivers() bool { return p.cutCount == 0 && p.to.isOnline() }

func (n *Network) sendPacket(from, to *Machine, arrive func()) {
	p := n.getPath(from, to)
	p.send(p.drawLatency(), arrive)
}

// Listen binds addr until the process ends. accept returns the handler of a new connection.
func (p *Process) Listen(addr string, accept func() transport.Handler) {
	p.world.Network.listeners[addr] = listener{p, accept}
}

// StopListening refuses further connections to addr.
func (p *Process) StopListening(addr string) { p.Listen(addr, nil) }

// A dial is a connection attempt.
type dial struct {
	network  *Network
	process  *Process
	addr     string
	handler  transport.Handler
	finished bool
	conn     *Conn
	canceled bool
}

// Dial implements transport.Dialer.
func (p *Process) Dial(addr string, handler transport.Handler) (cancel func()) {
	d := &dial{network: &p.world.Network, process: p, addr: addr, handler: handler}
	d.sendSYN(firstSYNTimeout)
	return func() {
		d.finished, d.canceled = true, true
		if d.conn != nil && d.conn.handler == nil {
			d.conn.Close()
		}
	}
}

func (d *dial) sendSYN(timeout time.Duration) {
	n, local := d.network, d.process.Machine
	switch {
	case d.finished || d.process.dead:
		return
	case timeout > maxSYNTimeout:
		d.fail(errTimedOut)
		return
	}
	n.world.After(timeout, func() { d.sendSYN(2 * timeout) })
	bound, known := n.listeners[d.addr]
	if !known {
		d.fail(errRefused)
		return
	}
	remote := bound.process.Machine
	n.sendPacket(local, remote, func() {
		bound := n.listeners[d.addr]
		refused := bound.process.dead || bound.accept == nil
		n.sendPacket(remote, local, func() {
			if refused {
				d.fail(errRefused)
			} else {
				d.establish(bound)
			}
		})
	})
}

func (d *dial) fail(err error) {
	if !d.finished {
		d.finished = true
		d.process.addReady(func() {
			if !d.canceled {
				d.handler.OnClose(err)
			}
		})
	}
}

func (d *dial) establish(bound listener) {
	if d.finished || d.process.dead {
		return
	}
	n := d.network
	n.lastPort++
	dialer := newConn(d.process, bound.process.Machine, fmt.Sprintf("%s:%d", d.process.Machine.Name, n.lastPort))
	acceptor := newConn(bound.process, d.process.Machine, d.addr)
	dialer.Peer, dialer.socket.peer = acceptor, acceptor.socket
	acceptor.Peer, acceptor.socket.peer = dialer, dialer.socket
	d.finished, d.conn = true, dialer
	if n.OnConnect != nil {
		n.OnConnect(dialer, acceptor)
	}
	if bound.process.dead {
		acceptor.socket.destroy(errReset)
	}
	bound.process.addReady(func() { acceptor.open(bound.accept()) })
	d.process.addReady(func() {
		if !d.canceled {
			dialer.open(d.handler)
		}
	})
}
