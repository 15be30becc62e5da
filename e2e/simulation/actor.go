package simulation

import (
	"fmt"
	"iter"
	"runtime/debug"
	"strconv"
	"time"

	"sluice/e2e/simulation/virtual"
)

// An actor is an application on its own machine. Its code is a coroutine, which
// runs only between events and is suspended whenever it waits.
type actor struct {
	scenario *scenario
	name     string
	user     string
	database int
	process  *virtual.Process

	connection      *connection // the newest
	connectionCount int
	burstCount      int // how many more steps it takes without idling

	resume      func() (struct{}, bool)
	suspend     func(struct{}) bool
	wakePending bool
}

// actorStopped unwinds an actor whose scenario has ended.
type actorStopped struct{}

func (s *scenario) startActor(role string, database int, run func(*actor)) *actor {
	a := &actor{scenario: s, name: role + strconv.Itoa(len(s.actors)+1), user: s.assignUser(role, database), database: database}
	a.process = s.world.NewMachine(a.name).Start(a.name)
	var stop func()
	a.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (actorStopped{}) {
				s.failf("panic", "%v\n%s", cause, debug.Stack())
			}
		}()
		a.suspend = yield
		run(a)
	})
	s.actors, s.cleanups = append(s.actors, a), append(s.cleanups, stop)
	a.wake()
	return a
}

func (a *actor) wake() {
	if !a.wakePending {
		a.wakePending = true
		a.scenario.world.After(0, func() {
			a.wakePending = false
			a.resume()
		})
	}
}

// waitUntil reports whether condition became true within timeout, which may be never.
// Whatever makes condition true must wake the actor.
func (a *actor) waitUntil(timeout time.Duration, condition func() bool) bool {
	w := a.scenario.world
	deadline := w.Now() + timeout
	if timeout != never {
		w.After(timeout, a.wake)
	}
	for !condition() {
		if w.Now() >= deadline {
			return false
		}
		if !a.suspend(struct{}{}) {
			panic(actorStopped{})
		}
	}
	return true
}

func (a *actor) sleep(duration time.Duration) { a.waitUntil(duration, func() bool { return false }) }

// awaitStep waits for the actor's next step, and returns false once the workloads
// are to stop. Steps come in bursts around faults, and rarely in between, so that
// an outage of minutes costs little.
func (a *actor) awaitStep() bool {
	s := a.scenario
	if a.burstCount == 0 {
		a.waitUntil(s.world.DrawDuration(2*time.Second, 30*time.Second), func() bool { return a.burstCount > 0 || s.stopping })
	}
	a.burstCount = max(a.burstCount-1, 0)
	a.sleep(s.drawRoundTrips(4))
	return !s.stopping
}

// connect returns the actor's connection, after opening one to a random proxy if it has none.
func (a *actor) connect() *connection {
	for delay := 10 * time.Millisecond; a.connection == nil || !a.connection.isOpen(); delay = min(4*delay, 5*time.Second) {
		if !a.tryConnect() {
			a.sleep(delay)
		}
	}
	return a.connection
}

func (a *actor) tryConnect() bool {
	s := a.scenario
	a.connectionCount++
	c := &connection{actor: a, name: fmt.Sprintf("%s.%d", a.name, a.connectionCount), closedAt: never}
	cancel := a.process.Dial(s.world.Choose(s.cluster.proxies...).addr, c)
	if a.waitUntil(2*time.Second, func() bool { return c.conn != nil || !c.isOpen() }); c.conn == nil {
		cancel()
		return false
	}
	s.world.Tracef(c.name, "connected to %s", c.conn.Peer.Process.Name)
	a.connection, s.connections = c, append(s.connections, c)
	identify := newCall("CLIENT", "ID")
	c.send(newCall("HELLO", s.world.Choose("2", "3"), "AUTH", a.user, password), newCall("SELECT", strconv.Itoa(a.database)), identify)
	connected := a.awaitReplies(never)
	c.clientID = identify.reply.text
	return connected
}

// selectDatabase makes a database the actor's own, on later connections too.
func (a *actor) selectDatabase(database int) {
	a.database = database
	a.executeUntilAnswered("SELECT", strconv.Itoa(database))
}

// execute sends a pipeline, and reports whether all of it was answered.
func (a *actor) execute(calls ...*call) bool {
	a.connect().send(calls...)
	return a.awaitReplies(never)
}

// executeUntilAnswered repeats an idempotent command until it has a reply.
func (a *actor) executeUntilAnswered(args ...string) reply {
	for {
		if c := newCall(args...); a.execute(c) {
			return c.reply
		}
	}
}

// awaitReplies reports whether every call was answered within timeout.
func (a *actor) awaitReplies(timeout time.Duration) bool {
	c := a.connection
	a.waitUntil(timeout, func() bool { return len(c.listUnanswered()) == 0 || !c.isOpen() })
	return len(c.listUnanswered()) == 0
}

// disconnect closes the actor's connection in one of the ways that clients do.
func (a *actor) disconnect() {
	s, c := a.scenario, a.connection
	switch choice := s.world.Rand.IntN(10); {
	case choice < 2:
		c.close("reset by the client", (*virtual.Conn).Abort)
	case choice < 4 && c.conn.Unsent() == 0 && c.isOpen():
		s.world.Tracef(c.name, "half-closed")
		c.closedByClient = true
		c.conn.CloseWrite()
		a.waitUntil(never, func() bool { return !c.isOpen() })
	case choice < 5 && s.vanishedCount < maxVanishedCount && !s.stopping:
		s.vanishedCount++
		c.close("the machine has vanished", func(conn *virtual.Conn) {
			conn.Process.Machine.PowerOff()
			a.process = s.world.NewMachine(a.name).Start(a.name)
		})
	default:
		c.close("by the client", (*virtual.Conn).Close)
	}
}
