package engine

import (
	"sluice/wire/link"
	"sluice/wire/resp"
)

const errHugeReply resp.Error = "ERR the command ran, but its reply is larger than 2 GiB"

// An address says where a request's answer goes.
type address struct {
	origin *Origin
	id     uint64
	client uint64
	user   uint64
	flags  link.Flags // of the request
}

// beginReply has the handlers write a reply frame at the end of buffer, and returns where that starts.
func (x *executor) beginReply(to *address, buffer []byte) (start int) {
	x.Buf, x.Proto = link.AppendReplyHeader(buffer, to.id, to.client), to.flags.Proto()
	x.MayBlock, x.Woken, x.Blocked, x.Popped = false, false, false, 0
	x.client, x.engine.access.userID, x.changed = to.client, to.user, false
	x.Consumer.Origin, x.Consumer.ID = &to.origin.consumers, to.client
	if x.trackingSession = 0; to.flags&link.FlagTracks != 0 {
		x.trackingSession = to.origin.Session
	}
	x.engine.memory.beginRequest(to.client, x.getDatabase())
	return len(buffer)
}

// endReply completes a frame in the peer's buffer, and gives that back.
func (x *executor) endReply(to *address, start int) {
	var flags link.Flags
	if x.MayBlock && !x.Woken {
		flags = link.FlagAtOnce
	}
	if x.limitReply(start); x.Popped == 0 || !x.MayBlock {
		link.SetSize(x.Buf[start:], flags)
		to.origin.Peer.Commit(x.Buf, x.changed)
		x.Buf = nil
		return
	}
	pop := &x.engine.waiters.pop
	pop.Kind, pop.Flags, pop.Slot, pop.ID, pop.Client = link.KindPop, flags, uint16(x.slotID), to.id, to.client
	pop.Expires, pop.Source, pop.Body = x.Expires, x.Popped|link.Source(x.Arrival)<<8, x.Buf[start+link.HeaderSize:]
	x.dropReply(to, start)
	to.origin.Peer.Send(pop, true)
	pop.Body = nil
}

// limitReply replaces a reply that no frame can hold.
func (x *executor) limitReply(start int) {
	if len(x.Buf)-start > link.MaxFrameSize-link.MaxHeaderSize {
		x.Buf, x.Popped = x.Buf[:start+link.HeaderSize], 0
		x.fail(errHugeReply)
	}
}

// dropReply gives the peer's buffer back with nothing added.
func (x *executor) dropReply(to *address, start int) {
	to.origin.Peer.Commit(x.Buf[:start], false)
	x.Buf = nil
}
