package node

import (
	"fmt"

	"sluice/router/slot"
	"sluice/shardd/replication"
	"sluice/wire/resp"
)

// memberHost is the node as replication sees it.
type memberHost struct{ *Node }

func (h memberHost) Apply(batch []byte, offset int) error {
	return h.engine.ReplayFrom(batch, offset, h.sessions.Apply)
}

func (h memberHost) ClearState() {
	h.ports.closeSessionHolders()
	h.engine.Close()
	h.createState()
	h.sessions.RetainReplies()
}

func (h memberHost) IsWritingSnapshot() bool { return h.snapshots.active() }

func (h memberHost) OnPromoted(term uint64) { h.membership.becomePrimary(term) }

func (h memberHost) IsServing() bool { return h.available() }

func (h memberHost) RecordAllChanges() {
	h.log.batch.Enabled = true
	h.sessions.RetainReplies()
}

func (h memberHost) BeginSnapshot() replication.Snapshot { return h.beginSnapshot() }

func (h memberHost) UpdateMap(change func(*slot.Map) error, done func(error)) {
	h.membership.update(change, done)
}

func (h memberHost) Restart() { h.restart(nil) }

func (h memberHost) Fail(err error) { h.fail(err) }

// stepHandOver stops running requests while the primary hands over, and goes on if that fails.
func (n *Node) stepHandOver() {
	switch isHandingOver := n.member.IsHandingOver(); {
	case isHandingOver && n.available():
		n.setRole(handingOver)
	case n.role != handingOver:
	case isHandingOver:
		n.member.ContinueHandOver()
	default:
		n.setRole(primary)
	}
}

// refuseUnlessServing returns the error for a request that only a serving primary can take.
func (n *Node) refuseUnlessServing() error {
	switch {
	case n.role == primary:
		return nil
	case n.role != replica || n.member.MayServeSoon():
		return errMustWait
	}
	shard := n.membership.latest.Shard(n.config.Entry.ID)
	return resp.Error(fmt.Sprintf("READONLY this node is a replica, and serves no keys: the primary of shard %s is at %s", shard.ID, shard.Addr))
}
