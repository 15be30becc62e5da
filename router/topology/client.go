// Package topology keeps the slot map in etcd, with a leased record of each
// running process beside it. The map is one JSON value that changes only by
// compare-and-swap, so every reader sees a whole map, and epochs never repeat.
package topology

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// DefaultPrefix starts the cluster's keys in etcd.
const DefaultPrefix = "/sluice"

const (
	// attemptTimeout bounds one request, so that a dead member is given up for another.
	attemptTimeout = 3 * time.Second
	retryPause     = 100 * time.Millisecond
)

// Config says where etcd is: at Endpoints or, without any, embedded in Dir.
type Config struct {
	Dir       string
	Endpoints []string
	TLS       func() *tls.Config // nil without TLS
	Prefix    string             // DefaultPrefix if empty; clusters that share an etcd each need their own
	Log       *slog.Logger
}

// A Client reads and changes one cluster's records. It is safe for concurrent use.
//
// It has a connection to each member of etcd. A shared one would keep sending requests
// to a member whose machine has vanished, just when a failover needs etcd. So a read
// goes to all members, and a write to the one that was first to answer the last read.
type Client struct {
	members []*clientv3.Client
	fastest atomic.Pointer[clientv3.Client]
	prefix  string
	where   string // names this etcd in messages
	log     *slog.Logger

	isEmbedded   bool
	quotaWarning rate.Sometimes
}

// Connect returns a client at once, whether or not etcd is up.
func Connect(cfg Config) (*Client, error) {
	reconnect := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second}
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: attemptTimeout}),
		grpc.WithChainUnaryInterceptor(noteFailure),
	}
	endpoints, where := cfg.Endpoints, "at "+strings.Join(cfg.Endpoints, ",")
	if len(endpoints) == 0 {
		endpoints, where = []string{"unix:" + socketName}, "in "+cfg.Dir
		options = append(options, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return dialSocket(ctx, cfg.Dir)
		}))
	}
	if cfg.TLS != nil { // it overrides what etcd's client derives from the endpoints
		options = append(options, grpc.WithTransportCredentials(reloadingCredentials{credentials.NewTLS(cfg.TLS()), cfg.TLS}))
	}
	prefix := strings.TrimSuffix(cmp.Or(cfg.Prefix, DefaultPrefix), "/") + "/"
	c := &Client{
		prefix: prefix, where: where, log: cmp.Or(cfg.Log, slog.Default()),
		isEmbedded: len(cfg.Endpoints) == 0, quotaWarning: rate.Sometimes{Interval: quotaWarningInterval},
	}
	for _, endpoint := range endpoints {
		member, err := clientv3.New(clientv3.Config{
			Endpoints:            []string{endpoint},
			DialOptions:          options,
			DialKeepAliveTime:    10 * time.Second,
			DialKeepAliveTimeout: attemptTimeout,
			Logger:               zap.NewNop(),
		})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("etcd %s: %w", where, err), c.Close())
		}
		c.members = append(c.members, member)
	}
	c.fastest.Store(c.members[0])
	return c, nil
}

// Close ends the client's connections.
func (c *Client) Close() (err error) {
	for _, member := range c.members {
		err = cmp.Or(err, member.Close())
	}
	return err
}

// Ping checks that etcd answers.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.get(ctx, mapKey, clientv3.WithCountOnly())
	return err
}

// WarnIfDown logs a warning if etcd gives no answer, for a process that is about to wait for it.
func (c *Client) WarnIfDown(ctx context.Context) {
	if err := c.Ping(ctx); err != nil && ctx.Err() == nil {
		c.log.Warn("waiting for etcd: start it, or check --dir or --etcd", "cause", err)
	}
}

// ErrUnavailable means that etcd gave no answer. A change may have happened all the same.
var ErrUnavailable = errors.New("no answer from etcd")

// attempt runs one request, for a bounded time.
func (c *Client) attempt(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	var failure error
	err := request(context.WithValue(ctx, failureKey{}, &failure))
	if err == nil {
		return nil
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return c.reportQuota()
	}
	var refusal interface{ Code() codes.Code }
	if errors.As(err, &refusal) && refusal.Code() != codes.Unavailable || status.Code(err) == codes.PermissionDenied {
		return fmt.Errorf("etcd %s: %w", c.where, err)
	}
	if failure != nil && errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(strings.TrimPrefix(status.Convert(failure).Message(), "latest balancer error: "))
	}
	return fmt.Errorf("%w %s: %w", ErrUnavailable, c.where, err)
}

type failureKey struct{}

// noteFailure keeps why a request timed out, such as a refused certificate, which etcd's client drops.
func noteFailure(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if failure, ok := ctx.Value(failureKey{}).(*error); ok {
		*failure = err
	}
	return err
}

// persist repeats an operation while etcd gives no answer, until ctx ends.
func persist(ctx context.Context, operation func() error) error {
	for {
		if err := operation(); !errors.Is(err, ErrUnavailable) || errors.Is(err, ErrQuota) || !pause(ctx, retryPause) {
			return err
		}
	}
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// get returns the first reply of any member. Each is linearizable, so a member without a quorum gives none.
func (c *Client) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	type result struct {
		member *clientv3.Client
		reply  *clientv3.GetResponse
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result, len(c.members))
	for _, member := range c.members {
		go func() {
			r := result{member: member}
			r.err = c.attempt(ctx, func(ctx context.Context) (err error) {
				r.reply, err = member.Get(ctx, c.prefix+key, options...)
				return err
			})
			results <- r
		}()
	}
	var firstErr error
	for range c.members {
		r := <-results
		if r.err == nil {
			c.fastest.Store(r.member)
			return r.reply, nil
		}
		firstErr = cmp.Or(firstErr, r.err)
	}
	return nil, firstErr
}

// read returns a key's value, nil if it has none. It waits out an outage.
func (c *Client) read(ctx context.Context, key string) (value []byte, err error) {
	err = persist(ctx, func() error {
		reply, err := c.get(ctx, key)
		if err == nil && len(reply.Kvs) > 0 {
			value = reply.Kvs[0].Value
		}
		return err
	})
	return value, err
}

// swap replaces a key's value, nil for none, by what change makes of it, and
// starts over if someone else was faster. It compares values, because revisions
// repeat when etcd is wiped.
func (c *Client) swap(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error {
	for swapped := false; !swapped; {
		old, err := c.read(ctx, key)
		if err != nil {
			return err
		}
		value, err := change(old)
		if err != nil {
			return err
		}
		unchanged := clientv3.Compare(clientv3.Value(c.prefix+key), "=", string(old))
		if old == nil {
			unchanged = clientv3.Compare(clientv3.Version(c.prefix+key), "=", 0)
		}
		err = c.attempt(ctx, func(ctx context.Context) error {
			reply, err := c.fastest.Load().Txn(ctx).If(unchanged).Then(clientv3.OpPut(c.prefix+key, string(value))).Commit()
			swapped = err == nil && reply.Succeeded
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
