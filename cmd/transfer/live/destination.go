package live

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"sluice/cmd/admin"
	"sluice/cmd/transfer"
	"sluice/router/slot"
)

const (
	// followLeaseDuration is how long expiry stays suspended after an import is killed.
	followLeaseDuration = 5 * time.Minute
	// followRenewalInterval is also the margin for the shards' clocks.
	followRenewalInterval = time.Minute
)

// A destination is the set of Sluice's databases that an import fills. While it follows, it has their expiry suspended.
type destination struct {
	*transfer.Target
	cluster *admin.Cluster

	mutex     sync.Mutex
	databases map[int]int // by source database
	deadline  time.Time   // of the suspension that etcd has confirmed; zero if there is none
}

// resolveDatabase returns the target of a source database. Without --map, it claims one that was empty in the snapshot.
func (d *destination) resolveDatabase(ctx context.Context, source int) (db int, isCopied bool, err error) {
	if db, isCopied = d.Databases.Lookup(source); !isCopied {
		return db, false, nil
	}
	if _, isClaimed := d.databases[source]; !isClaimed { // only this goroutine changes the map
		if err = d.AdoptDatabase(ctx, source); err == nil {
			err = d.suspendExpiry(ctx, source)
		}
	}
	return db, true, err
}

// getDatabases returns the claimed databases, by source database.
func (d *destination) getDatabases() transfer.DatabaseMap {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return maps.Clone(d.databases)
}

func (d *destination) listDatabases() []int { return slices.Sorted(maps.Values(d.getDatabases())) }

// suspendExpiry claims the targets of source databases, and returns once their shards let nothing in them expire.
func (d *destination) suspendExpiry(ctx context.Context, sources ...int) error {
	d.mutex.Lock()
	for _, source := range sources {
		d.databases[source], _ = d.Databases.Lookup(source)
	}
	err := d.publishDeadline(ctx, time.Now().Add(followLeaseDuration))
	d.mutex.Unlock()
	if err != nil {
		return err
	}
	return d.AwaitMap(ctx, sources...)
}

// publishDeadline needs the mutex. A zero deadline ends the suspension.
func (d *destination) publishDeadline(ctx context.Context, deadline time.Time) (err error) {
	var millis int64
	if !deadline.IsZero() {
		millis = deadline.UnixMilli()
	}
	if len(d.databases) == 0 {
		return nil
	}
	err = d.cluster.UpdateSettings(ctx, func(values map[string]string) error {
		for _, db := range d.databases {
			slot.SetFollowDeadline(values, db, millis)
		}
		return nil
	})
	if err == nil {
		d.deadline = deadline.Round(0) // the shards compare it with the wall clock
	}
	return err
}

// renewSuspension runs until ctx ends, or until keys may have begun to expire.
func (d *destination) renewSuspension(ctx context.Context) error {
	for ctx.Err() == nil {
		sleep(ctx, time.Second)
		if err := d.renewIfDue(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *destination) renewIfDue(ctx context.Context) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch remaining := time.Until(d.deadline); {
	case d.deadline.IsZero():
	case remaining < followRenewalInterval:
		return fmt.Errorf("the suspension of expiry was not renewed for %v, because etcd was down or this process was paused", followLeaseDuration-followRenewalInterval)
	case remaining < followLeaseDuration-followRenewalInterval:
		_ = d.publishDeadline(ctx, time.Now().Add(followLeaseDuration)) // the next call retries
	}
	return nil
}

// resumeExpiry gives up the claimed databases, also if ctx has ended.
func (d *destination) resumeExpiry(ctx context.Context) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	err := d.publishDeadline(context.WithoutCancel(ctx), time.Time{})
	clear(d.databases)
	d.deadline = time.Time{}
	return err
}
