package engine

import (
	"encoding/json"
	"fmt"

	"sluice/router/command"
	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/wire/resp"
)

// Replay applies records, before Start. It passes those of sessions to
// applySession, and stops at the first that fails.
func (e *Engine) Replay(records []byte, applySession func(*record.Record) error) error {
	return e.ReplayFrom(records, 0, applySession)
}

// ReplayFrom is Replay for the records of a batch from offset on, which may refer to the bytes before it.
func (e *Engine) ReplayFrom(batch []byte, offset int, applySession func(*record.Record) error) error {
	x, records := &e.executor, batch[offset:]
	x.Buf, x.Proto, x.MayBlock, x.Woken = x.discarded, resp.RESP2, false, false
	defer func() { x.discarded, x.Buf = record.Recycle(x.Buf), nil }()
	e.memory.endRequest()
	var r record.Record
	for cold := len(records); len(records) > 0; {
		if len(records) <= cold && e.keys.Cold() {
			cold = e.prefetchRecords(records)
		}
		var err error
		preceding := batch[:len(batch)-len(records)]
		if records, err = r.Parse(records); err == nil && r.Type == record.RetainExcerpt {
			if err = r.ExpandExcerpt(preceding, x.Buf[:0]); err == nil {
				x.Buf = r.Body // keeps the memory for the next record
			}
		}
		if err != nil {
			return err
		}
		if x.Buf = x.Buf[:0]; r.Type.IsSession() {
			err = applySession(&r)
		} else if !e.skipsRecord(&r) {
			err = e.apply(&r)
		}
		if err != nil {
			return fmt.Errorf("record of type %d on slot %d: %w", r.Type, r.Slot, err)
		}
	}
	return nil
}

func (e *Engine) apply(r *record.Record) (err error) {
	switch r.Type {
	case record.Command:
		return e.executor.applyCommand(r)
	case record.Requeue:
		e.executor.setUnixMilli(r.Time)
		_, _, err = e.executor.applyRequeue(r)
	case record.Expire:
		e.keys.Slot(r.Slot).Delete(r.Body)
	case record.Clear:
		e.keys.Slot(r.Slot).Clear()
	case record.Keys:
		return e.keys.Load(r.Body)
	case record.StageKeys, record.EndStage:
		return e.replayStage(r)
	case record.Slots:
		var change slotChange
		if json.Unmarshal(r.Body, &change) != nil || change.State >= slotStateCount {
			return record.ErrMalformed
		}
		e.slots.apply(&change)
	case record.Settings:
		return e.replaySettings(r)
	case record.Script, record.DropScript:
		return e.scripts.apply(r)
	default:
		if !r.Type.IsObsolete() {
			return record.ErrMalformed
		}
	}
	return err
}

func (x *executor) applyCommand(r *record.Record) error {
	if x.setUnixMilli(r.Time); handler.IsBinaryEffect(r.Body) {
		return handler.ApplyEffect(x.Keyspace.Slot(r.Slot), r.Body)
	}
	if _, ok := x.inner.Parse(r.Body); !ok {
		return record.ErrMalformed
	}
	cmd, err := command.Lookup(x.inner.Args)
	if err != nil {
		return err
	}
	if !cmd.Is(command.Write) || cmd.Is(command.Script) {
		return record.ErrMalformed
	}
	x.slotID = r.Slot
	counts := &x.engine.stats.commands[cmd.ID]
	before := *counts
	err = x.call(cmd, &x.inner)
	if *counts = before; err != nil {
		return fmt.Errorf("%s changed the data when it was recorded, but now fails: %w", cmd.Title(), err)
	}
	return nil
}
