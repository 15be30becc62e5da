// Package transport declares the connections and clocks that proxy and shard
// run on. wire/eventloop implements them on sockets, and the simulator in memory.
//
// Everything that one Loop calls runs on one goroutine, and its methods must be
// called there too.
package transport

import "time"

// A Loop is all that a state machine needs of its process.
type Loop interface {
	Clock
	Dialer
	// Post runs task after the tasks posted before it, and after the I/O that is ready.
	Post(task func())
	// ArmFlush asks for one call of the loop's flush function at the end of this
	// poll round, or of the next if the flush function itself asks.
	ArmFlush()
}

// A Clock tells the time and makes timers.
type Clock interface {
	// Now returns monotonic time, above 0.
	Now() time.Duration
	// BootTime is monotonic too, but also advances while the machine is suspended. It costs a system call.
	BootTime() time.Duration
	// WallTime returns the time of day, which may jump.
	WallTime() time.Time
	// NewTimer returns a timer that is not armed.
	NewTimer(run func()) Timer
}

// A Timer runs a function once, never early. Setting it allocates nothing.
type Timer interface {
	// Reset arms the timer, in place of any earlier setting.
	Reset(delay time.Duration)
	Stop()
	Armed() bool
}

// A Dialer connects to shards.
type Dialer interface {
	// Dial connects to host:port, or to an abstract Unix socket named @name, with
	// TLS if the process is configured for it. It later calls either OnOpen or, on
	// failure, only OnClose. After cancel it calls neither, unless OnOpen has run.
	Dial(addr string, handler Handler) (cancel func())
}

// A Handler receives the events of one connection.
type Handler interface {
	// OnOpen comes first.
	OnOpen(conn Conn)
	// OnData gets all input that is not yet used, and returns how much it has
	// used now. The bytes are valid until it returns.
	OnData(data []byte) (used int)
	// OnEOF says that the peer will send no more. The connection can still be
	// written to, and stays open until Close, Abort or Finish.
	OnEOF()
	// OnDrain says that output which had to wait has all been sent.
	OnDrain()
	// OnClose comes last, once, and never from inside a method of Conn. The
	// error is nil after Close, Abort or Finish.
	OnClose(err error)
}

// A Conn is a byte stream. Its methods never block, and are safe once it has closed.
type Conn interface {
	// Write sends data now, and keeps a copy of what the socket does not take.
	Write(data []byte)
	// Unsent counts the bytes that have yet to reach the socket.
	Unsent() int
	// Sent counts the bytes that have reached the socket. Under TLS, Sent, End
	// and Acknowledged count encrypted bytes, so compare them only with each other.
	Sent() int64
	// End returns what Sent will be once all output has reached the socket, or
	// math.MaxInt64 on a closed connection.
	End() int64
	// Acknowledged counts the bytes that the peer's TCP stack has acknowledged,
	// and reports whether the connection is broken, so that no more will be. It
	// costs system calls. After a close it returns the last count, if SetUserTimeout was called.
	Acknowledged() (count int64, broken bool)
	// SetUserTimeout fails the connection once sent bytes stay unacknowledged for timeout.
	SetUserTimeout(timeout time.Duration)

	// Buffered counts the bytes that OnData has left unused.
	Buffered() int
	// Redeliver calls OnData with those bytes, if any. OnData must not call it.
	Redeliver()
	// Pause stops reading, so that the peer's writes back up. EOF goes unseen meanwhile.
	Pause()
	Resume()
	// PeerClosed reports whether EOF has arrived, even if it has not been read yet.
	PeerClosed() bool

	// Finish ignores further input, and closes the connection once all output is sent.
	Finish()
	// Close drops unsent output. What has reached the socket is still delivered.
	Close()
	// Abort resets the connection, so that unacknowledged bytes are not delivered later.
	Abort()
	// Closed reports whether the connection is closed. OnClose may be yet to come.
	Closed() bool

	// Addrs returns the peer's address and ours, or empty strings if the connection is broken.
	Addrs() (remote, local string)
}
