package store

import (
	"sluice/router/slot"
	"sluice/shardd/store/dict"
	"sluice/shardd/store/value"
)

// A ChunkWriter encodes keys as the chunks that Keyspace.Load reads.
type ChunkWriter struct {
	// Send takes each chunk, which is valid during the call.
	Send func(chunk []byte) error
	// Now, in Unix milliseconds, is the arrival of the elements that have none.
	Now int64

	chunk []byte
	slot  slot.ID // with plan, what the chunk last named
	plan  dict.Plan
}

// A Destination is the slot of a key, with a hint of that slot's final size.
type Destination struct {
	Slot slot.ID
	Plan dict.Plan
}

// WriteKey adds a key, which replaces an earlier one of the same name. If isContinued is set,
// item.Value extends the collection that the previous call wrote.
func (w *ChunkWriter) WriteKey(to Destination, key []byte, item *Item, isContinued bool) error {
	v := item.Value
	if v == nil {
		if len(item.Str) <= maxPlain {
			w.enterSlot(to)
			w.chunk = appendPlain(w.chunk, key, item.Str, item.Expires)
			return w.flushIfFull()
		}
		v = &text{bytes: item.Str}
	}
	InitArrivals(v, w.Now)
	encoder := v.Freeze()
	defer encoder.Close()
	for h, isLast := (head{item.Kind, key, item.Expires, isContinued}), false; !isLast; h.continued = true {
		w.enterSlot(to)
		w.chunk, isLast = appendObject(w.chunk, h, encoder)
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (w *ChunkWriter) enterSlot(to Destination) {
	if len(w.chunk) == 0 || w.slot != to.Slot || w.plan != to.Plan {
		w.chunk, w.slot, w.plan = appendSlot(w.chunk, to.Slot, to.Plan), to.Slot, to.Plan
	}
}

func (w *ChunkWriter) flushIfFull() error {
	if len(w.chunk) < 4*value.ChunkSize {
		return nil
	}
	return w.Flush()
}

// Flush sends the keys that have not been sent yet.
func (w *ChunkWriter) Flush() error {
	chunk := w.chunk
	if w.chunk = chunk[:0]; len(chunk) == 0 {
		return nil
	}
	return w.Send(chunk)
}

// EstimateMemory returns about what a key adds to a keyspace's Size.
func EstimateMemory(key []byte, item *Item) int64 {
	return int64(dict.EstimateSize(key, dict.Record{Val: item.Str, Object: item.Value, Expires: item.Expires}))
}
