package shardd

import (
	"runtime/metrics"
	"syscall"
	"time"

	"sluice/wire/link"
)

// addProcessStats adds the figures of Go's heap and of the operating system.
func addProcessStats(stats *link.ServerStats) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	stats.HeapAllocated = int64(samples[0].Value.Uint64())
	stats.HeapActive = stats.HeapAllocated + int64(samples[1].Value.Uint64())
	stats.HeapResident = stats.HeapActive + int64(samples[2].Value.Uint64())

	var system syscall.Sysinfo_t
	var usage syscall.Rusage
	_, _ = syscall.Sysinfo(&system), syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // they fail only for a bad argument
	stats.SystemMemory = int64(system.Totalram) * int64(system.Unit)
	stats.UserTime, stats.SystemTime = time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())
}
