// Package live imports from a running Redis or Valkey.
//
// It connects as a replica, loads the snapshot through a transfer.Target, and applies the stream that
// follows through a proxy in this process. A cutover fences the source, and compares both sides.
// After any failure the source is writable, and Sluice has no copy unless the source is unreachable.
package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/cmd/admin"
	"sluice/cmd/transfer"
)

// Config describes one import.
type Config struct {
	Source  *Endpoint
	Cluster *admin.Cluster
	Target  *transfer.Target

	Follow  bool
	Cutover bool // implies Follow
	// IsConfirmed skips the question before a cutover, whose answer comes from In.
	IsConfirmed bool
	In          io.Reader
}

type importer struct {
	Config
	console     *console
	source      *source
	server      serverInfo
	destination *destination
	proxy       *embeddedProxy // nil without Follow

	hasCopy         bool // a snapshot has been committed
	failedCopyCount int  // since the last copy that caught up
	stopOffset      int64

	fence     fence
	fenceTime time.Time
	proxyURL  *url.URL
	answers   chan string
}

// Import copies a Redis into the cluster. With Follow it runs until ctx ends, or until the cutover is done.
func Import(ctx context.Context, config Config) error {
	config.Follow = config.Follow || config.Cutover
	config.Target.KeepsExpired = config.Follow
	im := &importer{
		Config: config, console: newConsole(config.Cluster.Out), source: &source{Endpoint: config.Source},
		destination: &destination{Target: config.Target, cluster: config.Cluster, databases: map[int]int{}},
	}
	im.fence.source = im.source
	defer im.source.close()

	var renewer sync.WaitGroup
	defer renewer.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	renewer.Go(func() { fail(im.destination.renewSuspension(ctx)) })

	err := im.checkSides(ctx)
	if err == nil && im.Follow {
		if im.proxy, err = startEmbeddedProxy(ctx, im.Cluster); err == nil {
			defer im.proxy.close()
		}
	}
	if err == nil {
		err = im.copyData(ctx)
	}
	if err != nil {
		return im.rollBack(ctx, err)
	}
	return nil
}

// checkSides refuses, before any change, an import that could not succeed.
func (im *importer) checkSides(ctx context.Context) (err error) {
	if im.server, err = im.source.getInfo(ctx, "default"); err != nil {
		return err
	}
	switch {
	case im.server["sluice_version"] != "":
		return errors.New("the source is a Sluice: copy it with `sluice export`, and import that file")
	case im.Follow && isFenced(im.server):
		return fmt.Errorf("an earlier cutover has made the source read-only: `%s` on it undoes that", unfenceCommand)
	case im.Follow && im.source.getSetting(ctx, "lua-replicate-commands") == "no":
		return errVerbatimScripts
	case im.server["cluster_enabled"] == "1":
		im.console.printLine("Warning: the source is one node of a Redis Cluster, and only its own keys are copied.")
	}
	if im.Cutover {
		if err := im.checkCutover(ctx); err != nil {
			return err
		}
	}
	keyCounts := im.server.getKeyCounts()
	if err := im.Target.CheckEmpty(ctx, slices.Sorted(maps.Keys(keyCounts))...); err != nil {
		return err
	}
	return im.checkRoom(ctx, keyCounts)
}

// checkRoom shares the source's memory among its databases by their key counts. That is rough, and Sluice's
// keys are smaller, so it refuses only data that is twice too large. A shard also refuses to load more than fits.
func (im *importer) checkRoom(ctx context.Context, keyCounts map[int]int64) error {
	var totalCount int64
	isExact := len(keyCounts) == 1
	for _, count := range keyCounts {
		totalCount += count
	}
	sizes := map[int]int64{}
	for db, count := range keyCounts {
		sizes[db] = int64(float64(im.server.getNumber("used_memory_dataset")) * float64(count) / float64(max(totalCount, 1)))
	}
	err := im.Target.CheckRoom(ctx, sizes)
	if shortage, isShort := errors.AsType[*transfer.RoomError](err); isShort && (!isExact || shortage.Needed < 2*shortage.Available) {
		im.console.printLine("Warning: by an estimate, %v.", err)
		return nil
	}
	return err
}

