package journal

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Below these sizes a snapshot would save too little to be worth taking.
	busyFloor  = 8 << 20
	quietFloor = 1 << 20

	quietAfter = 2 * time.Second
	retryAfter = 10 * time.Second
)

// policy decides when to take a snapshot. Any goroutine may use it.
type policy struct {
	written atomic.Int64 // bytes of batches, replayed ones included

	mu           sync.Mutex
	covered      int64 // how many of them the snapshot has replaced
	snapshotSize int64
	snapshotLive int64 // the live bytes when the snapshot began
	live         int64 // the last value given, which a running snapshot keeps
	running      bool
	notBefore    time.Time
	quietSince   time.Time
	quietFrom    int64 // written, at quietSince
}

// SnapshotDue reports whether a snapshot should begin, given the size of the
// live data. Ask now and then even when nothing is written.
func (j *Journal) SnapshotDue(liveBytes int64) bool {
	return j.policy.due(liveBytes, j.Full(), time.Now())
}

func (p *policy) due(live int64, diskFull bool, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	written := p.written.Load()
	if p.quietSince.IsZero() || written-p.quietFrom > quietFloor/16 {
		p.quietSince, p.quietFrom = now, written
	}
	if p.running || now.Before(p.notBefore) {
		return false
	}
	p.live = live
	batches := written - p.covered
	switch {
	case batches > max(busyFloor, live/2):
		return true
	case diskFull && batches > quietFloor && p.snapshotSize+batches > live:
		return true // it would free space
	case p.snapshotSize > quietFloor && live < p.snapshotLive/4:
		return true // the data has shrunk
	}
	// A snapshot loads much faster than batches do, and a quiet shard has the time.
	return now.Sub(p.quietSince) >= quietAfter && batches > max(quietFloor, live/8)
}

func (p *policy) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = true
}

// loaded notes what Replay found. The snapshot's size stands in for the live
// bytes it was taken at.
func (p *policy) loaded(snapshotSize, batches int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.snapshotSize, p.snapshotLive = snapshotSize, snapshotSize
	p.written.Store(batches)
}

func (p *policy) committed(size, covers int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.snapshotSize, p.snapshotLive, p.covered = false, size, p.live, covers
}

func (p *policy) aborted(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.notBefore = false, now.Add(retryAfter)
}

func (p *policy) bytes() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.snapshotSize + p.written.Load() - p.covered
}

func (p *policy) getSnapshotSize() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.snapshotSize
}
