package harness

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
)

// A Direction is one half of a relayed connection.
type Direction int

// The two directions.
const (
	Requests Direction = iota
	Replies
)

// A Relay passes connections on to one server, and lets a test hold or break them.
type Relay struct {
	Addr string

	t     T
	armed atomic.Pointer[trap]

	mu       sync.Mutex
	released sync.Cond
	holding  bool
	down     bool
	held     int
	calls    []*call
}

type call struct {
	caller, server net.Conn
	stranded       atomic.Bool
	caught         atomic.Pointer[trap]
}

type trap struct {
	bait      []byte
	on, holds Direction
	sprung    atomic.Bool
	opened    chan struct{}
}

// NewRelay starts a relay to a server, which need not listen yet.
func NewRelay(t T, network, addr string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	Must(t, err)
	r := &Relay{Addr: listener.Addr().String(), t: t}
	r.released.L = &r.mu
	t.Cleanup(func() {
		listener.Close()
		r.Cut()
	})
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(caller, network, addr)
		}
	}()
	return r
}

// AddShardBehindRelay is AddShard for a shard that others reach through a relay.
func (c *Cluster) AddShardBehindRelay(id string, flags ...string) *Relay {
	c.t.Helper()
	addr := FreeAddr(c.t)
	relay := NewRelay(c.t, "tcp", addr)
	c.AddShard(id, append(flags, "--listen", addr, "--advertise", relay.Addr)...).Addr = addr
	return relay
}

func (r *Relay) serve(caller net.Conn, network, addr string) {
	defer caller.Close()
	server, err := net.Dial(network, addr)
	if err != nil {
		return
	}
	c := &call{caller: caller, server: server}
	r.mu.Lock()
	r.calls = append(r.calls, c)
	down := r.down
	r.mu.Unlock()
	if down {
		server.Close()
		return
	}
	go func() {
		if r.pass(c, server, caller, Requests); !c.stranded.Load() {
			server.Close()
		}
	}()
	r.pass(c, caller, server, Replies)
}

// pass copies one direction until either end fails.
func (r *Relay) pass(c *call, dst, src net.Conn, way Direction) {
	const overlap = 32 // for a bait that two reads split
	buffer := make([]byte, overlap+64<<10)
	for {
		n, err := src.Read(buffer[overlap:])
		if err != nil {
			return
		}
		trap := r.armed.Load()
		if trap != nil && trap.on == way && bytes.Contains(buffer[:overlap+n], trap.bait) && r.armed.CompareAndSwap(trap, nil) {
			c.caught.Store(trap)
			trap.sprung.Store(true)
		}
		if trap := c.caught.Load(); trap != nil && trap.holds == way {
			<-trap.opened
		}
		if way == Replies {
			r.awaitRelease()
		}
		if _, err := dst.Write(buffer[overlap : overlap+n]); err != nil {
			return
		}
		copy(buffer, buffer[n:n+overlap])
	}
}

// Catch calls act, and waits for a connection to carry the bait in the direction on.
// From there it holds one direction of that connection, until open is called.
func (r *Relay) Catch(bait string, on, holds Direction, act func()) (open func()) {
	r.t.Helper()
	trap := &trap{bait: []byte(bait), on: on, holds: holds, opened: make(chan struct{})}
	open = sync.OnceFunc(func() { close(trap.opened) })
	r.t.Cleanup(open)
	r.armed.Store(trap)
	act()
	WaitUntil(r.t, bait+" to pass", trap.sprung.Load)
	return open
}

func (r *Relay) awaitRelease() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.holding {
		r.held++
		r.released.Wait()
	}
}

// Hold keeps back the replies on every connection, until Release, Cut or Strand.
func (r *Relay) Hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holding, r.held = true, 0
}

// Holds reports whether anything has been kept back since Hold.
func (r *Relay) Holds() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held > 0
}

// Release lets the replies through again.
func (r *Relay) Release() { r.release(func(*call) {}) }

// Cut closes every connection. What was held is lost.
func (r *Relay) Cut() {
	r.release(func(c *call) {
		c.caller.Close()
		c.server.Close()
	})
}

// Disconnect is Cut, and also closes every new connection until Reconnect.
func (r *Relay) Disconnect() {
	r.setDown(true)
	r.Cut()
}

// Reconnect passes new connections on again.
func (r *Relay) Reconnect() { r.setDown(false) }

func (r *Relay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// Strand is Cut, but the server is not told: its connections just go quiet.
func (r *Relay) Strand() {
	r.release(func(c *call) {
		c.stranded.Store(true)
		c.caller.Close()
	})
}

func (r *Relay) release(first func(*call)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.calls {
		first(c)
	}
	r.holding = false
	r.released.Broadcast()
}
