package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/shardd/rdb"
	"sluice/shardd/store"
)

// ImportFile loads and commits an RDB file, which may be a pipe, and prints what it held.
func (t *Target) ImportFile(ctx context.Context, path string) error {
	start := time.Now()
	summary, err := t.loadFile(ctx, path)
	if err != nil {
		t.Close()
		return fmt.Errorf("%w; nothing was imported", err)
	}
	if err := t.Commit(ctx); err != nil {
		return err
	}
	t.PrintSummary(summary)
	fmt.Fprintf(t.cluster.Out, "Imported %s in %.1f s.\n", path, time.Since(start).Seconds())
	return nil
}

func (t *Target) loadFile(ctx context.Context, path string) (*Summary, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })() // ends a read from a pipe
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !t.MayReplace {
		err = t.CheckEmpty(ctx)
	}
	var size int64
	if err == nil && info.Mode().IsRegular() {
		size = info.Size()
		err = t.checkFileRoom(ctx, file, size)
	}
	var summary *Summary
	if err == nil {
		summary, err = t.LoadRDB(ctx, file, size)
	}
	if err == nil && len(summary.Unread) == 0 {
		summary.Unread, err = io.ReadAll(io.LimitReader(file, 1))
	}
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("interrupted")
	case errors.As(err, new(*rdb.Error)):
		return nil, fmt.Errorf("%s: %w", path, err)
	case err == nil && len(summary.Unread) > 0:
		return nil, fmt.Errorf("%s: data follows the end at offset %d. If it is an append-only file, load it into Redis and run SAVE", path, summary.Size)
	}
	return summary, err
}

// checkFileRoom reads the whole file to measure its keys, unless every shard has room for a generous estimate.
func (t *Target) checkFileRoom(ctx context.Context, file io.ReaderAt, size int64) error {
	const generousFactor = 4
	m, err := t.cluster.GetServingMap(ctx)
	if err != nil {
		return err
	}
	estimate := max(generousFactor*size, 2*readUsedMemory(io.NewSectionReader(file, 0, size)))
	needed, shards := map[string]int64{}, m.Shards
	if len(t.Databases) > 0 {
		shards = selectOwners(m, slices.Collect(maps.Values(t.Databases)))
	}
	for _, shard := range shards {
		needed[shard.ID] = estimate
	}
	if t.checkShardRoom(ctx, m, needed) == nil {
		return nil
	}
	progress := admin.NewProgress(t.cluster.Out, "Measuring", "keys", size)
	defer progress.Close()
	sizes := new(slotSizes)
	source := &progressReader{ctx: ctx, source: io.NewSectionReader(file, 0, size), progress: progress}
	if _, err := encodeFile(source, size, t.Databases, t.getExpiryCutoff(), sizes); err != nil {
		return err
	}
	for _, shard := range shards {
		needed[shard.ID] = 0
		for id := range shard.Slots.All() {
			needed[shard.ID] += sizes[id]
		}
	}
	return t.checkShardRoom(ctx, m, needed)
}

// readUsedMemory returns the memory that a file's data took in the server that wrote it, or 0 if unknown.
func readUsedMemory(source io.Reader) int64 {
	for file := rdb.NewFileReader(source); file.Next() && file.Record.Kind == rdb.RecordProperty; {
		if string(file.Record.Name) == rdb.PropertyUsedMemory {
			size, _ := strconv.ParseInt(string(file.Record.Text), 10, 56)
			return size
		}
	}
	return 0
}

// slotSizes is the keySink that estimates the memory of each slot.
type slotSizes [slot.Count]int64

func (*slotSizes) beginDatabase(database int) error { return checkDatabase(database) }

func (s *slotSizes) writeKey(to store.Destination, key []byte, item *store.Item, _ bool) error {
	s[to.Slot] += store.EstimateMemory(key, item)
	return nil
}

// PrintSummary says what was copied from an RDB stream, and what was left out.
func (t *Target) PrintSummary(summary *Summary) {
	out := t.cluster.Out
	for _, source := range slices.Sorted(maps.Keys(summary.Copied)) {
		database, _ := t.Databases.Lookup(source)
		printCopied(out, summary.Copied[source], source, database)
	}
	if count := len(summary.Functions); count > 0 {
		fmt.Fprintf(out, "Copied %s.\n", english.Plural(count, "function library", "function libraries"))
	}
	for _, source := range t.Databases.ListSources() {
		if _, isFound := summary.Copied[source]; !isFound {
			fmt.Fprintf(out, "Warning: the source has no keys in database %d.\n", source)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(summary.Skipped)) {
		fmt.Fprintf(out, "Left out %s of database %d, which --map does not name.\n", formatCount(summary.Skipped[source], "key"), source)
	}
	if summary.ExpiredCount > 0 {
		fmt.Fprintf(out, "Left out %s.\n", formatCount(summary.ExpiredCount, "expired key"))
	}
	if len(summary.Modules) > 0 {
		fmt.Fprintf(out, "Left out the data that modules keep outside of keys: %s.\n", strings.Join(summary.Modules, ", "))
	}
}

func formatCount(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), noun, "")
}
