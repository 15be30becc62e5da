package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/cmd/admin"
	"sluice/router/slot"
)

// The methods in this file are for a caller that goes on changing the databases after Commit.

func (t *Target) getExpiryCutoff() int64 {
	if t.KeepsExpired {
		return 0
	}
	return time.Now().UnixMilli()
}

// AdoptDatabase checks that the target of a source database is empty, and has Clear empty it again.
func (t *Target) AdoptDatabase(ctx context.Context, source int) error {
	databases, err := t.listTargets([]int{source})
	if err != nil {
		return err
	}
	m, err := t.cluster.GetServingMap(ctx)
	if err == nil {
		err = t.checkEmpty(ctx, m, databases)
	}
	for i := 0; i < len(databases) && err == nil; i++ {
		t.committed[databases[i]] = true
	}
	return err
}

// AwaitMap returns once the shards of the targets of some source databases have seen the present slot map.
func (t *Target) AwaitMap(ctx context.Context, sources ...int) error {
	const pollInterval = 10 * time.Millisecond
	databases, err := t.listTargets(sources)
	if err != nil {
		return err
	}
	var epoch uint64
	for deadline := time.Now().Add(shardTimeout); ; time.Sleep(pollInterval) {
		m, err := t.cluster.GetServingMap(ctx)
		if err != nil {
			return err
		} else if epoch == 0 {
			epoch = m.Epoch
		}
		for _, answer := range admin.AskAll(ctx, selectOwners(m, databases), t.cluster.Shards.Stats) {
			if err = errors.Join(err, answer.Err); err == nil && answer.Value.Epoch < epoch {
				err = fmt.Errorf("shard %s has not seen the slot map of epoch %d", answer.Value.ID, epoch)
			}
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// TrackFunctions runs a change of the function libraries, so that Clear also deletes those that it adds.
func (t *Target) TrackFunctions(ctx context.Context, change func() error) error {
	before, err := t.getLibraries(ctx)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	after, err := t.getLibraries(ctx)
	if err != nil {
		return err
	}
	t.addedFunctions = slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(name string) bool {
		return before[name] != "" && !t.HasAddedFunction(name)
	})
	return nil
}

func (t *Target) getLibraries(ctx context.Context) (map[string]string, error) {
	m, err := t.cluster.GetServingMap(ctx)
	if err != nil {
		return nil, err
	}
	return maps.Collect(m.Settings.WithPrefix(slot.LibraryCodePrefix)), nil
}

// HasAddedFunction reports whether the cluster has a library from this Target.
func (t *Target) HasAddedFunction(name string) bool { return slices.Contains(t.addedFunctions, name) }

// RemoveAddedFunctions deletes the libraries that the cluster has from this Target.
func (t *Target) RemoveAddedFunctions(ctx context.Context) error { return t.removeFunctions(ctx, 0) }
