package client

import (
	"time"

	"sluice/proxy/upstream"
	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/resp"
)

var cmdClientUnpause = command.Named("client|unpause")

// updatePause follows CLIENT PAUSE in the settings. It is called when they change, and on each tick.
func (w *Worker) updatePause() {
	if w.pause.Deadline == 0 {
		return
	}
	switch remaining := time.UnixMilli(w.pause.Deadline).Sub(w.loop.WallTime()); {
	case remaining <= 0:
		w.pause = slot.Pause{}
		w.scheduler.releasePaused()
	case remaining < time.Second: // the wall clock may be set before then
		w.pauseTimer.Reset(remaining)
	}
}

func (w *Worker) applyPause() {
	w.pause = w.settings.GetPause()
	w.updatePause()
	w.scheduler.releasePaused() // those that must still wait do so again
}

// waitForPause reports whether a command must be dispatched again once the pause has ended.
// Scripts are left to the shards, which know their flags.
func (c *client) waitForPause(cmd *command.Command) bool {
	switch {
	case cmd == cmdClientUnpause || !c.login.Authenticated: // the pause outlasts restarts, so nothing else could end it
		return false
	case !c.worker.pause.IsAll && !cmd.WaitsInPause() && (cmd != cmdExec || !c.hasQueuedWrite()):
		return false
	case c.connState != connOpen:
		c.stopCommands()
	default:
		c.setExecState(execPaused)
		c.worker.scheduler.enqueue(pausedQueue, c)
	}
	return true
}

func (c *client) hasQueuedWrite() bool {
	return c.transaction != nil && c.transaction.traits&(upstream.Writes|upstream.Publishes) != 0
}

func (s *scheduler) releasePaused() {
	s.visitAll(pausedQueue, func(c *client) {
		if c.execState == execPaused {
			c.setExecState(execReady)
			c.markDirty()
		}
	})
}

func runClientPause(c *client, _ *resp.Writer, req *resp.Request) error {
	args, now := req.Args, c.worker.loop.WallTime().UnixMilli()
	if len(args) > 4 {
		return resp.SubcommandError(args)
	}
	isAll := len(args) == 3 || resp.Is(args[3], "all")
	if !isAll && !resp.Is(args[3], "write") {
		return resp.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	timeout, err := command.ParseTimeoutMillis(args[2], now)
	if err != nil {
		return err
	}
	c.updateSettings(func(values map[string]string) error {
		slot.ExtendPause(values, slot.Pause{Deadline: now + timeout.Milliseconds() + min(timeout.Milliseconds(), 1), IsAll: isAll}, now) // now is rounded down
		return nil
	}, (*resp.Writer).OK)
	return nil
}

func runClientUnpause(c *client, _ *resp.Writer, _ *resp.Request) error {
	c.updateSettings(func(values map[string]string) error {
		slot.EndPause(values)
		return nil
	}, (*resp.Writer).OK)
	return nil
}
