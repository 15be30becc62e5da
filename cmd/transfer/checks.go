package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sluice/cmd/admin"
	"sluice/router/slot"
)

// CheckEmpty returns an error unless the targets of Databases, and those of some source
// databases, have no keys. Loading also checks each database, as does Commit.
func (t *Target) CheckEmpty(ctx context.Context, sources ...int) error {
	m, err := t.cluster.GetServingMap(ctx)
	if err != nil {
		return err
	}
	databases, err := t.listTargets(slices.Concat(t.Databases.ListSources(), sources))
	if err != nil {
		return err
	}
	return t.checkEmpty(ctx, m, databases)
}

func (t *Target) listTargets(sources []int) (databases []int, err error) {
	for _, source := range sources {
		if database, isCopied := t.Databases.Lookup(source); isCopied {
			if err := checkDatabase(database); err != nil {
				return nil, err
			}
			databases = append(databases, database)
		}
	}
	return databases, nil
}

// selectOwners returns the shards that own a slot of some databases.
func selectOwners(m *slot.Map, databases []int) []slot.Shard {
	return slices.DeleteFunc(slices.Clone(m.Shards), func(s slot.Shard) bool { return selectSlots(&s, databases...) == slot.Set{} })
}

func (t *Target) checkEmpty(ctx context.Context, m *slot.Map, databases []int) error {
	answers := admin.AskAll(ctx, selectOwners(m, databases), t.cluster.Shards.Stats)
	for _, database := range databases {
		var keyCount int64
		for _, answer := range answers {
			if answer.Err != nil {
				return answer.Err
			}
			keyCount += answer.Value.Databases[database].Keys
		}
		if keyCount > 0 {
			return &notEmptyError{database, keyCount, "Choose another with --map, or empty it with FLUSHDB"}
		}
	}
	return nil
}

type notEmptyError struct {
	database int
	keyCount int64
	advice   string
}

func (e *notEmptyError) Error() string {
	return fmt.Sprintf("database %d is not empty: it has %s. %s", e.database, english.Plural(int(e.keyCount), "key", ""), e.advice)
}

// A RoomError reports a shard whose --max-memory the data would exceed.
type RoomError struct {
	ShardID           string
	Needed, Available int64
}

func (e *RoomError) Error() string {
	return fmt.Sprintf("the data does not fit: it needs about %s on shard %s, which has %s left of its --max-memory",
		humanize.IBytes(uint64(e.Needed)), e.ShardID, humanize.IBytes(uint64(e.Available)))
}

// CheckRoom takes the bytes of memory that each source database needs, and returns
// a *RoomError if a shard lacks its share. A shard also refuses to stage more than fits.
func (t *Target) CheckRoom(ctx context.Context, sizes map[int]int64) error {
	m, err := t.cluster.GetServingMap(ctx)
	if err != nil {
		return err
	}
	needed := map[string]int64{}
	for source, size := range sizes {
		databases, err := t.listTargets([]int{source})
		if err != nil {
			return err
		}
		for _, shard := range selectOwners(m, databases) {
			if slots := selectSlots(&shard, databases...); databases[0] == 0 {
				needed[shard.ID] += size * int64(slots.Len()) / slot.HashCount
			} else {
				needed[shard.ID] += size
			}
		}
	}
	return t.checkShardRoom(ctx, m, needed)
}

// checkShardRoom takes bytes by shard id.
func (t *Target) checkShardRoom(ctx context.Context, m *slot.Map, needed map[string]int64) error {
	shards := slices.DeleteFunc(slices.Clone(m.Shards), func(s slot.Shard) bool { return needed[s.ID] == 0 })
	for _, answer := range admin.AskAll(ctx, shards, t.cluster.Shards.Stats) {
		stats := &answer.Value
		if answer.Err != nil {
			return answer.Err
		}
		if available := max(stats.MaxMemory-stats.Memory, 0); stats.MaxMemory > 0 && needed[stats.ID] > available {
			return &RoomError{stats.ID, needed[stats.ID], available}
		}
	}
	return nil
}

// flushDatabases deletes the keys of some databases on the shards that isSelected accepts.
// It repeats that after a failover, a restart or a move.
func (t *Target) flushDatabases(ctx context.Context, databases []int, isSelected func(shardID string) bool) (err error) {
	const timeout, retryInterval = 30 * time.Second, 100 * time.Millisecond
	if len(databases) == 0 {
		return nil
	}
	for start := time.Now(); time.Since(start) < timeout; time.Sleep(retryInterval) {
		if err = t.tryFlush(ctx, databases, isSelected); err == nil {
			return nil
		}
	}
	return fmt.Errorf("databases %v may still have imported keys, which FLUSHDB deletes: %w", databases, err)
}

func (t *Target) tryFlush(ctx context.Context, databases []int, isSelected func(shardID string) bool) error {
	before, err := t.cluster.GetServingMap(ctx)
	if err != nil {
		return err
	}
	for _, database := range databases {
		for _, shard := range selectOwners(before, []int{database}) {
			if !isSelected(shard.ID) {
				continue
			}
			if err := t.cluster.Shards.Flush(ctx, &shard, database); err != nil {
				return err
			}
		}
	}
	after, err := t.cluster.GetServingMap(ctx)
	if err == nil && !slices.EqualFunc(before.Shards, after.Shards, func(a, b slot.Shard) bool { return a.Slots == b.Slots }) {
		return errors.New("slots are moving")
	}
	return err
}
