package session

import (
	"cmp"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/wire/buffer"
	"sluice/wire/link"
)

// A lease is the retained answer to a blocking pop: its KindPop or, once it has
// expired, the KindRetry that replaces that. The frame is nil once it has ended.
type lease = retainedFrame

// A leaseList is ordered by sequence number. Most leases end in that order too.
type leaseList struct {
	all         []lease
	endedCount  int
	activeCount int // neither expired nor ended
}

func isActive(l *lease) bool { return l.frame != nil && link.KindOf(l.frame) == link.KindPop }

// add takes a frame from the buffer pool.
func (list *leaseList) add(sequence int64, frame []byte) {
	list.all = append(list.all, lease{sequence, frame})
	if link.KindOf(frame) == link.KindPop {
		list.activeCount++
	}
}

func (list *leaseList) find(sequence int64) *lease {
	i, found := slices.BinarySearchFunc(list.all, sequence, func(l lease, sequence int64) int { return cmp.Compare(l.sequence, sequence) })
	if !found || list.all[i].frame == nil {
		return nil
	}
	return &list.all[i]
}

func (list *leaseList) end(sequence int64) (found bool) {
	l := list.find(sequence)
	if l == nil {
		return false
	}
	if isActive(l) {
		list.activeCount--
	}
	buffer.Release(l.frame)
	l.frame = nil
	if list.endedCount++; list.endedCount > len(list.all)/2 {
		list.all, list.endedCount = slices.DeleteFunc(list.all, func(l lease) bool { return l.frame == nil }), 0
	}
	return true
}

// expire replaces an active lease's pop with a retry.
func (list *leaseList) expire(l *lease) {
	pop := parseFrame(l.frame)
	retry := link.Frame{Kind: link.KindRetry, Flags: link.FlagWasParked, Slot: pop.Slot, ID: pop.ID, Client: pop.Client, Reason: link.RetryLeaseExpired, Lease: l.sequence}
	buffer.Release(l.frame)
	l.frame = retry.Append(buffer.Grow(nil, link.MaxHeaderSize))
	list.activeCount--
}

// parseFrame decodes a frame that is known to be whole.
func parseFrame(encoded []byte) (f link.Frame) {
	_, _ = f.Parse(encoded)
	return f
}

func (s *Session) sendPop(pop *link.Frame) {
	if s.id == 0 {
		s.table.register(s)
	}
	pop.Lease = s.out.sequence + 1
	frame := pop.Append(buffer.Grow(nil, link.MaxHeaderSize+len(pop.Body))) // first: Body may lie in the spare part of the outbox
	s.leases.add(pop.Lease, frame)
	if s.Commit(append(s.out.buf, frame...), true); !s.out.retains {
		s.recordFrames(pop.Lease, frame)
	}
}

// EndLease says that a pop has been delivered, or that its expiry is known.
func (s *Session) EndLease(sequence int64) {
	if s.leases.end(sequence) && s.table.config.Records.Enabled {
		s.endedLeases = link.AppendLease(s.endedLeases, sequence)
		s.markUnrecorded()
	}
}

// Requeue handles a KindRequeue. It returns false, without an answer, if the slot cannot be written to.
func (s *Session) Requeue(f *link.Frame) bool {
	if l := s.leases.find(f.Lease); (l == nil || isActive(l)) && !s.table.config.Requeue(f) {
		return false
	}
	s.EndLease(f.Lease)
	reply := link.Frame{Kind: link.KindReply, ID: f.ID, Client: f.Client, Body: []byte("+OK\r\n")}
	if s.Send(&reply, true); !s.out.retains {
		s.out.requeueReplies = append(s.out.requeueReplies, retainedFrame{s.out.sequence, reply.Append(nil)})
	}
	return true
}

// expireLeases requeues the leased elements, newest first, which restores their
// order. It leaves those whose slot cannot be written to now.
func (s *Session) expireLeases() {
	s.table.RecordPending() // a lease's record must precede that of its expiry
	before := s.leases.activeCount
	for i := len(s.leases.all) - 1; i >= 0; i-- {
		if l := &s.leases.all[i]; isActive(l) && s.table.config.Requeue(new(parseFrame(l.frame))) {
			s.leases.expire(l)
			s.record(&record.Record{Type: record.ExpireLease, Number: l.sequence})
		}
	}
	if count := before - s.leases.activeCount; count > 0 && !s.local {
		s.table.config.Log.Warn("requeued the pops that a proxy has not acknowledged; one that it had delivered will be delivered again",
			"session", s.id, "count", count)
	}
}

// CountLeases counts the active leases on slots.
func (t *Table) CountLeases(slots *slot.Set) (count int) {
	for _, s := range t.sessions {
		for i := range s.leases.all {
			if l := &s.leases.all[i]; isActive(l) && slots.Has(slot.ID(parseFrame(l.frame).Slot)) {
				count++
			}
		}
	}
	return count
}
