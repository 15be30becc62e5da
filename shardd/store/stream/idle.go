package stream

import (
	"encoding/binary"

	"sluice/shardd/store/zset"
)

// A group indexes its pending entries by delivery time once AscendIdle needs that. The score is the
// time, and the member is the sequence and the ID. Released entries come before all others.

const releasedScore = -1

type idleKey [4 + 8 + 8]byte

func makeIdleKey(id ID, d delivery) (key idleKey) {
	binary.BigEndian.PutUint32(key[:], d.sequence)
	binary.BigEndian.PutUint64(key[4:], id.Ms)
	binary.BigEndian.PutUint64(key[12:], id.Seq)
	return key
}

func (g *Group) indexDelivery(id ID, d delivery) {
	if g.byTime == nil {
		return
	}
	key, score, before := makeIdleKey(id, d), float64(d.time), g.byTime.Size()
	if d.owner == noOwner {
		score = releasedScore
	}
	g.byTime.Add(key[:], score)
	g.stream.size += g.byTime.Size() - before
}

func (g *Group) unindexDelivery(id ID, d delivery) {
	if g.byTime == nil {
		return
	}
	key, before := makeIdleKey(id, d), g.byTime.Size()
	g.byTime.Remove(key[:])
	g.stream.size += g.byTime.Size() - before
}

// AscendIdle visits the pending entries while visit returns true: the released ones in order of release,
// then the others in order of delivery. visit must not change the group.
func (g *Group) AscendIdle(visit func(Pending) bool) {
	if g.byTime == nil {
		g.byTime = zset.New()
		g.stream.size += g.byTime.Size()
		g.pending.ascend(0, 0, func(r *row[delivery]) bool {
			g.indexDelivery(r.id, r.val)
			return true
		})
	}
	for key := range g.byTime.All() {
		if p, _ := g.Pending(ID{binary.BigEndian.Uint64(key[4:]), binary.BigEndian.Uint64(key[12:])}); !visit(p) {
			return
		}
	}
}

// CountReleased counts the pending entries that have no owner.
func (g *Group) CountReleased() int {
	count := g.PendingCount()
	for _, consumer := range g.Consumers() {
		count -= consumer.PendingCount()
	}
	return count
}
