package stream

import (
	"math"
	"slices"

	"sluice/shardd/store/zset"
)

// Unknown stands for a count or a time that is not known.
const Unknown = -1

// A Group hands each entry to one of its consumers, and keeps it pending until it is acknowledged.
type Group struct {
	Name   string
	LastID ID    // entries after it are new to the group
	Read   int64 // the number of LastID among all entries ever added, or Unknown

	stream    *Stream
	pending   index[delivery]
	roster    roster[Consumer]
	consumers []*Consumer // by number, which keeps pointers out of the pending entries
	vacant    []uint32    // the numbers of deleted consumers
	sequence  uint32      // counts the calls to SetPending, and may wrap
	byTime    *zset.Set   // see idle.go; nil until it is needed
}

// A Consumer is a reader in a group. Its times are Unix milliseconds.
type Consumer struct {
	Name   string
	Seen   int64 // when it last tried to read or claim
	Active int64 // when it last did, or Unknown

	number  uint32
	pending index[struct{}]
}

// Pending is an entry that was delivered and has not been acknowledged.
type Pending struct {
	ID    ID
	Owner *Consumer // nil if the entry was released
	Time  int64     // of the last delivery
	Count int64     // of deliveries
}

type delivery struct {
	time, count int64
	owner       uint32
	sequence    uint32 // orders deliveries at the same time
}

// noOwner is the consumer number of a released entry.
const noOwner = math.MaxUint32

// Group returns a group, or nil. A nil stream has none.
func (s *Stream) Group(name []byte) *Group {
	if s == nil {
		return nil
	}
	return s.groups.byName[string(name)]
}

// GroupCount counts the groups.
func (s *Stream) GroupCount() int { return len(s.groups.byName) }

// Groups returns the groups in order of name. The caller must not change the slice.
func (s *Stream) Groups() []*Group { return s.groups.inOrder() }

// AddGroup adds a group under a name that is not in use.
func (s *Stream) AddGroup(name string, lastID ID, read int64) *Group {
	g := &Group{Name: name, LastID: lastID, Read: read, stream: s}
	s.groups.add(name, g)
	s.size += groupCost + len(name)
	return g
}

// DeleteGroup removes a group.
func (s *Stream) DeleteGroup(g *Group) {
	s.groups.remove(g.Name)
	s.size -= groupCost + len(g.Name) + pendingCost*g.pending.len
	if g.byTime != nil {
		s.size -= g.byTime.Size()
	}
	for name := range g.roster.byName {
		s.size -= consumerCost + len(name)
	}
}

func (g *Group) cloneInto(s *Stream) {
	clone := s.AddGroup(g.Name, g.LastID, g.Read)
	clone.pending, clone.sequence = g.pending.snapshot(), g.sequence
	clone.consumers, clone.vacant = make([]*Consumer, len(g.consumers)), slices.Clone(g.vacant)
	s.size += pendingCost * g.pending.len
	for _, c := range g.roster.byName {
		clone.enter(&Consumer{c.Name, c.Seen, c.Active, c.number, c.pending.snapshot()})
	}
}

// Consumer returns a consumer, or nil.
func (g *Group) Consumer(name []byte) *Consumer { return g.roster.byName[string(name)] }

// ConsumerCount counts the consumers.
func (g *Group) ConsumerCount() int { return len(g.roster.byName) }

// Consumers returns the consumers in order of name. The caller must not change the slice.
func (g *Group) Consumers() []*Consumer { return g.roster.inOrder() }

// See notes that a consumer is there, and adds it if it is new.
func (g *Group) See(name []byte, now int64) *Consumer {
	c := g.Consumer(name)
	if c == nil {
		c = &Consumer{Name: string(name), Active: Unknown, number: uint32(len(g.consumers))}
		if n := len(g.vacant); n > 0 {
			c.number, g.vacant = g.vacant[n-1], g.vacant[:n-1]
		} else {
			g.consumers = append(g.consumers, nil)
		}
		g.enter(c)
	}
	c.Seen = now
	return c
}

func (g *Group) enter(c *Consumer) {
	g.roster.add(c.Name, c)
	g.consumers[c.number] = c
	g.stream.size += consumerCost + len(c.Name)
}

