package node

import (
	"time"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// saveState is the snapshots as SAVE, LASTSAVE and INFO see them.
type saveState struct {
	stats   link.SaveStats
	queued  link.SnapshotRequest // those of stats.Pending that wait for the next snapshot
	beganAt time.Duration

	// The engine's count of changes when the running snapshot began, and when the last complete one did.
	runningChangeCount, savedChangeCount int64
}

func (s *snapshotter) noteBegin() {
	n := s.node
	s.save.queued, s.save.beganAt, s.save.runningChangeCount = 0, n.config.Loop.Now(), n.engine.GetChangeCount()
}

func (s *snapshotter) noteEnd(hasFailed bool) {
	save, loop := &s.save, s.node.config.Loop
	save.stats.Pending, save.stats.LastDuration = save.queued, loop.Now()-save.beganAt
	if save.stats.CompletedCount++; hasFailed {
		save.stats.FailureCount++
	} else {
		save.stats.FailureCount, save.stats.LastTime, save.savedChangeCount = 0, loop.WallTime().Unix(), save.runningChangeCount
	}
}

func (s *snapshotter) getStats() link.SaveStats {
	stats := s.save.stats
	if stats.ChangeCount = s.node.engine.GetChangeCount() - s.save.savedChangeCount; s.active() {
		stats.CurrentDuration = s.node.config.Loop.Now() - s.save.beganAt
	}
	return stats
}

// engineProcess is the node as its engine sees it.
type engineProcess struct{ node *Node }

// RequestSnapshot has a snapshot begin at the next tick at which none is running.
func (p engineProcess) RequestSnapshot(request link.SnapshotRequest) error {
	save := &p.node.snapshots.save
	switch {
	case p.node.config.Journal == nil:
		return resp.Error("ERR shard " + p.node.config.Entry.ID + " runs with --durability none, so it saves nothing")
	case save.stats.Pending&request == link.RequestSave:
		return resp.Error("ERR Background save already in progress")
	case save.stats.Pending&request == link.RequestRewrite:
		return resp.Error("ERR Background append only file rewriting already in progress")
	case request == link.RequestSave:
		save.stats.SaveCount, save.stats.TimeBeforeRequest = save.stats.SaveCount+1, save.stats.LastTime
	}
	save.queued, save.stats.Pending = save.queued|request, save.stats.Pending|request
	return nil
}

// ReleaseMemory implements engine.Process.
func (p engineProcess) ReleaseMemory() {
	if release := p.node.config.ReleaseMemory; release != nil {
		release()
	}
}

// RecordLatency gives the latency monitor a delay that the host has measured.
func (n *Node) RecordLatency(event string, delay time.Duration) { n.engine.RecordLatency(event, delay) }
