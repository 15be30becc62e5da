// Package stream carries typed messages between two nodes, for slot moves and
// replication. Connection events only buffer input and arm the loop's flush; the
// stream's owner takes the messages when it is ready for them.
//
// A message is its type (1 byte), its body's length (8 bytes, little-endian) and its body.
package stream

import (
	"errors"
	"io"
	"slices"

	"sluice/wire/link"
	"sluice/wire/transport"
)

const (
	// Window is how many bytes may wait in each direction before the sender is slowed down.
	Window = 1 << 20
	// maxCoalescedSize is the largest part of a body that is copied to share a write with its header.
	maxCoalescedSize = 32 << 10
	// maxIdleCapacity is the largest input buffer that is kept once it is empty.
	maxIdleCapacity = 4 * Window
)

// ErrClosed reports a stream that this process has closed.
var ErrClosed = errors.New("the connection was closed")

// Type says what a message means. Each protocol defines its own values.
type Type uint8

// A Message is one unit of a stream.
type Message struct {
	Type Type
	Body []byte
}

type state uint8

const (
	dialing state = iota
	handshaking
	open
	closed
)

// A Stream is one connection between nodes. It is that connection's transport.Handler.
type Stream struct {
	loop       transport.Loop
	state      state
	err        error // why the state is closed
	conn       transport.Conn
	cancelDial func()
	handshake  link.Handshake

	input    []byte
	offset   int // of the first message in input that has not been taken
	paused   bool
	received int64
	output   []byte
}

// Dial connects to handshake.Addr and runs the handshake.
func Dial(loop transport.Loop, handshake link.Handshake) *Stream {
	s := &Stream{loop: loop, handshake: handshake}
	s.cancelDial = loop.Dial(handshake.Addr, s)
	return s
}

// Accept takes over a connection whose handshake has been answered. The caller
// passes on the connection's later events.
func Accept(loop transport.Loop, conn transport.Conn) *Stream {
	return &Stream{loop: loop, state: open, conn: conn}
}

// IsOpen reports whether the handshake has ended, and the connection has not.
func (s *Stream) IsOpen() bool { return s.state == open }

// IsWritable reports whether the stream is open and has less than Window bytes
// unsent. The flush is armed when all unsent bytes have left.
func (s *Stream) IsWritable() bool { return s.state == open && s.Unsent() < Window }

// Unsent counts the bytes that have yet to reach the socket.
func (s *Stream) Unsent() int {
	if s.state != open {
		return 0
	}
	return len(s.output) + s.conn.Unsent()
}

// Sent counts the bytes that have reached the socket.
func (s *Stream) Sent() int64 {
	if s.conn == nil {
		return 0
	}
	return s.conn.Sent()
}

// Received counts the bytes that have arrived, whether or not they complete a message.
func (s *Stream) Received() int64 { return s.received }

// Err returns why the stream has closed, once Peek has no message left. Until then it returns nil.
func (s *Stream) Err() error {
	if _, ok := s.Peek(); ok {
		return nil
	}
	return s.err
}

// Queue adds a message whose body is the concatenation of parts. Flush sends it.
// It does nothing unless the stream is open.
func (s *Stream) Queue(messageType Type, parts ...[]byte) {
	if s.state != open {
		return
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	s.output = AppendHeader(s.output, messageType, size)
	for _, part := range parts {
		if len(part) <= maxCoalescedSize {
			s.output = append(s.output, part...)
			continue
		}
		s.Flush()
		s.conn.Write(part)
	}
}

// Flush writes the queued messages.
func (s *Stream) Flush() {
	if s.state == open && len(s.output) > 0 {
		s.conn.Write(s.output)
	}
	s.output = s.output[:0]
}

// Send is Queue and then Flush.
func (s *Stream) Send(messageType Type, parts ...[]byte) {
	s.Queue(messageType, parts...)
	s.Flush()
}

// Peek returns the next message, if all of it has arrived. Its body is valid
// until Discard, or until the loop handles another event.
func (s *Stream) Peek() (Message, bool) {
	unread := s.input[s.offset:]
	if len(unread) < HeaderSize {
		return Message{}, false
	}
	messageType, size := ParseHeader(unread)
	if size > uint64(len(unread)-HeaderSize) {
		return Message{}, false
	}
	return Message{messageType, slices.Clip(unread[HeaderSize:][:size])}, true
}

// Discard drops the message that Peek returns.
func (s *Stream) Discard() {
	message, ok := s.Peek()
	if !ok {
		return
	}
	if s.offset += HeaderSize + len(message.Body); s.offset == len(s.input) {
		if s.input, s.offset = s.input[:0], 0; cap(s.input) > maxIdleCapacity {
			s.input = nil
		}
	}
	s.updatePause()
}

// updatePause stops reading while a whole message and Window bytes wait to be taken.
func (s *Stream) updatePause() {
	_, hasMessage := s.Peek()
	pause := hasMessage && len(s.input)-s.offset >= Window
	if s.state != open || pause == s.paused {
		return
	}
	if s.paused = pause; pause {
		s.conn.Pause()
	} else {
		s.conn.Resume()
	}
}

// Close closes the stream, and drops unread and unsent messages.
func (s *Stream) Close() {
	s.closeWithError(ErrClosed)
	s.input, s.offset = nil, 0
}

func (s *Stream) closeWithError(err error) {
	previous := s.state
	if previous == closed {
		return
	}
	s.state, s.err, s.output = closed, err, nil
	if previous == dialing {
		s.cancelDial()
	} else {
		s.conn.Close()
	}
	s.loop.ArmFlush()
}

// OnOpen implements transport.Handler.
func (s *Stream) OnOpen(conn transport.Conn) {
	s.state, s.conn = handshaking, conn
	conn.Write(s.handshake.Begin())
}

// OnData implements transport.Handler.
func (s *Stream) OnData(data []byte) (used int) {
	if s.state == handshaking {
		if used = s.continueHandshake(data); s.state == handshaking {
			return used
		}
	}
	if s.state == open {
		// Compacting costs no more than the bytes that were taken since the last time.
		if s.offset >= len(s.input)-s.offset {
			s.input, s.offset = s.input[:copy(s.input, s.input[s.offset:])], 0
		}
		s.input = append(s.input, data[used:]...)
		s.received += int64(len(data) - used)
		s.updatePause()
		s.loop.ArmFlush()
	}
	return len(data)
}

func (s *Stream) continueHandshake(data []byte) (used int) {
	used, output, err := s.handshake.Receive(data)
	if err != nil {
		s.closeWithError(err)
		return used
	}
	if s.conn.Write(output); s.handshake.Done() {
		s.state = open
	}
	return used
}

// OnEOF implements transport.Handler.
func (s *Stream) OnEOF() { s.closeWithError(io.EOF) }

// OnDrain implements transport.Handler.
func (s *Stream) OnDrain() { s.loop.ArmFlush() }

// OnClose implements transport.Handler.
func (s *Stream) OnClose(err error) {
	if err == nil {
		err = ErrClosed
	}
	s.closeWithError(err)
}
