package info

import (
	"sluice/router/slot"
	"sluice/wire/link"
)

// A MemoryScope is the database of the client that asks about memory. With a quota, the answer is about
// that database. Without one it is about its shard, or for database 0 about all shards.
type MemoryScope struct {
	Database int
	slot.Limits
}

func (s MemoryScope) includesShard(m *slot.Map, id string) bool {
	if s.Database == 0 {
		return true
	}
	owner := m.Owner(slot.ForDatabase(s.Database))
	return owner != nil && owner.ID == id
}

// ComputeLimit returns maxmemory, given the limits of the shards by id.
func (s MemoryScope) ComputeLimit(m *slot.Map, shardLimits map[string]int64) (limit int64) {
	for id, shardLimit := range shardLimits {
		if s.includesShard(m, id) {
			limit += shardLimit
		}
	}
	if s.MaxMemory != 0 && (limit == 0 || s.MaxMemory < limit) {
		return s.MaxMemory
	}
	return limit
}

// measure returns used_memory and maxmemory.
func (s MemoryScope) measure(m *slot.Map, shards []link.ShardStats) (used, limit int64) {
	shardLimits := map[string]int64{}
	for i := range shards {
		shard := &shards[i]
		if shardLimits[shard.ID] = shard.MaxMemory; s.MaxMemory != 0 {
			used += shard.Databases[s.Database].Memory
		} else if s.includesShard(m, shard.ID) {
			used += shard.Memory
		}
	}
	return used, s.ComputeLimit(m, shardLimits)
}
