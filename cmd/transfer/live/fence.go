package live

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	// The fence makes the source a replica of port 0, on which nothing can listen.
	fenceHost, fencePort = "127.0.0.1", "0"
	unfenceCommand       = "REPLICAOF NO ONE"

	// drainTimeout bounds the wait for the rest of the stream. The pause outlasts it, and ends by itself if the import is killed.
	drainTimeout  = 3 * time.Second
	pauseDuration = 2 * drainTimeout
)

// errNotDrained means that the source serves again, and that the fence may be tried again.
var errNotDrained = errors.New("the rest of the stream did not arrive")

// A fence makes the source read-only. Writes, pops and scripts then get READONLY,
// and blocked clients UNBLOCKED. The source also stops expiring and evicting keys.
type fence struct {
	source   *source
	mayBeSet bool
	position position // where the source's stream has ended
}

func isFenced(replication serverInfo) bool {
	return !replication.isPrimary() && replication["master_port"] == fencePort
}

// checkPossible finds out, without a change, whether the source can be fenced and would stay so.
func (f *fence) checkPossible(ctx context.Context) error {
	s := f.source
	if replication, err := s.getInfo(ctx, "replication"); err != nil {
		return err
	} else if !replication.isPrimary() {
		return errors.New("--cutover needs the address of a primary, and the source is a replica")
	}
	for _, args := range [][]string{{"REPLICAOF", "NO", "ONE"}, {"CLIENT", "PAUSE", "0", "WRITE"}} {
		if _, err := s.call(ctx, args...); isErrorReply(err) {
			return fmt.Errorf("--cutover cannot make the source read-only, because it refuses %s (%.80s). "+
				"Stop its writers and workers, and import without --cutover", args[0], err.Error())
		} else if err != nil {
			return err
		}
	}
	for _, name := range []string{"replica-read-only", "replica-serve-stale-data"} {
		if s.getSetting(ctx, name) == "no" {
			return fmt.Errorf("--cutover needs `CONFIG SET %s yes` on the source", name)
		}
	}
	if counts, _ := s.call(ctx, "PUBSUB", "NUMSUB", "__sentinel__:hello"); len(counts.elements) == 2 && counts.elements[1].number > 0 {
		return errors.New("the source is monitored by Sentinel, which would promote a replica after the cutover: run SENTINEL REMOVE on each Sentinel first")
	}
	return nil
}

// set fences the source.
func (f *fence) set(ctx context.Context) error {
	f.mayBeSet = true
	// An interrupt must not abandon the command, or it could run after the one that undoes it.
	if _, err := f.source.call(context.WithoutCancel(ctx), "REPLICAOF", fenceHost, fencePort); err != nil {
		return err
	}
	replication, err := f.source.getInfo(ctx, "replication")
	if err == nil && (!isFenced(replication) || replication["slave_read_only"] != "1") {
		return errors.New("the source is not read-only after REPLICAOF")
	}
	f.position = getPosition(replication)
	return err
}

func getPosition(replication serverInfo) position {
	return position{replication["master_replid"], replication.getOffset()}
}

// setAfterDraining fences the source once the replica has received all of its stream. REPLICAOF may
// disconnect replicas, so writes are paused first. The positions decide, and not the pause, which may have ended.
func (f *fence) setAfterDraining(ctx context.Context, r *replica) error {
	s := f.source
	awaitPosition := func(end position) bool {
		return waitUntil(ctx, drainTimeout, func() bool {
			received := r.received.Load()
			return received.replicationID == end.replicationID && received.offset >= end.offset
		})
	}
	_, err := s.call(ctx, "CLIENT", "PAUSE", strconv.FormatInt(pauseDuration.Milliseconds(), 10), "WRITE")
	var replication serverInfo
	if err == nil {
		replication, err = s.getInfo(ctx, "replication")
	}
	if err == nil && !awaitPosition(getPosition(replication)) {
		err = errNotDrained
	}
	if err == nil {
		err = f.set(ctx)
	}
	_, _ = s.call(context.WithoutCancel(ctx), "CLIENT", "UNPAUSE") // the pause also ends by itself
	if err != nil || awaitPosition(f.position) {
		return err
	}
	if err := f.remove(ctx); err != nil {
		return err
	}
	return errNotDrained
}

// verify checks that nothing has restarted or promoted the source since set.
func (f *fence) verify(ctx context.Context) error {
	replication, err := f.source.getInfo(ctx, "replication")
	if err == nil && (!isFenced(replication) || getPosition(replication) != f.position) {
		return errors.New("the source was restarted or promoted during the cutover")
	}
	return err
}

// remove undoes set, also if ctx has ended.
func (f *fence) remove(ctx context.Context) error {
	if !f.mayBeSet {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	replication, err := f.source.getInfo(ctx, "replication")
	if err == nil && isFenced(replication) { // and not another server's replica by now
		_, err = f.source.call(ctx, "REPLICAOF", "NO", "ONE")
	}
	f.mayBeSet = err != nil
	return err
}
