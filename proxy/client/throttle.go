package client

import (
	"math"
	"slices"
	"time"

	"sluice/proxy/upstream"
	"sluice/router/slot"
	"sluice/wire/link"
)

const (
	// A tenant floods if its load is above minFloodLoad, and floodRatio times a neighbour's.
	minFloodLoad = 512
	floodRatio   = 4
	// loadDecayDivisor makes a load count the commands of about that many ticks.
	loadDecayDivisor = 8

	// shortPipelineLength is how many commands an idle client may send without waiting for a turn.
	shortPipelineLength = 6

	minWindow, maxWindow = 16, 4096
	// turnTimeout is how long a request may hold up its tenant's next turn.
	turnTimeout = 50 * time.Millisecond

	// For probeDuration of each probePeriod, turns have minWindow, which measures the latency without a flood.
	// The periods follow the time of day, so that all workers and proxies probe together.
	probePeriod   = 500 * time.Millisecond
	probeDuration = 25 * time.Millisecond
	minProbeCount = 8
)

// A throttle keeps one database's pipelines from delaying its neighbours, in this worker and in the shards.
//
// The pipelining clients of a database that floods take turns. A turn forwards a window of commands, and the next
// starts once those are answered. The window adapts so that a turn takes half as long again as the smallest one.
// That is about what a neighbour waits, whatever the commands, the network and the disk cost.
type throttle struct {
	pool         *upstream.Pool
	getWallTime  func() time.Time
	tenants      [slot.DatabaseCount]*tenant // nil unless active
	active       []*tenant
	inTurn       []*tenant
	isContended  bool // some tenant has a neighbour
	smallestLoad int  // of the active tenants, as of the last tick
}

// A tenant is a database that this worker has sent requests to within link.NeighbourTimeout.
type tenant struct {
	database    int
	activeTime  time.Duration
	load        int  // in commands; it decays with each tick
	sharesShard bool // with a database that another worker serves

	window, budget   int       // the commands of a turn, and those that are left of this one
	running, waiting []*client // in this turn, and for one
	isInTurn         bool
	isMeasured       bool // the turn used its whole budget at its start
	isProbe          bool
	turnStartTime    time.Duration

	baseDuration time.Duration // the moving average of the probes
	probeCount   int
}

// addLoad notes that a client of a database has sent requests.
func (t *throttle) addLoad(database, commandCount int) {
	n := t.tenants[database]
	if n == nil {
		n = &tenant{database: database, window: minWindow, budget: minWindow, sharesShard: t.isOnSharedShard(database)}
		t.tenants[database], t.active = n, append(t.active, n)
		t.isContended, t.smallestLoad = len(t.active) > 1 || n.sharesShard, 0
	}
	n.activeTime, n.load = t.pool.Now(), n.load+commandCount
}

func (t *throttle) isOnSharedShard(database int) bool {
	if database == 0 {
		return t.pool.HasSharedShard()
	}
	l := t.pool.Route(slot.ForDatabase(database))
	return l != nil && l.IsShared()
}

func (t *throttle) tick() {
	t.active = slices.DeleteFunc(t.active, func(n *tenant) bool {
		if !n.isInTurn && t.pool.Now()-n.activeTime > link.NeighbourTimeout {
			t.tenants[n.database] = nil
		}
		return t.tenants[n.database] == nil
	})
	t.isContended, t.smallestLoad = len(t.active) > 1, math.MaxInt/floodRatio
	for _, n := range t.active {
		n.load, n.sharesShard = n.load-n.load/loadDecayDivisor, t.isOnSharedShard(n.database)
		if t.isContended = t.isContended || n.sharesShard; len(t.active) > 1 {
			t.smallestLoad = min(t.smallestLoad, n.load)
		}
	}
	if len(t.inTurn) > 0 {
		t.pool.ArmFlush() // for turnTimeout
	}
}

// admit reports whether a client may run one more command now. If not, it is resumed in its turn.
func (t *throttle) admit(c *client) bool {
	n := t.tenants[c.login.Database]
	if n == nil || n.load < minFloodLoad || !n.sharesShard && n.load < floodRatio*t.smallestLoad {
		return true
	}
	if !n.isInTurn {
		n.isInTurn, t.inTurn = true, append(t.inTurn, n)
	}
	if n.budget == 0 {
		c.awaitsTurn, n.waiting = true, append(n.waiting, c)
		return false
	}
	if n.budget--; len(n.running) == 0 || n.running[len(n.running)-1] != c {
		n.running = append(n.running, c)
	}
	return true
}

// startTurns starts the next turn of each tenant whose last one has ended.
func (t *throttle) startTurns() {
	for _, n := range t.inTurn {
		if n.hasTurnEnded(t.pool.Now()) {
			n.adaptWindow(t.pool.Now() - n.turnStartTime)
			t.startTurn(n)
		}
	}
	t.inTurn = slices.DeleteFunc(t.inTurn, func(n *tenant) bool {
		n.isInTurn = len(n.running)+len(n.waiting) > 0
		return !n.isInTurn
	})
}

// hasEndedTurn reports whether startTurns has work that no reply is going to prompt.
func (t *throttle) hasEndedTurn() bool {
	return slices.ContainsFunc(t.inTurn, func(n *tenant) bool { return n.hasTurnEnded(t.pool.Now()) })
}

func (n *tenant) hasTurnEnded(now time.Duration) bool {
	for last := len(n.running) - 1; last >= 0; last-- {
		if p := &n.running[last].pipeline; p.HasInFlight() && now-p.Head().ArrivalTime() < turnTimeout {
			return false
		}
		n.running[last], n.running = nil, n.running[:last]
	}
	return true
}

func (n *tenant) adaptWindow(duration time.Duration) {
	switch {
	case !n.isMeasured:
	case n.isProbe:
		if n.probeCount++; n.probeCount > minProbeCount {
			duration = min(duration, 4*n.baseDuration+time.Microsecond) // a pause of a process is not the base
		}
		n.baseDuration += (duration - n.baseDuration) / time.Duration(min(n.probeCount, 2*minProbeCount))
	case duration > n.baseDuration*3/2:
		n.window = max(minWindow, n.window-n.window/8)
	default:
		n.window = min(maxWindow, n.window+n.window/32+1)
	}
}

func (t *throttle) startTurn(n *tenant) {
	n.isProbe = n.probeCount < minProbeCount || time.Duration(t.getWallTime().UnixNano())%probePeriod < probeDuration
	if n.turnStartTime, n.budget = t.pool.Now(), n.window; n.isProbe {
		n.budget = minWindow
	}
	resumedCount := 0
	for ; n.budget > 0 && resumedCount < len(n.waiting); resumedCount++ {
		c := n.waiting[resumedCount]
		if c.awaitsTurn = false; c.input.stalled && c.isAccepting() {
			c.executeBuffered()
		}
		c.markDirty()
	}
	n.waiting, n.isMeasured = dropFirst(n.waiting, resumedCount), n.budget == 0
}
