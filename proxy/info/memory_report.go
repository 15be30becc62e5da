package info

import (
	"fmt"
	"runtime"
	"strings"

	"sluice/wire/link"
	"sluice/wire/resp"
)

// MemorySources are those of the MEMORY subcommands.
var MemorySources = Sources{Shards: true, Workers: true, Parts: link.StatsProcess | link.StatsDatabases}

// A memoryReport has the sums that INFO and MEMORY STATS share, in bytes. used_memory counts the data alone.
type memoryReport struct {
	peak, resident                          int64
	heapAllocated, heapActive, heapResident int64
	// These are the overhead.
	backlog, clients, journal, scripts, libraries int64
}

func (p *Page) sumMemory() (r memoryReport) {
	for _, s := range p.Shards {
		r.peak += s.PeakMemory
		r.resident += s.Resident
		r.heapAllocated += s.Server.HeapAllocated
		r.heapActive += s.Server.HeapActive
		r.heapResident += s.Server.HeapResident
		r.journal += s.Server.JournalBacklog
		r.scripts += s.Server.ScriptBytes
		r.libraries += s.Server.LibraryBytes
	}
	r.backlog, r.clients = p.sumBacklogs(), int64(sumBy(p.Workers, func(w *Report) int { return w.BufferedBytes }))
	return r
}

func (r *memoryReport) getOverhead() int64 {
	return r.backlog + r.clients + r.journal + r.scripts + r.libraries
}

// computeRatio returns 1 for 0/0.
func computeRatio(numerator, denominator int64) float64 {
	return float64(max(numerator, 1)) / float64(max(denominator, 1))
}

// A memoryExcess compares a size with a smaller one.
type memoryExcess struct {
	infoPrefix, ratioKey, bytesKey string // in INFO and in MEMORY STATS
	size, base                     int64
}

func (r *memoryReport) listExcesses() []memoryExcess {
	return []memoryExcess{
		{"allocator_frag", "allocator-fragmentation.ratio", "allocator-fragmentation.bytes", r.heapActive, r.heapAllocated},
		{"allocator_rss", "allocator-rss.ratio", "allocator-rss.bytes", r.heapResident, r.heapActive},
		{"rss_overhead", "rss-overhead.ratio", "rss-overhead.bytes", r.resident, r.heapResident},
		{"mem_fragmentation", "fragmentation", "fragmentation.bytes", r.resident, r.heapAllocated},
	}
}

func (p *Page) writeMemoryDetails(used int64) {
	r := p.sumMemory()
	p.writeDecimal("used_memory_peak_perc", 100*computeRatio(used, r.peak), "%")
	p.writeField("used_memory_overhead", r.getOverhead())
	p.writeDecimal("used_memory_dataset_perc", 100*computeRatio(used, used+r.getOverhead()), "%")
	p.writeField("allocator_allocated", r.heapAllocated)
	p.writeField("allocator_active", r.heapActive)
	p.writeField("allocator_resident", r.heapResident)
	for _, excess := range r.listExcesses() {
		p.writeDecimal(excess.infoPrefix+"_ratio", computeRatio(excess.size, excess.base), "")
		p.writeField(excess.infoPrefix+"_bytes", excess.size-excess.base)
	}
	p.writeSize("total_system_memory", int64(p.findMax(func(s *link.ShardStats) int { return int(s.Server.SystemMemory) })))
	p.writeField("mem_allocator", runtime.Version())
	p.writeField("mem_replication_backlog", r.backlog)
	p.writeField("mem_total_replication_buffers", r.backlog)
	p.writeField("mem_clients_normal", r.clients)
	p.writeField("mem_aof_buffer", r.journal)
	p.writeField("mem_not_counted_for_evict", r.getOverhead())
	p.writeSize("used_memory_lua", 0) // a script keeps nothing between runs
	p.writeField("used_memory_vm_eval", 0)
	p.writeField("used_memory_vm_functions", r.libraries)
	p.writeSize("used_memory_vm_total", r.libraries)

	var libraryCount, functionCount, codeSize int
	for _, library := range p.Settings.ListLibraries() {
		libraryCount, functionCount, codeSize = libraryCount+1, functionCount+library.FunctionCount, codeSize+len(library.Code)
	}
	p.writeField("used_memory_scripts_eval", r.scripts)
	p.writeField("used_memory_functions", codeSize)
	p.writeSize("used_memory_scripts", r.scripts+int64(codeSize))
	p.writeField("number_of_functions", functionCount)
	p.writeField("number_of_libraries", libraryCount)
}

