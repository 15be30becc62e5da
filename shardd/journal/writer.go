package journal

import (
	"errors"
	"sync"
	"time"
)

const (
	syncInterval = time.Second
	// A burst's buffer is given back, so that a short queue stays small in memory.
	maxKeptBuffer = 1 << 20

	// Commit's caller waits for the disk only within these.
	maxDirectBatch = 32 << 10
	quickRound     = 500 * time.Microsecond
)

// writer is the goroutine that turns each group into one write and one sync.
type writer struct {
	journal *Journal

	turn       sync.Mutex // held for a round, by the goroutine or by Commit
	buffer     []byte
	completed  uint64 // the sequence of the last group written
	progress   progress
	usualRound time.Duration // a moving average
	failure    error
	stalled    *group  // what is left of a group that lacked space
	segment    *output // nil until a new directory's first batch

	// The next segment is being made, is ready, or has failed, if it was asked for.
	preparing chan spare
	spare     spare

	done chan struct{}
	err  error // set before done is closed
}

// progress holds the indexes of the last durable batch and the last synced one.
type progress struct{ durable, synced uint64 }

type spare struct {
	segment *output
	err     error
}

func (j *Journal) startWriter(segment *output) {
	last := j.Last().Index
	j.writer = &writer{journal: j, segment: segment, progress: progress{last, last}, done: make(chan struct{})}
	j.space.checkAvailable()
	go j.writer.run()
}

func (w *writer) run() {
	err := w.serve()
	if err != nil {
		w.journal.options.OnFailure(explain(err))
	} else {
		err = w.markCleanStop()
	}
	w.err = explain(errors.Join(err, w.release()))
	close(w.done)
}

// serve returns nil once the journal is closed and all of it is on disk.
func (w *writer) serve() error {
	j := w.journal
	var tick <-chan time.Time
	if j.options.Mode == EverySec {
		ticker := time.NewTicker(syncInterval)
		defer ticker.Stop()
		tick = ticker.C
	}
	spaceTicker := time.NewTicker(spaceCheckInterval)
	defer spaceTicker.Stop()
	for {
		mustSync := false
		select {
		case <-j.wake:
		case <-tick:
			mustSync = true
		case <-spaceTicker.C:
			if stalled := w.checkSpace(); !stalled {
				continue
			}
		}
		w.turn.Lock()
		before := w.progress
		var g group
		if w.failure == nil {
			g = w.round(mustSync)
		}
		after, err := w.progress, w.failure
		w.turn.Unlock()
		if err == nil && (after != before || g.mustSync) {
			j.options.OnProgress(after.durable, after.synced)
		}
		if g.reported != nil {
			close(g.reported)
		}
		if g.closing || err != nil {
			return err
		}
	}
}

// checkSpace updates Full, and tries again to make a spare that failed.
func (w *writer) checkSpace() (stalled bool) {
	w.journal.space.checkAvailable()
	w.turn.Lock()
	defer w.turn.Unlock()
	if w.pollSpare(); w.spare.err != nil && w.journal.space.hasRoom(0) {
		w.spare.err = nil
		w.prepareSpare()
	}
	return w.stalled != nil
}

// round writes the stalled group or else the pending one, and returns it unless it stalls.
func (w *writer) round(mustSync bool) group {
	j, start := w.journal, time.Now()
	var g group
	if w.stalled == nil {
		g = j.take(w.buffer)
		if w.buffer = g.frames; isOversized(g.frames) {
			w.buffer = nil
		}
	} else {
		g = *w.stalled
	}
	err := w.writeGroup(&g)
	if isNoSpace(err) && w.failure == nil && !g.closing && !j.isClosing() {
		w.stall(g, mustSync)
		return group{}
	}
	if w.failure = err; err == nil {
		w.failure = w.complete(&g, mustSync || j.options.Mode == Always || g.mustSync || g.closing)
	}
	w.usualRound += (time.Since(start) - w.usualRound) / 8
	return g
}

func isOversized(buffer []byte) bool {
	return cap(buffer) > maxKeptBuffer && len(buffer) < cap(buffer)/8 || cap(buffer) > 16*maxKeptBuffer
}

// stall keeps a group for another attempt. Repeating a partial write is safe,
// unlike repeating a failed sync.
func (w *writer) stall(g group, mustSync bool) {
	w.stalled = new(g)
	w.journal.space.set(writeStalled, true)
	if mustSync {
		w.failure = w.syncIfNeeded()
	}
}

// complete syncs a group that was written, if it must, and records the progress.
func (w *writer) complete(g *group, mustSync bool) error {
	if mustSync {
		if err := w.syncIfNeeded(); err != nil {
			return err
		}
	}
	w.completed, w.progress.durable = g.sequence, g.lastIndex
	if w.isSynced() {
		w.progress.synced = g.lastIndex
	}
	if w.stalled != nil {
		w.stalled = nil
		w.journal.space.set(writeStalled, false)
		w.journal.wakeWriter() // for the pending group
	}
	return nil
}