func (im *importer) copyData(ctx context.Context) error {
	start := time.Now()
	session, err := requestSync(ctx, im.Source, position{})
	switch {
	case errors.Is(err, errSyncRefused), err != nil && isFenced(im.server):
		err = im.copyByScan(ctx, err)
	case err == nil:
		err = im.copyBySync(ctx, session)
	}
	switch {
	case err != nil:
		return err
	case im.Cutover:
		im.finishCutover(ctx)
	case !im.Follow:
		im.console.printLine("Imported %s in %.1f s. The source still has its jobs: run workers on only one side.", im.Source, time.Since(start).Seconds())
	case !errors.Is(context.Cause(ctx), context.Canceled):
		return context.Cause(ctx)
	default:
		im.resumeExpiry(ctx)
		im.console.printLine("Stopped following. Sluice keeps the data as of offset %d. The source still takes writes and has the same jobs: "+
			"run workers on only one side.", im.stopOffset)
	}
	return nil
}

// commitCopy makes the loaded keys visible.
func (im *importer) commitCopy(ctx context.Context, summary *transfer.Summary) (err error) {
	if im.Follow {
		err = im.destination.suspendExpiry(ctx, slices.Concat(slices.Collect(maps.Keys(summary.Copied)), im.Target.Databases.ListSources())...)
	}
	if err == nil {
		err = im.Target.Commit(ctx)
	}
	if im.hasCopy = err == nil; im.hasCopy {
		im.Target.PrintSummary(summary)
	}
	return err
}

func (im *importer) clearCopy(ctx context.Context) error {
	defer im.resumeExpiry(ctx)
	if err := im.Target.Clear(ctx); err != nil {
		return err
	}
	im.hasCopy = false
	return nil
}

func (im *importer) resumeExpiry(ctx context.Context) {
	if err := im.destination.resumeExpiry(ctx); err != nil {
		im.console.printLine("Warning: keys in Sluice may not expire for up to %v: %v.", followLeaseDuration, err)
	}
}

// unfence leaves fence.mayBeSet true if it fails.
func (im *importer) unfence(ctx context.Context) {
	if im.fence.mayBeSet && im.fence.remove(ctx) == nil {
		im.console.printLine("The source takes writes again.")
	}
}

// rollBack leaves the jobs on one side, and returns an error that describes the state.
func (im *importer) rollBack(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		if cause = context.Cause(ctx); errors.Is(cause, context.Canceled) {
			cause = errors.New("interrupted")
		}
	}
	ctx = context.WithoutCancel(ctx)
	im.unfence(ctx)
	var state []string
	if im.fence.mayBeSet {
		state = append(state, fmt.Sprintf("The source may still be read-only: `%s` on it undoes that.", unfenceCommand))
	}
	isReachable := true
	if im.hasCopy {
		_, err := im.source.call(ctx, "PING")
		isReachable = err == nil && !im.fence.mayBeSet
	}
	switch hadCopy := im.hasCopy; {
	case !isReachable:
		im.resumeExpiry(ctx)
		state = append(state, "The source does not answer, so Sluice keeps its copy, which may lack the latest writes. Run workers on only one side.")
	case im.clearCopy(ctx) != nil:
		state = append(state, "The source has all the data. Sluice's copy could not be deleted: run no workers on it, and empty it with FLUSHDB.")
	case hadCopy:
		state = append(state, "The source has all the data, and Sluice's copy is deleted.")
	default:
		state = append(state, "Nothing was imported.")
	}
	return fmt.Errorf("%w. %s", cause, strings.Join(state, " "))
}