// WriteMemoryStats writes the reply to MEMORY STATS.
func (p *Page) WriteMemoryStats(w *resp.Writer) {
	r := p.sumMemory()
	used, _ := p.Memory.measure(p.Map, p.Shards)
	var keyCount int64
	for _, s := range p.Shards {
		for database, stats := range s.Databases {
			if p.User.CanSeeDatabase(database) {
				keyCount += stats.Keys
			}
		}
	}
	mark, count := w.Mark(), 0
	writeKey := func(key string) *resp.Writer {
		w.BulkString(key)
		count++
		return w
	}
	writeKey("peak.allocated").Int(r.peak)
	writeKey("total.allocated").Int(used)
	writeKey("replication.backlog").Int(r.backlog)
	writeKey("clients.normal").Int(r.clients)
	writeKey("aof.buffer").Int(r.journal)
	writeKey("lua.caches").Int(r.scripts)
	writeKey("functions.caches").Int(r.libraries)
	writeKey("overhead.total").Int(r.getOverhead())
	writeKey("keys.count").Int(keyCount)
	writeKey("keys.bytes-per-key").Int(min(keyCount, 1) * used / max(keyCount, 1))
	writeKey("dataset.bytes").Int(used)
	writeKey("dataset.percentage").Double(100 * computeRatio(used, used+r.getOverhead()))
	writeKey("peak.percentage").Double(100 * computeRatio(used, r.peak))
	writeKey("allocator.allocated").Int(r.heapAllocated)
	writeKey("allocator.active").Int(r.heapActive)
	writeKey("allocator.resident").Int(r.heapResident)
	for _, excess := range r.listExcesses() {
		writeKey(excess.ratioKey).Double(computeRatio(excess.size, excess.base))
		writeKey(excess.bytesKey).Int(excess.size - excess.base)
	}
	w.MapAt(mark, count)
}

// WriteAllocatorStats writes the reply to MEMORY MALLOC-STATS.
func (p *Page) WriteAllocatorStats(w *resp.Writer) {
	var text strings.Builder
	for _, s := range p.Shards {
		fmt.Fprintf(&text, "shard %s: data=%d heap_allocated=%d heap_active=%d heap_resident=%d process_resident=%d\n",
			s.ID, s.Memory, s.Server.HeapAllocated, s.Server.HeapActive, s.Server.HeapResident, s.Resident)
	}
	w.Verbatim("txt", text.String())
}

// WriteMemoryDoctor writes the reply to MEMORY DOCTOR.
func (p *Page) WriteMemoryDoctor(w *resp.Writer) {
	const minExcess = 64 << 20
	var text strings.Builder
	for _, s := range p.Shards {
		if s.MaxMemory > 0 && s.Memory > s.MaxMemory/10*9 {
			fmt.Fprintf(&text, "Shard %s uses %d%% of its --max-memory. Drain its queues, raise the limit or move slots to another shard.\n", s.ID, 100*s.Memory/s.MaxMemory)
		}
		if s.Resident > 2*s.Memory+minExcess {
			fmt.Fprintf(&text, "Shard %s takes %d MiB for %d MiB of data. MEMORY PURGE returns its free pages to the system.\n", s.ID, s.Resident>>20, s.Memory>>20)
		}
	}
	if text.Len() == 0 {
		text.WriteString("No shard is near its memory limit, or takes much more memory than its data.\n")
	}
	w.Verbatim("txt", text.String())
}
