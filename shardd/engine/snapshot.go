package engine

import (
	"sluice/router/slot"
	"sluice/shardd/record"
	"sluice/shardd/store"
)

// snapshotPieceSize is the usual size of a piece: well under a millisecond of work.
const snapshotPieceSize = 256 << 10

// A Snapshot is the state at one moment, read out in pieces while the engine goes on.
type Snapshot struct {
	head         []byte          // the records before the keys
	captures     []recordCapture // those not yet read to their end
	chunk, piece []byte
}

// A recordCapture is a capture with the kind of record that its chunks go in.
type recordCapture struct {
	*store.Capture
	template record.Record
}

func (e *Engine) newSnapshot(head []byte, slots *slot.Set) *Snapshot {
	return &Snapshot{head: e.scripts.appendRecords(head), captures: []recordCapture{{e.keys.Capture(slots), record.Record{Type: record.Keys}}}}
}

// BeginSnapshot opens a snapshot of everything, which starts with the records in
// head. It stands for all the records made so far.
func (e *Engine) BeginSnapshot(head []byte) *Snapshot {
	if e.settings.Epoch > 0 {
		head = makeSettingsRecord(e.settings).Append(head)
	}
	for _, change := range e.slots.listChanges() {
		head = change.record().Append(head)
	}
	var all slot.Set
	all.AddRange(0, slot.Count-1)
	s := e.newSnapshot(head, &all)
	for _, id := range e.listStages() {
		s.captures = append(s.captures, recordCapture{e.stages[id].Capture(&all), record.Record{Type: record.StageKeys, Number: int64(id)}})
	}
	return s
}

// Next returns the next records, which may be none, and whether they are the
// last. They are valid until the next call.
func (s *Snapshot) Next() (records []byte, done bool) {
	if len(s.captures) == 0 {
		return nil, true
	}
	// Writers save old values into the capture, and must not outrun the reader.
	c := s.captures[0]
	s.chunk, done = c.Next(record.Recycle(s.chunk), snapshotPieceSize+min(c.Pending(), 8*snapshotPieceSize))
	if s.piece = record.Recycle(s.piece); s.head != nil {
		s.piece, s.head = s.head, nil
	}
	if c.template.Body = s.chunk; len(s.chunk) > 0 {
		s.piece = c.template.Append(s.piece)
	}
	if done {
		c.Close()
		s.captures = s.captures[1:]
	}
	return s.piece, len(s.captures) == 0
}

// Close ends the snapshot, finished or not. It may be called again.
func (s *Snapshot) Close() {
	for _, c := range s.captures {
		c.Close()
	}
	s.captures = nil
}
