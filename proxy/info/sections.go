package info

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/router/acl"
	"sluice/router/command"
	"sluice/wire/link"
	"sluice/wire/resp"
)

func (p *Page) writeField(name string, value any) {
	p.text = append(append(p.text, name...), ':')
	switch value := value.(type) { // fmt takes several times as long
	case string:
		p.text = append(p.text, value...)
	case int:
		p.text = strconv.AppendInt(p.text, int64(value), 10)
	case int64:
		p.text = strconv.AppendInt(p.text, value, 10)
	default:
		p.text = fmt.Append(p.text, value)
	}
	p.text = append(p.text, "\r\n"...)
}

func (p *Page) writeSize(name string, bytes int64) {
	p.writeField(name, bytes)
	scaled, unit := float64(bytes), 0
	for ; scaled >= 1024 && unit < 5; unit++ {
		scaled /= 1024
	}
	p.writeField(name+"_human", strconv.FormatFloat(scaled, 'f', min(2*unit, 2), 64)+"BKMGTP"[unit:unit+1])
}

func sumBy[T any, N int | int64 | time.Duration](items []T, figure func(*T) N) (sum N) {
	for i := range items {
		sum += figure(&items[i])
	}
	return sum
}

func sumValues(counts map[string]int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

func boolToInt(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (p *Page) writeServer() {
	uptime := int64(p.Uptime.Seconds())
	p.writeField("redis_version", resp.RedisVersion)
	p.writeField("sluice_version", p.Server.Version)
	p.writeField("redis_git_sha1", "00000000") // as in a release of Redis
	p.writeField("redis_git_dirty", 0)
	p.writeField("redis_mode", "standalone")
	p.writeField("os", runtime.GOOS+" "+runtime.GOARCH)
	p.writeField("arch_bits", strconv.IntSize)
	p.writeField("multiplexing_api", "epoll")
	p.writeField("process_id", p.Server.PID)
	p.writeField("run_id", p.Server.RunID)
	p.writeField("tcp_port", p.Server.Port)
	p.writeField("server_time_usec", p.Time.UnixMicro())
	p.writeField("uptime_in_seconds", uptime)
	p.writeField("uptime_in_days", uptime/(24*60*60))
	p.writeProcess()
}

func (p *Page) writeClients() {
	p.writeField("connected_clients", sumBy(p.Workers, func(r *Report) int { return r.Clients }))
	p.writeField("maxclients", p.Server.MaxClients)
	p.writeField("blocked_clients", sumBy(p.Shards, func(s *link.ShardStats) int { return s.TotalWaiters() }))
	p.writeField("tracking_clients", sumBy(p.Workers, func(r *Report) int { return r.TrackingClients }))
	p.writeField("pubsub_clients", sumBy(p.Workers, func(r *Report) int { return r.Subscribers }))
	p.writeField("total_blocking_keys", sumBy(p.Shards, func(s *link.ShardStats) int { return s.WaitedKeys }))
	p.writeClientDetails()
}

func (p *Page) writeMemory() {
	used, limit := p.Memory.measure(p.Map, p.Shards)
	p.writeSize("used_memory", used)
	p.writeSize("used_memory_rss", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Resident }))
	p.writeSize("used_memory_peak", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.PeakMemory }))
	p.writeField("used_memory_dataset", used)
	p.writeMemoryDetails(used)
	p.writeField("number_of_cached_scripts", p.findMax(func(s *link.ShardStats) int { return s.Scripts }))
	p.writeSize("maxmemory", limit)
	p.writeField("maxmemory_policy", p.Memory.Eviction.String())
}

// findMax is for what every shard has a copy of.
func (p *Page) findMax(figure func(*link.ShardStats) int) (most int) {
	for i := range p.Shards {
		most = max(most, figure(&p.Shards[i]))
	}
	return most
}

func (p *Page) sumTotals() (sum Totals) {
	for _, r := range p.Workers {
		sum.Add(r.Totals)
	}
	return sum
}

func (p *Page) writeStats() {
	p.writeField("total_connections_received", p.sumTotals().Connections)
	p.writeField("total_commands_processed", p.sumTotals().Commands)
	p.writeField("instantaneous_ops_per_sec", sumBy(p.Workers, func(r *Report) int64 { return r.Rates.Commands }))
	p.writeField("total_net_input_bytes", p.sumTotals().BytesIn)
	p.writeField("total_net_output_bytes", p.sumTotals().BytesOut)
	p.writeField("rejected_connections", sumBy(p.Workers, func(r *Report) int64 { return r.Rejected }))
	p.writeField("expired_keys", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Expired }))
	p.writeField("evicted_keys", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Evicted }))
	p.writeField("keyspace_hits", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Hits }))
	p.writeField("keyspace_misses", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Misses }))
	p.writeField("pubsub_channels", p.findMax(func(s *link.ShardStats) int { return s.Channels }))
	p.writeField("pubsub_patterns", p.findMax(func(s *link.ShardStats) int { return s.Patterns }))
	p.writeField("pubsubshard_channels", p.findMax(func(s *link.ShardStats) int { return s.ShardChannels }))
	p.writeStatsDetails()
	p.writeField("total_error_replies", sumValues(p.sumErrors()))
	denials := p.sumTotals().Denials
	p.writeField("acl_access_denied_auth", denials[acl.ReasonAuth])
	p.writeField("acl_access_denied_cmd", denials[acl.ReasonCommand])
	p.writeField("acl_access_denied_key", denials[acl.ReasonKey])
	p.writeField("acl_access_denied_channel", denials[acl.ReasonChannel])
	p.writeField("acl_access_denied_db", denials[acl.ReasonDatabase])
}

