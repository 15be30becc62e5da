package replication

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"sluice/shardd/record"
)

func appendBatch(t *testing.T, l *batchLog, records []byte) {
	t.Helper()
	at := record.Position{Term: 1, Index: l.getLast().Index + 1}
	if err := l.history.Advance(at); err != nil {
		t.Fatal(err)
	}
	l.retain(at, records)
}

func TestTailKeepsItsBatchesThroughTrims(t *testing.T) {
	makeRecords := func(index uint64) []byte { return bytes.Repeat([]byte{byte(index)}, int(index%300)) }
	random, l := rand.New(rand.NewPCG(1, 0)), new(batchLog)
	for range 2000 {
		appendBatch(t, l, makeRecords(l.getLast().Index+1))
		if first := l.getFirstIndex(); random.IntN(20) == 0 {
			expected := first + random.Uint64N(l.getLast().Index+2-first)
			if l.trim(expected); l.getFirstIndex() != expected {
				t.Fatalf("the tail starts at %d, expected %d", l.getFirstIndex(), expected)
			}
		}
		for index := l.getFirstIndex(); index <= l.getLast().Index; index++ {
			if at, records := l.getBatch(index); at.Index != index || !bytes.Equal(records, makeRecords(index)) {
				t.Fatalf("batch %d is %v with %d bytes", index, at, len(records))
			}
		}
	}
}

func TestTailIsLimitedExceptForRequiredBatches(t *testing.T) {
	l, records := new(batchLog), make([]byte, 1<<20)
	for range 100 {
		appendBatch(t, l, records)
	}
	for _, step := range []struct {
		usefulIndex, requiredIndex uint64
		dataSize                   int64
		expected                   uint64
	}{
		{3, 101, 1 << 30, 3}, // within an eighth of the data
		{0, 10, 0, 10},       // a replica in sync lacks batch 10
		{0, 101, 0, 38},      // 64 MiB, less the entries' overhead
		{101, 90, 0, 90},
	} {
		if l.limitTail(step.usefulIndex, step.requiredIndex, step.dataSize); l.getFirstIndex() != step.expected {
			t.Errorf("%+v: the tail starts at %d", step, l.getFirstIndex())
		}
	}
}

func TestSteadyTailAllocatesNothing(t *testing.T) {
	l, records := new(batchLog), make([]byte, 200)
	if count := testing.AllocsPerRun(1000, func() {
		appendBatch(t, l, records)
		l.trim(l.getLast().Index)
	}); count > 0 {
		t.Errorf("%v allocations for each batch", count)
	}
}
