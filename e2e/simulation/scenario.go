// Package simulation runs a whole cluster, with the real proxies and nodes, on the
// hardware of package virtual. One seed draws the cluster, its workloads and its
// faults, and the history is then checked against Sluice's promises.
package simulation

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	password = "secret"
	// settleTime is how long the effects of a fault may outlast it.
	settleTime = link.LeaseTimeout + 5*time.Second
	// Each vanished worker may hold a job for deliveryTime, one after the other.
	deliveryTime     = 30 * time.Second
	maxVanishedCount = 2
	// servingTimeout is how long a cluster without faults may take for the audit.
	servingTimeout = 30 * time.Second
	// maxEventCount is far above what any scenario needs, unless a process spins.
	maxEventCount = 3_000_000
)

// TimingSeedStep is the difference between seeds that draw the same cluster, workloads and faults, with other timing.
const TimingSeedStep = 1_000_000_000_000

// FirstEventSeed is the lowest seed of each million that adds client-side caches, expiry events and monitors.
const FirstEventSeed = 700_000

var hashTags = []string{"a", "b", "c", "d"}

// A Violation is a broken promise.
type Violation struct {
	Check   string // such as "job lost"
	Message string
}

func (v Violation) String() string { return v.Check + ": " + v.Message }

// A Result is the outcome of one scenario.
type Result struct {
	Violations []Violation
	// Digest covers every byte that was written to a connection or a disk.
	Digest uint64
	// Coverage counts the situations that the scenario has reached, by name.
	Coverage map[string]int
	// Duration is in virtual time.
	Duration time.Duration
}

// A workload is a group of actors and the checks of their history.
type workload interface {
	// audit reads the final state.
	audit(*actor)
	check()
}

// A period is a closed interval of true time.
type period struct{ start, end time.Duration }

func (p period) contains(at time.Duration) bool { return p.start <= at && at <= p.end }
func (p period) overlaps(other period) bool     { return p.start <= other.end && other.start <= p.end }

// A scenario is one run.
type scenario struct {
	world *virtual.World
	// plan draws what does not depend on timing: the cluster, the workloads and the faults.
	plan            virtual.Random
	focus           Focus
	mayHaveReplicas bool
	hasImports      bool
	hasTenants      bool
	hasEvents       bool
	cluster         *cluster
	result          Result

	workloads     []workload
	actors        []*actor
	slots         []slot.ID // that the workloads use
	reservedSlots []slot.ID // that are moved too, but get no other keys
	stopping      bool
	auditedAt     time.Duration
	vanishedCount int
	tokenCount    int
	burstNumber   int
	cleanups      []func()

	armed             []armedFault
	pendingFaultCount int
	longScriptCount   int
	exclusiveFault    *fault
	moves             []*submittedMove

	connections []*connection
	nodeDialers []*virtual.Conn
	links       []*linkHistory
	faults      []*fault
	losses      []loss
	unblocks    []*call
}

// Run runs the scenario of a seed, and writes its events to trace unless that is nil.
func Run(seed uint64, focus Focus, trace io.Writer) Result {
	s := &scenario{world: virtual.NewWorld(seed, trace), plan: virtual.NewRandom(seed % TimingSeedStep).Fork(), result: Result{Coverage: map[string]int{}}}
	s.focus, s.mayHaveReplicas = focus, seed%TimingSeedStep >= FirstReplicatedSeed || focus.NodeCount > 0
	s.hasImports = seed%TimingSeedStep/FirstReplicatedSeed == FirstImportSeed/FirstReplicatedSeed
	s.hasTenants = seed%TimingSeedStep >= FirstTenantSeed && seed%2 == 1
	s.hasEvents = seed%FirstReplicatedSeed >= FirstEventSeed && !s.hasTenants
	s.run()
	s.result.Digest, s.result.Duration = s.world.Digest(), s.world.Now()
	return s.result
}

func (s *scenario) run() {
	defer func() {
		if cause := recover(); cause != nil {
			s.failf("panic", "%v\n%s", cause, debug.Stack())
		}
	}()
	s.cluster = newCluster(s)
	s.startActor("director", 0, s.direct)
	s.world.Run(maxEventCount)
	switch {
	case len(s.result.Violations) > 0:
	case s.auditedAt == 0:
		s.failf("livelock", "the scenario has not ended after %d events", s.world.EventCount())
	default:
		for _, w := range s.workloads {
			w.check()
		}
		s.checkConnections()
	}
	for _, cleanUp := range slices.Backward(s.cleanups) {
		cleanUp()
	}
}