// DeleteConsumer removes a consumer with its pending entries, and returns how many it had.
func (g *Group) DeleteConsumer(c *Consumer) int {
	c.pending.ascend(0, 0, func(r *row[struct{}]) bool {
		d, _ := g.pending.delete(r.id)
		g.unindexDelivery(r.id, d)
		return true
	})
	g.roster.remove(c.Name)
	g.consumers[c.number], g.vacant = nil, append(g.vacant, c.number)
	g.stream.size -= consumerCost + len(c.Name) + pendingCost*c.pending.len
	return c.pending.len
}

// PendingCount counts the group's pending entries.
func (g *Group) PendingCount() int { return g.pending.len }

// PendingCount counts the consumer's pending entries.
func (c *Consumer) PendingCount() int { return c.pending.len }

// PendingIDs yields the IDs of the consumer's pending entries, in order.
func (c *Consumer) PendingIDs(yield func(ID) bool) {
	c.pending.ascend(0, 0, func(r *row[struct{}]) bool { return yield(r.id) })
}

// PendingSpan returns the first and the last pending ID. There must be some.
func (g *Group) PendingSpan() (first, last ID) { return g.pending.first().id, g.pending.last().id }

// Pending returns one pending entry.
func (g *Group) Pending(id ID) (Pending, bool) {
	p, i, found := g.pending.find(id)
	if !found {
		return Pending{ID: id}, false
	}
	return g.describe(&g.pending.rows(p)[i]), true
}

func (g *Group) describe(r *row[delivery]) Pending {
	return Pending{r.id, g.findOwner(r.val), r.val.time, r.val.count}
}

func (g *Group) findOwner(d delivery) *Consumer {
	if d.owner == noOwner {
		return nil
	}
	return g.consumers[d.owner]
}

// AscendPending visits the pending entries of a consumer, or of all if it is nil,
// from start on, while visit returns true. A visit may call SetPending for its
// own entry, if that keeps its owner.
func (g *Group) AscendPending(owner *Consumer, start ID, visit func(Pending) bool) {
	if owner == nil {
		g.pending.ascendFrom(start, func(r *row[delivery]) bool { return visit(g.describe(r)) })
		return
	}
	owner.pending.ascendFrom(start, func(r *row[struct{}]) bool {
		p, _ := g.Pending(r.id)
		return visit(p)
	})
}

// NextPending returns the first pending entry at or after start.
func (g *Group) NextPending(start ID) (next Pending, found bool) {
	g.AscendPending(nil, start, func(p Pending) bool {
		next, found = p, true
		return false
	})
	return next, found
}

// SetPending adds or replaces a pending entry.
func (g *Group) SetPending(entry Pending) {
	g.sequence++
	g.setDelivery(entry, g.sequence)
}

// AssignOwner gives a released entry to a consumer, and keeps its position among the deliveries.
// It reports false if there is no such entry.
func (g *Group) AssignOwner(id ID, owner *Consumer) bool {
	p, i, found := g.pending.find(id)
	if !found || g.pending.rows(p)[i].val.owner != noOwner {
		return false
	}
	d := g.pending.rows(p)[i].val
	g.setDelivery(Pending{id, owner, d.time, d.count}, d.sequence)
	return true
}

func (g *Group) setDelivery(entry Pending, sequence uint32) {
	d := delivery{entry.Time, entry.Count, noOwner, sequence}
	if entry.Owner != nil {
		d.owner = entry.Owner.number
	}
	var former *Consumer
	p, i, found := g.pending.find(entry.ID)
	if found {
		r := g.pending.edit(p, i)
		g.unindexDelivery(entry.ID, r.val)
		former, r.val = g.findOwner(r.val), d
	} else {
		g.pending.insert(p, i+1, row[delivery]{d, entry.ID})
		g.stream.size += pendingCost
	}
	if g.indexDelivery(entry.ID, d); former == entry.Owner {
		return
	}
	if former != nil {
		former.pending.delete(entry.ID)
	}
	if entry.Owner != nil {
		entry.Owner.pending.add(entry.ID, struct{}{})
	}
}

// Ack removes a pending entry, and reports whether it was there.
func (g *Group) Ack(id ID) bool {
	d, found := g.pending.delete(id)
	if found {
		if owner := g.findOwner(d); owner != nil {
			owner.pending.delete(id)
		}
		g.unindexDelivery(id, d)
		g.stream.size -= pendingCost
	}
	return found
}
