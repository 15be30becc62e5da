// Package record encodes changes to a shard. The journal, snapshots and slot
// moves all carry the same records, and applying them in order rebuilds the state.
//
// A record is its type (one byte), then Slot, Time, Session, Number and the
// length of Body as unsigned varints, then Body. This is a stored format.
package record

import (
	"encoding/binary"
	"errors"

	"sluice/router/slot"
)

// Type says what a record means.
type Type uint8

// The types of record. Fields that are not named are zero.
const (
	// Command runs the command in Body on Slot, at Time in Unix milliseconds.
	Command Type = 1
	// Requeue undoes at Time the pop on Slot whose reply is Body. Number is the
	// key's expiry times 256, plus the pop's link.Source. Session is the elements' value.Arrival.
	Requeue Type = 2
	// Clear deletes every key of Slot.
	Clear Type = 3
	// Keys loads Body, a chunk of a keyspace capture.
	Keys Type = 4
	// Slots changes the state of slots; Body is JSON with their ranges, state and epoch.
	Slots Type = 5
	// Script loads the source in Body. Number is 1 if it is to be evicted last.
	Script Type = 6
	// DropScript forgets the script whose SHA-1 is Body, or all if Body is empty.
	DropScript Type = 7
	// Expire deletes the key in Body from Slot: it has expired or was evicted.
	Expire Type = 12
	// Settings replaces the cluster's settings with the slot.Settings that Body encodes.
	Settings Type = 13
	// StageKeys loads Body, a chunk of keys, into the stage of bulk load Number.
	StageKeys Type = 19
	// EndStage ends the stage of bulk load Number. Its keys replace those of the slots that Body lists as JSON, if any.
	EndStage Type = 20

	// SessionState starts Session if it is new, and sets its flags to Number.
	SessionState Type = 64
	// Retain keeps the link frames in Body as Session's, numbered from Number.
	Retain Type = 65
	// Ack drops Session's frames up to Number, and ends the leases listed in Body.
	Ack Type = 66
	// ExpireLease replaces the pop of Session's lease Number with a retry.
	ExpireLease Type = 67
	// EndSession forgets Session.
	EndSession Type = 68
	// RetainExcerpt is Retain for a frame that ends with earlier bytes of the batch. Body is how far
	// before the record those start and how many they are, as unsigned varints, and then the frame's other bytes.
	RetainExcerpt Type = 69
)

// IsSession reports whether records of this type describe sessions, not data.
func (t Type) IsSession() bool { return t >= SessionState && t <= RetainExcerpt }

// IsObsolete reports whether the type held the sessions of link version 1, which
// format 1 stored and no proxy can resume.
func (t Type) IsObsolete() bool { return t >= 8 && t <= 11 }

// A Record is one change.
type Record struct {
	Type    Type
	Slot    slot.ID
	Time    int64
	Session int64
	Number  int64
	Body    []byte
}

// ErrMalformed reports bytes that are no record.
var ErrMalformed = errors.New("malformed record")

// Append appends the record.
func (r *Record) Append(dst []byte) []byte {
	dst = append(dst, byte(r.Type))
	dst = binary.AppendUvarint(dst, uint64(r.Slot))
	dst = binary.AppendUvarint(dst, uint64(r.Time))
	dst = binary.AppendUvarint(dst, uint64(r.Session))
	dst = binary.AppendUvarint(dst, uint64(r.Number))
	dst = binary.AppendUvarint(dst, uint64(len(r.Body)))
	return append(dst, r.Body...)
}

// Parse reads the first record of buf, which must not be empty, and returns what follows it.
func (r *Record) Parse(buf []byte) (rest []byte, err error) {
	var fields [5]uint64
	rest = buf[1:]
	for i := range fields {
		v, n := binary.Uvarint(rest)
		if n <= 0 {
			return nil, ErrMalformed
		}
		fields[i], rest = v, rest[n:]
	}
	slotID, size := fields[0], fields[4]
	if slotID >= slot.Count || size > uint64(len(rest)) {
		return nil, ErrMalformed
	}
	*r = Record{Type(buf[0]), slot.ID(slotID), int64(fields[1]), int64(fields[2]), int64(fields[3]), rest[:size:size]}
	return rest[size:], nil
}
