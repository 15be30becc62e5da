package journal

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// The journal is full below this much available space, or below an eighth of a
	// small disk. The rest is for consumers' batches and for a snapshot.
	minAvailableSpace = 64 << 20
	// Reserve does not query the disk for a batch up to this size.
	maxUncheckedBatch = 64 << 10

	spaceCheckInterval = 250 * time.Millisecond
)

// shortage is a set of reasons for which the journal is full.
type shortage uint32

const (
	lowSpace     shortage = 1 << iota // the file system reports too little
	noSpare                           // the next segment could not be allocated
	writeStalled                      // a batch could not be written
)

// spaceMonitor tracks whether the journal is full. Any goroutine may use it.
type spaceMonitor struct {
	directory *directory
	log       *slog.Logger

	mu        sync.Mutex // orders the changes and their log lines
	shortages atomic.Uint32
}

// Full reports whether the disk is nearly full, so that the caller should refuse
// writes that add data. Commit still accepts batches. They use the remaining
// space and the preallocated segments, and after that they wait for space.
// Full clears by itself, and any goroutine may call it.
func (j *Journal) Full() bool { return j.space.shortages.Load() != 0 }

// Reserve reports whether a batch of size bytes fits without making the journal
// full. It sets no space aside, and makes one system call if the batch is large.
func (j *Journal) Reserve(size int) bool {
	return !j.Full() && (size <= maxUncheckedBatch || j.options.Mode == None || j.space.hasRoom(int64(size+j.Backlog())))
}

// hasRoom reports whether size bytes are available above the minimum.
// If the file system cannot say, only a failed write shows that it is full.
func (m *spaceMonitor) hasRoom(size int64) bool {
	available, total, err := m.directory.fs.GetSpace(m.directory.dir)
	return err != nil || total == 0 || available-size >= min(minAvailableSpace, total/8)
}

func (m *spaceMonitor) isStalled() bool { return shortage(m.shortages.Load())&writeStalled != 0 }

func (m *spaceMonitor) checkAvailable() { m.set(lowSpace, !m.hasRoom(0)) }

func (m *spaceMonitor) set(reason shortage, present bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := shortage(m.shortages.Load())
	after := before &^ reason
	if present {
		after |= reason
	}
	m.shortages.Store(uint32(after))
	switch {
	case after&^before == writeStalled:
		m.log.Error("the disk is full and the journal's reserve is used up: replies wait until there is space", "directory", m.directory.dir)
	case before == 0 && after != 0:
		m.log.Warn("the disk is full: writes that add data are refused until there is space", "directory", m.directory.dir)
	case before != 0 && after == 0:
		m.log.Info("the disk has space again: writes are accepted", "directory", m.directory.dir)
	}
}
