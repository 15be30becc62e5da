package live

import (
	"fmt"
	"io"
	"slices"

	"sluice/wire/resp"
)

// batchSize is how many bytes of the stream are sent to Sluice before its replies are awaited.
const batchSize = 1 << 20

// A batchReader splits a replication stream into batches of whole commands and transactions.
type batchReader struct {
	input io.Reader

	buffer        []byte
	scannedSize   int // of the whole commands at the start of buffer
	returnedSize  int // of the previous batch
	inTransaction bool
	scanner       resp.Scanner
	request       resp.Request
}

// readBatch returns a batch that is valid until the next call. At the end of the input it drops an incomplete transaction.
func (r *batchReader) readBatch() ([]byte, error) {
	rest := r.buffer[r.returnedSize:]
	if cap(r.buffer) > 4*batchSize {
		r.buffer = nil
	}
	r.buffer, r.scannedSize, r.returnedSize = append(r.buffer[:0], rest...), r.scannedSize-r.returnedSize, 0
	for r.returnedSize == 0 {
		r.buffer = slices.Grow(r.buffer, batchSize)
		count, err := r.input.Read(r.buffer[len(r.buffer):][:batchSize])
		if r.buffer = r.buffer[:len(r.buffer)+count]; err != nil {
			return nil, err
		}
		if err := r.scanCommands(); err != nil {
			return nil, fmt.Errorf("the replication stream is malformed: %w", err)
		}
	}
	return r.buffer[:r.returnedSize], nil
}

func (r *batchReader) scanCommands() error {
	for {
		size, err := r.scanner.Next(r.buffer[r.scannedSize:], &r.request)
		if size == 0 || err != nil {
			return err
		}
		if args := r.request.Args; len(args) == 1 && isAnyOf(args[0], "multi", "exec") {
			r.inTransaction = resp.Is(args[0], "multi")
		}
		if r.scannedSize += size; !r.inTransaction {
			r.returnedSize = r.scannedSize
		}
	}
}
