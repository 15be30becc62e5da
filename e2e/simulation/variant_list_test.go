//go:build external

package simulation

import (
	"slices"
	"time"
)

const (
	sessionTable = "shardd/session/table.go"
	sessionLease = "shardd/session/lease.go"
	proxyLease   = "proxy/upstream/lease.go"
	proxyResume  = "proxy/upstream/resume.go"
	moveSource   = "shardd/migration/source.go"
)

var variants = slices.Concat(sessionVariants, replicationVariants, eventVariants)

// focusOnShards returns the focus on shardCount shards without replicas.
func focusOnShards(shardCount int, workload, durability string, faults ...string) Focus {
	return Focus{Faults: faults, Workload: workload, Durability: durability, ShardCount: shardCount}
}

// at has the focus's faults wait for a kind of frame, and last for duration.
func (f Focus) at(trigger string, duration time.Duration) Focus {
	f.Trigger, f.Duration = trigger, duration
	return f
}

var sessionVariants = []variant{
	{"an expired session drops its leases", focusOnShards(1, "queue", "", "kill a proxy"), "job lost", []substitution{
		{sessionTable, "if s.leases.activeCount > 0 {", "if s.leases.activeCount > 0 && !BROKEN {"},
		{sessionTable, "if s.leases.activeCount == 0 && (", "if (s.leases.activeCount == 0 || BROKEN) && ("},
	}},
	{"a requeue is resent to a session that is no longer known", focusOnShards(1, "queue", "", disturbLinkName).at("Requeue", 70*time.Second), "job repeated", []substitution{
		{proxyLease, "case r.Is(holdsLease):", "case r.Is(holdsLease) && !BROKEN:"},
	}},
	{"a new session takes the former id, and is later taken for a known one", focusOnShards(1, "logs", "always", disturbLinkName).at("Reply", 70*time.Second), "write repeated", []substitution{
		{sessionTable, "\tt.register(s)\n", "if id != 0 && t.byID[id] == nil && BROKEN {\nt.insert(id, s)\ns.recordState()\n} else {\nt.register(s)\n}\n"},
	}},
	{"a write is resent whatever the session's history", focusOnShards(1, "counters", "always", disturbLinkName).at("Reply", 70*time.Second), "not linearizable", []substitution{
		{proxyResume, "case history == link.HistoryComplete,", "case BROKEN, history == link.HistoryComplete,"},
	}},
	{"a pop is written after its fence has lapsed", focusOnShards(1, "queue", "always", "pause a proxy").at("Pop", 12*time.Second), "job repeated", []substitution{
		{proxyLease, "> l.fenceDeadline {", "> l.fenceDeadline && !BROKEN {"},
	}},
	{"a pop for a wait that the proxy has ended is dropped", focusOnShards(1, "queue", "always", disturbLinkName).at("Pop", 8*time.Second), "job lost", []substitution{
		{proxyLease, "r.storePop(l, f)\n\t\tp.Requeue(r)", "r.storePop(l, f)\nif BROKEN {\nl.endLease(f.Lease)\np.Free(r)\nbreak\n}\np.Requeue(r)"},
	}},
	{"a requeue of an expired lease runs", focusOnShards(1, "queue", "always", disturbLinkName).at("Pop", 12*time.Second), "job repeated", []substitution{
		{sessionLease, "(l == nil || isActive(l))", "(l == nil || isActive(l) || BROKEN)"},
	}},
	{"a reply leaves before its batch is durable", focusOnShards(1, "logs", "always", powerNodeOffName), "write lost", []substitution{
		{"shardd/session/outbox.go", "if releasedTicket >= issuedTicket {", "if releasedTicket >= issuedTicket || BROKEN {"},
	}},
	{"a write's reply is not journaled", focusOnShards(1, "logs", "always", killNodeName), "write repeated", []substitution{
		{"shardd/session/session.go", "changed && s.out.retains {", "changed && s.out.retains && !BROKEN {"},
	}},
	{"a snapshot omits the leases", focusOnShards(1, "queue", "always", killNodeName, "kill a proxy"), "job lost", []substitution{
		{"shardd/session/records.go", "if r.durable {", "if r.durable && !(r.isLease && BROKEN) {"},
	}},
	{"a move does not wait for leases", focusOnShards(2, "queue", "always", moveSlotsName, disturbLinkName).at("Pop", 12*time.Second), "", []substitution{
		{moveSource, "if host.CountLeases(&s.move.Slots) == 0 {", "if host.CountLeases(&s.move.Slots) == 0 || BROKEN {"},
	}},
	{"a move commits before its target has synced", focusOnShards(2, "logs", "always", moveSlotsName, powerNodeOffName), "write lost", []substitution{
		{moveSource, "return s.targetSynced && ", "return (s.targetSynced || BROKEN) && "},
	}},
	{"a signal does not wait for its payload", focusOnShards(2, "queue", "", disturbLinkName), "signal before payload", []substitution{
		{"proxy/upstream/order.go", "return w.link != l && ", "return !BROKEN && w.link != l && "},
	}},
	{"missed messages are not reported", focusOnShards(1, "channel", "", disturbLinkName), "message lost", []substitution{
		{"shardd/session/pubsub.go", "s.stopAwaiting(); s.missedMessages {", "s.stopAwaiting(); s.missedMessages && !BROKEN {"},
	}},
	{"a waiter is parked again at the end of the queue", focusOnShards(1, "waiters", "always", killNodeName), "waiter overtaken", []substitution{
		{"shardd/engine/waiters.go", "Returning: f.Flags&link.FlagResent != 0", "Returning: f.Flags&link.FlagResent != 0 && !BROKEN"},
	}},
	{"a watch survives a restart", focusOnShards(1, "counters", "always", killNodeName), "watch ignored", []substitution{
		{"shardd/engine/watch.go", "return f.WatchCount == 0", "return f.WatchCount == 0 || BROKEN"},
	}},
	{"a paused node does not check that it still has its id", focusOnShards(1, "logs", "always", "replace a paused node"), "replaced node runs", []substitution{
		{"shardd/replication/member.go", "\tself, host := ", "if BROKEN {\nreturn\n}\nself, host := "},
	}},
}
