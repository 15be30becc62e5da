package supervisor

import (
	"context"
	"os"
	"slices"
	"time"

	"sluice/router/slot"
)

// haltTimeout keeps an outage of etcd from delaying a stop.
const haltTimeout = time.Second

// resizeReplicas gives each shard the number of replicas asked for.
func (s *supervisor) resizeReplicas(ctx context.Context) error {
	if s.Replicas < s.manifest.Replicas {
		for _, shardID := range s.manifest.Shards {
			if err := s.removeExtraReplicas(ctx, shardID); err != nil {
				return err
			}
		}
	}
	if s.Replicas == s.manifest.Replicas {
		return nil
	}
	s.manifest.Replicas = s.Replicas
	if err := s.manifest.save(s.Dir); err != nil {
		return err
	}
	if err := s.launch(); err != nil {
		return err
	}
	return s.awaitNodes(ctx)
}

// removeExtraReplicas deletes the directories too: a node that stays has all their data by then.
func (s *supervisor) removeExtraReplicas(ctx context.Context, shardID string) error {
	extraIDs := listNodeIDs(shardID, s.manifest.Replicas)[s.Replicas+1:]
	if err := s.Admin.AwaitInSync(ctx, shardID, shardID); err != nil {
		return err
	}
	m, err := s.Admin.Map(ctx)
	if err != nil {
		return err
	}
	if shard := m.Shard(shardID); shard != nil && slices.Contains(extraIDs, shard.PrimaryID()) {
		if err := s.Admin.HandOver(ctx, shardID, shardID); err != nil {
			return err
		}
	}
	for _, id := range extraIDs {
		s.stopNode(id)
		if err := s.Admin.Remove(ctx, id, false); err != nil {
			return err
		}
		if err := os.RemoveAll(ShardDir(s.Dir, id)); err != nil {
			return err
		}
	}
	return nil
}

// awaitReplicas returns once every node of the manifest is in sync.
func (s *supervisor) awaitReplicas(ctx context.Context) error {
	for _, node := range s.manifest.listNodes() {
		if err := s.Admin.AwaitInSync(ctx, node.shardID, node.id); err != nil {
			return err
		}
	}
	return nil
}

// haltShards keeps replicas from taking over during a stop, and returns the ids of
// the primaries. If those stop first, every node stays in sync for the next start.
func (s *supervisor) haltShards() (primaryIDs []string) {
	if len(s.nodes) <= len(s.manifest.Shards) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), haltTimeout)
	defer cancel()
	var m *slot.Map
	err := s.Admin.Halt(ctx, s.manifest.Shards)
	if err == nil {
		m, err = s.Admin.Map(ctx)
	}
	if err != nil {
		s.Log.Debug("cannot record the stop in etcd, so replicas may take over during it", "cause", err)
		return nil
	}
	for _, shard := range m.Shards {
		primaryIDs = append(primaryIDs, shard.PrimaryID())
	}
	return primaryIDs
}
