package slot

import "slices"

// A Map is the cluster's one record of shards, their slots and the moves under
// way. It changes by compare-and-swap, and a published Map is never modified.
type Map struct {
	Cluster string  `json:"cluster"` // a random id
	Epoch   uint64  `json:"epoch"`   // grows with every change
	Shards  []Shard `json:"shards"`
	Moves   []Move  `json:"moves,omitempty"`

	Settings Settings `json:"settings,omitzero"`
}

// A Shard is a group of nodes that hold the same slots. Its id is that of its first
// node. Addr, Socket, Directory and Durability are those of its primary.
type Shard struct {
	ID         string `json:"id"`
	Addr       string `json:"addr"`             // host:port, an IPv6 host in brackets
	Socket     string `json:"socket,omitempty"` // if Addr is on loopback: an abstract Unix socket, which costs links less
	Directory  string `json:"folder"`           // the id of its data directory; empty if it keeps nothing
	Durability string `json:"durability"`
	Term       uint64 `json:"term,omitempty"` // grows with each process that takes the shard over
	Slots      Set    `json:"slots"`

	Primary  string `json:"primary,omitempty"`  // see PrimaryID
	Replicas []Node `json:"replicas,omitempty"` // the other nodes, ordered by id
	// Successor is the replica that the primary is asked to hand over to. A
	// promotion clears it, and so does a primary that cannot hand over.
	Successor string `json:"successor,omitempty"`
	// Halted says that all its nodes are being stopped, so none takes over. A node that starts clears it.
	Halted bool `json:"halted,omitempty"`
}

// A Move hands slots from one shard to another. Whoever wants it adds it to the
// map. The source copies the slots, freezes them and commits the move, which also
// changes their owner. The target journals its ownership and removes the move.
// Removing a move that is not committed aborts it.
type Move struct {
	ID        uint64 `json:"id"` // the epoch that added it
	From      string `json:"from"`
	To        string `json:"to"`
	Slots     Set    `json:"slots"`
	Committed bool   `json:"flipped,omitempty"`
}

// Shard returns the shard with this id, or nil.
func (m *Map) Shard(id string) *Shard {
	if i := slices.IndexFunc(m.Shards, func(s Shard) bool { return s.ID == id }); i >= 0 {
		return &m.Shards[i]
	}
	return nil
}

// Move returns the move with this id, or nil.
func (m *Map) Move(id uint64) *Move {
	if i := slices.IndexFunc(m.Moves, func(mv Move) bool { return mv.ID == id }); i >= 0 {
		return &m.Moves[i]
	}
	return nil
}

// Owner returns the shard that owns a slot, or nil. It takes time in proportion to the number of shards.
func (m *Map) Owner(slot ID) *Shard {
	for i := range m.Shards {
		if m.Shards[i].Slots.Has(slot) {
			return &m.Shards[i]
		}
	}
	return nil
}

// Clone returns a copy that may be modified.
func (m *Map) Clone() *Map {
	clone := &Map{Cluster: m.Cluster, Epoch: m.Epoch, Shards: slices.Clone(m.Shards), Moves: slices.Clone(m.Moves), Settings: m.Settings}
	for i := range clone.Shards {
		clone.Shards[i].Replicas = slices.Clone(clone.Shards[i].Replicas)
	}
	return clone
}
