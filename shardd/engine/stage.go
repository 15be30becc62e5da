package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/store"
)

// A StageID names a bulk load's store.Stage. Stages are journaled, so that a commit is one small record.
type StageID int64

// BeginStage opens an empty stage, which CommitStage or DiscardStage must end.
func (e *Engine) BeginStage() (id StageID) {
	for e.stages[id] != nil {
		id++
	}
	e.openStage(id)
	return id
}

func (e *Engine) openStage(id StageID) *store.Stage {
	if e.stages[id] == nil {
		e.stages[id] = e.keys.NewStage()
	}
	return e.stages[id]
}

// HasStages reports whether a bulk load is under way.
func (e *Engine) HasStages() bool { return len(e.stages) > 0 }

// LoadStage adds a chunk of keys. After an error the stage must be discarded.
func (e *Engine) LoadStage(id StageID, chunk []byte) error {
	if e.config.DiskFull(len(chunk)) {
		return errors.New("its disk is full")
	}
	if err := e.stages[id].Load(chunk); err != nil {
		return err
	}
	if e.memory.getExcess() > 0 {
		return fmt.Errorf("the data does not fit in its --max-memory of %s", humanize.IBytes(uint64(e.config.MaxMemory)))
	}
	e.executor.record(&record.Record{Type: record.StageKeys, Number: int64(id), Body: chunk})
	return nil
}

// CheckStage returns why the stage cannot be committed to slots now. Unless mayReplace is set, they must be empty.
func (e *Engine) CheckStage(id StageID, slots *slot.Set, mayReplace bool) error {
	if !e.endPauseIfDue() {
		return errors.New("CLIENT PAUSE is in effect")
	}
	export := e.executor.export
	var sizes [slot.DatabaseCount]int64
	for slotID := range slot.ID(slot.Count) {
		switch sizes[slotID.Database()] += e.stages[id].MeasureSlot(slotID); {
		case !slots.Has(slotID):
			if e.stages[id].MeasureSlot(slotID) > 0 {
				return fmt.Errorf("slot %d has staged keys, but is not among those to commit", slotID)
			}
		case e.slots.state[slotID] != owned || export != nil && export.slots.Has(slotID):
			return fmt.Errorf("slots of database %d are moving, or have moved since the load began", slotID.Database())
		case !mayReplace && e.keys.Occupied(slotID):
			return fmt.Errorf("database %d is not empty", slotID.Database())
		}
	}
	return e.memory.checkQuotas(&sizes)
}

// CommitStage makes the staged keys the content of slots, for which CheckStage has just succeeded.
func (e *Engine) CommitStage(id StageID, slots *slot.Set) {
	body, _ := json.Marshal(slots) // numbers cannot fail to encode
	e.executor.record(&record.Record{Type: record.EndStage, Number: int64(id), Body: body})
	e.endStage(id, slots)
	e.memory.applyLimits() // a cache may now be far past its limit
	e.watches.tripAll(func(slotID slot.ID, _ []byte) bool { return slots.Has(slotID) })
	e.tracking.invalidateLoaded(slots)
	e.waiters.MarkAllReady()
	e.waiters.serve()
}

// DiscardStage drops a stage with its keys.
func (e *Engine) DiscardStage(id StageID) {
	e.executor.record(&record.Record{Type: record.EndStage, Number: int64(id)})
	e.endStage(id, new(slot.Set))
}

// DiscardAllStages drops the stages that a former primary has left.
func (e *Engine) DiscardAllStages() {
	for _, id := range e.listStages() {
		e.DiscardStage(id)
	}
}

func (e *Engine) listStages() []StageID { return slices.Sorted(maps.Keys(e.stages)) }

func (e *Engine) endStage(id StageID, committed *slot.Set) {
	stage := e.openStage(id)
	stage.Commit(committed)
	stage.Discard()
	delete(e.stages, id)
}

func (e *Engine) replayStage(r *record.Record) error {
	if r.Type == record.StageKeys {
		return e.openStage(StageID(r.Number)).Load(r.Body)
	}
	var committed slot.Set
	if len(r.Body) > 0 && json.Unmarshal(r.Body, &committed) != nil {
		return record.ErrMalformed
	}
	e.endStage(StageID(r.Number), &committed)
	return nil
}
