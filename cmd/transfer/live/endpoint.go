package live

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// sourceTimeout is Redis's default repl-timeout. A primary pings its replicas every 10 s.
	sourceTimeout = 60 * time.Second
)

// An Endpoint is the address of a Redis and the credentials for it.
type Endpoint struct {
	Addr, User, Password string
	TLS                  *tls.Config // nil for plain TCP
}

// IsURL reports whether a value of --from names a server, and not a file.
func IsURL(from string) bool { return strings.Contains(from, "://") }

// ParseURL parses redis[s]://[[USER]:PASSWORD@]HOST[:PORT]. Its errors do not repeat the URL, which may hold a secret.
func ParseURL(text string) (*Endpoint, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.RawQuery != "" || parsed.Fragment != "" || strings.Trim(parsed.Path, "/0123456789") != "" {
		return nil, errors.New("expected redis://[[USER]:PASSWORD@]HOST[:PORT], with special characters of the password percent-encoded")
	}
	if strings.Trim(parsed.Path, "/") != "" {
		return nil, errors.New("the URL must not name a database: choose databases with --map SOURCE:TARGET")
	}
	endpoint := &Endpoint{Addr: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "6379")), User: parsed.User.Username()}
	endpoint.Password, _ = parsed.User.Password()
	switch parsed.Scheme {
	case "redis", "valkey":
	case "rediss", "valkeys":
		endpoint.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	default:
		return nil, fmt.Errorf("the scheme %q is not supported: expected redis, or rediss for TLS", parsed.Scheme)
	}
	return endpoint, nil
}

// String returns the address, so that printing an endpoint reveals no secret.
func (e *Endpoint) String() string { return e.Addr }

// dial returns an authenticated connection, which is closed when ctx ends.
func (e *Endpoint) dial(ctx context.Context) (*connection, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if e.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: e.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", e.Addr)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to the source at %s: %w", e, err)
	}
	conn := newConnection(closeWithContext(ctx, socket), sourceTimeout)
	if err := e.authenticate(conn); err != nil {
		conn.close()
		return nil, fmt.Errorf("cannot log in to the source at %s: %w", e, err)
	}
	return conn, nil
}

func (e *Endpoint) authenticate(conn *connection) (err error) {
	switch {
	case e.Password == "" && e.User != "":
		return errors.New("the URL has a user but no password: write redis://USER:PASSWORD@HOST, or give --from-password-file")
	case e.Password == "":
		_, err = conn.call("PING")
	case e.User == "":
		_, err = conn.call("AUTH", e.Password)
	default:
		_, err = conn.call("AUTH", e.User, e.Password)
	}
	switch {
	case isErrorReply(err) && strings.HasPrefix(err.Error(), "NOAUTH"):
		return errors.New("it requires a password: give --from-password-file")
	case isErrorReply(err) && e.Password != "" && strings.Contains(err.Error(), "unknown command"):
		return errors.New("it does not know AUTH") // that error repeats the arguments
	case e.TLS == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return errors.New("it closed the connection; if it requires TLS, write rediss://")
	}
	return err
}

// A contextConn is closed when a context ends.
type contextConn struct {
	net.Conn
	unregister func() bool
}

func closeWithContext(ctx context.Context, socket net.Conn) net.Conn {
	return contextConn{socket, context.AfterFunc(ctx, func() { _ = socket.Close() })}
}

func (c contextConn) Close() error {
	c.unregister()
	return c.Conn.Close()
}
