package stream

import (
	"encoding/binary"

	"sluice/router/slot"
)

// The messages of link.PurposeTransfer, from a tool to a shard. The shard answers each
// in order. The end of the connection discards what was not committed.
const (
	// TransferLoad adds a chunk of keys to the connection's stage.
	TransferLoad Type = iota + 1
	// TransferCheck takes a CommitRequest, and fails if TransferCommit would.
	TransferCheck
	// TransferCommit takes a CommitRequest, and makes the staged keys visible. It is answered once that is synced.
	TransferCommit
	// TransferCapture takes a CaptureRequest. Its answer has a CaptureReport.
	TransferCapture
	// TransferRelease ends the capture's hold, or fails if that has timed out. The answer comes once
	// the captured state is synced. The pieces follow, and then one more TransferOK.
	TransferRelease
)

// The messages from the shard.
const (
	// TransferOK is the usual answer.
	TransferOK Type = iota + 64
	// TransferError has the cause as text. It may come at any time, and nothing follows it.
	TransferError
	// TransferPiece has a store.PieceKind in one byte, and a piece of the capture.
	TransferPiece
)

// A CommitRequest is sent as JSON.
type CommitRequest struct {
	Slots      slot.Set `json:"slots"`
	MayReplace bool     `json:"may_replace"` // otherwise the slots must be empty
}

// A CaptureRequest is sent as JSON.
type CaptureRequest struct {
	Slots         slot.Set `json:"slots"`
	HoldsRequests bool     `json:"holds_requests"` // on the slots, until TransferRelease
}

// A CaptureReport is sent as JSON.
type CaptureReport struct {
	Time int64 `json:"time"` // Unix milliseconds
}

// HeaderSize is the number of bytes before a message's body.
const HeaderSize = 9

// AppendHeader appends the header of a message whose body has size bytes.
func AppendHeader(dst []byte, messageType Type, size int) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, byte(messageType)), uint64(size))
}

// ParseHeader decodes the first HeaderSize bytes of data.
func ParseHeader(data []byte) (messageType Type, size uint64) {
	return Type(data[0]), binary.LittleEndian.Uint64(data[1:])
}
