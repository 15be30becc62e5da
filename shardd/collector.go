package shardd

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// A collectorPacer keeps the heap close to the size of the data. Go's default
// lets it double between collections, but ours holds few pointers, so that
// collecting is cheap however large it is.
type collectorPacer struct {
	percent  int
	sizeSeen int64 // when percent was last worked out
	release  releaseSchedule

	isReleaseRequested atomic.Bool // by MEMORY PURGE, on the loop
}

func (p *collectorPacer) adjust(size int64) {
	const (
		baseline     = 8 << 20 // the heap of an empty shard
		headroom     = 8 << 20
		leastPercent = 10
		tracedFactor = 8
	)
	if p.release.isDue(size, time.Now()) || p.isReleaseRequested.Swap(false) {
		debug.FreeOSMemory()
	}
	if max(size-p.sizeSeen, p.sizeSeen-size) <= size/16 && p.percent != 0 {
		return
	}
	p.sizeSeen = size
	// Many mid-sized values do mean many pointers, and then collections had better be rarer.
	traced := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	metrics.Read(traced)
	room := max(headroom, min(tracedFactor*int64(traced[0].Value.Uint64()), size/2))
	// In steps, because each change stops the world for a moment.
	percent := max(int(100*room/(size+baseline))/leastPercent*leastPercent, leastPercent)
	if percent != p.percent && os.Getenv("GOGC") == "" {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

// A releaseSchedule decides when to return memory to the system. A deleted or
// drained queue causes no allocations, so nothing else would start a collection,
// and the runtime by itself would keep the free pages for minutes.
type releaseSchedule struct {
	peak     int64     // the data's largest size since memory was last released
	shrunkAt time.Time // since when it has been well below that
	repeatAt time.Time
}

const (
	minReleaseSize = 16 << 20
	// A queue that fills again sooner keeps its pages.
	releaseDelay = time.Second
	// A second release frees what a capture or a sync.Pool still held at the first.
	releaseRepeatDelay = 4 * time.Second
)

func (r *releaseSchedule) isDue(size int64, now time.Time) bool {
	switch r.peak = max(r.peak, size); {
	case r.peak-size < max(size/8, minReleaseSize):
		r.shrunkAt = time.Time{}
	case r.shrunkAt.IsZero():
		r.shrunkAt = now
	case now.Sub(r.shrunkAt) >= releaseDelay:
		*r = releaseSchedule{peak: size, repeatAt: now.Add(releaseRepeatDelay)}
		return true
	}
	if r.repeatAt.IsZero() || now.Before(r.repeatAt) {
		return false
	}
	r.repeatAt = time.Time{}
	return true
}
