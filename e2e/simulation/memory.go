package simulation

import (
	"strconv"
)

// maxMemory is each node's limit, far above what the workloads store.
const maxMemory = 4 << 20

// fillMemory is a fault: it stores strings on a workload's slot until its shard refuses, and later deletes them.
func (s *scenario) fillMemory(f *fault) {
	if len(s.slots) == 0 {
		s.cancelFault(f)
		return
	}
	id := s.world.Choose(s.slots...)
	key := s.findKey(id, "ballast")
	s.startActor("filler", id.Database(), func(a *actor) {
		for size := maxMemory / 2; size <= 2*maxMemory; size += maxMemory / 8 {
			if a.executeUntilAnswered("SETRANGE", key, strconv.Itoa(size), "x").isError() {
				break
			}
		}
		a.sleep(f.drawDuration())
		a.executeUntilAnswered("DEL", key)
		s.endFault(f)
	})
}
