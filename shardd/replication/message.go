package replication

import (
	"encoding/binary"
	"errors"

	"sluice/shardd/record"
	"sluice/shardd/stream"
)

// The messages between two nodes, with the fields that each uses.
const (
	// From a replica to its primary.
	typeHello stream.Type = iota + 1 // term; position: the end of its log; body: see makeIdentity
	typeAck                          // ticket: the last seen; position.Index: the last durable batch; syncIndex: the last synced

	// From a primary to a replica.
	typeStart         // position: the end of the primary's log, of which the replica's is a prefix
	typeSnapshotStart // body: the history as of the snapshot; later batches may come between its pieces
	typeSnapshotPiece // body: records
	typeSnapshotEnd   //
	typeBatch         // position; body: records
	typeBarrier       // ticket; syncIndex: the last batch to sync now; position.Index: the first batch to retain
	typeBusy          // as typeBarrier, and the primary may be silent for longer than usual
	typeTakeOver      // as typeBarrier, and the replica is to promote itself

	// Between any two nodes.
	typeProbe  // asks for typeReport
	typeReport // term: of its map; position: the end of its log; body: its id
)

type message struct {
	kind      stream.Type
	term      uint64
	position  record.Position
	ticket    uint64
	syncIndex uint64
	body      []byte
}

const headerSize = record.PositionSize + 3*8

var errBadMessage = errors.New("the other node sent a malformed or unexpected message")

func makeIdentity(nodeID, directoryID string) string { return directoryID + "/" + nodeID }

// A channel is a stream of messages, which knows when its peer was last heard.
type channel struct {
	*stream.Stream
	header   [headerSize]byte
	received int64 // as of the last call of hasNewInput
}

// queue adds a message. Flush sends it.
func (c *channel) queue(m message) {
	header := m.position.Append(c.header[:0])
	for _, number := range [...]uint64{m.term, m.ticket, m.syncIndex} {
		header = binary.LittleEndian.AppendUint64(header, number)
	}
	c.Queue(m.kind, header, m.body)
}

func (c *channel) send(m message) {
	c.queue(m)
	c.Flush()
}

// peek returns the next message, until Discard. A malformed one has the kind 0.
func (c *channel) peek() (m message, ok bool) {
	raw, ok := c.Peek()
	switch {
	case raw.Type == typeSnapshotPiece: // from Stream.SendPiece, without a header
		return message{kind: raw.Type, body: raw.Body}, true
	case len(raw.Body) < headerSize:
		return message{}, ok
	}
	numbers := raw.Body[record.PositionSize:]
	return message{
		kind: raw.Type, position: record.DecodePosition(raw.Body), term: binary.LittleEndian.Uint64(numbers),
		ticket: binary.LittleEndian.Uint64(numbers[8:]), syncIndex: binary.LittleEndian.Uint64(numbers[16:]), body: raw.Body[headerSize:],
	}, true
}

// hasNewInput reports whether bytes have arrived since the last call, or a message waits to be taken.
func (c *channel) hasNewInput() bool {
	_, waiting := c.Peek()
	previous := c.received
	c.received = c.Received()
	return waiting || c.received != previous
}
