package slot

import (
	"cmp"
	"fmt"
	"slices"
)

// A Node is one shardd process of a shard. Its other fields mean what a Shard's do.
type Node struct {
	ID         string `json:"id"`
	Addr       string `json:"addr"`
	Socket     string `json:"socket,omitempty"`
	Directory  string `json:"folder"`
	Durability string `json:"durability"`
	// InSync says that it has every committed batch. The primary always has.
	InSync bool `json:"in_sync,omitempty"`
}

// PrimaryID returns the id of the node that serves the shard's term, or served it last.
func (s *Shard) PrimaryID() string { return cmp.Or(s.Primary, s.ID) }

// PrimaryNode returns that node.
func (s *Shard) PrimaryNode() Node {
	return Node{ID: s.PrimaryID(), Addr: s.Addr, Socket: s.Socket, Directory: s.Directory, Durability: s.Durability, InSync: true}
}

// Nodes returns the primary and then the replicas.
func (s *Shard) Nodes() []Node { return append([]Node{s.PrimaryNode()}, s.Replicas...) }

// FindNode returns the primary or the replica with this id.
func (s *Shard) FindNode(id string) (node Node, found bool) {
	if id == s.PrimaryID() {
		return s.PrimaryNode(), true
	}
	if replica := s.Replica(id); replica != nil {
		return *replica, true
	}
	return Node{}, false
}

// Replica returns the replica with this id, or nil.
func (s *Shard) Replica(id string) *Node {
	if i := slices.IndexFunc(s.Replicas, func(n Node) bool { return n.ID == id }); i >= 0 {
		return &s.Replicas[i]
	}
	return nil
}

// CountInSyncReplicas counts the replicas that could take over without losing a write.
func (s *Shard) CountInSyncReplicas() (count int) {
	for i := range s.Replicas {
		if s.Replicas[i].InSync {
			count++
		}
	}
	return count
}

// ShardOfNode returns the shard that has a node with this id, or nil.
func (m *Map) ShardOfNode(id string) *Shard {
	for i := range m.Shards {
		if _, found := m.Shards[i].FindNode(id); found {
			return &m.Shards[i]
		}
	}
	return nil
}

// AcceptsDirectory reports whether a shard may be served from the data directory
// with this id: it is the primary's, or else the shard has no data in any.
func (m *Map) AcceptsDirectory(s *Shard, directoryID string) bool {
	receiving := slices.ContainsFunc(m.Moves, func(move Move) bool { return move.To == s.ID })
	return s.Directory == "" || s.Directory == directoryID || s.Slots.Len() == 0 && !receiving
}

// SetReplica adds a replica, or replaces the one with its id.
func (s *Shard) SetReplica(node Node) {
	s.Replicas = append(slices.DeleteFunc(s.Replicas, func(n Node) bool { return n.ID == node.ID }), node)
	slices.SortFunc(s.Replicas, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
}

// RemoveReplica forgets a replica. If it is running, it stops.
func (s *Shard) RemoveReplica(id string) error {
	if err := s.checkReplica(id); err != nil {
		return err
	}
	s.Replicas = slices.DeleteFunc(s.Replicas, func(n Node) bool { return n.ID == id })
	return nil
}

func (s *Shard) checkReplica(id string) error {
	switch {
	case id == s.PrimaryID():
		return fmt.Errorf("node %s is the primary of shard %s", id, s.ID)
	case s.Replica(id) == nil:
		return fmt.Errorf("shard %s has no node %s", s.ID, id)
	}
	return nil
}

// Promote starts a term above both the shard's and minTerm, with node as its
// primary. The former primary, if it is another node, becomes a replica that is not in sync.
func (s *Shard) Promote(node Node, minTerm uint64) {
	if former := s.PrimaryNode(); former.ID != node.ID {
		former.InSync = false
		s.SetReplica(former)
		s.Replicas = slices.DeleteFunc(s.Replicas, func(n Node) bool { return n.ID == node.ID })
	}
	if s.Primary = node.ID; node.ID == s.ID {
		s.Primary = ""
	}
	s.Addr, s.Socket, s.Directory, s.Durability = node.Addr, node.Socket, node.Directory, node.Durability
	s.Term, s.Successor = max(s.Term, minTerm)+1, ""
}

// RequestHandOver asks the primary to commit what is in flight, and then to have
// a replica promote itself. The request has ended once Successor is empty: it has
// succeeded if PrimaryID is that replica's id.
func (s *Shard) RequestHandOver(id string) error {
	if err := s.checkReplica(id); err != nil {
		return err
	}
	if !s.Replica(id).InSync {
		return fmt.Errorf("node %s is not in sync with the primary of shard %s", id, s.ID)
	}
	s.Successor = id
	return nil
}

// ForcePrimary makes a node the primary with whatever data it has, which loses the
// writes that only other nodes have. The node serves once it sees the map, or
// starts. If it is the primary already, it may start from any data directory.
func (s *Shard) ForcePrimary(id string) error {
	node := s.PrimaryNode()
	if node.Directory = ""; id != node.ID {
		if err := s.checkReplica(id); err != nil {
			return err
		}
		node = *s.Replica(id)
	}
	s.Promote(node, 0)
	for i := range s.Replicas {
		s.Replicas[i].InSync = false
	}
	return nil
}
