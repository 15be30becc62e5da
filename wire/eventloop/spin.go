package eventloop

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSpinDuration = 50 * time.Microsecond
	// Traffic is sparse after more than sparseThreshold consecutive batches of at most maxSmallBatch events.
	maxSmallBatch, sparseThreshold = 3, 8
	// A spin longer than preemptionThreshold has lost the processor to another program.
	// A sleeping thread would have got it back at once, so spinning stops for spinBackoff.
	preemptionThreshold = time.Millisecond
	spinBackoff         = time.Second
)

// A spinner busy-polls briefly while a few clients send one command right after
// another. Waking a thread costs such a client more than its command does. With
// many clients the loop rarely sleeps anyway.
type spinner struct {
	awaitsShards    func() bool // nil if the loop never spins
	smallBatchCount int         // consecutive
	// Whether the last sleep of each kind was shorter than maxSpinDuration.
	shardWaitWasShort, clientWaitWasShort bool
	backoffUntil                          time.Time
}

// AllowSpinning lets the loop busy-poll through a wait that it expects to be short.
// While awaitsShards returns true, losing the processor is expected and causes no backoff.
func (l *Loop) AllowSpinning(awaitsShards func() bool) { l.spinner.awaitsShards = awaitsShards }

func (s *spinner) recordBatch(eventCount int) {
	if s.smallBatchCount++; eventCount > maxSmallBatch {
		s.smallBatchCount = 0
	}
}

// selectHistory returns the flag for the current kind of wait, or nil unless
// spinning is allowed and traffic is sparse.
func (s *spinner) selectHistory() (wasShort *bool) {
	switch {
	case s.awaitsShards == nil || s.smallBatchCount <= sparseThreshold:
		return nil
	case s.awaitsShards():
		return &s.shardWaitWasShort
	}
	return &s.clientWaitWasShort
}

func (s *spinner) recordSleep(start time.Time) {
	if wasShort := s.selectHistory(); wasShort != nil {
		*wasShort = time.Since(start) < maxSpinDuration
	}
}

func (s *spinner) shouldSpin(now time.Time) bool {
	wasShort := s.selectHistory()
	return wasShort != nil && *wasShort && !now.Before(s.backoffUntil)
}

// spin polls until there are events, or maxSpinDuration has passed since start.
func (s *spinner) spin(start time.Time, p *poller) (events []unix.EpollEvent) {
	var elapsed time.Duration
	for events = p.poll(); len(events) == 0 && elapsed < maxSpinDuration; events = p.poll() {
		_, _, _ = syscall.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // a shard may share this processor
		elapsed = time.Since(start)
	}
	if elapsed > preemptionThreshold && !s.awaitsShards() {
		s.backoffUntil = start.Add(spinBackoff)
	}
	return events
}
