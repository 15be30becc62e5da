package eventloop

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"syscall"
	"testing"

	"sluice/wire/transport"
)

// newTLSConfigs returns matching configurations, with a certificate for 127.0.0.1.
func newTLSConfigs() (server, client *tls.Config) {
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	client = &tls.Config{RootCAs: x509.NewCertPool()}
	client.RootCAs.AddCert(source.Certificate())
	return source.TLS, client
}

// startEchoServer listens on loopback or an abstract socket, and returns its address.
func startEchoServer(t *testing.T, network string, config *tls.Config, onError func(error)) string {
	l, listener := startLoop(t), must(net.Listen(network, map[string]string{"tcp": "127.0.0.1:0"}[network]))
	addr := listener.Addr().String()
	go func() {
		must(0, Accept(t.Context(), listener, slog.Default(), func(s Socket) { l.ServeTLS(s, config, new(echo), onError) }))
	}()
	return addr
}

// lineClient sends a line, and reports what it receives.
type lineClient struct {
	*recorder
	received chan string
}

func (c *lineClient) OnOpen(conn transport.Conn) { conn.Write([]byte("ping\n")) }

func (c *lineClient) OnData(data []byte) int {
	c.received <- string(data)
	return len(data)
}

func TestDialReachesAServedSocket(t *testing.T) {
	serverTLS, clientTLS := newTLSConfigs()
	for name, test := range map[string]struct {
		network        string
		server, client *tls.Config
	}{"tcp": {network: "tcp"}, "abstract": {network: "unix"}, "tls": {"tcp", serverTLS, clientTLS}} {
		t.Run(name, func(t *testing.T) {
			addr := startEchoServer(t, test.network, test.server, func(err error) { t.Error(err) })
			l, client := must(New(Config{DialTLS: toGetter(test.client)})), &lineClient{newRecorder(), make(chan string, 1)}
			defer l.Stop()
			l.Post(func() { l.Dial(addr, client) })
			select {
			case actual := <-client.received:
				if actual != "ping\n" {
					t.Errorf("received %q", actual)
				}
			case err := <-client.closed:
				t.Fatal(err)
			}
		})
	}
}

func TestFailedHandshakeCallsOnlyOnCloseAndOnError(t *testing.T) {
	serverTLS, _ := newTLSConfigs()
	serverErrors := make(chan error, 1)
	addr := startEchoServer(t, "tcp", serverTLS, func(err error) { serverErrors <- err })
	l, handler := must(New(Config{DialTLS: toGetter(&tls.Config{RootCAs: x509.NewCertPool()})})), newRecorder()
	defer l.Stop()
	l.Post(func() { l.Dial(addr, handler) })
	if _, ok := errors.AsType[x509.UnknownAuthorityError](<-handler.closed); !ok || len(handler.opened) > 0 {
		t.Error("expected only OnClose, with an UnknownAuthorityError")
	}
	if <-serverErrors == nil {
		t.Error("onError(nil); expected an error")
	}
}

func TestCanceledDialCallsNothingAndClosesItsSocket(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	l, handler := startLoop(t), newRecorder()
	var accepted net.Conn
	must(0, l.Call(t.Context(), func() {
		cancel := l.Dial(listener.Addr().String(), handler)
		accepted = must(listener.Accept())
		cancel()
	}))
	defer accepted.Close()
	if _, err := io.ReadAll(accepted); err != nil && !errors.Is(err, syscall.ECONNRESET) {
		t.Fatal(err)
	}
	must(0, l.Call(t.Context(), func() {}))
	if len(handler.opened)+len(handler.closed) > 0 {
		t.Error("the handler was called after cancel")
	}
}

func TestStoppedLoopClosesNewConnections(t *testing.T) {
	l := must(New(Config{}))
	l.Stop()
	adoptedPeer, adopted := newTCPPair(t)
	if err := l.Adopt(adopted, nil); !errors.Is(err, ErrStopped) {
		t.Errorf("Adopt returned %v; expected ErrStopped", err)
	}
	servedPeer, served := newTCPPair(t)
	l.Serve(Socket(must(takeDescriptor(served))), nil)
	must(io.ReadAll(adoptedPeer))
	must(io.ReadAll(servedPeer))
}

func toGetter(config *tls.Config) func() *tls.Config {
	if config == nil {
		return nil
	}
	return func() *tls.Config { return config }
}
