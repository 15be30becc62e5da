package eventloop

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"testing"
)

func upgradeToTLS(client, server net.Conn, version uint16) (*tls.Conn, *tls.Conn) {
	serverConfig, _ := newTLSConfigs()
	ours, theirs := TLSServer(server, serverConfig), tls.Client(client, &tls.Config{InsecureSkipVerify: true, MaxVersion: version})
	done := make(chan error)
	go func() { done <- theirs.Handshake() }()
	must(0, ours.Handshake())
	must(0, <-done)
	return theirs, ours
}

// A bufferingConn diverts writes to held, unless that is nil.
type bufferingConn struct {
	net.Conn
	held *bytes.Buffer
}

func (d *bufferingConn) Write(p []byte) (int, error) {
	if d.held != nil {
		return d.held.Write(p)
	}
	return d.Conn.Write(p)
}

// newBufferedTLSPair returns a TLS client whose records the test itself passes to the server.
func newBufferedTLSPair(t *testing.T, version uint16) (client, server *tls.Conn, middle *bufferingConn) {
	plainClient, plainServer := newTCPPair(t)
	middle = &bufferingConn{Conn: plainClient}
	client, server = upgradeToTLS(middle, plainServer, version)
	middle.held = new(bytes.Buffer)
	return client, server, middle
}

func TestRecordsMaySplitAtEveryByte(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		l, handler := startLoop(t), new(echo)
		client, server, middle := newBufferedTLSPair(t, version)
		must(0, l.Adopt(server, handler))
		must(client.Write([]byte("one\ntw")))
		must(client.Write([]byte("o\n")))
		must(0, client.CloseWrite())
		for _, b := range middle.held.Bytes() {
			must(0, l.Call(t.Context(), func() { handler.conn.decrypt([]byte{b}) }))
		}
		if actual := must(io.ReadAll(client)); string(actual) != "one\ntwo\nbye" {
			t.Errorf("version %x: got %q", version, actual)
		}
	}
}

func TestInputThatTLSHoldsAtAdoptionIsDelivered(t *testing.T) {
	client, server, middle := newBufferedTLSPair(t, tls.VersionTLS13)
	must(client.Write([]byte("-one\n")))
	must(middle.Conn.Write(middle.held.Bytes()))
	must(server.Read(make([]byte, 1)))
	must(0, startLoop(t).Adopt(server, new(echo)))
	if actual := must(io.ReadAll(io.LimitReader(client, 4))); string(actual) != "one\n" {
		t.Fatalf("got %q", actual)
	}
}

func TestADamagedRecordEndsTheConnection(t *testing.T) {
	client, server, middle := newBufferedTLSPair(t, tls.VersionTLS13)
	must(0, startLoop(t).Adopt(server, new(echo)))
	must(client.Write([]byte("one\n")))
	records := middle.held.Bytes()
	records[len(records)-1] ^= 1
	must(middle.Conn.Write(records))
	if actual, err := io.ReadAll(client); len(actual) > 0 || err == nil {
		t.Fatalf("got %q, %v", actual, err)
	}
}