// writeCPU describes this proxy, and the primaries as its children.
func (p *Page) writeCPU() {
	var user, system time.Duration
	if p.Server.GetCPUTime != nil {
		user, system = p.Server.GetCPUTime()
	}
	writeSeconds := func(name string, d time.Duration) { p.writeField(name, strconv.FormatFloat(d.Seconds(), 'f', 6, 64)) }
	writeSeconds("used_cpu_sys", system)
	writeSeconds("used_cpu_user", user)
	writeSeconds("used_cpu_sys_children", sumBy(p.Shards, func(s *link.ShardStats) time.Duration { return s.Server.SystemTime }))
	writeSeconds("used_cpu_user_children", sumBy(p.Shards, func(s *link.ShardStats) time.Duration { return s.Server.UserTime }))
}

func (p *Page) writeCommandStats() {
	for _, cmd := range command.Commands() {
		var onShards, onProxies link.CommandStats
		for _, s := range p.Shards {
			addCalls(&onShards, s.Commands[cmd.Name])
		}
		for _, r := range p.Workers {
			addCalls(&onProxies, r.Calls[cmd.Name])
		}
		// A command that the proxy arranges reaches any number of shards, but only scripts and transactions bypass the proxy.
		if cmd.Is(command.Publishes) {
			onProxies.Calls = 0
		} else if cmd.Route == command.Local {
			onShards.Calls = 0
		}
		if addCalls(&onShards, onProxies); onShards.Calls > 0 || onShards.Rejected > 0 {
			stats, calls := onShards, max(onShards.Calls, 0)
			p.writeField("cmdstat_"+cmd.Name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
				calls, stats.Time.Microseconds(), float64(stats.Time.Microseconds())/float64(max(calls, 1)), stats.Rejected, stats.Failed))
		}
	}
}

func addCalls(sum *link.CommandStats, more link.CommandStats) {
	sum.Calls += more.Calls
	sum.Time += more.Time
	sum.Rejected += more.Rejected
	sum.Failed += more.Failed
}

func (p *Page) sumErrors() map[string]int64 {
	counts := map[string]int64{}
	add := func(more map[string]int64) {
		for code, n := range more {
			counts[code] += n
		}
	}
	for _, s := range p.Shards {
		add(s.Errors)
	}
	for _, r := range p.Workers {
		add(r.Errors)
	}
	return counts
}

func (p *Page) writeErrorStats() {
	counts := p.sumErrors()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		// A script chooses its error's code, which must not end the field's name or its line.
		name := strings.Map(func(r rune) rune {
			if r <= ' ' || r > '~' || strings.ContainsRune(":#,=", r) {
				return '_'
			}
			return r
		}, code)
		p.writeField("errorstat_"+name, fmt.Sprintf("count=%d", counts[code]))
	}
}

func (p *Page) writeSluice() {
	p.writeField("shards", len(p.Map.Shards))
	p.writeField("shards_answering", len(p.Shards))
	p.writeField("map_epoch", p.Map.Epoch)
	p.writeField("shard_links", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Links }))
	for _, kind := range []string{"list", "zset", "stream"} {
		p.writeField("waiters_"+kind, sumBy(p.Shards, func(s *link.ShardStats) int { return s.Waiters[kind] }))
	}
	for _, outcome := range []string{"served", "timed_out", "unblocked", "cancelled", "moved"} {
		p.writeField("waits_"+outcome, sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Waits[outcome] }))
	}
	p.writeField("put_backs", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Requeues }))
	p.writeField("lost_put_backs", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.DisplacedRequeues }))
	p.writeField("crossslot_refusals", p.sumTotals().CrossSlot)
	p.writeField("redirects", p.sumTotals().Redirects)
	p.writeField("resends", p.sumTotals().Resends)
}

func (p *Page) writeKeyspace() {
	databases := map[int]link.DatabaseStats{}
	for _, s := range p.Shards {
		for db, more := range s.Databases {
			if sum := databases[db]; more.Keys > 0 {
				sum.Add(more)
				databases[db] = sum
			}
		}
	}
	maps.DeleteFunc(databases, func(db int, _ link.DatabaseStats) bool { return !p.User.CanSeeDatabase(db) })
	for _, db := range slices.Sorted(maps.Keys(databases)) {
		p.writeField("db"+strconv.Itoa(db), fmt.Sprintf("keys=%d,expires=%d,%s", databases[db].Keys, databases[db].Expiring, p.formatExpiries(db)))
	}
}
