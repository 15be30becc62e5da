package admin

import (
	"strings"
	"testing"

	"sluice/cmd/placement"
	"sluice/router/slot"
	"sluice/wire/link"
)

func holding(id, cluster string, first, last slot.ID, epoch uint64) claim {
	c := claim{cluster: cluster, shard: slot.Shard{ID: id}, seen: epoch + 1}
	for slot := first; slot <= last; slot++ {
		c.slots = append(c.slots, link.SlotStats{Slot: uint16(slot), Epoch: epoch})
	}
	return c
}

func TestRebuildPrefersTheLatestOwner(t *testing.T) {
	old, recent := holding("1", "c", 0, slot.Count-1, 3), holding("2", "c", 10, 19, 8)
	stray := claim{cluster: "other", shard: slot.Shard{ID: "3"}}
	for _, claims := range [][]claim{{old, recent, stray}, {stray, recent, old}} {
		m, err := rebuild(claims, 0)
		if err != nil {
			t.Fatal(err)
		}
		if m.Cluster != "c" || m.Epoch <= recent.seen || len(m.Shards) != 2 {
			t.Errorf("cluster %s, epoch %d, %d shards", m.Cluster, m.Epoch, len(m.Shards))
		}
		if got := describe(&m.Shard("2").Slots); got != "slots 10-19" || m.Shard("1").Slots.Len() != slot.Count-10 {
			t.Errorf("shard 2 has %s, and shard 1 has %d slots", got, m.Shard("1").Slots.Len())
		}
	}
}

func TestRebuildRefuses(t *testing.T) {
	for want, claims := range map[string][]claim{
		"holds slots:":                  nil,
		"holds slots 0-4 and database ": {holding("1", "c", 5, slot.Count-2, 1)},
		"different clusters":            {holding("1", "c", 0, slot.Count-1, 1), holding("2", "d", 0, 0, 1)},
	} {
		if _, err := rebuild(claims, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSlotLists(t *testing.T) {
	var set slot.Set
	if AddSlots(&set, " 7, 100 - 200,16383") != nil || AddDatabases(&set, "1-5,1023") != nil {
		t.Fatal("a good list was refused")
	}
	if got, want := describe(&set), "slots 7,100-200,16383 and databases 1,2,3,4 (+2 more)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, bad := range []string{"", "-1", "5-", "9-3", "16384", "1,,2", "a", "1-2-3"} {
		if AddSlots(&set, bad) == nil {
			t.Errorf("slots %q were accepted", bad)
		}
	}
	if AddDatabases(&set, "0") == nil || AddDatabases(&set, "1024") == nil {
		t.Error("a database out of range was accepted")
	}
}

func makeNodeClaim(id, role string, term, lastTerm, lastIndex uint64) nodeClaim {
	return nodeClaim{
		claim{cluster: "c", shard: *AddressNode("1", id, "")},
		link.ReplicationStats{Node: id, Role: role, Term: term, LastTerm: lastTerm, LastIndex: lastIndex},
	}
}

func TestRecoverySelectsPrimary(t *testing.T) {
	const primary, replica = link.RolePrimary, link.RoleReplica
	for name, test := range map[string]struct {
		first, second nodeClaim
		expectedID    string
		expectedTerm  uint64
	}{
		"the serving primary":        {makeNodeClaim("1", replica, 3, 3, 9), makeNodeClaim("2", primary, 3, 3, 8), "2", 3},
		"the higher of two":          {makeNodeClaim("1", primary, 3, 3, 9), makeNodeClaim("2", primary, 4, 3, 8), "2", 4},
		"not a deposed primary":      {makeNodeClaim("1", primary, 3, 3, 9), makeNodeClaim("2", replica, 0, 4, 8), "2", 5},
		"above a term that was seen": {makeNodeClaim("1", primary, 3, 3, 9), makeNodeClaim("2", replica, 4, 3, 8), "1", 5},
		"the longest log":            {makeNodeClaim("1", replica, 0, 3, 8), makeNodeClaim("2", replica, 0, 3, 9), "2", 4},
	} {
		for _, nodes := range [][]nodeClaim{{test.first, test.second}, {test.second, test.first}} {
			claims, err := mergeNodeClaims(nodes)
			if err != nil || len(claims) != 1 {
				t.Fatalf("%s: %d claims, %v", name, len(claims), err)
			}
			s := &claims[0].shard
			if s.PrimaryID() != test.expectedID || s.Term != test.expectedTerm || len(s.Replicas) != 1 || s.CountInSyncReplicas() != 0 {
				t.Errorf("%s: primary %s, term %d, replicas %+v", name, s.PrimaryID(), s.Term, s.Replicas)
			}
		}
	}
	alone := makeNodeClaim("1", primary, 3, 3, 9)
	alone.replication.Replicas = []link.ReplicaStats{{Node: "2", InSync: true}}
	if _, err := mergeNodeClaims([]nodeClaim{alone}); err == nil {
		t.Error("the recovery went on without a node that is in sync")
	}
}

func TestLostShardLeavesEverySlotOneOwner(t *testing.T) {
	m := &slot.Map{Epoch: 9, Shards: []slot.Shard{{ID: "1", Durability: "none"}, {ID: "2", Durability: "none"}, {ID: "3", Durability: "always"}}}
	placement.Spread(m.Shards)
	var received, offered slot.Set
	received.Add(slot.HashCount - 1)
	offered.Add(slot.HashCount - 2)
	m.Moves = []slot.Move{{ID: 7, From: "1", To: "3", Slots: received, Committed: true}, {ID: 8, From: "3", To: "2", Slots: offered}}
	if _, err := reassignSlots(m, "3", nil); err != nil {
		t.Fatal(err)
	}
	first, second := &m.Shards[0].Slots, &m.Shards[1].Slots
	if len(m.Shards) != 2 || first.Len()+second.Len() != slot.Count || first.Overlaps(second) || !first.Overlaps(&received) {
		t.Errorf("%d shards, with %s and %s", len(m.Shards), describe(first), describe(second))
	}
	if len(m.Moves) != 2 || !m.Moves[0].AcceptsLoss() || m.Moves[0].ID == m.Moves[1].ID || m.Moves[1].ID > m.Epoch {
		t.Errorf("%d moves at epoch %d, expected one accepted loss for each shard", len(m.Moves), m.Epoch)
	}
}
