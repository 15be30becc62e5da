package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/e2e/simulation/virtual"
	"sluice/wire/link"
)

// A Focus fixes parts of what a seed draws, so that a few seeds reach a situation
// which is otherwise rare. A field that is zero is drawn.
type Focus struct {
	Faults     []string      // the names of those that each episode injects
	Trigger    string        // the kind of link frame that they wait for, such as Pop
	Duration   time.Duration // of those whose duration is drawn
	Workload   string
	Durability string
	ShardCount int
	NodeCount  int // of each shard
}

// Validate reports a name or a number that the simulator does not have.
func (f Focus) Validate() error {
	var faultNames []string
	for _, kind := range listAllFaultKinds() {
		faultNames = append(faultNames, kind.name)
	}
	for _, name := range f.Faults {
		if !slices.Contains(faultNames, name) {
			return fmt.Errorf("no fault is named %q; there are:\n  %s", name, strings.Join(faultNames, "\n  "))
		}
	}
	switch {
	case f.Trigger != "" && findFrameKind(f.Trigger) == 0:
		return fmt.Errorf("trigger %q is not a kind of link frame, such as Command, Reply or Pop", f.Trigger)
	case f.Workload != "" && new(scenario).findWorkloadStarter(f.Workload) == nil:
		return fmt.Errorf("workload %q is not one of queue, logs, counters, channel, waiters, caches, timers and monitors", f.Workload)
	case !slices.Contains([]string{"", "always", "everysec", "none"}, f.Durability):
		return fmt.Errorf("durability %q is not one of always, everysec and none", f.Durability)
	case min(f.ShardCount, f.NodeCount) < 0:
		return fmt.Errorf("the counts of shards (%d) and nodes (%d) cannot be negative", f.ShardCount, f.NodeCount)
	}
	return nil
}

// ListFlags returns the flags of the command simulate that select the focus.
func (f Focus) ListFlags() (flags []string) {
	for _, flag := range [][2]string{
		{"-faults", strings.Join(f.Faults, ",")}, {"-trigger", f.Trigger}, {"-duration", f.Duration.String()},
		{"-workload", f.Workload}, {"-durability", f.Durability},
		{"-shards", fmt.Sprint(f.ShardCount)}, {"-nodes", fmt.Sprint(f.NodeCount)},
	} {
		if !slices.Contains([]string{"", "0", "0s"}, flag[1]) {
			flags = append(flags, flag[:]...)
		}
	}
	return flags
}

func findFrameKind(name string) link.Kind {
	for kind, kindName := range kindNames {
		if kindName == name {
			return kind
		}
	}
	return 0
}

func (s *scenario) findWorkloadStarter(name string) func() workload {
	return map[string]func() workload{
		"queue": s.startQueue, "logs": s.startLogs, "counters": s.startCounters, "channel": s.startChannel, "waiters": s.startWaiterOrder,
		"caches": s.startCaches, "timers": s.startTimers, "monitors": s.startMonitors,
	}[name]
}

func (s *scenario) scheduleFocusedFaults(r virtual.Random) {
	for _, name := range s.focus.Faults {
		switch kind := findFaultKind(name); {
		case slices.ContainsFunc(listReplicaFaultKinds(), func(other faultKind) bool { return other.name == name }):
			s.scheduleReplicaFault(kind, r)
		case s.focus.Trigger != "" && name != moveSlotsName:
			s.scheduleFault(s.newFault(kind, r), triggerTimeout, &trigger{findFrameKind(s.focus.Trigger), r.Chance(0.5)})
		case name == moveSlotsName || r.Chance(0.3):
			s.scheduleFault(s.newFault(kind, r), s.drawRoundTrips(12), nil)
		default:
			s.scheduleFault(s.newFault(kind, r), triggerTimeout, new(drawTrigger(r)))
		}
	}
}
