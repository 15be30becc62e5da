package shardd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/engine"
	"sluice/shardd/journal"
	"sluice/shardd/record"
	"sluice/shardd/session"
	"sluice/shardd/store"
	"sluice/wire/link"
)

// A shardCopy is one database's part of a data directory, in memory.
type shardCopy struct {
	*engine.Engine
	position record.Position
}

// ReadDatabase calls visit with each key that a database has in a backup, expired or not. It changes no file.
// The data directories must be of one cluster, and together hold all of the database's slots. It sets the
// process's hash seed, so the process must hold no other keys.
func ReadDatabase(ctx context.Context, directories []string, db int, visit func(key []byte, item *store.Item) error) error {
	copies, cluster := map[string]shardCopy{}, ""
	for _, directory := range directories {
		source, err := journal.OpenSource(directory)
		if err != nil {
			return err
		}
		if cluster = cmp.Or(cluster, source.Cluster); source.Cluster != cluster && source.Cluster != "" {
			return fmt.Errorf("%s belongs to another cluster than the directories before it", directory)
		}
		seedHash(cluster)
		next, err := readShardCopy(ctx, source, db)
		if err != nil {
			return err
		}
		// Of a shard's nodes, the one with the longest log has all that was acknowledged.
		if former, found := copies[source.Shard]; !found || next.position.Compare(former.position) > 0 {
			copies[source.Shard] = next
		}
	}
	var slots slot.Set
	if slots.Add(slot.ForDatabase(db)); db == 0 {
		slots.AddRange(0, slot.HashCount-1)
	}
	shardIDs := slices.Sorted(maps.Keys(copies))
	for id := range slots.All() {
		owner := copies[slices.MaxFunc(shardIDs, func(a, b string) int { return cmp.Compare(copies[a].RankSlot(id), copies[b].RankSlot(id)) })]
		if owner.RankSlot(id) == 0 {
			return fmt.Errorf("the backup lacks a shard that held database %d: name each shard's copy with --from", db)
		}
		if err := owner.VisitSlot(id, visit); err != nil {
			return err
		}
	}
	return nil
}

// readShardCopy replays a directory, and requeues the popped jobs that had not been delivered.
func readShardCopy(ctx context.Context, source *journal.Source, db int) (shardCopy, error) {
	records, log := new(record.Batch), slog.New(slog.DiscardHandler)
	var e *engine.Engine
	sessions := session.NewTable(session.Config{Records: records, RetainReplies: true, Log: log, Requeue: func(pop *link.Frame) bool {
		return slot.ID(pop.Slot).Database() != db || e.Requeue(pop)
	}})
	e = engine.New(engine.Config{ShardID: source.Shard, Records: records, Hub: sessions, Log: log})
	e.SelectDatabase(db)
	position, err := source.Replay(func(payload []byte) error {
		return cmp.Or(context.Cause(ctx), e.Replay(payload, sessions.Apply))
	})
	if err != nil {
		return shardCopy{}, err
	}
	sessions.Tick(2 * link.LeaseTimeout)
	sessions.Expire()
	return shardCopy{e, position}, nil
}
