package live

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	acknowledgementInterval = time.Second
	reconnectInterval       = 100 * time.Millisecond
	maxReconnectInterval    = 2 * time.Second
)

// errNewCopy means that the stream cannot bring the present copy up to date.
var errNewCopy = errors.New("a new copy is needed")

// A replica receives one snapshot and the stream that follows it, across connections, into two spools.
type replica struct {
	endpoint *Endpoint
	console  *console

	snapshot, stream *spool
	received         atomic.Pointer[position]
	appliedOffset    atomic.Int64
	// acknowledgementRequests has the applied offset sent at once.
	acknowledgementRequests chan struct{}
}

func newReplica(endpoint *Endpoint, console *console, start position) (r *replica, err error) {
	r = &replica{endpoint: endpoint, console: console, acknowledgementRequests: make(chan struct{}, 1)}
	r.received.Store(&start)
	r.appliedOffset.Store(start.offset)
	if r.snapshot, err = newSpool(spoolCapacity); err != nil {
		return nil, err
	}
	if r.stream, err = newSpool(spoolCapacity); err != nil {
		r.snapshot.close()
		return nil, err
	}
	return r, nil
}

func (r *replica) close() {
	r.snapshot.close()
	r.stream.close()
}

func (r *replica) receiveSnapshot(session *syncSession) error {
	err := copySnapshot(r.snapshot, session.replyReader)
	if err == nil {
		r.snapshot.endInput()
	} else if !errors.Is(err, errSpool) {
		err = fmt.Errorf("%w: the transfer of the snapshot failed: %w", errNewCopy, err)
	}
	return err
}

// receiveStream runs until ctx ends or the stream cannot be resumed. In that case it may return
// a session with a new snapshot, which it has dialed with sessionContext and the caller must close.
func (r *replica) receiveStream(ctx, sessionContext context.Context, session *syncSession) (next *syncSession, err error) {
	defer r.stream.endInput()
	for {
		if err = r.copyStream(ctx, session); errors.Is(err, errSpool) {
			return nil, err
		}
		if session, err = r.resume(ctx, sessionContext, err); err != nil {
			return nil, err
		} else if session.hasSnapshot {
			return session, fmt.Errorf("%w: the source has restarted, or its repl-backlog-size is too small for the interruption", errNewCopy)
		}
		r.received.Store(&session.position)
		r.console.printLine("Resumed replication at offset %d.", session.offset)
	}
}

// copyStream returns when the connection has failed, and closes it.
func (r *replica) copyStream(ctx context.Context, session *syncSession) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, session.close)
	tasks.Go(func() { r.sendAcknowledgements(ctx, session.connection) })

	for received, buffer := session.position, make([]byte, connectionBufferSize); ; {
		count, err := session.Read(buffer)
		if err != nil {
			return err
		}
		if _, err := r.stream.Write(buffer[:count]); err != nil {
			return err
		}
		received.offset += int64(count)
		r.received.Store(new(received))
	}
}

// sendAcknowledgements keeps the source from timing the replica out. After a
// diskless transfer, the source also starts the stream only on an acknowledgement, and
// ignores those before its child process has ended. So the first ones are closer together.
func (r *replica) sendAcknowledgements(ctx context.Context, conn *connection) {
	for delay := acknowledgementInterval / 32; ; delay = min(2*delay, acknowledgementInterval) {
		conn.send("REPLCONF", "ACK", strconv.FormatInt(r.appliedOffset.Load(), 10))
		if conn.flush() != nil {
			conn.close()
			return
		}
		select {
		case <-time.After(delay):
		case <-r.acknowledgementRequests:
		case <-ctx.Done():
			return
		}
	}
}

func (r *replica) requestAcknowledgement() {
	select {
	case r.acknowledgementRequests <- struct{}{}:
	default:
	}
}

// resume reconnects until it succeeds, PSYNC is refused or ctx ends.
func (r *replica) resume(ctx, sessionContext context.Context, cause error) (*syncSession, error) {
	for delay, isReported := reconnectInterval, false; ctx.Err() == nil; delay = min(2*delay, maxReconnectInterval) {
		attemptContext, cancelAttempt := context.WithCancel(sessionContext)
		unregister := context.AfterFunc(ctx, cancelAttempt)
		session, err := requestSync(attemptContext, r.endpoint, *r.received.Load())
		if unregister(); err == nil {
			return session, nil
		}
		if cancelAttempt(); errors.Is(err, errSyncRefused) {
			return nil, err
		}
		if delay == maxReconnectInterval && !isReported {
			r.console.printLine("Replication is interrupted (%v). Retrying after: %v.", cause, err)
			isReported = true
		}
		sleep(ctx, delay)
	}
	return nil, context.Cause(ctx)
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}

// waitUntil polls isDone, and reports whether it became true before timeout passed or ctx ended.
func waitUntil(ctx context.Context, timeout time.Duration, isDone func() bool) bool {
	for deadline, delay := time.Now().Add(timeout), time.Millisecond; !isDone(); delay = min(delay+time.Millisecond, 20*time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
		sleep(ctx, delay)
	}
	return true
}
