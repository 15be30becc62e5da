package client

import "time"

const (
	// drainReadTimeout is how long a stopping proxy lets clients read their last replies.
	drainReadTimeout = 3 * time.Second
	// A client that has only just connected is served for this long, not disconnected at once.
	minClientAge  = 200 * time.Millisecond
	drainInterval = 5 * time.Millisecond
)

// Drain disconnects the clients once they have their replies, requeues the pops that
// cannot be delivered, ends the sessions and calls done. The loop may then be stopped.
func (w *Worker) Drain(done func(error)) {
	w.pool.ReadClock()
	w.continueDrain(w.pool.Now(), done)
}

func (w *Worker) continueDrain(startTime time.Duration, done func(error)) {
	now := w.pool.Now()
	for _, c := range w.listClients() {
		switch {
		case now-startTime > drainReadTimeout && (c.getUnsentSize() > 0 || c.connState == connLingering):
			c.abort()
		case now-c.connectTime > minClientAge && c.connState.runsCommands():
			c.stopCommands()
		}
	}
	if len(w.clients)+w.pool.RequestCount() > 0 && now-startTime < drainReadTimeout+w.config.ShardTimeout {
		w.pool.RunAfter(drainInterval, func() { w.continueDrain(startTime, done) })
		return
	}
	done(w.pool.Close())
}
