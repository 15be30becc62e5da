package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"sluice/cmd/placement"
)

// A manifest lists the shards that a directory's supervisor runs. Their directories cannot
// tell that: a missing one must stop the start, and a drained one must stay off.
type manifest struct {
	Shards   []string `json:"shards"`
	Growing  bool     `json:"growing,omitempty"`  // new shards still wait for their slots
	Replicas int      `json:"replicas,omitempty"` // of each shard
}

// A manifestNode is one process of a shard.
type manifestNode struct{ id, shardID string }

// listNodeIDs returns the id of a shard's first node, and then those of its replicas, such as 2-r1.
func listNodeIDs(shardID string, replicaCount int) []string {
	ids := []string{shardID}
	for n := range replicaCount {
		ids = append(ids, fmt.Sprintf("%s-r%d", shardID, n+1))
	}
	return ids
}

var replicaID = regexp.MustCompile(`^(.+)-r([1-9])$`)

func (r manifest) listNodes() (nodes []manifestNode) {
	for _, shardID := range r.Shards {
		for _, id := range listNodeIDs(shardID, r.Replicas) {
			nodes = append(nodes, manifestNode{id, shardID})
		}
	}
	return nodes
}

const shardPrefix = "shard-"

// ValidID matches the ids that a shard may have, which are safe in paths, labels and terminals.
var ValidID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// ShardDir returns where a shard keeps its data in a cluster's directory.
func ShardDir(dir, id string) string { return filepath.Join(dir, shardPrefix+id) }

func hasDirectory(dir, id string) bool {
	_, err := os.Stat(ShardDir(dir, id))
	return !errors.Is(err, fs.ErrNotExist)
}

func manifestPath(dir string) string { return filepath.Join(dir, "up.json") }

func loadManifest(dir string) (r manifest, err error) {
	text, err := os.ReadFile(manifestPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return findShards(dir), nil
	}
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil {
		return r, fmt.Errorf("cannot read %s: %w", manifestPath(dir), err)
	}
	return r, nil
}

// findShards makes a manifest for a directory that has none, such as one put together from copies of shards.
func findShards(dir string) (r manifest) {
	entries, _ := os.ReadDir(dir) // a new cluster has none
	for _, entry := range entries {
		id, ok := strings.CutPrefix(entry.Name(), shardPrefix)
		if !ok || !ValidID.MatchString(id) || entry.Type().IsRegular() {
			continue
		}
		// Entries are sorted by name, so a shard comes before its replicas.
		if match := replicaID.FindStringSubmatch(id); match != nil && slices.Contains(r.Shards, match[1]) {
			r.Replicas = max(r.Replicas, int(match[2][0]-'0'))
		} else {
			r.Shards = append(r.Shards, id)
		}
	}
	slices.SortFunc(r.Shards, placement.CompareIDs)
	return r
}

func (r manifest) save(dir string) error {
	text, _ := json.Marshal(r) // strings always encode
	text = append(text, '\n')
	if saved, err := os.ReadFile(manifestPath(dir)); err == nil && slices.Equal(saved, text) {
		return nil // so that a start needs no free space
	}
	return renameio.WriteFile(manifestPath(dir), text, 0o600)
}
