package transfer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/shardd/stream"
)

// shardTimeout bounds each write to a shard, and each wait for its answer.
const shardTimeout = time.Minute

// A refusal is an error that a shard has reported. The request did not take effect.
type refusal string

func (r refusal) Error() string { return string(r) }

// A connection is the tool's end of link.PurposeTransfer.
type connection struct {
	shard  *slot.Shard
	conn   net.Conn
	reader *bufio.Reader
	header [stream.HeaderSize]byte
	body   []byte
}

func dialShard(ctx context.Context, cluster *admin.Cluster, m *slot.Map, shard *slot.Shard) (*connection, error) {
	conn, err := cluster.Shards.DialTransfer(ctx, m.Cluster, shard)
	if err != nil {
		return nil, err
	}
	return &connection{shard: shard, conn: conn, reader: bufio.NewReader(conn)}, nil
}

func (c *connection) close() { _ = c.conn.Close() }

// run calls exchange within shardTimeout, and closes the connection if ctx ends meanwhile.
func (c *connection) run(ctx context.Context, exchange func() error) error {
	defer context.AfterFunc(ctx, c.close)()
	err := c.conn.SetDeadline(time.Now().Add(shardTimeout))
	if err == nil {
		err = exchange()
	}
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(refusal)):
		return fmt.Errorf("shard %s: %w", c.shard.ID, err)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fmt.Errorf("lost the connection to shard %s at %s: %w", c.shard.ID, c.shard.Addr, err)
}

func (c *connection) send(ctx context.Context, messageType stream.Type, body []byte) error {
	return c.run(ctx, func() error {
		buffers := net.Buffers{stream.AppendHeader(c.header[:0], messageType, len(body)), body}
		_, err := buffers.WriteTo(c.conn)
		return err
	})
}

func (c *connection) sendJSON(ctx context.Context, messageType stream.Type, request any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.send(ctx, messageType, body)
}

// receive returns the next message, whose body is valid until the next call.
func (c *connection) receive(ctx context.Context) (message stream.Message, err error) {
	const maxBodySize = 4 << 30
	err = c.run(ctx, func() error {
		if _, err := io.ReadFull(c.reader, c.header[:]); err != nil {
			return err
		}
		messageType, size := stream.ParseHeader(c.header[:])
		if size > maxBodySize {
			return fmt.Errorf("message of %d bytes", size)
		}
		c.body = slices.Grow(c.body[:0], int(size))[:size]
		if _, err := io.ReadFull(c.reader, c.body); err != nil {
			return err
		}
		if message = (stream.Message{Type: messageType, Body: c.body}); messageType == stream.TransferError {
			return refusal(c.body)
		}
		return nil
	})
	return message, err
}
