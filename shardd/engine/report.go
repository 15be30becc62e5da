package engine

import (
	"encoding/json"

	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// runSluiceCommand runs SLUICE with the given arguments: what proxies and tools ask of one shard.
func (n *statistics) runSluiceCommand(origin *Origin, args [][]byte) error {
	e := n.engine
	var report any
	switch {
	case len(args) == 2 && resp.Is(args[0], "script"):
		return e.scripts.loadAndReply(args[1], false)
	case len(args) == 1 && resp.Is(args[0], "flushscripts") && !origin.Local:
		return e.scripts.tenants.flush()
	case len(args) == 2 && resp.Is(args[0], "settings"):
		return e.receiveSettings(origin, args[1])
	case len(args) == 1 && resp.Is(args[0], "settings"):
		report = e.settings
	case len(args) == 1 && resp.Is(args[0], "stats"):
		report = e.Stats()
	case len(args) == 2 && resp.Is(args[0], "stats"):
		parts, ok := resp.ParseInt(args[1])
		if !ok {
			return resp.ErrNotInteger
		}
		report = n.collect(link.StatsParts(parts))
	case len(args) == 1 && resp.Is(args[0], "maxmemory"):
		e.executor.Int(e.config.MaxMemory)
		return nil
	case len(args) <= 2 && len(args) > 0 && resp.Is(args[0], "queues"):
		var query link.QueueQuery
		if len(args) == 2 && json.Unmarshal(args[1], &query) != nil {
			return resp.Error("ERR the argument of SLUICE QUEUES is not a query in JSON")
		}
		report = e.ReadQueuePage(&query)
	case len(args) == 1 && resp.Is(args[0], "slots"):
		report = n.collectSlots()
	default:
		return resp.Error("ERR expected SLUICE STATS, SLUICE QUEUES or SLUICE SLOTS")
	}
	text, _ := json.Marshal(report) // plain numbers and strings cannot fail to encode
	e.executor.Bulk(text)
	return nil
}

// collectSlots lists frozen slots too: until its move ends, this may be the only copy that counts.
func (n *statistics) collectSlots() []link.SlotStats {
	e := n.engine
	report := []link.SlotStats{}
	for id := range slot.ID(slot.Count) {
		if state := e.slots.state[id]; state == owned || state == frozen {
			stats := link.SlotStats{Slot: uint16(id), Epoch: e.slots.epoch[id]}
			if e.keys.Occupied(id) {
				stats.Keys, stats.Memory = e.keys.Slot(id).Len(), e.keys.Slot(id).Size()
			}
			report = append(report, stats)
		}
	}
	return report
}
