package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/router/slot"
)

const (
	// A database must leave sqrt(its size × the shard's limit) / reserveDivisor of the shard free. So one
	// alone gets 90%, the largest is refused first, and the reserve shrinks slowly with each that is filled.
	reserveDivisor = 10
	// While this fraction of the shard is free, every database is further than half of that from its share.
	relaxedDivisor = 4

	minHeadroomSize = 16 << 10

	// evictionDelay is how soon the databases with a policy are checked after their limits may have fallen.
	evictionDelay = time.Millisecond
)

// memoryLimits knows how much memory each database may have: its quota, or its share of the shard if that is less.
type memoryLimits struct {
	engine      *Engine
	shardLimit  int64 // 0 is none
	relaxedSize int64 // of the shard's data, up to which only quotas matter

	databases     [slot.DatabaseCount]*databaseMemory // made when first used
	fullDatabases []*databaseMemory                   // at least those at levelFull
	crossingCount uint32

	evictingDatabases []*databaseMemory // those with a policy
	evictionTime      int64             // by the engine's clock: when to check those, or 0
	evictedKey        []byte            // a buffer
}

// databaseMemory is one database's state on this shard.
type databaseMemory struct {
	headroom
	index     int
	quota     int64 // this shard's part of it; 0 is none
	hasPolicy bool

	// charge is what a full database counts toward its neighbours' shares. The rest is in its headroom,
	// so the writes that it admits past its limit take nothing from them.
	charge int64
	// evictionCeiling is the size above which a request evicts without bound.
	evictionCeiling int64
}

func (m *memoryLimits) setShardLimit(limit int64) {
	m.shardLimit, m.relaxedSize = limit, cmp.Or(limit-limit/relaxedDivisor, math.MaxInt64)
}

// getExcess returns how far the shard's data is past its limit.
func (m *memoryLimits) getExcess() int64 {
	if m.shardLimit > 0 {
		return m.engine.keys.Size() - m.shardLimit
	}
	return 0
}

func (m *memoryLimits) getDatabase(db int) *databaseMemory {
	if m.databases[db] == nil {
		m.databases[db] = &databaseMemory{index: db}
	}
	return m.databases[db]
}

// applyLimits reads all limits from the settings.
func (m *memoryLimits) applyLimits() {
	for db := range slot.DatabaseCount {
		m.applyDatabaseLimits(db)
	}
}

// applyDatabaseLimits reads a database's limits. The quota of database 0 is divided among the shards by their hash slots.
func (m *memoryLimits) applyDatabaseLimits(db int) {
	e := m.engine
	limits := e.settings.GetLimits(db)
	if limits == (slot.Limits{}) && m.databases[db] == nil {
		return
	}
	d, quota := m.getDatabase(db), limits.MaxMemory
	if db == 0 && quota > 0 {
		ownedCount := 0
		for id := e.NextOwned(0); id < slot.HashCount; id = e.NextOwned(id + 1) {
			ownedCount++
		}
		quota = max(1, int64(float64(quota)*float64(ownedCount)/slot.HashCount))
	}
	if quota != d.quota && d.level != levelUnknown {
		d.level, d.used = levelNormal, e.keys.GetDatabaseSize(db) // so that it gets a new headroom
	}
	if limits.Eviction != e.keys.GetEvictionPolicy(db) {
		e.keys.SetEvictionPolicy(db, limits.Eviction)
		m.evictingDatabases = slices.DeleteFunc(m.evictingDatabases, func(other *databaseMemory) bool { return other == d })
		if d.hasPolicy = limits.Eviction != slot.NoEviction; d.hasPolicy {
			m.evictingDatabases = append(m.evictingDatabases, d)
		}
	}
	d.quota, d.evictionCeiling = quota, math.MaxInt64
	m.scheduleEviction()
}

// start must follow replay. It opens the headrooms of full databases, the largest first, since
// the others' shares depend on them.
func (m *memoryLimits) start() {
	keys := m.engine.keys
	var used []int
	for db := range slot.DatabaseCount {
		if keys.SetEvictionPolicy(db, keys.GetEvictionPolicy(db)); keys.GetDatabaseSize(db) > 0 {
			used = append(used, db)
		}
	}
	slices.SortStableFunc(used, func(a, b int) int { return cmp.Compare(keys.GetDatabaseSize(b), keys.GetDatabaseSize(a)) })
	for _, db := range used {
		m.updateLevel(m.getDatabase(db))
	}
}

