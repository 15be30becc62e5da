package engine

import (
	"sluice/router/slot"
	"sluice/shardd/record"
)

// adoptSettings journals and applies settings that are newer than the shard's. They come
// with the map, or sooner from the proxy that changed them. The copy outlives a loss of etcd.
func (e *Engine) adoptSettings(next slot.Settings) {
	if next.Epoch > e.settings.Epoch {
		e.executor.record(makeSettingsRecord(next))
		e.applySettings(next)
	}
}

// applySettings is where each feature reads its settings. It runs during replay too.
func (e *Engine) applySettings(next slot.Settings) {
	e.settings = next
	e.keys.SetFollowDeadlines(next.GetFollowDeadlines())
	e.stats.latency.applySettings(next)
	e.executor.configureNotifications(next)
	e.applyPause(next)
	e.access.users.Update(next)
	e.memory.applyLimits()
}

func makeSettingsRecord(settings slot.Settings) *record.Record {
	return &record.Record{Type: record.Settings, Body: settings.Encode()}
}

func (e *Engine) replaySettings(r *record.Record) error {
	var next slot.Settings
	if next.UnmarshalJSON(r.Body) != nil {
		return record.ErrMalformed
	}
	e.applySettings(next)
	return nil
}

// receiveSettings runs SLUICE SETTINGS with a proxy's settings.
func (e *Engine) receiveSettings(origin *Origin, encoded []byte) error {
	var next slot.Settings
	if origin.Local || next.UnmarshalJSON(encoded) != nil {
		return errBadRequest
	}
	e.adoptSettings(next)
	e.executor.OK()
	return nil
}
