package topology_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sluice/router/slot"
	"sluice/router/topology"
)

// describeShard lists the term and each node as id@addr/directory, with * if it is in sync.
func describeShard(s *slot.Shard) string {
	text := fmt.Sprint("term ", s.Term)
	for _, node := range s.Nodes() {
		if text += fmt.Sprintf(" %s@%s/%s", node.ID, node.Addr, node.Directory); node.InSync {
			text += "*"
		}
	}
	return text
}

func TestChangesOfAShardsNodes(t *testing.T) {
	const stored = `{"cluster":"c","epoch":9,"shards":[
		{"id":"1","addr":"a","folder":"f1","durability":"always","term":4,"slots":[[0,9]],"replicas":[
			{"id":"r","addr":"b","folder":"f2","durability":"always","in_sync":true},
			{"id":"s","addr":"c","folder":"f3","durability":"always"}]},
		{"id":"2","addr":"d","folder":"f4","durability":"always","slots":[[10,19]]}]}`
	admit := func(shardID, nodeID, directory string, lastTerm uint64) func(*slot.Map) error {
		entry := slot.Shard{ID: shardID, Primary: nodeID, Addr: "new", Directory: directory, Durability: "always", Term: lastTerm}
		return func(m *slot.Map) error { return topology.Admit(m, entry, "c", "") }
	}
	call := func(method func(*slot.Shard, string) error, nodeID string) func(*slot.Map) error {
		return func(m *slot.Map) error { return method(m.Shard("1"), nodeID) }
	}
	for _, test := range []struct {
		name, shardID string
		change        func(*slot.Map) error
		expected      string // the shard, or a part of the error
	}{
		{"a released entry starts a term", "2", admit("2", "", "f4", 0), "term 1 2@new/f4*"},
		{"a primary with a spare copy starts none", "1", admit("1", "", "f1", 4), "term 4 1@new/f1* r@b/f2* s@c/f3"},
		{"a wiped primary keeps its directory's id", "1", admit("1", "", "f9", 0), "term 4 1@new/f1* r@b/f2* s@c/f3"},
		{"a wiped primary without a spare copy", "2", admit("2", "", "f9", 0), "wrong data directory"},
		{"a primary with other data", "1", admit("1", "", "f9", 3), "wrong data directory"},
		{"a restarted replica stays in sync", "1", admit("1", "r", "f2", 4), "term 4 1@a/f1* r@new/f2* s@c/f3"},
		{"a wiped replica does not", "1", admit("1", "r", "f9", 0), "term 4 1@a/f1* r@new/f9 s@c/f3"},
		{"a replica with other data", "1", admit("1", "r", "f9", 3), "wrong data directory"},
		{"a new replica", "2", admit("2", "t", "f9", 0), "term 0 2@d/f4* t@new/f9"},
		{"a replica without a journal", "2", admit("2", "t", "", 0), "cannot have --durability none"},
		{"a replica before its shard", "1", admit("3", "t", "f9", 0), "not in the slot map"},
		{"a replica with a shard's id", "1", admit("1", "2", "f9", 0), "belongs to shard 2"},
		{"a shard with a replica's id", "1", admit("r", "", "f9", 0), "belongs to shard 1"},
		{"a forced replica", "1", call((*slot.Shard).ForcePrimary, "s"), "term 5 s@c/f3* 1@a/f1 r@b/f2"},
		{"a forced primary", "1", call((*slot.Shard).ForcePrimary, "1"), "term 5 1@a/* r@b/f2 s@c/f3"},
		{"a successor that lags", "1", call((*slot.Shard).RequestHandOver, "s"), "is not in sync"},
		{"a removed replica", "1", call((*slot.Shard).RemoveReplica, "r"), "term 4 1@a/f1* s@c/f3"},
		{"a removed primary", "1", call((*slot.Shard).RemoveReplica, "1"), "is the primary"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var published slot.Map
			if err := json.Unmarshal([]byte(stored), &published); err != nil {
				t.Fatal(err)
			}
			before, next := describeShard(published.Shard("1")), published.Clone()
			err := test.change(next)
			if actual := describeShard(next.Shard(test.shardID)); err == nil && actual != test.expected {
				t.Errorf("got %q, expected %q", actual, test.expected)
			} else if err != nil && !strings.Contains(err.Error(), test.expected) {
				t.Errorf("got error %q, expected %q", err, test.expected)
			}
			if after := describeShard(published.Shard("1")); after != before {
				t.Errorf("the published map changed to %q", after)
			}
		})
	}
}
