package eventloop

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"sluice/wire/transport"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startLoop(t *testing.T) *Loop {
	l := must(New(Config{}))
	t.Cleanup(l.Stop)
	return l
}

// echo sends back whole lines, and pauses while its peer is behind.
type echo struct{ conn *Conn }

func (e *echo) OnOpen(c transport.Conn) { e.conn = c.(*Conn) }
func (e *echo) OnEOF()                  { e.conn.loop.Post(func() { e.conn.Write([]byte("bye")); e.conn.Finish() }) }
func (e *echo) OnDrain()                { e.conn.Resume() }
func (e *echo) OnClose(error)           {}

func (e *echo) OnData(data []byte) int {
	n := bytes.LastIndexByte(data, '\n') + 1
	if e.conn.Write(data[:n]); e.conn.Unsent() > 0 {
		e.conn.Pause()
	}
	return n
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func newTCPPair(t *testing.T) (client, server net.Conn) { return newConnPair(t, "tcp", "127.0.0.1:0") }

func newConnPair(t *testing.T, network, addr string) (client, server net.Conn) {
	listener := must(net.Listen(network, addr))
	defer listener.Close()
	client = must(net.Dial(network, listener.Addr().String()))
	t.Cleanup(func() { client.Close() })
	return client, must(listener.Accept())
}

func TestEchoSurvivesPausesAndHalfClose(t *testing.T) {
	pairs := map[string]func(*testing.T) (net.Conn, net.Conn){
		"tcp":  newTCPPair,
		"unix": func(t *testing.T) (net.Conn, net.Conn) { return newConnPair(t, "unix", t.TempDir()+"/s") },
		"tls": func(t *testing.T) (net.Conn, net.Conn) {
			client, server := newTCPPair(t)
			return upgradeToTLS(client, server, tls.VersionTLS13)
		},
	}
	input := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	input[len(input)-1] = '\n'
	for name, pair := range pairs {
		t.Run(name, func(t *testing.T) {
			client, server := pair(t)
			if err := startLoop(t).Adopt(server, new(echo)); err != nil {
				t.Fatal(err)
			}
			go func() {
				_, _ = client.Write(input)
				_ = client.(halfCloser).CloseWrite()
			}()
			if actual := must(io.ReadAll(client)); string(actual) != string(input)+"bye" {
				t.Fatalf("got %d bytes that differ from the %d sent", len(actual), len(input))
			}
		})
	}
}

func TestPostKeepsOrder(t *testing.T) {
	l, next := startLoop(t), 0
	for i := range 50_000 {
		l.Post(func() {
			if next == i {
				next++
			}
		})
	}
	if err := l.Call(t.Context(), func() {}); err != nil || next != 50_000 {
		t.Fatalf("%d tasks ran in order: %v", next, err)
	}
}

func TestSelfPostingTaskStarvesNoConnection(t *testing.T) {
	l := startLoop(t)
	var task func()
	task = func() { l.Post(task) }
	l.Post(task)
	client, server := newTCPPair(t)
	if err := l.Adopt(server, new(echo)); err != nil {
		t.Fatal(err)
	}
	_, _ = client.Write([]byte("a\n"))
	if actual := must(io.ReadAll(io.LimitReader(client, 2))); string(actual) != "a\n" {
		t.Fatalf("got %q", actual)
	}
}

func TestTimerIsNeverEarly(t *testing.T) {
	l, fired, startTime := startLoop(t), make(chan time.Duration), time.Now()
	timer := l.NewTimer(func() { fired <- time.Since(startTime) })
	l.Post(func() {
		timer.Reset(time.Hour)
		timer.Reset(time.Millisecond)
		timer.Reset(20 * time.Millisecond)
	})
	if after := <-fired; after < 20*time.Millisecond {
		t.Fatalf("fired after %v", after)
	}
}

func TestWriteAfterCloseDoesNotReachAReusedDescriptor(t *testing.T) {
	l, first := startLoop(t), new(echo)
	_, server := newTCPPair(t)
	_ = l.Adopt(server, first)
	_ = l.Call(t.Context(), func() { first.conn.Close() })
	client, server := newTCPPair(t)
	_ = l.Adopt(server, new(echo))
	_ = l.Call(t.Context(), func() { first.conn.Write([]byte("secret")) })
	_ = client.(halfCloser).CloseWrite()
	if actual := must(io.ReadAll(client)); string(actual) != "bye" {
		t.Fatalf("got %q", actual)
	}
}

// hook is a handler that only calls onData.
type hook struct {
	echo
	onData func()
}

func (h *hook) OnData(data []byte) int {
	h.onData()
	return len(data)
}

func TestRoundEndsWhenAHandlerPausesOthersThatAreReady(t *testing.T) {
	flushed := make(chan struct{}, 1)
	l := must(New(Config{Flush: func() { flushed <- struct{}{} }}))
	defer l.Stop()
	var hooks [3]hook
	var clients [len(hooks)]net.Conn
	for i := range hooks {
		hooks[i].onData = func() {
			for j := range hooks {
				hooks[j].conn.Pause()
			}
			l.ArmFlush()
		}
		client, server := newTCPPair(t)
		clients[i] = client
		_ = l.Adopt(server, &hooks[i])
	}
	l.Post(func() { // so that one poll finds them all
		for _, client := range clients {
			_, _ = client.Write([]byte("x"))
		}
	})
	<-flushed
}

func TestPeerClosedSeesAnUnreadEOF(t *testing.T) {
	l := startLoop(t)
	var handlers [40]echo
	var clients [len(handlers)]net.Conn
	for i := range handlers {
		client, server := newConnPair(t, "unix", t.TempDir()+"/s") // on which EOF arrives at once
		clients[i] = client
		_ = l.Adopt(server, &handlers[i])
	}
	for closed := range handlers {
		_ = l.Call(t.Context(), func() {
			handlers[closed].conn.Pause()
			clients[closed].Close()
			for i := range handlers {
				if actual := handlers[i].conn.PeerClosed(); actual != (i <= closed) {
					t.Errorf("after closing %d, PeerClosed of %d is %v", closed, i, actual)
				}
			}
		})
	}
}

func TestSpinnerSpinsOnlyForSparseTrafficWithShortWaits(t *testing.T) {
	awaitsShards := false
	s := spinner{awaitsShards: func() bool { return awaitsShards }}
	for range 2 * sparseThreshold {
		s.recordBatch(1)
	}
	if s.recordSleep(time.Now().Add(-time.Second)); s.shouldSpin(time.Now()) {
		t.Error("it spins after a long sleep")
	}
	if s.recordSleep(time.Now().Add(time.Hour)); !s.shouldSpin(time.Now()) {
		t.Error("it does not spin after a short sleep")
	}
	if awaitsShards = true; s.shouldSpin(time.Now()) {
		t.Error("a short wait for clients makes it spin for shards")
	}
	awaitsShards = false
	if s.recordBatch(maxSmallBatch + 1); s.shouldSpin(time.Now()) {
		t.Error("it spins after a large batch")
	}
}

func TestAcceptedSocketsHaveNoDelayAndKeepAlive(t *testing.T) {
	listener, sockets := must(net.Listen("tcp", "127.0.0.1:0")), make(chan Socket)
	client := must(net.Dial("tcp", listener.Addr().String())) // before Accept, as under socket activation
	defer client.Close()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Accept(ctx, listener, slog.Default(), func(s Socket) { sockets <- s }) }()
	s := <-sockets
	if must(unix.GetsockoptInt(int(s), unix.IPPROTO_TCP, unix.TCP_NODELAY))*must(unix.GetsockoptInt(int(s), unix.SOL_SOCKET, unix.SO_KEEPALIVE)) == 0 {
		t.Error("TCP_NODELAY or SO_KEEPALIVE is off")
	}
	startLoop(t).Serve(s, new(echo))
	_ = client.(halfCloser).CloseWrite()
	if actual := must(io.ReadAll(client)); string(actual) != "bye" {
		t.Errorf("got %q", actual)
	}
	stop()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}
