package live

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// spoolCapacity bounds each temporary file.
const spoolCapacity = 1 << 30

// errSpool marks a failure of the temporary file, which no reconnection cures.
var errSpool = errors.New("cannot buffer the source's data in $TMPDIR")

// A spool is a pipe through a ring buffer in an unlinked temporary file. It takes the source's output
// while Sluice is slower, so that the source does not reach its output buffer limit and disconnect.
type spool struct {
	file     *os.File
	capacity int64

	mutex       sync.Mutex
	changed     sync.Cond
	start, size int64 // of the unread bytes in the ring
	err         error // what Read returns after the last byte
}

func newSpool(capacity int64) (*spool, error) {
	file, err := os.CreateTemp("", "sluice-import-")
	if err == nil {
		err = os.Remove(file.Name())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSpool, err)
	}
	s := &spool{file: file, capacity: capacity}
	s.changed.L = &s.mutex
	return s, nil
}

// Write blocks while the spool is full.
func (s *spool) Write(data []byte) (written int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for written < len(data) {
		if s.err != nil {
			return written, io.ErrClosedPipe
		} else if s.size == s.capacity {
			s.changed.Wait()
			continue
		}
		end := (s.start + s.size) % s.capacity
		count := int(min(int64(len(data)-written), s.capacity-s.size, s.capacity-end))
		if _, err := s.file.WriteAt(data[written:written+count], end); err != nil {
			return written, fmt.Errorf("%w: %w", errSpool, err)
		}
		written, s.size = written+count, s.size+int64(count)
		s.changed.Broadcast()
	}
	return written, nil
}

// Read blocks while the spool is empty and its input has not ended.
func (s *spool) Read(buffer []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.size == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.changed.Wait()
	}
	count := min(int64(len(buffer)), s.size, s.capacity-s.start)
	if _, err := s.file.ReadAt(buffer[:count], s.start); err != nil {
		return 0, fmt.Errorf("%w: %w", errSpool, err)
	}
	if s.start, s.size = (s.start+count)%s.capacity, s.size-count; s.size == 0 {
		s.start = 0 // a reader that keeps up uses only the first pages
	}
	s.changed.Broadcast()
	return int(count), nil
}

// endInput has Read return io.EOF after the bytes written so far.
func (s *spool) endInput() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil {
		s.err = io.EOF
	}
	s.changed.Broadcast()
}

// close drops the unread bytes and frees the file. It may be called again.
func (s *spool) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.size, s.err = 0, io.ErrClosedPipe
	s.changed.Broadcast()
	_ = s.file.Close()
}
