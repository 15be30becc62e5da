package simulation

import (
	"slices"
	"time"

	"sluice/router/slot"
)

// waiterSpacing is above any round trip, and lets all waiters park before the first fault.
const waiterSpacing = 150 * time.Millisecond

// waiterOrder parks waiters one after the other, and later pushes one job at a
// time. Whatever happens in between, each job must go to the oldest waiter.
type waiterOrder struct {
	scenario *scenario
	database int
	key      string
	slot     slot.ID
	waits    []*call // oldest first
	pushes   []*call
}

func (s *scenario) startWaiterOrder() workload {
	o := &waiterOrder{scenario: s, database: s.drawDatabase()}
	o.key, o.slot = s.drawKey(o.database, "order")
	for i := range 3 + s.plan.Rand.IntN(3) {
		wait := newCall("BLPOP", o.key, "0")
		wait.blocks, wait.leases = true, true
		o.waits = append(o.waits, wait)
		s.startActor("waiter", o.database, func(a *actor) {
			a.sleep(time.Duration(i) * waiterSpacing)
			a.execute(wait)
		})
	}
	s.startActor("pusher", o.database, o.push)
	return o
}

func (o *waiterOrder) push(a *actor) {
	s := o.scenario
	a.sleep(time.Duration(len(o.waits)) * waiterSpacing)
	// A parked waiter ignores a key of another type, so it must not get WRONGTYPE when it is parked again.
	a.executeUntilAnswered("SET", o.key, "not a list")
	for len(o.pushes) < len(o.waits) && a.awaitStep() {
		if now := s.world.Now(); len(s.faults) > 0 && s.isCalm(period{now, now}) {
			if len(o.pushes) == 0 {
				a.executeUntilAnswered("DEL", o.key)
			}
			push := newCall("RPUSH", o.key, s.newToken("job"))
			push.expectedError = "WRONGTYPE" // a crash may undo the DEL
			a.execute(push)
			o.pushes = append(o.pushes, push)
		}
	}
}

func (o *waiterOrder) audit(*actor) {}

func (o *waiterOrder) check() {
	s := o.scenario
	for _, push := range o.pushes {
		index := slices.IndexFunc(o.waits, func(wait *call) bool { return slices.Contains(wait.reply.listTexts(), push.args[2]) })
		if index < 0 || !s.isCalm(period{push.sentAt, o.waits[index].answeredAt}) {
			continue
		}
		s.cover("waiters' order checked")
		for _, older := range o.waits[:index] {
			// An older waiter's reply to an earlier push may still have been on its way.
			servedEarlier := slices.ContainsFunc(o.pushes, func(other *call) bool {
				return other.sentAt < push.sentAt && slices.Contains(older.reply.listTexts(), other.args[2])
			})
			if !servedEarlier && older.getEndTime() > o.waits[index].answeredAt && !older.connection.conn.Peer.Process.Dead() {
				s.failf("waiter overtaken", "%s served %s before %s", push, o.waits[index], older)
			}
		}
	}
}
