package client

import (
	"bytes"
	"time"

	"sluice/wire/buffer"
)

// largeReplySize is from where a reply is written from where it is, not copied into a batch.
const largeReplySize = 64 << 10

// An outputBuffer holds the output that has not been given to the connection.
type outputBuffer struct {
	batch       []byte        // for this round's write
	arrivalTime time.Duration // of the command for the batch's first reply
	backlog     *chunkQueue   // follows batch
}

// A chunkQueue holds messages that are shared with other subscribers, and so are never modified.
type chunkQueue struct {
	chunks [][]byte
	size   int
}

func (q *chunkQueue) add(chunk []byte) {
	q.chunks = append(q.chunks, chunk)
	q.size += len(chunk)
}

// take removes up to limit bytes of the first chunk.
func (q *chunkQueue) take(limit int) []byte {
	chunk := q.chunks[0]
	if len(chunk) > limit {
		chunk, q.chunks[0] = chunk[:limit], chunk[limit:]
	} else {
		q.chunks[0], q.chunks = nil, q.chunks[1:]
	}
	q.size -= len(chunk)
	return chunk
}

func (b *outputBuffer) hasBacklog() bool { return b.backlog != nil }

func (b *outputBuffer) discard() {
	buffer.Release(b.batch)
	b.batch, b.backlog = nil, nil
}

// write adds bytes to the output, ahead of whatever is in the pipeline.
func (c *client) write(data []byte) {
	switch b := &c.output; {
	case !c.connState.isWritable() || len(data) == 0:
	case b.hasBacklog():
		b.backlog.add(bytes.Clone(data))
	case len(data) < largeReplySize:
		b.batch = buffer.Append(b.batch, data)
	default:
		c.sendBatch()
		c.transmit(data)
	}
}

// writeShared is write for bytes that stay valid. They are not copied until the socket has room.
func (c *client) writeShared(data []byte) {
	if b := &c.output; c.connState.isWritable() {
		if !b.hasBacklog() {
			b.backlog = new(chunkQueue)
		}
		b.backlog.add(data)
	}
}

func (c *client) sendOutput() {
	c.sendBatch()
	for b := &c.output; b.hasBacklog() && c.conn.Unsent() == 0; c.sendBatch() {
		for len(b.batch) < largeReplySize && b.backlog.size > 0 {
			b.batch = buffer.Append(b.batch, b.backlog.take(largeReplySize-len(b.batch)))
		}
		if b.backlog.size == 0 {
			b.backlog = nil
		}
	}
}

func (c *client) sendBatch() {
	if b := &c.output; b.batch != nil {
		c.transmit(b.batch)
		buffer.Release(b.batch)
		b.batch = nil
	}
}

func (c *client) transmit(data []byte) {
	counters := &c.worker.counters
	counters.BytesOut, counters.Writes = counters.BytesOut+int64(len(data)), counters.Writes+1
	c.conn.Write(data)
	counters.Peaks.Output = max(counters.Peaks.Output, c.conn.Unsent())
}

// getUnsentSize counts the bytes of output that have yet to reach the socket.
func (c *client) getUnsentSize() int {
	if !c.connState.hasSocket() {
		return 0
	}
	size := len(c.output.batch) + c.conn.Unsent()
	if c.output.hasBacklog() {
		size += c.output.backlog.size
	}
	return size
}
