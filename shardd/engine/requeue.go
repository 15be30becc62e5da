package engine

import (
	"bytes"
	"cmp"
	"math"

	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/shardd/store/value"
	"sluice/wire/link"
)

// Requeue undoes the pop that a KindPop or KindRequeue describes, and reports
// whether its slot could be written to. ServeWaiters must follow a run of them.
func (e *Engine) Requeue(pop *link.Frame) bool {
	x, id := &e.executor, slot.ID(pop.Slot)
	if id >= slot.Count || !e.slots.takesRequeues(id) || e.keys.IsPaused() {
		return false
	}
	expires := min(pop.Expires, math.MaxInt64>>8) // what fits in the record: a million years
	r := record.Record{Type: record.Requeue, Slot: id, Time: x.Now, Number: expires<<8 | int64(pop.Source&0xFF), Body: pop.Body}
	r.Session = int64(value.Arrival(pop.Source >> 8))
	key, used, err := x.applyRequeue(&r)
	if err != nil {
		e.config.Log.Error("ignoring a malformed requeue: run the same release on all proxies and shards", "err", err)
		return true
	}
	if e.stats.requeues++; !bytes.Equal(key, used) {
		e.stats.displacedRequeues++
		e.config.Log.Error("an undelivered job was requeued under another key, because its own key has changed type",
			"db", id.Database(), "key", string(key), "requeued_under", string(used))
	}
	x.recordData(&r)
	e.publisher.flush()
	return true
}

// Refuse answers a request for a slot that is not served here.
func (e *Engine) Refuse(origin *Origin, f *link.Frame) {
	origin.Peer.Refuse(e.slots.makeRefusal(slot.ID(f.Slot), f.ID, f.Client))
}

// ServeWaiters gives requeued elements to the clients that wait for them.
func (e *Engine) ServeWaiters() { e.waiters.serve() }

func (x *executor) applyRequeue(r *record.Record) (key, used []byte, err error) {
	x.slotID, x.Slot = r.Slot, x.Keyspace.Slot(r.Slot)
	x.client = 0
	x.Reset()
	arrival := cmp.Or(value.Arrival(r.Session), value.ToArrival(r.Time))
	key, used, err = handler.Requeue(&x.Context, link.Source(r.Number&0xFF), r.Number>>8, arrival, r.Body)
	x.announce()
	return key, used, err
}
