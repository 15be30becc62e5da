package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"

	"sluice/router/slot"
)

// counters are keys that clients increment and read, checked for linearizability.
type counters struct {
	scenario *scenario
	database int
	keys     []*counter
}

type counter struct {
	key        string
	slot       slot.ID
	operations []counterOperation
}

type counterOperation struct {
	*call
	increments bool
	guard      *call // the GET between WATCH and MULTI, if the call is an EXEC
}

func (s *scenario) startCounters() workload {
	c := &counters{scenario: s, database: s.drawDatabase()}
	for range 1 + s.plan.Rand.IntN(2) {
		k := new(counter)
		k.key, k.slot = s.drawKey(c.database, "counter")
		c.keys = append(c.keys, k)
	}
	for range 1 + s.plan.Rand.IntN(3) {
		s.startActor("counter", c.database, c.count)
	}
	return c
}

func (c *counters) count(a *actor) {
	w := c.scenario.world
	for a.awaitStep() {
		connection := a.connect()
		if w.Chance(0.25) {
			w.Choose(c.keys...).incrementIfUnchanged(a)
			continue
		}
		var pipeline []*call
		for range w.Choose(1, 1, 2, 4) {
			k := w.Choose(c.keys...)
			next := w.Choose(newCall("GET", k.key), newCall("GET", k.key), newCall("INCR", k.key), newCall("INCR", k.key),
				newCall("EVAL", "return redis.call('INCR', KEYS[1])", "1", k.key))
			k.operations, pipeline = append(k.operations, counterOperation{call: next, increments: next.args[0] != "GET"}), append(pipeline, next)
		}
		connection.send(pipeline...)
		a.awaitReplies(never)
	}
}

func (k *counter) incrementIfUnchanged(a *actor) {
	c, get, exec := a.connection, newCall("GET", k.key), newCall("EXEC")
	c.send(newCall("WATCH", k.key), get)
	k.operations = append(k.operations, counterOperation{call: get})
	a.awaitReplies(never)
	if a.sleep(a.scenario.drawRoundTrips(2)); c.isOpen() {
		c.send(newCall("MULTI"), newCall("INCR", k.key), exec)
		k.operations = append(k.operations, counterOperation{exec, true, get})
		a.awaitReplies(never)
	}
}

func (c *counters) audit(a *actor) {
	a.selectDatabase(c.database)
	for _, k := range c.keys {
		get := newCall("GET", k.key)
		a.execute(get)
		k.operations = append(k.operations, counterOperation{call: get})
	}
}

// getValue returns the counter's value in a reply to GET, INCR or EXEC.
func getValue(c *call) int {
	value, _ := strconv.Atoi(c.reply.listTexts()[0])
	return value
}

func (o counterOperation) hasRun() bool {
	return o.isAnswered() && !o.reply.isError() && (!o.increments || getValue(o.call) > 0)
}

// A counterStep is an operation of the model.
type counterStep struct {
	increment int
	value     int  // after the step, or unknownValue
	rank      int  // above 0 for an increment that may not have run; these run in order of rank
	isLoss    bool // it makes the value unknown
}

type counterState struct{ value, lastRank int }

const unknownValue = -1

// Increments without a reply are interchangeable, so fixing their order loses no
// linearization, and spares the search their subsets.
var counterModel = porcupine.Model{
	Init: func() any { return counterState{} },
	Step: func(before, input, _ any) (bool, any) {
		state, step := before.(counterState), input.(counterStep)
		switch {
		case step.isLoss:
			return true, counterState{unknownValue, state.lastRank}
		case step.rank > 0 && state.value == unknownValue:
			return step.rank == state.lastRank+1, counterState{unknownValue, step.rank}
		case step.rank > 0:
			return step.rank == state.lastRank+1, counterState{state.value + 1, step.rank}
		}
		return state.value == unknownValue || state.value+step.increment == step.value, counterState{step.value, state.lastRank}
	},
}

func (c *counters) check() {
	for _, k := range c.keys {
		if c.scenario.cover("counter checked"); !porcupine.CheckOperations(counterModel, k.buildHistory(c.scenario)) {
			c.scenario.failf("not linearizable", "no order of its %d operations explains the replies for %s", len(k.operations), k.key)
		}
		k.checkConnectionOrder(c.scenario)
	}
}

func (k *counter) buildHistory(s *scenario) (history []porcupine.Operation) {
	add := func(step counterStep, start, end time.Duration) {
		history = append(history, porcupine.Operation{Input: step, Call: int64(start), Return: int64(end)})
	}
	for _, l := range s.listLosses(k.slot, allTime) {
		add(counterStep{isLoss: true}, l.end, l.end)
	}
	rank := 0
	for _, o := range k.operations {
		step := counterStep{value: getValue(o.call)}
		if o.increments {
			step.increment = 1
			// It may also have run before each loss during which it had no reply.
			uncertainCount := len(s.listLosses(k.slot, period{o.sentAt, o.getEndTime()}))
			if !o.isAnswered() {
				uncertainCount++
			}
			for range uncertainCount {
				rank++
				add(counterStep{rank: rank}, o.sentAt, never)
			}
		}
		if o.hasRun() {
			add(step, o.sentAt, o.answeredAt)
		}
	}
	return history
}

// checkConnectionOrder checks what porcupine cannot see: the order within a pipeline, and WATCH.
func (k *counter) checkConnectionOrder(s *scenario) {
	previous := map[*connection]counterOperation{}
	for _, o := range slices.DeleteFunc(slices.Clone(k.operations), func(o counterOperation) bool { return !o.hasRun() }) {
		if o.guard != nil && getValue(o.call) != getValue(o.guard)+1 {
			s.failf("watch ignored", "%s succeeded, although %s has changed since %s", o.call, k.key, o.guard)
		}
		before, found := previous[o.connection]
		if previous[o.connection] = o; !found || s.hasLoss(k.slot, period{before.sentAt, o.answeredAt}) {
			continue
		}
		if value := getValue(o.call); value < getValue(before.call) || o.increments && value == getValue(before.call) {
			s.failf("commands reordered", "%s got %d, but the earlier %s got %d", o.call, value, before.call, getValue(before.call))
		}
	}
}
