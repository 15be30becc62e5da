package engine

import (
	"time"

	"sluice/shardd/queues"
	"sluice/wire/link"
)

// RemoveConsumer handles a KindClientClosed.
func (e *Engine) RemoveConsumer(client uint64) { e.queues.RemoveClient(client) }

// ReadQueuePage answers SLUICE QUEUES. It changes no data, so it may be called while the engine is busy.
func (e *Engine) ReadQueuePage(query *link.QueueQuery) link.QueuePage {
	reporter := queues.Reporter{
		Monitor: &e.queues, Keyspace: e.keys, CountWaiters: e.waiters.CountWaiters,
		StartTime: (e.stats.started + e.clock.unixShift) / int64(time.Millisecond),
	}
	return reporter.ReadPage(query)
}
