package simulation

import (
	"slices"
	"time"
)

// A channel is publishers, and subscribers that come and go.
type channel struct {
	scenario      *scenario
	name          string
	publishes     []*call
	subscriptions []*subscription
	// leaving is the subscribers that unsubscribe as soon as a publisher has its reply.
	leaving []*actor
}

type subscription struct {
	subscribe, unsubscribe *call
	messageCounts          map[string]int
}

func (s *scenario) startChannel() workload {
	c := &channel{scenario: s, name: s.newToken("channel")}
	for range 1 + s.plan.Rand.IntN(2) {
		s.startActor("publisher", s.drawDatabase(), c.publish)
	}
	for range 1 + s.plan.Rand.IntN(3) {
		s.startActor("subscriber", 0, c.subscribe)
	}
	return c
}

func (c *channel) publish(a *actor) {
	for a.awaitStep() {
		publish := newCall("PUBLISH", c.name, c.scenario.newToken("message"))
		a.connect().send(publish)
		c.publishes = append(c.publishes, publish)
		a.awaitReplies(never)
		leaving := c.leaving
		c.leaving = nil
		for _, subscriber := range leaving {
			subscriber.wake()
		}
	}
}

func (c *channel) subscribe(a *actor) {
	w := c.scenario.world
	for a.awaitStep() {
		prefix, connection := w.Choose("", "", "P"), a.connect()
		sub := &subscription{subscribe: newCall(prefix+"SUBSCRIBE", c.name), messageCounts: map[string]int{}}
		connection.onMessage = func(payload string) { sub.messageCounts[payload]++ }
		connection.send(sub.subscribe)
		c.subscriptions = append(c.subscriptions, sub)
		a.awaitReplies(never)
		leaves := w.Chance(0.5)
		if leaves {
			c.leaving = append(c.leaving, a)
		}
		if a.waitUntil(never, func() bool { return !connection.isOpen() || leaves && !slices.Contains(c.leaving, a) }); connection.isOpen() {
			sub.unsubscribe = newCall(prefix+"UNSUBSCRIBE", c.name)
			a.execute(sub.unsubscribe)
		}
	}
}

func (c *channel) audit(*actor) {}

// getEnd returns when the subscriber asked to leave, and whether it may lack messages: it was
// disconnected, or it left during an outage, before its proxy could know what it had missed.
func (sub *subscription) getEnd(s *scenario) (leftAt time.Duration, isExcused bool) {
	const minOutage = 1900 * time.Millisecond // a proxy waits 2 s for an absent shard, counted in ticks
	if sub.unsubscribe == nil {
		return never, !sub.subscribe.connection.isOpen()
	}
	confirmedAt := sub.unsubscribe.answeredAt
	return sub.unsubscribe.sentAt, confirmedAt == never || slices.ContainsFunc(s.faults, func(f *fault) bool {
		return f.kind.effects&makesShardAbsent != 0 && period{f.start + minOutage, f.end + settleTime}.contains(confirmedAt) &&
			f.end-f.start+f.packetDelay > minOutage
	})
}

func (c *channel) check() {
	s := c.scenario
	for _, publish := range c.publishes {
		accountedCount := 0
		for _, sub := range c.subscriptions {
			leftAt, isExcused := sub.getEnd(s)
			switch count := sub.messageCounts[publish.args[2]]; {
			case count > 1 && len(s.losses) == 0:
				s.failf("message repeated", "%s got %s %d times", sub.subscribe, publish, count)
			case count > 0:
				s.cover("message delivered")
				accountedCount++
			case !publish.hasSucceeded() || sub.subscribe.sentAt > publish.answeredAt:
			case isExcused, slices.ContainsFunc(s.losses, func(l loss) bool { return l.overlaps(sub.subscribe.getPeriod()) }):
				// The lost writes may include the record that the proxy has subscribers.
				accountedCount++
			case sub.subscribe.answeredAt < publish.sentAt && publish.answeredAt <= leftAt:
				s.failf("message lost", "%s missed %s, and was not disconnected", sub.subscribe, publish)
			case sub.subscribe.answeredAt > publish.sentAt && !s.isCalm(sub.subscribe.getPeriod()):
				accountedCount++ // one shard had the subscription, whose confirmation waited for a fault to end
			case publish.answeredAt > leftAt && (sub.unsubscribe.answeredAt > publish.sentAt || !s.isCalm(period{leftAt, publish.answeredAt})):
				accountedCount++ // it had left, and the shard may not have known
			}
		}
		if publish.hasSucceeded() && int(publish.reply.number) > accountedCount {
			s.failf("message lost", "%s counted %d subscribers, but only %d got it or had left", publish, publish.reply.number, accountedCount)
		}
	}
}
