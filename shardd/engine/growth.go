package engine

import (
	"sluice/router/command"
	handler "sluice/shardd/command"
)

// growthEstimators is indexed by command ID.
var growthEstimators = func() (estimators []handler.GrowthEstimator) {
	for _, cmd := range command.Commands() {
		estimators = append(estimators, handler.FindGrowthEstimator(cmd.Name))
	}
	return estimators
}()

// checkGrowth refuses a command such as SETBIT with a large offset, if its value would pass the end of its database's headroom.
// The size of its arguments does not show that, so a transaction or script that has been admitted needs this check too.
func (m *memoryPolicy) checkGrowth(cmd *command.Command, args [][]byte) error {
	if growthEstimators[cmd.ID] == nil {
		return nil
	}
	return m.checkEstimatedGrowth(growthEstimators[cmd.ID], args)
}

func (m *memoryPolicy) checkEstimatedGrowth(estimate handler.GrowthEstimator, args [][]byte) error {
	e, id := m.engine, m.engine.executor.slotID
	if id == noSlot {
		return nil
	}
	return m.admitGrowth(estimate(e.keys.Slot(id), args))
}

// admitGrowth is the same check for a value whose size is known, such as the result of a STORE form.
func (m *memoryPolicy) admitGrowth(size int) error {
	e := m.engine
	db, growth := e.executor.getDatabase(), int64(size)
	if growth <= minHeadroomSize || !m.exceedsHeadroom(db, e.keys.GetDatabaseSize(db), growth) {
		return nil
	}
	e.stats.databases[db].refusedCount++
	return errOOM
}
