package info

import (
	"fmt"
	"strconv"
	"time"

	"sluice/wire/link"
)

func (p *Page) writeDecimal(name string, value float64, unit string) {
	p.writeField(name, strconv.FormatFloat(value, 'f', 2, 64)+unit)
}

func (p *Page) writeProcess() {
	const ticksPerSecond = 10 // of a shard's maintenance
	supervisor := "no"
	if p.Server.IsSupervised {
		supervisor = "systemd"
	}
	p.writeField("process_supervised", supervisor)
	p.writeField("hz", ticksPerSecond)
	p.writeField("configured_hz", ticksPerSecond)
	p.writeField("executable", p.Server.Executable)
	p.writeField("config_file", "")
	if p.Server.Host != "" {
		p.writeField("listener0", "name=tcp,bind="+p.Server.Host+",port="+p.Server.Port)
	}
}

func (p *Page) writeClientDetails() {
	var peaks BufferPeaks
	for _, r := range p.Workers {
		peaks = BufferPeaks{max(peaks.Input, r.Peaks.Input), max(peaks.Output, r.Peaks.Output)}
	}
	p.writeField("cluster_connections", 0)
	p.writeField("client_recent_max_input_buffer", peaks.Input)
	p.writeField("client_recent_max_output_buffer", peaks.Output)
	p.writeField("watching_clients", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Server.WatchingClients }))
	p.writeField("total_watched_keys", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Server.WatchedKeys }))
	p.writeField("clients_in_timeout_table", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Server.TimedWaiters }))
}

func (p *Page) writeStatsDetails() {
	const kibibyte = 1024
	totals := p.sumTotals()
	p.writeDecimal("instantaneous_input_kbps", float64(sumBy(p.Workers, func(r *Report) int64 { return r.Rates.BytesIn }))/kibibyte, "")
	p.writeDecimal("instantaneous_output_kbps", float64(sumBy(p.Workers, func(r *Report) int64 { return r.Rates.BytesOut }))/kibibyte, "")
	p.writeField("total_reads_processed", totals.Reads)
	p.writeField("total_writes_processed", totals.Writes)
	p.writeField("client_query_buffer_limit_disconnections", totals.InputOverflows)
	p.writeField("client_output_buffer_limit_disconnections", totals.OutputOverflows)
	p.writeField("eventloop_cycles", totals.PollRounds)
	p.writeField("instantaneous_eventloop_cycles_per_sec", sumBy(p.Workers, func(r *Report) int64 { return r.Rates.PollRounds }))
	p.writeField("total_net_repl_output_bytes", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Replication.SentBytes }))
	p.writeField("sync_full", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Replication.SnapshotCount }))
	p.writeField("sync_partial_ok", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Replication.ResumedCount }))
	p.writeField("sync_partial_err", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Replication.DivergedCount }))
	p.writeField("expired_subkeys", sumBy(p.Shards, func(s *link.ShardStats) int64 { return s.Server.ExpiredFields }))
	p.writeField("expire_cycle_cpu_milliseconds", sumBy(p.Shards, func(s *link.ShardStats) time.Duration { return s.Server.ExpiryTime }).Milliseconds())
	p.writeField("tracking_total_keys", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Server.TrackedKeys }))
	p.writeField("tracking_total_items", sumBy(p.Shards, func(s *link.ShardStats) int { return s.Server.TrackedReaders }))
	p.writeField("tracking_total_prefixes", p.findMax(func(s *link.ShardStats) int { return s.Server.TrackedPrefixes }))
	p.writeField("evicted_scripts", p.findMax(func(s *link.ShardStats) int { return int(s.Server.EvictedScripts) }))
}

// formatExpiries returns the end of a database's line in the section Keyspace.
func (p *Page) formatExpiries(database int) string {
	var totalTTL, keyCount float64
	var hashCount int64
	for _, s := range p.Shards {
		stats, count := s.Server.Expiries[database], float64(s.Databases[database].Expiring)
		totalTTL, keyCount, hashCount = totalTTL+float64(stats.AverageTTL)*count, keyCount+count, hashCount+stats.HashCount
	}
	return fmt.Sprintf("avg_ttl=%.0f,subexpiry=%d", totalTTL/max(keyCount, 1), hashCount)
}
