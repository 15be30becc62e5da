package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// statusInterval is also the lag up to which a cutover begins.
	statusInterval = time.Second
	// maxFenceAttemptCount bounds the interruptions of the source's clients.
	maxFenceAttemptCount = 5
)

// errFinished ends a replication's tasks without a failure.
var errFinished = errors.New("finished")

// A replication is one copy by PSYNC. One goroutine receives, one loads and applies, and the caller's supervises.
type replication struct {
	*importer
	replica       *replica
	applier       *applier
	isLoaded      atomic.Bool
	stopReceiving func()

	outputBufferLimit int64 // of the source; 0 if there is none, or once it has been reported
}

// replicate returns nil after a copy without --follow, after a cutover, and when following is interrupted.
// With errNewCopy it may return the session for that copy.
func (im *importer) replicate(ctx context.Context, session *syncSession) (next *syncSession, err error) {
	defer session.close()
	r := &replication{importer: im, outputBufferLimit: im.source.getOutputBufferLimit(ctx)}
	if r.replica, err = newReplica(im.Source, im.console, session.position); err != nil {
		return nil, err
	}
	r.applier = &applier{replica: r.replica, destination: im.destination, console: im.console}

	// An interrupt ends active but not working, so that what has been received is still applied.
	working, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	active, deactivate := context.WithCancel(ctx)
	receiving, stopReceiving := context.WithCancel(active)
	defer fail(nil)
	r.stopReceiving = stopReceiving
	context.AfterFunc(working, func() {
		deactivate()
		session.close()
		r.replica.close()
	})
	var tasks sync.WaitGroup
	tasks.Go(func() {
		if err := r.replica.receiveSnapshot(session); err != nil {
			fail(err)
		} else if !im.Follow {
			session.close()
		} else if next, err = r.replica.receiveStream(receiving, ctx, session); receiving.Err() == nil {
			fail(err)
		}
	})
	tasks.Go(func() {
		if err := r.loadAndApply(active, working); err != nil {
			fail(err)
		}
	})
	if err = r.supervise(active); im.Cutover {
		if err == nil {
			fail(errFinished)
			tasks.Wait()
			return nil, nil
		}
		fail(err)
		im.unfence(ctx) // before the applier has stopped, which may wait for a shard
	}
	tasks.Wait()
	if err = context.Cause(working); errors.Is(err, errFinished) {
		return nil, nil
	} else if err == nil {
		im.stopOffset = r.replica.appliedOffset.Load()
	}
	return next, err
}

func (r *replication) loadAndApply(active, working context.Context) error {
	summary, err := r.Target.LoadRDB(active, r.replica.snapshot, 0)
	if err == nil {
		err = r.commitCopy(active, summary)
	}
	if r.replica.snapshot.close(); err != nil || !r.Follow {
		return cmp.Or(err, errFinished)
	}
	// A replica's stream does not begin with SELECT.
	r.applier.sourceDatabase, _ = strconv.Atoi(summary.Properties["repl-stream-db"])
	if r.applier.conn, err = r.proxy.connect(context.WithoutCancel(working), shardTimeout+time.Minute); err != nil {
		return err
	}
	defer r.applier.conn.close()
	r.isLoaded.Store(true)
	return r.applier.run(working)
}

// supervise shows the lag until ctx ends, and cuts over when that is small. It returns nil only after a cutover.
func (r *replication) supervise(ctx context.Context) error {
	for !waitUntil(ctx, statusInterval, r.isLoaded.Load) && ctx.Err() == nil {
		r.sampleOffset(ctx)
	}
	for attemptCount := 0; ctx.Err() == nil; {
		isCaughtUp := r.measureLag(ctx)
		if isCaughtUp {
			r.failedCopyCount = 0
		}
		switch {
		case !isCaughtUp || !r.Cutover:
			sleep(ctx, statusInterval)
		case !r.IsConfirmed:
			if err := r.askForConfirmation(ctx); err != nil {
				return err
			}
		default:
			err := r.cutOver(ctx, r.replica, r.stopReceiving)
			if attemptCount++; !errors.Is(err, errNotDrained) || attemptCount == maxFenceAttemptCount || ctx.Err() != nil {
				return err
			}
			r.console.printLine("The source serves again, because %v. Retrying.", err)
		}
	}
	return context.Cause(ctx)
}

// measureLag times how long the source's present offset takes to be applied, and reports whether that is within statusInterval.
func (r *replication) measureLag(ctx context.Context) bool {
	goal, isKnown := r.sampleOffset(ctx)
	start := time.Now()
	for latest := goal; isKnown && ctx.Err() == nil; latest, isKnown = r.sampleOffset(ctx) {
		isApplied := waitUntil(ctx, statusInterval, func() bool { return r.replica.appliedOffset.Load() >= goal })
		lag, backlog := time.Since(start), max(latest-r.replica.appliedOffset.Load(), 0)
		r.console.showStatus("Following: lag %.1f s, %s behind; %s commands applied.",
			lag.Seconds(), humanize.IBytes(uint64(backlog)), humanize.Comma(r.applier.commandCount.Load()))
		if isApplied {
			return lag <= statusInterval
		}
	}
	if ctx.Err() == nil {
		r.console.showStatus("Following: the lag is unknown, because the source does not answer or has a new replication id.")
	}
	return false
}

// sampleOffset returns the end of the source's stream, and warns if the source holds much of it for this replica.
func (r *replication) sampleOffset(ctx context.Context) (offset int64, isKnown bool) {
	info, err := r.source.getInfo(ctx, "replication")
	end, received := getPosition(info), r.replica.received.Load()
	if err != nil || end.replicationID != received.replicationID {
		return 0, false
	}
	if unsent := end.offset - received.offset; r.Follow && r.outputBufferLimit > 0 && unsent > r.outputBufferLimit/2 {
		r.console.printLine("Warning: the source holds %s for this replica, and may disconnect it from %s on. Raise its client-output-buffer-limit for replicas.",
			humanize.IBytes(uint64(unsent)), humanize.IBytes(uint64(r.outputBufferLimit)))
		r.outputBufferLimit = 0
	}
	return end.offset, true
}

// copyBySync replicates, and starts again whenever the copy cannot be continued.
func (im *importer) copyBySync(ctx context.Context, session *syncSession) (err error) {
	const maxFailedCopyCount = 3
	for {
		im.console.printLine("Copying a snapshot from %s.", im.Source)
		if session, err = im.replicate(ctx, session); !errors.Is(err, errNewCopy) || ctx.Err() != nil {
			return err
		}
		if im.failedCopyCount++; im.failedCopyCount > maxFailedCopyCount {
			return fmt.Errorf("%d copies in a row did not catch up; check the source's client-output-buffer-limit, repl-backlog-size and log. Now %w", maxFailedCopyCount+1, err)
		}
		im.console.printLine("Starting again, because %v.", err)
		if session == nil {
			if session, err = requestSync(ctx, im.Source, position{}); err != nil {
				return err
			}
		}
		if err := im.clearCopy(ctx); err != nil {
			return err
		}
	}
}
