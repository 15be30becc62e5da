package stream

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"sluice/wire/transport"
)

type fakeLoop struct{ transport.Loop }

func (fakeLoop) ArmFlush() {}

type fakeConn struct {
	transport.Conn
	output []byte
	paused bool
}

func (c *fakeConn) Write(data []byte) { c.output = append(c.output, data...) }
func (c *fakeConn) Unsent() int       { return len(c.output) }
func (c *fakeConn) Pause()            { c.paused = true }
func (c *fakeConn) Resume()           { c.paused = false }
func (c *fakeConn) Close()            {}

func openStream() (*Stream, *fakeConn) {
	conn := new(fakeConn)
	return Accept(fakeLoop{}, conn), conn
}

// FuzzSplitInput checks that the messages taken from any input, however it is split, encode to a prefix of it.
func FuzzSplitInput(f *testing.F) {
	sender, conn := openStream()
	sender.Queue(1)
	sender.Queue(2, []byte("ab"), []byte("cde"))
	sender.Send(3, make([]byte, maxCoalescedSize+1), []byte("f"))
	for size := range uint8(2 * HeaderSize) {
		f.Add(conn.output, size)
	}
	f.Add(bytes.Repeat([]byte{0xFF}, 20), uint8(3))
	f.Fuzz(func(t *testing.T, input []byte, pieceSize uint8) {
		receiver, _ := openStream()
		echo, echoed := openStream()
		for rest := input; len(rest) > 0; {
			rest = rest[receiver.OnData(rest[:min(len(rest), int(pieceSize)+1)]):]
			for message, ok := receiver.Peek(); ok; message, ok = receiver.Peek() {
				echo.Send(message.Type, message.Body)
				receiver.Discard()
			}
		}
		if actual := slices.Concat(echoed.output, receiver.input[receiver.offset:]); !bytes.Equal(actual, input) {
			t.Fatalf("got %q, expected %q", actual, input)
		}
		if bytes.Equal(input, conn.output) && len(echoed.output) != len(input) {
			t.Fatalf("%d of %d bytes came out as messages", len(echoed.output), len(input))
		}
	})
}

func TestReadingPausesOnlyBehindAWholeMessage(t *testing.T) {
	sender, wire := openStream()
	if sender.Send(1, make([]byte, 2*Window)); sender.IsWritable() {
		t.Error("the stream is writable with a full window")
	}
	receiver, conn := openStream()
	last := len(wire.output) - 1
	if receiver.OnData(wire.output[:last]); conn.paused {
		t.Error("reading is paused within the only message")
	}
	if receiver.OnData(wire.output[last:]); !conn.paused {
		t.Error("reading goes on behind a full window")
	}
	if receiver.Discard(); conn.paused {
		t.Error("reading is still paused after the message was taken")
	}
}

func TestMessagesPrecedeTheEndOfTheStream(t *testing.T) {
	sender, wire := openStream()
	sender.Send(1, []byte("last words"))
	receiver, _ := openStream()
	receiver.OnData(wire.output)
	if receiver.OnEOF(); receiver.Err() != nil {
		t.Fatalf("got %v before the last message", receiver.Err())
	}
	if receiver.Discard(); !errors.Is(receiver.Err(), io.EOF) {
		t.Fatalf("got %v, expected EOF", receiver.Err())
	}
}