// computeLimit returns the size past which a database is full, given its neighbours' sizes.
func (m *memoryLimits) computeLimit(db int) int64 {
	const unlimited = math.MaxInt64 / 2
	keys, limit := m.engine.keys, cmp.Or(m.getDatabase(db).quota, unlimited)
	if m.shardLimit == 0 {
		return limit
	}
	var inHeadrooms int64
	for _, d := range m.fullDatabases {
		if d.index != db && d.level == levelFull {
			inHeadrooms += max(0, min(keys.GetDatabaseSize(d.index)-d.charge, max(d.charge/headroomDivisor, minHeadroomSize)))
		}
	}
	neighboursSize := keys.Size() - keys.GetDatabaseSize(db) - min(inHeadrooms, m.shardLimit/headroomDivisor)
	// With share = root², this solves root² + factor × root = available.
	available, factor := float64(max(0, m.shardLimit-neighboursSize)), math.Sqrt(float64(m.shardLimit))/reserveDivisor
	root := (math.Sqrt(factor*factor+4*available) - factor) / 2
	return min(limit, int64(root*root))
}

// checkQuotas refuses to load more into a database than its quota and headroom could hold, unless it can evict any key.
func (m *memoryLimits) checkQuotas(sizes *[slot.DatabaseCount]int64) error {
	for db, d := range m.databases {
		if d == nil || d.quota == 0 || d.hasPolicy && !m.engine.keys.GetEvictionPolicy(db).IsVolatile() {
			continue
		}
		if sizes[db] > d.quota+d.quota/headroomDivisor {
			return fmt.Errorf("the data takes %s, but the quota of database %d is %s here: raise it with `sluice db`",
				humanize.IBytes(uint64(sizes[db])), db, humanize.IBytes(uint64(d.quota)))
		}
	}
	return nil
}

// isOversized reports whether a write, by the size of its arguments, would pass the end of a headroom that it has not been admitted to.
func (m *memoryLimits) isOversized(d *databaseMemory, size int64) bool {
	if d.quota == 0 && d.level == levelNormal && m.engine.keys.Size()+size <= m.relaxedSize {
		return false
	}
	return m.exceedsHeadroom(d.index, d.used, size)
}

// exceedsHeadroom reports whether size more bytes would not fit in a database that has usedSize, even with its headroom or eviction.
func (m *memoryLimits) exceedsHeadroom(db int, usedSize, size int64) bool {
	limit := m.computeLimit(db)
	if m.engine.keys.CanEvict(db) {
		return size > limit
	}
	return usedSize+size > limit+max(limit/headroomDivisor, minHeadroomSize)
}

// updateLevel compares a database's size with its limit.
func (m *memoryLimits) updateLevel(d *databaseMemory) {
	keys := m.engine.keys
	if keys.Size() > m.relaxedSize {
		m.scheduleEviction()
	}
	previous, limit := d.used, m.computeLimit(d.index)
	switch d.used = keys.GetDatabaseSize(d.index); {
	case d.used < limit-limit/trackingDivisor:
		d.level = levelNormal
	case d.used < limit || keys.CanEvict(d.index):
		d.level = levelNearLimit
	case d.level == levelFull:
		d.base, d.charge = min(d.base, d.used), min(d.used, max(d.charge, limit))
		d.size = min(d.size, max(d.base/headroomDivisor, minHeadroomSize))
	default:
		d.charge = min(d.used, max(previous, limit))
		m.crossLimit(d, limit)
	}
}

func (m *memoryLimits) crossLimit(d *databaseMemory, limit int64) {
	// One large write must not take the headroom. But a restart grants no more, unless a limit was lowered.
	base := d.used
	size := max(min(d.used, cmp.Or(d.quota, d.used), cmp.Or(m.shardLimit, d.used))/headroomDivisor, minHeadroomSize)
	if d.level == levelUnknown {
		if d.used < limit+size {
			base = limit
		}
		if unused := m.shardLimit + m.shardLimit/headroomDivisor - m.engine.keys.Size(); unused > 0 {
			size = min(size, d.used+unused-base)
		}
	}
	m.fullDatabases = slices.DeleteFunc(m.fullDatabases, func(other *databaseMemory) bool { return other.level != levelFull })
	m.fullDatabases = append(m.fullDatabases, d)
	m.openHeadroom(&d.headroom, base, size)
}

func (m *memoryLimits) openHeadroom(h *headroom, base, size int64) {
	m.crossingCount++
	h.level, h.base, h.size, h.crossing, h.overflow = levelFull, base, size, m.crossingCount, account{baseline: h.used}
	clear(h.accounts)
}
