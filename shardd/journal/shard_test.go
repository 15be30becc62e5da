package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/shardd/record"
)

const (
	testDir         = "/data"
	testSegmentSize = 600
	// upgradedNode, as Options.Node, tells testShard that the directory began in format 1.
	upgradedNode = "1"
)

// payload is the nth thing a test shard appends. Its state is how many it holds.
func payload(n int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%d,", n), 1+n*7%23) }

// testShard uses a journal as a shard does.
type testShard struct {
	*Journal
	count        int
	acknowledged atomic.Int64 // the count that a client may rely on
	log          strings.Builder

	mu              sync.Mutex
	changed         sync.Cond
	durable, synced uint64
	progressCount   int
	failure         error
}

func memOptions(disk *memFS) Options {
	return Options{Dir: testDir, FS: disk, segmentSize: testSegmentSize}
}

// start opens and replays a directory, and checks each payload.
func (s *testShard) start(options Options) (err error) {
	s.changed.L = &s.mu
	s.durable, s.synced, s.failure, s.count = 0, 0, nil, 0
	options.Shard = "1"
	options.Log = slog.New(slog.NewTextHandler(&s.log, nil))
	options.OnProgress = func(durable, synced uint64) {
		s.notify(func() { s.durable, s.synced, s.progressCount = max(s.durable, durable), synced, s.progressCount+1 })
	}
	options.OnFailure = func(err error) { s.notify(func() { s.failure = err }) }
	if s.Journal, err = Open(options); err != nil {
		return err
	}
	err = s.Replay(func(got []byte) error {
		if !bytes.Equal(got, payload(s.count)) {
			return fmt.Errorf("payload %d is %q", s.count, got)
		}
		s.count++
		return nil
	})
	if err == nil && !s.hasExpectedPosition() {
		err = fmt.Errorf("the last position is %+v after %d payloads", s.Last(), s.count)
	}
	if err == nil && s.directory.current().Format != Format {
		err = errors.New("the directory was not upgraded")
	}
	if err != nil {
		return errors.Join(err, s.Close())
	}
	s.acknowledged.Store(int64(s.count))
	return nil
}

func startShard(t testing.TB, options Options) *testShard {
	t.Helper()
	s := new(testShard)
	must(t, s.start(options))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (s *testShard) notify(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

func (s *testShard) waitUntil(condition func() bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !condition() && s.failure == nil {
		s.changed.Wait()
	}
	if !condition() {
		return s.failure
	}
	return nil
}

func (s *testShard) wait(index uint64) error {
	return s.waitUntil(func() bool { return s.durable >= index })
}

// positionAt gives every fifth batch a new term.
func positionAt(index uint64) record.Position { return record.Position{Term: index / 5, Index: index} }

// hasExpectedPosition allows for a format 1 snapshot, which counts as one batch.
func (s *testShard) hasExpectedPosition() bool {
	last := s.Last()
	if s.options.Node == upgradedNode {
		return last.Index <= uint64(s.count) && (last.Index > 0) == (s.count > 0)
	}
	return last == positionAt(uint64(s.count))
}

// appendPayload always leaves the batch to the writer's goroutine.
func (s *testShard) appendPayload(data []byte) (index uint64) {
	s.Append(positionAt(s.Last().Index+1), data)
	return s.Last().Index
}

func (s *testShard) append(n int) (index uint64) {
	for range n {
		// Both write paths alternate, so that every fault meets both.
		index = s.Last().Index + 1
		if s.count%3 == 0 {
			s.appendPayload(payload(s.count))
		} else if s.Commit(positionAt(index), payload(s.count)) {
			s.notify(func() { s.durable = max(s.durable, index) })
		}
		s.count++
	}
	return index
}

// commit appends n payloads and waits until they are on disk.
func (s *testShard) commit(n int) error {
	index := s.append(n)
	err := s.wait(index)
	if s.options.Mode == EverySec {
		s.Sync()
		err = s.waitUntil(func() bool { return s.synced >= index })
	}
	if err == nil {
		s.acknowledged.Store(int64(s.count))
	}
	return err
}

// commitEach makes a group of each of n payloads.
func (s *testShard) commitEach(n int) error {
	for range n {
		if err := s.commit(1); err != nil {
			return err
		}
	}
	return nil
}

// snapshot takes one while appends go on.
func (s *testShard) snapshot() error {
	s.append(1)
	snapshot, count := s.Snapshot(), s.count
	defer snapshot.Abort()
	s.append(1)
	for n := range count {
		if err := snapshot.Write(payload(n)); err != nil {
			return err
		}
		if n%16 == 0 {
			if err := s.commit(1); err != nil {
				return err
			}
		}
	}
	return snapshot.Commit()
}

// recovered starts on a directory, stops again, and says what it held.
func recovered(options Options) (count int, log string, err error) {
	s := new(testShard)
	if err := s.start(options); err != nil {
		return 0, "", err
	}
	return s.count, s.log.String(), s.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, expected one with %q", err, part)
		}
	}
}

func expectCount(t testing.TB, options Options, expected int) {
	t.Helper()
	if count, _, err := recovered(options); err != nil || count != expected {
		t.Fatalf("recovered %d payloads with error %v, expected %d", count, err, expected)
	}
}
