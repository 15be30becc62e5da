package replication

import (
	"sluice/shardd/record"
	"sluice/wire/buffer"
)

// A batchLog is a node's sequence of batches: in the journal, and the last ones in memory too.
type batchLog struct {
	journal     Journal
	syncsAlways bool
	history     record.History

	// The last batch that is in each state. On a replica, later ones wait in the tail.
	journaledIndex, durableIndex, syncedIndex uint64
	requestedSyncIndex                        uint64

	// The tail is entries[head:], and ends with the last batch. It is empty in a shard without replicas.
	entries []entry
	head    int
	size    int64 // of all entries that were ever added
}

type entry struct {
	term    uint64
	start   int64 // the log's size before it
	records []byte
}

// entryOverhead is what an entry takes besides its records.
const entryOverhead = 48

// reset makes the log one whose batches are all synced, without a tail.
func (l *batchLog) reset(history record.History) {
	l.trim(l.getLast().Index + 1)
	l.history = history
	index := history.Last().Index
	l.journaledIndex, l.durableIndex, l.syncedIndex, l.requestedSyncIndex = index, index, index, index
}

func (l *batchLog) getLast() record.Position { return l.history.Last() }

// getFirstIndex returns the index of the tail's first batch, or of the next batch if it has none.
func (l *batchLog) getFirstIndex() uint64 {
	return l.getLast().Index + 1 - uint64(len(l.entries)-l.head)
}

func (l *batchLog) getEntry(index uint64) *entry {
	return &l.entries[l.head+int(index-l.getFirstIndex())]
}

func (l *batchLog) getBatch(index uint64) (record.Position, []byte) {
	e := l.getEntry(index)
	return record.Position{Term: e.term, Index: index}, e.records
}

// measureFrom returns the memory that the tail takes from a batch on.
func (l *batchLog) measureFrom(index uint64) int64 {
	if index = max(index, l.getFirstIndex()); index > l.getLast().Index {
		return 0
	}
	return l.size - l.getEntry(index).start
}

// retain adds a copy of the last batch to the tail.
func (l *batchLog) retain(at record.Position, records []byte) {
	e := entry{term: at.Term, start: l.size, records: buffer.Append(nil, records)}
	l.entries, l.size = append(l.entries, e), l.size+int64(cap(e.records))+entryOverhead
}

// trim drops the tail's batches before index.
func (l *batchLog) trim(index uint64) {
	for first := l.getFirstIndex(); first < index && l.head < len(l.entries); first++ {
		buffer.Release(l.entries[l.head].records)
		l.entries[l.head].records = nil
		l.head++
	}
	if l.head > len(l.entries)/2 {
		count := copy(l.entries, l.entries[l.head:])
		clear(l.entries[count:])
		l.entries, l.head = l.entries[:count], 0
	}
}

// limitTail drops the batches before usefulIndex, and then those before
// requiredIndex while the tail is large for data of dataSize bytes.
func (l *batchLog) limitTail(usefulIndex, requiredIndex uint64, dataSize int64) {
	const minTailLimit = 64 << 20
	index := max(min(usefulIndex, requiredIndex), l.getFirstIndex())
	for index < requiredIndex && l.measureFrom(index) > max(minTailLimit, dataSize/8) {
		index++
	}
	l.trim(index)
}

// write gives the next batch to the journal. Unless more follow at once, that may write it now.
func (l *batchLog) write(at record.Position, records []byte, moreFollow bool) {
	l.journaledIndex = at.Index
	switch {
	case l.journal == nil:
		l.noteProgress(at.Index, at.Index)
	case moreFollow:
		l.journal.Append(at, records)
	case l.journal.Commit(at, records):
		l.noteProgress(at.Index, 0)
	}
}

func (l *batchLog) noteProgress(durableIndex, syncedIndex uint64) {
	l.durableIndex, l.syncedIndex = max(l.durableIndex, durableIndex), max(l.syncedIndex, syncedIndex)
	if l.syncsAlways {
		l.syncedIndex = l.durableIndex
	}
}

// requestSync has the journal sync the batches up to index, once it has them.
func (l *batchLog) requestSync(index uint64) {
	if index > max(l.syncedIndex, l.requestedSyncIndex) && index <= l.journaledIndex {
		l.requestedSyncIndex = l.journaledIndex
		l.journal.Sync()
	}
}

func (l *batchLog) getBacklog() int {
	if l.journal == nil {
		return 0
	}
	return l.journal.Backlog()
}
