package engine

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"sluice/router/command"
	"sluice/router/slot"
	handler "sluice/shardd/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A latencyMonitor records the delays of at least latency-monitor-threshold.
type latencyMonitor struct {
	thresholdMilliseconds int64 // 0 disables it
	events                map[string]link.LatencyEvent
}

func (m *latencyMonitor) applySettings(settings slot.Settings) {
	m.thresholdMilliseconds, _ = strconv.ParseInt(settings.Values[link.LatencyThresholdSetting], 10, 64) // 0 if it is not set
}

// RecordLatency notes a delay that has just ended. event is one of Redis's names, such as "expire-cycle".
func (e *Engine) RecordLatency(event string, delay time.Duration) {
	m := &e.stats.latency
	if m.thresholdMilliseconds == 0 || delay.Milliseconds() < m.thresholdMilliseconds {
		return
	}
	if m.events == nil {
		m.events = map[string]link.LatencyEvent{}
	}
	history := m.events[event]
	history.Add(link.LatencySample{Time: e.clock.unixNano() / int64(time.Second), Milliseconds: delay.Milliseconds()})
	m.events[event] = history
}

func getLatencyEvent(cmd *command.Command) string {
	if cmd.Is(command.Fast) {
		return "fast-command"
	}
	return "command"
}

// reset is LATENCY RESET. It replies with the names of the events that it has deleted, which the proxy counts.
func (m *latencyMonitor) reset(c *handler.Context) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.events)), func(name string) bool {
		return len(c.Args) > 2 && !slices.ContainsFunc(c.Args[2:], func(arg []byte) bool { return resp.Is(arg, name) })
	})
	for _, name := range names {
		delete(m.events, name)
	}
	c.Buf = resp.AppendCommand(c.Buf, names...)
	return nil
}
