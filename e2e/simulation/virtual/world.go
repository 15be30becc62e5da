// Package virtual is the simulator's hardware: a clock, machines, processes, TCP,
// disks and the slot map's store. Everything runs on the caller's goroutine and
// draws from one random generator, so a seed determines every event.
package virtual

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/zeebo/xxh3"
)

// A World is the clock and the queue of events.
type World struct {
	Random
	Network Network

	now        time.Duration
	events     eventQueue
	eventCount int
	stopped    bool
	trace      io.Writer
	digest     *xxh3.Hasher
	scratch    []byte
}

// NewWorld returns a world at time 0. trace may be nil.
func NewWorld(seed uint64, trace io.Writer) *World {
	w := &World{Random: NewRandom(seed), trace: trace, digest: xxh3.New()}
	w.Network = newNetwork(w)
	return w
}

// Now returns the true time, which no process can read.
func (w *World) Now() time.Duration { return w.now }

// After schedules run. Events of the same time run in the order of these calls.
func (w *World) After(delay time.Duration, run func()) { w.schedule(delay, action{run: run}) }

func (w *World) schedule(delay time.Duration, a action) {
	w.eventCount++
	w.events.push(w.now+max(delay, 0), w.eventCount, a)
}

// EventCount counts the events that were ever scheduled.
func (w *World) EventCount() int { return w.eventCount }

// Run runs events until Stop, until none is left, or until maxEventCount have been scheduled.
func (w *World) Run(maxEventCount int) {
	for w.stopped = false; !w.stopped && len(w.events.heap) > 0 && w.eventCount < maxEventCount; {
		var next action
		if w.now, next = w.events.pop(); next.path == nil || next.path.delivers() {
			next.run()
		}
	}
}

// Stop makes Run return after the current event.
func (w *World) Stop() { w.stopped = true }

// Tracing reports whether Tracef writes anything.
func (w *World) Tracing() bool { return w.trace != nil }

// Tracef adds a line to the trace.
func (w *World) Tracef(source, format string, args ...any) {
	if w.trace != nil {
		_, _ = fmt.Fprintf(w.trace, "%11.6f %-12s %s\n", w.now.Seconds(), source, fmt.Sprintf(format, args...))
	}
}

// Digest returns a hash of every byte that was written to a connection or a disk, and of when.
func (w *World) Digest() uint64 { return w.digest.Sum64() }

func (w *World) addToDigest(data []byte) {
	w.scratch = binary.LittleEndian.AppendUint64(w.scratch[:0], uint64(w.now))
	_, _ = w.digest.Write(w.scratch)
	_, _ = w.digest.Write(data)
}
