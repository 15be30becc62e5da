// Package eventloop implements package transport on Linux sockets: an event loop
// with an ordered task queue, timers, and non-blocking connections with optional TLS.
//
// Everything that a Loop calls runs on its one goroutine. Methods must be
// called there too, unless their comment says "from any goroutine".
package eventloop

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"

	"sluice/wire/transport"
)

// ErrStopped reports that the loop has ended.
var ErrStopped = errors.New("the event loop has stopped")

// Config configures a Loop.
type Config struct {
	// Flush is called once per poll round in which ArmFlush was called.
	Flush func()
	// DialTLS makes Dial use TLS, unless it is nil. It is called for each connection.
	DialTLS func() *tls.Config
}

var _ transport.Loop = (*Loop)(nil)

// A Loop is one event loop.
type Loop struct {
	// Gather extends a round while events keep arriving. That pays where each
	// flush leads to a sync.
	Gather bool

	config     Config
	poller     *poller
	tasks      taskQueue
	spinner    spinner
	eofs       eofDetector
	conns      []*Conn // by descriptor
	flushArmed bool
	stopping   bool

	// Scratch buffers, shared by all connections.
	readBuffer, plaintext, ciphertext []byte

	ctx     context.Context // canceled once the loop has stopped
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New starts a loop.
func New(config Config) (*Loop, error) {
	p, err := openPoller()
	if err != nil {
		return nil, fmt.Errorf("starting an event loop: %w", err)
	}
	l := &Loop{config: config, poller: p, readBuffer: make([]byte, readSize)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.running.Go(func() { p.run(l.runRounds) })
	return l, nil
}

// Stop runs the tasks posted so far, ends the loop, and closes its connections
// without calling their handlers. Call it once, from any goroutine but the loop's.
func (l *Loop) Stop() {
	l.enqueue(func() { l.stopping = true }, true)
	l.running.Wait()
	l.cancel()
	for _, c := range l.conns {
		if c != nil {
			c.Close()
		}
	}
	l.poller.close()
}
