package eventloop

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"sluice/wire/transport"
)

// connectTimeout bounds a dial with its TLS handshake, and an accepted socket's handshake.
const connectTimeout = 10 * time.Second

// Dial connects to host:port or @name on another goroutine, within 10 s. It later
// calls either OnOpen or, on failure, only OnClose. After cancel it calls neither,
// unless OnOpen has run.
func (l *Loop) Dial(addr string, handler transport.Handler) (cancel func()) {
	ctx, cancelContext := context.WithTimeout(l.ctx, connectTimeout)
	canceled := false // owned by the loop's goroutine
	go func() {
		defer cancelContext()
		var c *Conn
		nc, err := connect(ctx, addr, l.config.DialTLS)
		if err == nil {
			c, err = l.newConn(nc, handler)
		}
		if err != nil {
			l.Post(func() {
				if !canceled {
					handler.OnClose(err)
				}
			})
			return
		}
		c.postOrClose(func() {
			if canceled {
				_ = unix.Close(int(c.fd))
			} else {
				c.open()
			}
		})
	}()
	return func() {
		canceled = true
		cancelContext()
	}
}

// connect dials addr and, unless getConfig is nil, completes a TLS handshake.
func connect(ctx context.Context, addr string, getConfig func() *tls.Config) (net.Conn, error) {
	network := "tcp"
	if strings.HasPrefix(addr, "@") {
		network = "unix"
	}
	nc, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil || getConfig == nil {
		return nc, err
	}
	config := getConfig().Clone()
	if network == "tcp" {
		config.ServerName, _, _ = net.SplitHostPort(addr) // the dial has parsed it
	}
	tlsConn := tls.Client(&tlsSocket{Conn: nc}, config)
	if err := handshake(ctx, tlsConn); err != nil {
		return nil, err
	}
	return tlsConn, nil
}
