package supervisor

import (
	"fmt"
	"os"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/journal"
)

// Backup copies the shards of a supervisor's directory, running or not, into a new
// directory. That has no etcd: the supervisor rebuilds the map when it starts there.
// currentMap returns nil if the cluster is not running.
func Backup(dir, to string, currentMap func() (*slot.Map, error)) error {
	r, err := loadManifest(dir)
	if err != nil {
		return err
	} else if len(r.Shards) == 0 {
		return fmt.Errorf("%s is no directory of `sluice up`: check --dir, or copy each shard with `shardd backup`", dir)
	}
	before, err := currentMap()
	if err != nil {
		return err
	}
	if err := checkCopyable(before, r); err != nil {
		return err
	}
	copies, err := planCopies(dir, before, r)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(to); err != nil || len(entries) > 0 {
		return fmt.Errorf("%s is not an empty directory: back up into a new one", to)
	}
	for _, c := range copies {
		if err := journal.Backup(ShardDir(dir, c.sourceID), ShardDir(to, c.targetID)); err != nil {
			return fmt.Errorf("shard %s: %w", c.targetID, err)
		}
	}
	after, err := currentMap()
	if err != nil {
		return err
	}
	// A slot that moved from a shard copied late to one copied early is in neither copy.
	if (before == nil) != (after == nil) || before != nil && before.Epoch != after.Epoch {
		return fmt.Errorf("the cluster changed during the backup: delete %s, and try again", to)
	}
	return r.save(to)
}

// ListDataDirectories returns the nodes' directories in a backup, or else backup itself, which may be one node's.
func ListDataDirectories(backup string) (directories []string, err error) {
	r, err := loadManifest(backup)
	for _, node := range r.listNodes() {
		if hasDirectory(backup, node.id) {
			directories = append(directories, ShardDir(backup, node.id))
		}
	}
	if len(directories) == 0 {
		directories = []string{backup}
	}
	return directories, err
}

// A nodeCopy says which node's directory becomes which node's in the backup.
type nodeCopy struct{ sourceID, targetID string }

// planCopies takes each shard's primary, and restores it as the first node. Without a
// map it takes every node: the recovery at the next start finds the longest log.
func planCopies(dir string, m *slot.Map, r manifest) (copies []nodeCopy, err error) {
	for _, node := range r.listNodes() {
		isFirst, sourceID := node.id == node.shardID, node.id
		if m != nil && m.Shard(node.shardID) != nil {
			sourceID = m.Shard(node.shardID).PrimaryID()
		}
		switch exists := hasDirectory(dir, sourceID); {
		case isFirst && !exists:
			return nil, fmt.Errorf("shard %s has no directory in %s: with --durability none it keeps nothing to back up", sourceID, dir)
		case isFirst || m == nil && exists:
			copies = append(copies, nodeCopy{sourceID, node.id})
		}
	}
	return copies, nil
}

func checkCopyable(m *slot.Map, r manifest) error {
	if m == nil {
		return nil
	}
	if len(m.Moves) > 0 {
		return fmt.Errorf("slots are moving to shard %s: back up when that has ended", m.Moves[0].To)
	}
	for _, shard := range m.Shards {
		if shard.Slots.Len() > 0 && !slices.Contains(r.Shards, shard.ID) {
			return fmt.Errorf("shard %s is not in this directory: copy each shard with `shardd backup`", shard.ID)
		}
	}
	return nil
}
