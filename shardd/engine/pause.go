package engine

import (
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
)

// During CLIENT PAUSE nothing changes the data. The proxies hold most writes
// themselves; the engine refuses those that are in flight, and scripts.

func (e *Engine) applyPause(settings slot.Settings) {
	if e.pauseDeadline = settings.GetPause().Deadline; e.pauseDeadline > e.keys.Now {
		e.keys.SetPaused(true)
	}
}

// endPauseIfDue reports whether the engine is not paused.
func (e *Engine) endPauseIfDue() (isEnded bool) {
	if e.keys.IsPaused() && e.keys.Now >= e.pauseDeadline {
		e.keys.SetPaused(false)
		e.waiters.MarkAllReady()
		e.waiters.serve()
	}
	return !e.keys.IsPaused()
}

// refuseIfPaused reports whether it has refused a request that may write. A script outside
// a transaction is checked later, when its flags are known.
func (e *Engine) refuseIfPaused(origin *Origin, f *link.Frame) bool {
	if e.endPauseIfDue() || f.Kind == link.KindShard || f.Kind == link.KindCheck {
		return false
	}
	req := &e.executor.inner
	for rest, ok := req.Parse(f.Body); ok; rest, ok = req.Parse(rest) {
		cmd, err := command.Lookup(req.Args)
		if err == nil && (cmd.WaitsInPause() || f.Kind == link.KindExec && cmd.Is(command.Script) && !cmd.Is(command.ReadOnly)) {
			refusePaused(origin, f.ID, f.Client)
			return true
		}
	}
	return false
}

func refusePaused(origin *Origin, id, client uint64) {
	origin.Peer.Refuse(&link.Frame{Kind: link.KindRetry, Slot: link.NoSlot, ID: id, Client: client, Reason: link.RetryPaused})
}
