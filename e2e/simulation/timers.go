package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// timers are keys whose expiry events subscribers wait for.
type timers struct {
	scenario      *scenario
	database      int
	sets          []*call
	subscriptions []*subscription
}

func (s *scenario) startTimers() workload {
	t := &timers{scenario: s, database: s.drawDatabase()}
	s.startActor("scheduler", t.database, t.schedule)
	for range 2 {
		s.startActor("listener", 0, t.listen)
	}
	return t
}

func (t *timers) schedule(a *actor) {
	s := t.scenario
	_, id := s.drawKey(t.database, "timer")
	for isEnabled := false; a.awaitStep(); {
		if !isEnabled {
			enable := newCall("CONFIG", "SET", "notify-keyspace-events", "Ex")
			enable.expectedError = "ERR" // while etcd is down
			isEnabled = a.execute(enable) && enable.hasSucceeded() && s.isCalm(enable.getPeriod())
			continue
		}
		delay := s.world.DrawDuration(time.Millisecond, 3*time.Second)
		set := newCall("SET", s.findKey(id, "timer"), "", "PX", strconv.FormatInt(delay.Milliseconds(), 10))
		t.sets = append(t.sets, set)
		a.execute(set)
	}
}

func (t *timers) listen(a *actor) {
	for !t.scenario.stopping {
		connection := a.connect()
		sub := &subscription{subscribe: newCall("SUBSCRIBE", fmt.Sprintf("__keyevent@%d__:expired", t.database)), messageCounts: map[string]int{}}
		connection.onMessage = func(key string) { sub.messageCounts[key]++ }
		connection.send(sub.subscribe)
		t.subscriptions = append(t.subscriptions, sub)
		a.waitUntil(never, func() bool { return !connection.isOpen() })
	}
}

// audit notes which timers have yet to expire, as they may after a clock has been set back.
func (t *timers) audit(a *actor) {
	a.selectDatabase(t.database)
	t.sets = slices.DeleteFunc(t.sets, func(set *call) bool { return a.executeUntilAnswered("EXISTS", set.args[1]).number > 0 })
	a.sleep(time.Second)
}

func (t *timers) check() {
	s := t.scenario
	for _, set := range t.sets {
		for _, sub := range t.subscriptions {
			switch count := sub.messageCounts[set.args[1]]; {
			case len(s.losses) > 0:
			case count > 1:
				s.failf("event repeated", "%s got %d events for %s", sub.subscribe, count, set)
			case count == 1:
				s.cover("expiry announced")
			case set.hasSucceeded() && sub.subscribe.answeredAt < set.sentAt && sub.subscribe.connection.isOpen():
				s.failf("event lost", "%s got no event for %s, and was not disconnected", sub.subscribe, set)
			}
		}
	}
}
