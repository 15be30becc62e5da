package admin

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"sluice/router/slot"
	"sluice/wire/auth"
	"sluice/wire/link"
)

const askTimeout = 5 * time.Second

func init() { logging.Disable() } // every failure comes back as an error

// errPassword means that a shard runs, but wants another password.
var errPassword = errors.New("it needs the cluster's password: give --password-file or $SLUICE_PASSWORD")

// IsPasswordError reports whether a shard has refused the password.
func IsPasswordError(err error) bool { return errors.Is(err, errPassword) }

// Shards asks shards about themselves, on their plain ports. Each question has a
// connection of its own and a time limit, so a dead shard delays nothing else.
type Shards struct {
	Password *auth.Password
	TLS      func() *tls.Config
}

// Stats returns a shard's counters.
func (s Shards) Stats(ctx context.Context, shard *slot.Shard) (stats link.ShardStats, err error) {
	if err = s.ask(ctx, shard, "STATS", &stats); err == nil && (stats.ID != shard.ID || stats.Replication.Node != shard.PrimaryID()) {
		err = fmt.Errorf("%s is not running: %s has its address, %s",
			describeNode(shard), describeNode(AddressNode(stats.ID, stats.Replication.Node, "")), shard.Addr)
	}
	return stats, err
}

// Slots returns the slots that a shard holds.
func (s Shards) Slots(ctx context.Context, shard *slot.Shard) (slots []link.SlotStats, err error) {
	err = s.ask(ctx, shard, "SLOTS", &slots)
	return slots, err
}

// GetSettings returns a shard's copy of the cluster's settings.
func (s Shards) GetSettings(ctx context.Context, shard *slot.Shard) (settings slot.Settings, err error) {
	err = s.ask(ctx, shard, "SETTINGS", &settings)
	return settings, err
}

func (s Shards) ask(ctx context.Context, shard *slot.Shard, topic string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := s.newClient(ctx, shard, 0).Do(ctx, "SLUICE", topic).Text()
	if err == nil {
		err = json.Unmarshal([]byte(reply), answer)
	}
	return s.explainFailure(ctx, shard, err)
}

// Flush deletes the keys that a shard has of a database.
func (s Shards) Flush(ctx context.Context, shard *slot.Shard, database int) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return s.explainFailure(ctx, shard, s.newClient(ctx, shard, database).FlushDB(ctx).Err())
}

// DialTransfer opens a connection for link.PurposeTransfer.
func (s Shards) DialTransfer(ctx context.Context, clusterID string, shard *slot.Shard) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	conn, err := s.dial(ctx, shard.Addr, []string{link.PurposeTransfer, clusterID, shard.ID})
	return conn, s.explainFailure(ctx, shard, err)
}

// newClient returns a client that is closed when ctx ends.
func (s Shards) newClient(ctx context.Context, shard *slot.Shard, database int) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr: shard.Addr, DB: database,
		Dialer:   func(ctx context.Context, _, addr string) (net.Conn, error) { return s.dial(ctx, addr, nil) },
		Protocol: 2, DisableIdentity: true, ContextTimeoutEnabled: true,
		PoolSize: 1, MaxRetries: -1, DialerRetries: 1, DialTimeout: askTimeout, ReadTimeout: askTimeout,
	})
	context.AfterFunc(ctx, func() { _ = client.Close() }) // which also ends a read
	return client
}

// explainFailure says why a shard gave no answer, unless err is nil.
func (s Shards) explainFailure(ctx context.Context, shard *slot.Shard, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, link.ErrProof):
		err = errPassword
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s is not running at %s", describeNode(shard), shard.Addr)
	case ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded):
		err = errors.New("it is stopped, stuck or still loading")
	case errors.Is(err, io.EOF) && s.TLS == nil:
		err = errors.New("it hung up; if it speaks TLS, give --shard-ca")
	}
	return fmt.Errorf("no answer from %s at %s: %w", describeNode(shard), shard.Addr, err)
}

// dial logs in by the link's handshake, which gives the password to nobody who has taken a shard's address.
func (s Shards) dial(ctx context.Context, addr string, request []string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if s.TLS != nil {
		dial = (&tls.Dialer{Config: s.TLS()}).DialContext
	}
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	handshake := link.Handshake{Addr: addr, Nonce: rand.Text(), Password: s.Password, Request: request}
	for lines, output := bufio.NewReader(conn), handshake.Begin(); !handshake.Done() && err == nil; {
		var line []byte
		if _, err = conn.Write(output); err == nil {
			line, err = lines.ReadSlice('\n')
		}
		if err == nil {
			_, output, err = handshake.Receive(line)
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// An Answer is what one shard said, or why it did not.
type Answer[T any] struct {
	Value T
	Err   error
}

// AskAll puts one question to all shards at once. The answers are in their order.
func AskAll[T any](ctx context.Context, shards []slot.Shard, ask func(context.Context, *slot.Shard) (T, error)) []Answer[T] {
	return runAll(shards, func(shard *slot.Shard) (answer Answer[T]) {
		answer.Value, answer.Err = ask(ctx, shard)
		return answer
	})
}

// runAll calls run for all items at once. The results are in their order.
func runAll[T, R any](items []T, run func(*T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i := range items {
		wg.Go(func() { results[i] = run(&items[i]) })
	}
	wg.Wait()
	return results
}