// writeGroup removes from g what it has written, so that it can be called again after an error.
func (w *writer) writeGroup(g *group) error {
	if s := g.snapshot; s != nil {
		if err := w.write(g.frames[:g.cut]); err != nil {
			return err
		}
		g.frames, g.snapshot = g.frames[g.cut:], nil
		start := snapshotStart{written: w.journal.policy.written.Load()}
		if start.previous, start.err = w.rotate(); start.err == nil {
			start.segment = w.segment.number
		}
		if s.start <- start; w.failure != nil {
			return w.failure
		}
	}
	return w.write(g.frames)
}

func (w *writer) write(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	j, size := w.journal, int64(len(frames))
	// A full segment grows rather than wait for the next one.
	if w.segment == nil || w.segment.end+size+frameHeaderSize > j.options.segmentSize && w.pollSpare() {
		if _, err := w.rotate(); err != nil {
			return err
		}
	}
	if err := w.segment.write(frames); err != nil {
		return err
	}
	j.backlog.Add(-size)
	j.policy.written.Add(size)
	if w.segment.end > j.options.segmentSize/4 {
		w.prepareSpare()
	}
	return nil
}

func (w *writer) isSynced() bool { return w.segment == nil || w.segment.synced == w.segment.end }

func (w *writer) syncIfNeeded() error {
	if w.isSynced() {
		return nil
	}
	return w.sync()
}

func (w *writer) sync() error {
	start := time.Now()
	err := w.segment.sync()
	w.journal.syncs.Add(1)
	took := int64(time.Since(start))
	if w.journal.syncTime.Add(took); took > w.journal.longestSync.Load() {
		w.journal.longestSync.Store(took)
	}
	return err
}

// prepareSpare starts to make the next segment, unless that was asked for already.
func (w *writer) prepareSpare() {
	if w.preparing != nil || w.spare.segment != nil || w.spare.err != nil {
		return
	}
	number := uint64(1)
	if w.segment != nil {
		number = w.segment.number + 1
	}
	j, made := w.journal, make(chan spare, 1)
	w.preparing = made
	go func() {
		segment, err := j.directory.newSegment(number, j.options.segmentSize)
		j.space.checkAvailable()
		j.space.set(noSpare, isNoSpace(err))
		made <- spare{segment, err}
	}()
}

func (w *writer) awaitSpare() {
	if w.preparing != nil {
		w.spare, w.preparing = <-w.preparing, nil
	}
}

// pollSpare reports whether the next segment is ready, without waiting for it.
func (w *writer) pollSpare() (ready bool) {
	if len(w.preparing) > 0 {
		w.awaitSpare()
	}
	return w.spare.segment != nil
}

// rotate moves on to the next segment. That one is on disk before anything
// points to it, and gets its first batch only when the pointer is on disk too.
// It returns where the previous segment ends. After an error the current segment
// is still usable, unless w.failure is set.
func (w *writer) rotate() (previous location, err error) {
	w.pollSpare()
	w.spare.err = nil // an earlier failure may be out of date
	w.prepareSpare()
	if w.awaitSpare(); w.spare.err != nil {
		return previous, w.spare.err
	}
	next := w.spare.segment
	if w.segment == nil {
		err = w.journal.directory.markSynced(next.location())
	} else if err = w.endSegment(); err == nil {
		previous = w.segment.location()
	}
	if err == nil {
		w.segment, w.spare = next, spare{}
	}
	return previous, err
}

func (w *writer) endSegment() error {
	err := w.segment.write(appendFrame(nil, kindEnd, nil))
	if isNoSpace(err) {
		return err
	}
	if err == nil {
		err = w.sync()
	}
	if err == nil {
		err = w.segment.file.Close()
	}
	w.failure = err
	return err
}

// markCleanStop notes the journal's end outside the segment, where cutting the
// segment short cannot take the note along, and drops the unused zeros.
func (w *writer) markCleanStop() error {
	if w.segment == nil {
		return nil
	}
	err := w.journal.directory.markSynced(w.segment.location())
	if isNoSpace(err) {
		return nil // all is synced, so the next start only treats this stop as a crash
	}
	if err != nil || w.journal.Full() { // the next start needs the zeros as its reserve
		return err
	}
	return w.segment.file.Truncate(w.segment.end)
}

// release closes the segment and removes the unused spare.
func (w *writer) release() (err error) {
	if w.awaitSpare(); w.spare.segment != nil {
		file := w.spare.segment.file
		if err = file.Close(); w.failure == nil && w.segment != nil { // a failed rotation may have pointed to it
			err = errors.Join(err, w.journal.directory.fs.Remove(file.Name()))
		}
	}
	if w.segment != nil {
		err = errors.Join(err, w.segment.file.Close())
	}
	return err
}
