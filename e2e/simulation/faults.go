package simulation

import (
	"cmp"
	"slices"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/wire/link"
)

const (
	longestFault = 3 * time.Minute
	// triggerTimeout is how long a fault waits for its trigger before it is injected anyway.
	triggerTimeout = 2 * time.Second
)

// A target is the processes that a fault is about. It uses one of them, or the link between them.
type target struct {
	node  *nodeHost
	proxy *proxyHost
}

// A trigger is a frame being written or read. Faults that wait for one hit windows too short for chance.
type trigger struct {
	kind   link.Kind
	isRead bool
}

// The triggers that are not frames.
var (
	onNodeMessage = trigger{kind: 0, isRead: false}
	onMapChange   = trigger{kind: 0, isRead: true}
)

type armedFault struct {
	trigger
	skipCount int // of occurrences
	inject    func(target)
}

// A fault is one disturbance of the cluster.
type fault struct {
	kind *faultKind
	plan virtual.Random
	target
	period
	// victim is the process that the fault has ended or is ending, if any.
	victim *virtual.Process
	parent *fault // the sequence that it is a step of, if any
	// packetDelay is the latency that it adds to a path. Packets sent before its end arrive up to this much later.
	packetDelay time.Duration
}

// runEpisode starts a burst of work and injects a few faults into it.
func (s *scenario) runEpisode(director *actor, r virtual.Random) {
	if s.startBurst(); len(s.focus.Faults) > 0 {
		s.scheduleFocusedFaults(r)
	} else {
		s.scheduleRandomFaults(r)
	}
	if r.Chance(0.7) {
		director.waitUntil(longestFault, func() bool { return !s.hasActiveFault() })
	}
	director.sleep(r.Choose(r.DrawDuration(10*time.Millisecond, 5*time.Second), settleTime+time.Second))
}

func (s *scenario) scheduleRandomFaults(r virtual.Random) {
	for range r.Choose(0, 1, 1, 1, 1, 2, 2, 3) {
		if r.Chance(0.5) {
			s.scheduleFault(s.newFault(drawFaultKind(r), r), s.drawRoundTrips(12), nil)
		} else { // the frame is the most likely thing to be lost
			s.scheduleFault(s.newFault(r.Choose(drawFaultKind(r), drawFaultKind(r), findFaultKind(disturbLinkName)), r), triggerTimeout, new(drawTrigger(r)))
		}
	}
	for range r.Choose(0, 1, 1, 2) {
		s.scheduleReplicaFault(new(r.Choose(listReplicaFaultKinds()...)), r)
	}
	if len(s.cluster.shards) > 1 && r.Chance(0.4) {
		s.scheduleFault(s.newFault(findFaultKind(moveSlotsName), r), s.drawRoundTrips(12), nil)
	}
}

func (s *scenario) newFault(kind *faultKind, r virtual.Random) *fault {
	return &fault{kind: kind, plan: r.Fork(), target: target{r.Choose(s.cluster.nodes...), r.Choose(s.cluster.proxies...)}}
}

func drawTrigger(r virtual.Random) trigger {
	if r.Chance(0.2) {
		return r.Choose(onNodeMessage, onMapChange)
	}
	return trigger{r.Choose(
		link.KindCommand, link.KindCommand, link.KindExec, link.KindWait, link.KindPop, link.KindPop, link.KindPop, link.KindReply,
		link.KindRequeue, link.KindRequeue, link.KindRequeue, link.KindAck, link.KindCancel, link.KindMoved, link.KindMessage), r.Chance(0.5)}
}

// drawDuration favours the ranges between the protocol's timeouts.
func (f *fault) drawDuration() time.Duration {
	bounds := f.plan.Choose(
		period{time.Millisecond, time.Second}, period{time.Millisecond, time.Second}, period{time.Second, link.LeaseTimeout},
		period{link.LeaseTimeout, deliveryTime}, period{time.Minute, 80 * time.Second}, period{time.Minute, longestFault})
	return f.plan.DrawDuration(bounds.start, bounds.end)
}