// direct is the course of every scenario: start, episodes of faults, recovery, audit.
func (s *scenario) direct(a *actor) {
	w, episodes := s.world, s.plan.Fork()
	cancel := s.failAfter(servingTimeout, "the cluster has not started")
	s.cluster.start(a)
	if s.hasTenants {
		s.createTenants(a)
	}
	cancel()
	s.startWorkloads()
	a.sleep(time.Second)
	for range 1 + episodes.Rand.IntN(4) {
		s.runEpisode(a, episodes)
	}
	for s.hasActiveFault() {
		burstNumber := s.burstNumber // which grows when a fault ends
		if !a.waitUntil(longestFault+2*servingTimeout, func() bool { return s.burstNumber > burstNumber || !s.hasActiveFault() }) {
			s.failf("not serving", "a move, a script or a write has not ended, although all other faults have")
		}
	}
	a.sleep(settleTime + time.Millisecond)
	s.startBurst()
	a.sleep(s.drawRoundTrips(1) + 100*w.Network.Latency)
	s.stopping = true
	s.wakeActors()
	w.Tracef(a.name, "the workloads stop")
	a.sleep(longestWait + time.Duration(s.vanishedCount)*deliveryTime)

	s.failAfter(servingTimeout, "the audit has no answer")
	s.auditedAt = w.Now()
	s.checkReplicas()
	for _, load := range s.workloads {
		load.audit(a)
	}
	w.Stop()
}

func (s *scenario) startWorkloads() {
	starters := []func() workload{s.startQueue, s.startQueue, s.startQueue, s.startLogs, s.startLogs, s.startCounters, s.startChannel, s.startWaiterOrder, s.startInventory}
	if s.focus.Workload != "" {
		starters = []func() workload{s.findWorkloadStarter(s.focus.Workload)}
	}
	for range 1 + s.plan.Rand.IntN(4) {
		s.workloads = append(s.workloads, s.plan.Choose(starters...)())
	}
	if s.hasImports {
		s.workloads = append(s.workloads, s.startImports())
	}
	if s.hasEvents {
		s.workloads = append(s.workloads, s.startCaches(), s.startTimers())
		if s.plan.Chance(0.3) {
			s.workloads = append(s.workloads, s.startMonitors())
		}
	}
}

// startBurst has every actor take a few steps at once.
func (s *scenario) startBurst() {
	s.burstNumber++
	for _, a := range s.actors {
		a.burstCount = 2 + s.world.Rand.IntN(8)
	}
	s.wakeActors()
}

func (s *scenario) wakeActors() {
	for _, a := range s.actors {
		a.wake()
	}
}

// drawRoundTrips draws a duration of up to count round trips from a client to a disk.
func (s *scenario) drawRoundTrips(count int) time.Duration {
	latency := s.world.Network.Latency
	return s.world.DrawDuration(latency/2, time.Duration(count)*(3*latency+s.cluster.diskLatency))
}

// drawDatabase draws database 0, or else a numbered one.
func (s *scenario) drawDatabase() int { return s.plan.Choose(0, 0, 0, 1, 2, 3) }

// drawKey returns a new key and its slot. In database 0 the key is on one of a few hash tags.
func (s *scenario) drawKey(database int, name string) (string, slot.ID) {
	id := slot.ForKey([]byte(s.plan.Choose(hashTags...)))
	if database > 0 {
		id = slot.ForDatabase(database)
	}
	s.slots = append(s.slots, id)
	return s.findKey(id, name), id
}

// findKey returns a new key on a slot from drawKey.
func (s *scenario) findKey(id slot.ID, name string) string {
	s.tokenCount++
	index := slices.IndexFunc(hashTags, func(tag string) bool { return slot.ForKey([]byte(tag)) == id })
	return fmt.Sprintf("{%s}%s%d", hashTags[max(index, 0)], name, s.tokenCount)
}

// newToken returns a value that is no part of any other.
func (s *scenario) newToken(prefix string) string {
	s.tokenCount++
	return fmt.Sprintf("<%s%d>", prefix, s.tokenCount)
}

func (s *scenario) cover(situation string) { s.result.Coverage[situation]++ }

// failf records a violation, and ends the scenario.
func (s *scenario) failf(check, format string, args ...any) {
	v := Violation{check, fmt.Sprintf(format, args...)}
	s.result.Violations = append(s.result.Violations, v)
	s.world.Tracef("VIOLATION", "%s", v)
	s.world.Stop()
}

func (s *scenario) failAfter(timeout time.Duration, message string) (cancel func()) {
	canceled := false
	s.world.After(timeout, func() {
		if !canceled {
			s.failf("not serving", "%s after %v", message, timeout)
		}
	})
	return func() { canceled = true }
}

// FormatReplayCommand returns the shell command that prints a seed's trace.
func FormatReplayCommand(seed uint64, focus Focus) string {
	flags := focus.ListFlags()
	for i := 1; i < len(flags); i += 2 {
		flags[i] = strconv.Quote(flags[i])
	}
	return fmt.Sprintf("make simulate ARGS='%s'", strings.ReplaceAll(strings.Join(append(flags, "-seed", fmt.Sprint(seed), "-trace"), " "), "'", `'\''`))
}
