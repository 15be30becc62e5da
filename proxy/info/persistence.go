package info

import (
	"math"
	"slices"
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// SaveSources are those of GetLastSave, IsSaving and CheckSave.
var SaveSources = Sources{Shards: true, Parts: link.StatsProcess}

// listSlotOwners leaves out the shards that have no data to save.
func (p *Page) listSlotOwners() []link.ShardStats {
	return slices.DeleteFunc(slices.Clone(p.Shards), func(s link.ShardStats) bool {
		shard := p.Map.Shard(s.ID)
		return shard == nil || shard.Slots.Len() == 0
	})
}

func (p *Page) isPending(request link.SnapshotRequest) bool {
	return slices.ContainsFunc(p.Shards, func(s link.ShardStats) bool { return s.Server.Save.Pending&request != 0 })
}

// IsSaving reports whether any shard has yet to write the snapshot for a SAVE or BGSAVE.
func (p *Page) IsSaving() bool { return p.isPending(link.RequestSave) }

// GetLastSave returns the reply to LASTSAVE. Clients wait for it to change, so it stays the same until every shard has saved.
func (p *Page) GetLastSave() int64 {
	oldest, isSaving := int64(math.MaxInt64), p.IsSaving()
	for _, s := range p.listSlotOwners() {
		if save := s.Server.Save; isSaving && save.SaveCount > 0 {
			oldest = min(oldest, save.TimeBeforeRequest)
		} else {
			oldest = min(oldest, save.LastTime)
		}
	}
	return min(oldest, p.Time.Unix())
}

// CheckSave returns the error of a SAVE that was sent to the shards with shardIDs, and is no longer pending.
func (p *Page) CheckSave(shardIDs []string) error {
	for _, id := range shardIDs {
		switch i := slices.IndexFunc(p.Shards, func(s link.ShardStats) bool { return s.ID == id }); {
		case i < 0 || p.Shards[i].Server.Save.SaveCount == 0:
			return resp.Error("ERR shard " + id + " has stopped or restarted during the save")
		case p.Shards[i].Server.Save.FailureCount > 0:
			return resp.Error("ERR shard " + id + " could not write its snapshot: see its log")
		}
	}
	return nil
}

// writePersistence describes the same snapshots as RDB saves and as rewrites of the journal.
func (p *Page) writePersistence() {
	lastSeconds, currentSeconds, status := -1, -1, "ok"
	var failureCount int64
	for _, s := range p.Shards {
		save := s.Server.Save
		if save.CompletedCount > 0 {
			lastSeconds = max(lastSeconds, int(save.LastDuration/time.Second))
		}
		if s.Snapshotting {
			currentSeconds = max(currentSeconds, int(save.CurrentDuration/time.Second))
		}
		if failureCount = max(failureCount, save.FailureCount); failureCount > 0 {
			status = "err"
		}
	}
	isRewriteScheduled := currentSeconds < 0 && p.isPending(link.RequestRewrite)
	p.writeField("loading", 0)
	p.writeField("async_loading", 0)
	p.writeField("rdb_changes_since_last_save", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Server.Save.ChangeCount }))
	p.writeField("rdb_bgsave_in_progress", boolToInt(p.IsSaving()))
	p.writeField("rdb_last_save_time", p.GetLastSave())
	p.writeField("rdb_last_bgsave_status", status)
	p.writeField("rdb_last_bgsave_time_sec", lastSeconds)
	p.writeField("rdb_current_bgsave_time_sec", currentSeconds)
	p.writeField("rdb_saves", p.findMax(func(s *link.ShardStats) int { return int(s.Server.Save.SaveCount) }))
	p.writeField("rdb_last_load_keys_loaded", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Server.LoadedKeys }))
	p.writeField("aof_enabled", boolToInt(getDurability(p.Map) != "none"))
	p.writeField("aof_rewrite_in_progress", boolToInt(currentSeconds >= 0 || isRewriteScheduled))
	p.writeField("aof_rewrite_scheduled", boolToInt(isRewriteScheduled))
	p.writeField("aof_last_rewrite_time_sec", lastSeconds)
	p.writeField("aof_current_rewrite_time_sec", currentSeconds)
	p.writeField("aof_last_bgrewrite_status", status)
	p.writeField("aof_rewrites", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Snapshots }))
	p.writeField("aof_rewrites_consecutive_failures", failureCount)
	p.writeField("aof_last_write_status", "ok") // a failed write ends its shard
	p.writeField("aof_current_size", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.JournalBytes }))
	p.writeField("aof_base_size", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Server.SnapshotBytes }))
	p.writeField("aof_pending_rewrite", boolToInt(isRewriteScheduled))
	p.writeField("aof_buffer_length", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Server.JournalBacklog }))
}
