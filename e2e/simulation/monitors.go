package simulation

import (
	"strings"
	"time"
)

// monitors watch the commands of all other workloads, and look for those of one actor.
type monitors struct {
	scenario      *scenario
	scripts       []*call
	subscriptions []*subscription
}

const echoScript = "return redis.call('ECHO', ARGV[1])"

func (s *scenario) startMonitors() workload {
	m := &monitors{scenario: s}
	s.startActor("monitor", 0, m.watch)
	s.startActor("monitored", s.drawDatabase(), func(a *actor) {
		for a.awaitStep() {
			script := newCall("EVAL", echoScript, "0", s.newToken("line"))
			m.scripts = append(m.scripts, script)
			a.execute(script)
		}
	})
	return m
}

func (m *monitors) watch(a *actor) {
	for !m.scenario.stopping {
		connection := a.connect()
		sub := &subscription{subscribe: newCall("MONITOR"), messageCounts: map[string]int{}}
		connection.onMessage = func(line string) {
			if _, token, found := strings.Cut(line, ` lua] "ECHO" `); found {
				sub.messageCounts[strings.Trim(token, `"`)]++
			}
		}
		connection.send(sub.subscribe)
		m.subscriptions = append(m.subscriptions, sub)
		a.waitUntil(never, func() bool { return !connection.isOpen() })
	}
}

func (m *monitors) audit(*actor) {}

func (m *monitors) check() {
	s := m.scenario
	for _, script := range m.scripts {
		for _, sub := range m.subscriptions {
			// A proxy that ends takes its unsent lines with it, and one that was cut off learns late of a monitor.
			isCalm := s.isCalm(period{script.sentAt, script.getEndTime() + time.Second})
			switch count := sub.messageCounts[script.args[3]]; {
			case count > 1 && len(s.losses) == 0:
				s.failf("line repeated", "%s got %s %d times", sub.subscribe, script, count)
			case count == 1:
				s.cover("command monitored")
			case count == 0 && isCalm && script.hasSucceeded() && sub.subscribe.answeredAt < script.sentAt && sub.subscribe.connection.isOpen():
				s.failf("line lost", "%s missed %s, and was not disconnected", sub.subscribe, script)
			}
		}
	}
}
