package transfer

import (
	"fmt"
	"io"
	"math/bits"
	"slices"

	"sluice/router/slot"
	"sluice/shardd/rdb"
	"sluice/shardd/store"
	"sluice/shardd/store/dict"
)

// A Summary describes an RDB stream that has been read.
type Summary struct {
	// Properties are the auxiliary fields, such as redis-ver and repl-stream-db.
	Properties map[string]string
	// Copied and Skipped count the keys by source database. Skipped has those that the DatabaseMap leaves out.
	Copied, Skipped map[int]int64
	// ExpiredCount counts the keys that were left out because they had expired.
	ExpiredCount int64
	// Functions has the source code of each function library.
	Functions []string
	// Modules names those whose data outside of keys was left out.
	Modules []string
	// Size is the length of the stream, and Unread what was read from the source beyond it.
	Size   int64
	Unread []byte
}

// A keySink takes keys, or the parts of large ones.
type keySink interface {
	// beginDatabase comes before the keys of a target database, perhaps repeatedly.
	beginDatabase(database int) error
	writeKey(to store.Destination, key []byte, item *store.Item, isContinued bool) error
}

// An encoder turns values in Redis's format into stored ones, and passes those to a sink.
type encoder struct {
	sink    keySink
	builder rdb.Builder

	// The database being read.
	database      int // the target
	keyCount      int64
	expectedCount uint64    // of its keys, or 0 if unknown
	sample        dict.Plan // of its keys so far
	plan          dict.Plan // of each of its slots

	// The key being read.
	key         []byte
	expires     int64
	isContinued bool
	sinkErr     error
}

func newEncoder(sink keySink) *encoder {
	e := &encoder{sink: sink}
	e.builder.OnPart = e.writePart
	return e
}

func (e *encoder) beginKey(key []byte, expires int64) {
	e.key, e.expires, e.isContinued = key, expires, false
}

// endKey writes the last part. As in Redis, an empty collection is dropped.
func (e *encoder) endKey() error {
	if e.builder.IsEmpty() {
		return nil
	}
	e.keyCount++
	return e.writePart()
}

func (e *encoder) writePart() error {
	item := &e.builder.Item
	item.Expires = e.expires
	if !e.isContinued && e.expectedCount > 0 {
		e.updatePlan(item)
	}
	to := store.Destination{Slot: findSlot(e.database, e.key), Plan: e.plan}
	e.sinkErr = e.sink.writeKey(to, e.key, item, e.isContinued)
	if e.isContinued = true; item.Value != nil {
		item.Value.Release()
	}
	return e.sinkErr
}

// updatePlan extrapolates from the keys so far, whenever their number has doubled.
func (e *encoder) updatePlan(item *store.Item) {
	if e.sample.AddRecord(e.key, dict.Record{Val: item.Str, Object: item.Value, Expires: item.Expires}); bits.OnesCount64(e.sample.Entries) > 1 {
		return
	}
	keyCount := e.expectedCount
	if e.database == 0 {
		keyCount /= slot.HashCount
	}
	e.plan = dict.Plan{Entries: keyCount, Bytes: keyCount * e.sample.Bytes / e.sample.Entries}
}

// A fileEncoder is an encoder for one RDB stream.
type fileEncoder struct {
	*encoder
	file      *rdb.FileReader
	databases DatabaseMap
	summary   Summary
	now       int64 // Unix milliseconds

	source   int           // the database being read
	counts   map[int]int64 // the summary's that it belongs in; nil before its first key
	isCopied bool
}

// encodeFile passes the keys of an RDB stream to sink. size is the stream's length, or 0 if unknown.
// It leaves out the keys that expired before now.
func encodeFile(source io.Reader, size int64, databases DatabaseMap, now int64, sink keySink) (*Summary, error) {
	const maxPropertyCount, maxPropertySize, minKeySize, maxExpectedCount = 64, 1 << 10, 3, 1 << 26
	e := &fileEncoder{
		encoder: newEncoder(sink), file: rdb.NewFileReader(source), databases: databases, now: now,
		summary: Summary{Properties: map[string]string{}, Copied: map[int]int64{}, Skipped: map[int]int64{}},
	}
	summary, record := &e.summary, &e.file.Record
	for e.file.Next() {
		switch record.Kind {
		case rdb.RecordKey:
			if err := e.readKey(record); err != nil {
				return nil, err
			}
		case rdb.RecordDatabase:
			e.endDatabase()
			e.source = int(min(record.Number, 1<<31))
		case rdb.RecordDatabaseSize:
			if e.expectedCount = min(record.Number, maxExpectedCount); size > 0 && record.Number > uint64(size/minKeySize) {
				e.expectedCount = 0
			}
		case rdb.RecordProperty:
			if len(summary.Properties) < maxPropertyCount && len(record.Name)+len(record.Text) <= maxPropertySize {
				summary.Properties[string(record.Name)] = string(record.Text)
			}
		case rdb.RecordFunction:
			summary.Functions = append(summary.Functions, string(record.Text))
		case rdb.RecordModuleData:
			if name := string(record.Name); len(summary.Modules) < maxPropertyCount && !slices.Contains(summary.Modules, name) {
				summary.Modules = append(summary.Modules, name)
			}
		}
	}
	e.endDatabase()
	summary.Size, summary.Unread = e.file.Offset(), e.file.GetUnread()
	return summary, e.file.Err()
}

func (e *fileEncoder) readKey(record *rdb.Record) (err error) {
	if e.counts == nil {
		if err := e.beginDatabase(); err != nil {
			return err
		}
	}
	switch e.beginKey(record.Name, record.Expires); {
	case !e.isCopied:
		e.keyCount++
		err = e.file.SkipKeyValue()
	case record.Expires != 0 && record.Expires < e.now:
		e.summary.ExpiredCount++
		err = e.file.SkipKeyValue()
	default:
		if err = e.file.ReadKeyValue(&e.builder); err == nil {
			return e.endKey()
		}
	}
	return e.describeFailure(e.source, err)
}

func (e *fileEncoder) beginDatabase() error {
	if e.database, e.isCopied = e.databases.Lookup(e.source); !e.isCopied {
		e.counts = e.summary.Skipped
		return nil
	}
	e.counts = e.summary.Copied
	return e.sink.beginDatabase(e.database)
}

func (e *fileEncoder) endDatabase() {
	if e.counts != nil {
		e.counts[e.source] += e.keyCount
	}
	e.counts, e.keyCount, e.expectedCount, e.sample, e.plan = nil, 0, 0, dict.Plan{}, dict.Plan{}
}

// describeFailure adds the key to an error of the input, unless err is nil or comes from the sink.
func (e *encoder) describeFailure(source int, err error) error {
	if err == nil || e.sinkErr != nil {
		return e.sinkErr
	}
	return fmt.Errorf("key %.200q of database %d: %w", e.key, source, err)
}