// scheduleFault injects a fault after delay or, if that comes first, at a trigger and on its processes.
func (s *scenario) scheduleFault(f *fault, delay time.Duration, when *trigger) {
	s.pendingFaultCount++
	inject := func(at target) {
		if f.start == 0 {
			s.pendingFaultCount--
			f.target = target{cmp.Or(at.node, f.node), cmp.Or(at.proxy, f.proxy)}
			s.injectFault(f)
		}
	}
	s.world.After(delay, func() { inject(f.target) })
	if when != nil {
		skipCount := 0
		if when.kind != link.KindResumed && when.kind != link.KindRequeue { // which are rare
			skipCount = s.world.Choose(0, 0, 1, 3)
		}
		s.armed = append(s.armed, armedFault{*when, skipCount, inject})
	}
}

func (s *scenario) fireTrigger(fired trigger, at target) {
	for i := range s.armed {
		if armed := &s.armed[i]; armed.trigger == fired {
			if armed.skipCount--; armed.skipCount < 0 {
				inject := armed.inject
				s.armed = slices.Delete(s.armed, i, i+1)
				inject(at)
				return
			}
		}
	}
}

func (s *scenario) injectFault(f *fault) {
	f.period = period{s.world.Now(), never}
	s.faults = append(s.faults, f)
	s.world.Tracef("FAULT", "%d begins: %s (%s, %s)", len(s.faults), f.kind.name, f.node.machine.Name, f.proxy.machine.Name)
	if exclusive := s.exclusiveFault; exclusive != nil && exclusive.end == never {
		s.cancelFault(f)
	} else {
		f.kind.inject(s, f)
	}
}

// cancelFault forgets a fault that cannot be applied now.
func (s *scenario) cancelFault(f *fault) {
	s.world.Tracef("FAULT", "%d does not apply", slices.Index(s.faults, f)+1)
	f.period = period{-never, -never}
	s.wakeActors()
}

// endFaultLater calls repair after a random duration.
func (s *scenario) endFaultLater(f *fault, repair ...func()) {
	duration := f.drawDuration()
	if s.focus.Duration > 0 && slices.Contains(s.focus.Faults, f.kind.name) {
		duration = s.focus.Duration
	}
	s.world.After(duration, func() {
		for _, step := range repair {
			step()
		}
		s.endFault(f)
	})
}

// endFault starts a burst of work, and may inject another fault into the recovery.
func (s *scenario) endFault(f *fault) {
	const maxFaultCount = 12
	w := s.world
	f.end = w.Now()
	followUpChance := 0.2
	if f.end-f.start > s.cluster.limits.SessionTimeout {
		followUpChance = 0.6
	}
	w.Tracef("FAULT", "%d ends: %s", slices.Index(s.faults, f)+1, f.kind.name)
	s.cover("fault: " + f.kind.name)
	if s.startBurst(); len(s.faults) < maxFaultCount && f.plan.Chance(followUpChance) {
		when := trigger{f.plan.Choose(link.KindResumed, link.KindCommand, link.KindPop, link.KindRequeue), f.plan.Chance(0.5)}
		kind := drawFaultKind(f.plan)
		if f.plan.Chance(0.4) { // it breaks the handshake's last step
			when, kind = trigger{kind: link.KindResumed}, findFaultKind(f.plan.Choose(resetLinkName, resetLinkName, powerNodeOffName))
		}
		next := s.newFault(kind, f.plan)
		next.target = f.target
		s.scheduleFault(next, virtual.MaxRetransmitTimeout+triggerTimeout, &when)
	}
}

func (s *scenario) hasActiveFault() bool {
	return s.pendingFaultCount > 0 || slices.ContainsFunc(s.faults, func(f *fault) bool { return f.end == never })
}

// listFaults returns the faults that can have had an effect within a period.
func (s *scenario) listFaults(within period) (faults []*fault) {
	for _, f := range s.faults {
		if f.overlaps(period{within.start - settleTime, within.end}) {
			faults = append(faults, f)
		}
	}
	return faults
}

func (s *scenario) isCalm(within period) bool { return len(s.listFaults(within)) == 0 }

// hasFault reports whether a fault with one of effects can have had it within a period.
func (s *scenario) hasFault(effects effect, within period) bool {
	return slices.ContainsFunc(s.listFaults(within), func(f *fault) bool { return f.kind.effects&effects != 0 })
}
