package virtual

import "time"

// A Machine is a host on the network, with its own clocks.
type Machine struct {
	Name string
	// WallOffset is the error of its time of day. Changing it makes that clock jump.
	WallOffset time.Duration

	world     *World
	processes []*Process
	sockets   []*socket
	off       bool

	clockOffset    time.Duration // of its monotonic clocks from the world's
	suspendCount   int
	suspendedSince time.Duration
	suspendedTotal time.Duration
}

// NewMachine returns a machine that is running.
func (w *World) NewMachine(name string) *Machine {
	return &Machine{Name: name, world: w, clockOffset: w.DrawDuration(time.Millisecond, time.Hour)}
}

func (m *Machine) isOnline() bool { return !m.off && m.suspendCount == 0 }

func (m *Machine) getSuspendedDuration() time.Duration {
	if m.suspendCount > 0 {
		return m.suspendedTotal + m.world.now - m.suspendedSince
	}
	return m.suspendedTotal
}

// PowerOff ends the machine's processes and connections without sending a packet.
// It answers nothing until a process is started on it.
func (m *Machine) PowerOff() {
	m.off = true
	for _, s := range m.sockets {
		s.destroy(errReset)
	}
	for _, p := range m.processes {
		p.Kill()
	}
	m.processes, m.sockets = nil, nil
}

// Suspend freezes the machine, its TCP stack included, until resume is called.
// BootTime advances meanwhile, and Now does not.
func (m *Machine) Suspend() (resume func()) {
	if m.suspendCount++; m.suspendCount == 1 {
		m.suspendedSince = m.world.now
	}
	return func() {
		if m.suspendCount--; m.suspendCount > 0 {
			return
		}
		m.suspendedTotal += m.world.now - m.suspendedSince
		for _, p := range m.processes {
			p.wake()
		}
	}
}
