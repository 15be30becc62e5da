package session

import (
	"sluice/shardd/record"
	"sluice/wire/link"
)

// An outbox holds a session's frames from when they are made until they are
// written or, if it retains them, until the proxy acknowledges them.
type outbox struct {
	buf      []byte
	sequence int64 // of the newest numbered frame
	written  int   // bytes of buf given to the connection
	gates    []gate

	retains bool
	entries []entry // the numbered frames of buf, if it retains
	// Counts of entries at the start that are:
	confirmed  int // acknowledged,
	recorded   int // journaled or passed over,
	classified int // and known to be durable or not
	// requeueReplies are kept apart from buf if it does not retain.
	requeueReplies []retainedFrame
}

type entry struct {
	sequence int64
	end      int
	size     int32
	durable  bool // it belongs in the journal
}

type retainedFrame struct {
	sequence int64
	frame    []byte
}

// A gate holds back the bytes before end until its ticket is released.
type gate struct {
	ticket uint64
	end    int
}

// number gives the next sequence number to the frame that ends buf.
func (o *outbox) number(start int) {
	if o.sequence++; o.retains {
		o.entries = append(o.entries, entry{sequence: o.sequence, end: len(o.buf), size: int32(len(o.buf) - start)})
	}
}

func (o *outbox) frameOf(e *entry) []byte { return o.buf[e.end-int(e.size) : e.end] }

// A read's reply is journaled only in case its client's next write is: run again
// after that write, it would see too much. If it is too large for that, the proxy
// closes the client instead.
const (
	maxOwnReadSize   = 1 << 20
	maxOtherReadSize = 4 << 10
)

// markDurable selects for the journal the newest frame, which reports a change, and the replies before it.
func (o *outbox) markDurable() {
	last := len(o.entries) - 1
	o.entries[last].durable = true
	for i := o.classified; i < last; i++ {
		e := &o.entries[i]
		frame := o.frameOf(e)
		e.durable = link.KindOf(frame) == link.KindReply &&
			(e.size <= maxOtherReadSize || e.size <= maxOwnReadSize && link.ClientOf(frame) == link.ClientOf(o.frameOf(&o.entries[last])))
	}
	o.classified = len(o.entries)
}

// recordDurable passes on the durable frames that the journal lacks, adjacent ones together.
func (o *outbox) recordDurable(add func(sequence int64, frames []byte)) {
	for i := o.recorded; i < o.classified; i++ {
		first := &o.entries[i]
		if !first.durable {
			continue
		}
		for ; i+1 < o.classified; i++ {
			if e, next := &o.entries[i], &o.entries[i+1]; !next.durable || next.sequence != e.sequence+1 || next.end-int(next.size) != e.end {
				break
			}
		}
		add(first.sequence, o.buf[first.end-int(first.size):o.entries[i].end])
	}
	o.recorded = o.classified
}

func (o *outbox) hasUngatedBytes() bool {
	return len(o.buf) > o.written && (len(o.gates) == 0 || len(o.buf) > o.gates[len(o.gates)-1].end)
}

// release returns the bytes that may be written now. Call trim afterwards.
func (o *outbox) release(issuedTicket, releasedTicket uint64) []byte {
	end := len(o.buf)
	if releasedTicket >= issuedTicket {
		o.gates = o.gates[:0]
	} else {
		if n := len(o.gates); n == 0 || o.gates[n-1].end < end {
			o.gates = append(o.gates, gate{issuedTicket, end})
		}
		open := 0
		for end = o.written; open < len(o.gates) && o.gates[open].ticket <= releasedTicket; open++ {
			end = o.gates[open].end
		}
		o.gates = append(o.gates[:0], o.gates[open:]...)
	}
	released := o.buf[o.written:end]
	o.written = end
	return released
}

// confirm drops the frames up to sequence.
func (o *outbox) confirm(sequence int64) {
	for o.confirmed < len(o.entries) && o.entries[o.confirmed].sequence <= sequence {
		o.confirmed++
	}
	o.recorded, o.classified = max(o.recorded, o.confirmed), max(o.classified, o.confirmed)
	for len(o.requeueReplies) > 0 && o.requeueReplies[0].sequence <= sequence {
		o.requeueReplies = o.requeueReplies[1:]
	}
	o.trim()
}

// unneeded counts the bytes at the start of buf that are written and not retained.
func (o *outbox) unneeded() int {
	if o.confirmed == len(o.entries) {
		return o.written
	}
	first := &o.entries[o.confirmed]
	return min(o.written, first.end-int(first.size))
}

func (o *outbox) size() int { return len(o.buf) - o.unneeded() }

// trim drops the unneeded bytes, once they are half of the buffer.
func (o *outbox) trim() {
	count := o.unneeded()
	if count == 0 || count < len(o.buf)/2 {
		return
	}
	o.buf = append(o.buf[:0], o.buf[count:]...)
	o.written -= count
	o.entries = append(o.entries[:0], o.entries[o.confirmed:]...)
	o.recorded, o.classified, o.confirmed = o.recorded-o.confirmed, o.classified-o.confirmed, 0
	for i := range o.entries {
		o.entries[i].end -= count
	}
	for i := range o.gates {
		o.gates[i].end = max(o.gates[i].end-count, o.written)
	}
}

// shrink frees a buffer that large replies have enlarged, once they are gone.
// Doing so in trim would make a stream of them enlarge it again and again.
func (o *outbox) shrink() {
	if len(o.buf) < cap(o.buf)/8 {
		o.buf = append(record.Recycle(o.buf), o.buf...)
	}
}

// restore adds a frame that has its number already, and is in the journal if it is durable.
func (o *outbox) restore(sequence int64, frame []byte, durable bool) {
	o.buf = append(o.buf, frame...)
	if o.retains {
		o.entries = append(o.entries, entry{sequence, len(o.buf), int32(len(frame)), durable})
	}
	if durable {
		o.recorded, o.classified = len(o.entries), len(o.entries)
	}
	o.sequence = max(o.sequence, sequence)
}

// reset empties the outbox, and returns what it held.
func (o *outbox) reset() outbox {
	former := *o
	*o = outbox{sequence: o.sequence, retains: o.retains, requeueReplies: o.requeueReplies}
	return former
}

// keepOnly drops the retained frames that keep rejects, and all others.
func (o *outbox) keepOnly(keep func(frame []byte) bool) {
	former := o.reset()
	for i := former.confirmed; i < len(former.entries); i++ {
		if e := &former.entries[i]; keep(former.frameOf(e)) {
			o.restore(e.sequence, former.frameOf(e), e.durable)
		}
	}
	o.written = len(o.buf)
}
