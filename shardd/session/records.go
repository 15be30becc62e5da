package session

import (
	"math"
	"slices"

	"sluice/shardd/record"
	"sluice/wire/buffer"
	"sluice/wire/link"
)

// The flags of a record.SessionState. They are stored.
const (
	flagHadSubscribers = 1 << iota
	flagMissedMessages
	flagLocal
	flagExpired
	flagUnretainedFrames
)

func (s *Session) stateRecord() *record.Record {
	r := &record.Record{Type: record.SessionState, Session: s.id}
	for i, set := range [...]bool{s.hadSubscribers, s.missedMessages, s.local, s.state == expired, s.unretainedEnd != 0} {
		if set {
			r.Number |= 1 << i
		}
	}
	return r
}

func (s *Session) recordState() { s.record(s.stateRecord()) }

func (s *Session) recordFrames(sequence int64, frames []byte) {
	s.record(&record.Record{Type: record.Retain, Number: sequence, Body: frames})
}

// recordFramesOnce is recordFrames that repeats no large payload of the batch's commands.
func (s *Session) recordFramesOnce(sequence int64, frames []byte) {
	batch := s.table.config.Records
	for len(frames) > 0 {
		size, count := 0, int64(0)
		for ; size < len(frames) && link.SizeOf(frames[size:]) < record.MinExcerptSize; count++ {
			size += link.SizeOf(frames[size:])
		}
		if count > 0 {
			s.recordFrames(sequence, frames[:size])
		} else if size, count = link.SizeOf(frames), 1; s.id != 0 {
			s.table.excerpts.AddRetain(batch, record.Record{Type: record.Retain, Session: s.id, Number: sequence, Body: frames[:size]})
		}
		sequence, frames = sequence+count, frames[size:]
	}
}

// HasPendingRecords reports whether RecordPending has anything to add.
func (t *Table) HasPendingRecords() bool { return len(t.unrecorded) > 0 }

// HasPendingFrames reports whether that includes frames, which must not be
// written before they are journaled. Acknowledgements alone may wait a moment.
func (t *Table) HasPendingFrames() bool {
	return slices.ContainsFunc(t.unrecorded, func(s *Session) bool { return s.out.recorded < s.out.classified })
}

// RecordPending adds retained frames and acknowledgements to the batch. It must precede the end of each batch.
func (t *Table) RecordPending() {
	t.excerpts.Reset()
	for _, s := range t.unrecorded {
		s.out.recordDurable(s.recordFramesOnce)
		s.record(&record.Record{Type: record.Ack, Number: s.acknowledged, Body: s.endedLeases})
		s.endedLeases, s.unrecorded = s.endedLeases[:0], false
	}
	clear(t.unrecorded)
	t.unrecorded = t.unrecorded[:0]
}

// AppendSnapshot appends the records that rebuild the table.
func (t *Table) AppendSnapshot(dst []byte) []byte {
	for _, s := range t.sessions {
		dst = s.stateRecord().Append(dst)
		for _, r := range s.listRetained(&s.out) {
			if r.durable {
				dst = (&record.Record{Type: record.Retain, Session: s.id, Number: r.sequence, Body: r.frame}).Append(dst)
			}
		}
	}
	return dst
}

// Apply replays a record for which Type.IsSession holds.
func (t *Table) Apply(r *record.Record) error {
	s := t.byID[r.Session]
	if s == nil && r.Type == record.SessionState && r.Session != 0 {
		s = t.newSession()
		t.insert(r.Session, s)
	}
	if s == nil {
		return record.ErrMalformed
	}
	switch r.Type {
	case record.SessionState:
		s.applyState(r.Number)
	case record.Retain:
		return s.applyFrames(r.Number, r.Body)
	case record.Ack:
		s.Acknowledge(&link.Frame{Sequence: r.Number, Body: r.Body})
	case record.ExpireLease:
		l := s.leases.find(r.Number)
		if l == nil || !isActive(l) {
			return record.ErrMalformed
		}
		s.leases.expire(l)
	default:
		s.enter(ended, nil)
	}
	return nil
}

func (s *Session) applyState(flags int64) {
	s.hadSubscribers, s.missedMessages, s.local = flags&flagHadSubscribers != 0, flags&flagMissedMessages != 0, flags&flagLocal != 0
	if s.unretainedEnd = 0; flags&flagUnretainedFrames != 0 {
		s.unretainedEnd = math.MaxInt64
	}
	switch {
	case s.local:
		s.enter(ending, nil)
	case flags&flagExpired != 0:
		s.enter(expired, nil)
	default:
		s.enter(disconnected, nil)
	}
}

func (s *Session) applyFrames(sequence int64, frames []byte) error {
	var f link.Frame
	for ; len(frames) > 0; sequence++ {
		size, _ := f.Parse(frames)
		switch {
		case size == 0 || !f.Kind.Numbered():
			return record.ErrMalformed
		case f.Kind == link.KindPop || f.Kind == link.KindRetry:
			s.leases.add(sequence, buffer.Append(nil, frames[:size]))
			s.out.sequence = max(s.out.sequence, sequence)
		default:
			s.out.restore(sequence, frames[:size], true)
			s.out.written = len(s.out.buf)
		}
		frames = frames[size:]
	}
	return nil
}
