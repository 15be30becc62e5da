package engine

import (
	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/store/prefetch"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// Prefetch warms the keys of the frames at the start of buf, and returns how many
// bytes it has looked at. It takes a command's first argument for its key: a wrong
// guess costs a moment.
func (e *Engine) Prefetch(buf []byte) (seen int) {
	if !e.keys.Cold() {
		return len(buf)
	}
	var f link.Frame
	for more := true; more; {
		size, _ := f.Parse(buf[seen:])
		if size == 0 || size == len(buf) { // a lone request has nothing to overlap with
			break
		}
		seen += size
		if key, ok := resp.FirstArgument(f.Body); ok && (f.Kind == link.KindCommand || f.Kind == link.KindWait) && f.Slot < slot.Count {
			prefetch.Value(&e.slots.state[f.Slot])
			more = e.keys.Prefetch(slot.ID(f.Slot), key)
		}
	}
	e.keys.Warm()
	return seen
}

// prefetchRecords is Prefetch for replay. It returns how many bytes it has not looked at.
func (e *Engine) prefetchRecords(records []byte) (unseen int) {
	var r record.Record
	for more := true; more && len(records) > 0; {
		records, _ = r.Parse(records) // replay reports what is malformed
		if r.Type != record.Command {
			continue
		}
		if key, ok := resp.FirstArgument(r.Body); ok {
			more = e.keys.Prefetch(r.Slot, key)
		}
	}
	e.keys.Warm()
	return len(records)
}
