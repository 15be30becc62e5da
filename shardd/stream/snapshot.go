package stream

// A Snapshot yields the records of a state at one moment, in pieces.
type Snapshot interface {
	// Next returns the next piece, which may be empty and is valid until the next call.
	Next() (records []byte, done bool)
}

// SendPiece sends the snapshot's next piece as one message, if the stream is
// writable, and arms the flush for the piece after it. Called once in each flush,
// it leaves the loop time for its clients. It returns the piece's size.
func (s *Stream) SendPiece(messageType Type, snapshot Snapshot) (size int, done bool) {
	if !s.IsWritable() {
		return 0, false
	}
	records, done := snapshot.Next()
	if len(records) > 0 {
		s.Send(messageType, records)
	}
	s.loop.ArmFlush()
	return len(records), done
}
