package engine

import (
	"sluice/router/command"
	"sluice/shardd/record"
)

const (
	// These bound the pauses, unless writes outrun eviction by 1/evictionSlackDivisor of the limit.
	maxEvictionsPerRequest = 32
	maxEvictionsPerTick    = 256
	evictionSlackDivisor   = 16
)

// touchesKeys says by command ID whether a command counts as a use of its keys, as in Redis.
var touchesKeys = func() []bool {
	touches := make([]bool, len(command.Commands()))
	for _, cmd := range command.Commands() {
		switch cmd.Name {
		case "exists", "type", "ttl", "pttl", "expiretime", "pexpiretime", "memory|usage", "object|encoding", "object|freq", "object|idletime",
			"restore", "restore-asking": // which sets the use itself
		default:
			touches[cmd.ID] = !cmd.Is(command.Script | command.Publishes)
		}
	}
	return touches
}()

// touchKeys notes the use of a command's keys. It comes after the handler, because it may move their values.
func (x *executor) touchKeys(cmd *command.Command, args [][]byte) {
	if x.Slot == nil || !touchesKeys[cmd.ID] {
		return
	}
	x.keyIndexes = cmd.Keys(args, x.keyIndexes[:0])
	for _, index := range x.keyIndexes {
		x.Slot.Touch(args[index], x.Rand)
	}
}

// scheduleEviction has a tick check the databases that have a policy.
func (m *memoryLimits) scheduleEviction() {
	if m.evictionTime == 0 && len(m.evictingDatabases) > 0 {
		m.evictionTime = m.engine.clock.now + int64(evictionDelay)
	}
}

func (m *memoryLimits) evictAfterRequest(d *databaseMemory) { m.evictKeys(d, maxEvictionsPerRequest) }

func (m *memoryLimits) evictInBackground() {
	if m.evictionTime == 0 || m.evictionTime > m.engine.clock.now {
		return
	}
	m.evictionTime = 0
	budget := maxEvictionsPerTick
	for _, d := range m.evictingDatabases {
		budget -= m.evictKeys(d, budget)
	}
}

// evictKeys brings a database down to its limit, and returns how many keys that took. Past maxCount it leaves the rest to a tick.
func (m *memoryLimits) evictKeys(d *databaseMemory, maxCount int) (count int) {
	if m.engine.keys.IsPaused() {
		m.scheduleEviction()
		return 0
	}
	e, limit := m.engine, m.computeLimit(d.index)
	slackLimit := limit + limit/evictionSlackDivisor
	for ; e.keys.GetDatabaseSize(d.index) > limit && e.keys.CanEvict(d.index); count++ {
		if count >= maxCount && e.keys.GetDatabaseSize(d.index) <= max(d.evictionCeiling, slackLimit) {
			m.evictionTime = e.clock.now
			break
		}
		id, key := e.keys.Evict(d.index, e.executor.Rand, m.evictedKey)
		e.stats.evictedCount++
		e.stats.databases[d.index].evictedCount++
		e.executor.notify(command.EvictedEvents, "evicted", id, key)
		e.executor.recordRemoval(id, key)
		m.evictedKey = record.Recycle(key)
	}
	d.evictionCeiling = max(slackLimit, min(d.evictionCeiling, e.keys.GetDatabaseSize(d.index)))
	return count
}
