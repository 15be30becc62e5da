package virtual

import (
	"time"

	"sluice/wire/transport"
)

// wallEpoch is the time of day at which every world starts.
var wallEpoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// A Process is one event loop. It implements transport.Loop.
//
// It runs in rounds: ready connections and timers in random order, then posted
// tasks, then the flush. It can be paused between any two of these callbacks, and
// killed inside one.
type Process struct {
	Name    string
	Machine *Machine
	// OnFlush is the loop's flush function.
	OnFlush func()
	// RoundDelay is added to the time that each round takes, as on a busy machine.
	RoundDelay time.Duration

	world      *World
	conns      []*Conn
	ready      []func() // for the next round: I/O and timers
	posted     []func()
	round      []func() // what is left of this round
	flushArmed bool
	scheduled  bool
	pauseCount int
	busyUntil  time.Duration
	lastNow    time.Duration
	dead       bool

	runRoundFunc, flushFunc func() // made once, since a method value allocates
}

var _ transport.Loop = (*Process)(nil)

// Start starts a process, and the machine if it is off.
func (m *Machine) Start(name string) *Process {
	p := &Process{Name: name, Machine: m, world: m.world}
	p.runRoundFunc, p.flushFunc = p.runRound, p.flush
	m.off, m.processes = false, append(m.processes, p)
	return p
}

// Kill ends the process. Its kernel closes its connections.
func (p *Process) Kill() {
	p.dead = true
	for _, c := range p.conns {
		c.Close()
	}
	p.conns = nil
}

// Dead reports whether the process has ended.
func (p *Process) Dead() bool { return p.dead }

// Pause stops the process until resume is called, as SIGSTOP does: its clocks and its TCP stack go on.
func (p *Process) Pause() (resume func()) {
	p.pauseCount++
	return func() {
		p.pauseCount--
		p.wake()
	}
}

// Spend lets the current callback take time: the process's clocks jump ahead, and it
// does nothing more until the world has caught up.
func (p *Process) Spend(duration time.Duration) {
	p.busyUntil = p.getTrueTime() + duration
	p.world.After(p.busyUntil-p.world.now, p.wake)
}

func (p *Process) getTrueTime() time.Duration { return max(p.world.now, p.busyUntil) }

// Now implements transport.Clock.
func (p *Process) Now() time.Duration {
	// The machine may have been suspended while the process was ahead of the world.
	p.lastNow = max(p.lastNow, p.BootTime()-p.Machine.getSuspendedDuration())
	return p.lastNow
}

// BootTime implements transport.Clock.
func (p *Process) BootTime() time.Duration { return p.getTrueTime() + p.Machine.clockOffset }

// WallTime implements transport.Clock.
func (p *Process) WallTime() time.Time { return wallEpoch.Add(p.getTrueTime() + p.Machine.WallOffset) }

// Post implements transport.Loop.
func (p *Process) Post(task func()) {
	p.posted = append(p.posted, task)
	p.wake()
}

// ArmFlush implements transport.Loop.
func (p *Process) ArmFlush() {
	p.flushArmed = true
	p.wake()
}

func (p *Process) addReady(callback func()) {
	p.ready = append(p.ready, callback)
	p.wake()
}

func (p *Process) isRunnable() bool {
	return !p.dead && p.pauseCount == 0 && p.Machine.suspendCount == 0 && p.world.now >= p.busyUntil
}

func (p *Process) wake() {
	if !p.scheduled && p.isRunnable() && (p.flushArmed || len(p.round)+len(p.ready)+len(p.posted) > 0) {
		p.scheduled = true
		p.world.After(p.RoundDelay+p.world.DrawDuration(5*time.Microsecond, 200*time.Microsecond), p.runRoundFunc)
	}
}

func (p *Process) runRound() {
	if len(p.round) == 0 && p.isRunnable() {
		p.world.Rand.Shuffle(len(p.ready), func(i, j int) { p.ready[i], p.ready[j] = p.ready[j], p.ready[i] })
		p.round = append(append(append(p.round, p.ready...), p.posted...), p.flushFunc)
		p.ready, p.posted = p.ready[:0], p.posted[:0]
	}
	doneCount := 0
	for ; doneCount < len(p.round) && p.isRunnable(); doneCount++ {
		p.round[doneCount]()
	}
	p.round, p.scheduled = append(p.round[:0], p.round[doneCount:]...), false
	p.wake()
}

func (p *Process) flush() {
	if p.flushArmed {
		p.flushArmed = false
		p.OnFlush()
	}
}

// NewTimer implements transport.Clock.
func (p *Process) NewTimer(run func()) transport.Timer {
	t := &timer{process: p, run: run}
	check := t.check
	t.onDue = func() {
		if t.checkAt == p.world.now {
			t.checkAt = 0
			p.addReady(check)
		}
	}
	return t
}

type timer struct {
	process  *Process
	run      func()
	onDue    func()
	deadline time.Duration // on the process's clock; 0 unless armed
	checkAt  time.Duration // on the world's clock; 0 unless a check is scheduled
}

func (t *timer) Stop()       { t.deadline = 0 }
func (t *timer) Armed() bool { return t.deadline != 0 }

func (t *timer) Reset(delay time.Duration) {
	const maxDelay = 1000 * time.Hour // beyond any scenario, and far from overflow
	w := t.process.world
	delay = min(max(delay, 0), maxDelay)
	t.deadline = t.process.Now() + delay
	if at := w.now + delay; t.checkAt == 0 || at < t.checkAt {
		t.checkAt = at
		w.After(delay, t.onDue)
	}
}

func (t *timer) check() {
	switch remaining := t.deadline - t.process.Now(); {
	case !t.Armed():
	case remaining > 0:
		t.Reset(remaining)
	default:
		t.Stop()
		t.run()
	}
}
