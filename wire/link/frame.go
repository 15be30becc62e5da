package link

import (
	"encoding/binary"
	"errors"
	"slices"
)

// A Frame is one message on a link. Of the fields after Body, only those that its
// Kind names are sent, and Parse leaves the others unchanged.
type Frame struct {
	Kind   Kind
	Flags  Flags
	Slot   uint16
	ID     uint64 // of the request; a worker never gives two requests the same, nor 0
	Client uint64 // the client's id, unique in the cluster
	User   uint64 // the ID of a request's ACL user
	Body   []byte

	Arrival int64 // of a wait at the proxy, in Unix nanoseconds
	Waited  int64 // how much of its timeout has passed, in nanoseconds

	Lease   int64
	Expires int64 // Unix milliseconds, or 0 for never
	Source  Source

	Sequence int64
	Session  int64
	History  History
	SentAt   int64 // on a clock of the proxy's

	WatchCount int64
	Epoch      int64
	Reason     RetryReason
	Cause      CancelCause

	Namespace       Namespace
	SubscriberCount int64
	ChannelLength   int64
	Author          int64
}

// A frame's header is little-endian: size (4 bytes, header included), kind,
// flags, slot (2), id (8), client (8), and then its kind's fields, of 8 bytes each.
// A User other than 0 is one more field, and sets userBit in the kind.
const (
	HeaderSize    = 24
	MaxHeaderSize = HeaderSize + (maxFieldCount+1)*fieldSize
	MaxFrameSize  = 1<<31 - 1

	fieldSize     = 8
	maxFieldCount = 3
	userBit       = 0x80
)

// ErrBadFrame reports a frame whose size or user is impossible.
var ErrBadFrame = errors.New("malformed link frame")

// listFields returns the fields that the frame's kind carries, followed by nils.
func (f *Frame) listFields() (first, second, third *int64) {
	switch f.Kind {
	case KindWait:
		return &f.Arrival, &f.Waited, nil
	case KindPop, KindRequeue:
		return &f.Lease, &f.Expires, (*int64)(&f.Source)
	case KindExec, KindWatch:
		return &f.WatchCount, nil, nil
	case KindAllSlots, KindMoved:
		return &f.Epoch, nil, nil
	case KindAck, KindSequence:
		return &f.Sequence, nil, nil
	case KindResumed:
		return &f.Sequence, &f.Session, (*int64)(&f.History)
	case KindPing, KindPong:
		return &f.SentAt, nil, nil
	case KindRetry:
		return (*int64)(&f.Reason), &f.Lease, nil
	case KindCancel:
		return (*int64)(&f.Cause), nil, nil
	case KindSubscribe:
		return (*int64)(&f.Namespace), &f.SubscriberCount, nil
	case KindInvalidate, KindFlushed:
		return &f.Author, &f.Session, nil
	case KindMessage:
		return (*int64)(&f.Namespace), &f.ChannelLength, nil
	}
	return nil, nil, nil
}

// headerSizes is indexed by kind, with or without userBit.
var headerSizes = func() (sizes [256]uint8) {
	for kind := range userBit {
		sizes[kind] = HeaderSize
		first, second, third := (&Frame{Kind: Kind(kind)}).listFields()
		for _, field := range []*int64{first, second, third} {
			if field != nil {
				sizes[kind] += fieldSize
			}
		}
		sizes[kind|userBit] = sizes[kind] + fieldSize
	}
	return sizes
}()

// HeaderSize returns the size of what precedes the body in a frame of this kind without a User.
func (k Kind) HeaderSize() int { return int(headerSizes[k]) }

// Append appends the frame.
func (f *Frame) Append(dst []byte) []byte { return append(f.AppendHeader(dst), f.Body...) }

// AppendHeader appends what precedes the frame's body. To write a body in place,
// append the header of a frame without one, then the body, and call SetSize.
func (f *Frame) AppendHeader(dst []byte) []byte {
	kind := f.Kind
	if f.User != 0 {
		kind |= userBit
	}
	size := kind.HeaderSize()
	dst = slices.Grow(dst, MaxHeaderSize)
	header := dst[len(dst):][:MaxHeaderSize]
	binary.LittleEndian.PutUint64(header, uint64(size+len(f.Body))|uint64(kind)<<32|uint64(f.Flags)<<40|uint64(f.Slot)<<48)
	binary.LittleEndian.PutUint64(header[8:], f.ID)
	binary.LittleEndian.PutUint64(header[16:], f.Client)
	if size > HeaderSize {
		f.encodeFields(header[HeaderSize:size])
	}
	return dst[:len(dst)+size]
}

func (f *Frame) encodeFields(dst []byte) {
	for field, second, third := f.listFields(); field != nil; field, second, third = second, third, nil {
		binary.LittleEndian.PutUint64(dst, uint64(*field))
		dst = dst[fieldSize:]
	}
	if len(dst) > 0 {
		binary.LittleEndian.PutUint64(dst, f.User)
	}
}

func (f *Frame) decodeFields(src []byte) {
	for field, second, third := f.listFields(); field != nil; field, second, third = second, third, nil {
		*field, src = int64(binary.LittleEndian.Uint64(src)), src[fieldSize:]
	}
	if len(src) > 0 {
		f.User = binary.LittleEndian.Uint64(src)
	}
}

// AppendReplyHeader is AppendHeader for a KindReply, which every request pays for.
func AppendReplyHeader(dst []byte, id, client uint64) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(KindReply)<<32)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, id), client)
}

// SetSize completes an encoded frame whose body was written in place, and adds flags.
func SetSize(frame []byte, flags Flags) {
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)))
	frame[5] |= byte(flags)
}

// SizeOf returns the size of an encoded frame.
func SizeOf(frame []byte) int { return int(binary.LittleEndian.Uint32(frame)) }

// KindOf returns the kind of an encoded frame.
func KindOf(frame []byte) Kind { return Kind(frame[4] &^ userBit) }

// ClientOf returns the client of an encoded frame.
func ClientOf(frame []byte) uint64 { return binary.LittleEndian.Uint64(frame[16:]) }

// Parse reads the frame at the start of buf and returns its size, or 0 if more bytes are needed.
func (f *Frame) Parse(buf []byte) (int, error) {
	if len(buf) < HeaderSize {
		return 0, nil
	}
	size, headerSize := int(binary.LittleEndian.Uint32(buf)), int(headerSizes[buf[4]])
	if size < headerSize || size > MaxFrameSize {
		return 0, ErrBadFrame
	}
	if size > len(buf) {
		return 0, nil
	}
	f.Kind, f.Flags, f.User = KindOf(buf), Flags(buf[5]), 0
	f.Slot = binary.LittleEndian.Uint16(buf[6:])
	f.ID = binary.LittleEndian.Uint64(buf[8:])
	f.Client = binary.LittleEndian.Uint64(buf[16:])
	if headerSize > HeaderSize {
		if f.decodeFields(buf[HeaderSize:headerSize]); f.User == 0 && buf[4]&userBit != 0 {
			return 0, ErrBadFrame
		}
	}
	f.Body = buf[headerSize:size:size]
	return size, nil
}

// AppendLease adds a lease to the body of a KindAck.
func AppendLease(body []byte, lease int64) []byte {
	return binary.LittleEndian.AppendUint64(body, uint64(lease))
}

// CutLease takes the first lease off the body of a KindAck.
func CutLease(body []byte) (lease int64, rest []byte, ok bool) {
	if len(body) < fieldSize {
		return 0, nil, false
	}
	return int64(binary.LittleEndian.Uint64(body)), body[fieldSize:], true
}
