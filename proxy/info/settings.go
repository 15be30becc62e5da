package info

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"sluice/router/command"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// A Setting is one of Redis's, with the value that describes Sluice.
type Setting struct{ Name, Value string }

// ListSettings leaves out the value of maxmemory, which only the shards know.
func ListSettings(server *Server, m *slot.Map, settings slot.Settings, database, maxInputSize, maxMessageBacklog int) []Setting {
	appendOnly, fsync := "yes", getDurability(m)
	if fsync == "none" {
		appendOnly, fsync = "no", "no"
	}
	eventClasses, _ := command.ParseEventClasses([]byte(settings.Values[command.EventsSetting]))
	return []Setting{
		{"appendfsync", fsync},
		{"appendonly", appendOnly},
		{"bind", server.Host},
		{"client-output-buffer-limit", fmt.Sprintf("normal 0 0 0 slave 0 0 0 pubsub %d 0 0", maxMessageBacklog)},
		{"client-query-buffer-limit", strconv.Itoa(maxInputSize)},
		{"cluster-enabled", "no"},
		{"databases", strconv.Itoa(slot.DatabaseCount)},
		{"latency-monitor-threshold", cmp.Or(settings.Values[link.LatencyThresholdSetting], "0")},
		{"latency-tracking", "yes"},
		{"latency-tracking-info-percentiles", "50 99 99.9"},
		{"maxclients", strconv.Itoa(server.MaxClients)},
		{"maxmemory", ""},
		{"maxmemory-policy", settings.GetLimits(database).Eviction.String()},
		{"notify-keyspace-events", eventClasses.String()},
		{"port", server.Port},
		{"proto-max-bulk-len", strconv.Itoa(resp.MaxBulk)},
		{"save", ""},
		{"slowlog-log-slower-than", strconv.FormatInt(link.SlowlogThreshold.Microseconds(), 10)},
		{"slowlog-max-len", strconv.Itoa(link.SlowlogLength)},
		{"timeout", "0"},
	}
}

// getDurability returns the weakest of the shards'.
func getDurability(m *slot.Map) string {
	for _, mode := range []string{"none", "everysec"} {
		if slices.ContainsFunc(m.Shards, func(shard slot.Shard) bool { return shard.Durability == mode }) {
			return mode
		}
	}
	return "always"
}

// MatchSettings spells the name of a setting as it was asked for, unless that was by a pattern.
func MatchSettings(all []Setting, args [][]byte) (found []Setting) {
	patterns := make([][]byte, len(args))
	for i, arg := range args {
		patterns[i] = bytes.ToLower(arg)
	}
	for _, s := range all {
		name := []byte(s.Name)
		if i := slices.IndexFunc(patterns, func(pattern []byte) bool { return resp.Match(pattern, name) }); i >= 0 {
			if bytes.Equal(patterns[i], name) {
				s.Name = string(args[i])
			}
			found = append(found, s)
		}
	}
	return found
}
