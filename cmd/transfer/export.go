package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/shardd/rdb"
	"sluice/shardd/store"
	"sluice/shardd/stream"
)

// An export writes a snapshot as an RDB file.
type export struct {
	cluster   *admin.Cluster
	databases DatabaseMap
	directory string // for spools
	file      *rdb.FileWriter
	spools    []*os.File

	hints        map[int]int64 // key counts by source database, from just before the snapshot
	memory       int64         // likewise
	source       int           // the database that the file has selected, or -1
	keyCounts    [slot.DatabaseCount]int64
	caveatCounts map[rdb.Caveat]int64
}

// ExportFile replaces the file at path with the state of some databases at one instant, and prints what it holds.
func ExportFile(ctx context.Context, cluster *admin.Cluster, databases DatabaseMap, path string) error {
	start := time.Now()
	e := &export{
		cluster: cluster, databases: databases, directory: filepath.Dir(path), source: -1,
		hints: map[int]int64{}, caveatCounts: map[rdb.Caveat]int64{},
	}
	size, err := e.replaceFile(ctx, path)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil {
		return fmt.Errorf("%w; %s was not written", err, path)
	}
	e.printSummary()
	fmt.Fprintf(cluster.Out, "Wrote %s to %s in %.1f s.\n", humanize.IBytes(uint64(size)), path, time.Since(start).Seconds())
	return nil
}

func (e *export) replaceFile(ctx context.Context, path string) (size int64, err error) {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return 0, errors.New("--to must be a regular file, or a new one")
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(e.directory), renameio.WithPermissions(0o600))
	if err != nil {
		return 0, err
	}
	defer func() {
		for _, spool := range e.spools {
			_ = spool.Close()
		}
		_ = pending.Cleanup()
	}()
	if err := e.write(ctx, pending); err != nil {
		return 0, err
	}
	if size, err = pending.Seek(0, io.SeekCurrent); err != nil {
		return 0, err
	}
	return size, pending.CloseAtomicallyReplace()
}

func (e *export) listSources() ([]int, error) {
	sources := e.databases.ListSources()
	for _, source := range sources {
		if err := checkDatabase(source); err != nil {
			return nil, err
		}
	}
	if len(sources) == 0 {
		for source := range slot.DatabaseCount {
			sources = append(sources, source)
		}
	}
	return sources, nil
}

// collectHints leaves out a shard that does not answer.
func (e *export) collectHints(ctx context.Context, m *slot.Map, sources []int) {
	for _, answer := range admin.AskAll(ctx, selectOwners(m, sources), e.cluster.Shards.Slots) {
		for _, stats := range answer.Value {
			source := slot.ID(stats.Slot).Database()
			if _, isCopied := e.databases.Lookup(source); isCopied {
				e.hints[source] += int64(stats.Keys)
				e.memory += stats.Memory
			}
		}
	}
}

func (e *export) write(ctx context.Context, sink io.Writer) error {
	sources, err := e.listSources()
	if err != nil {
		return err
	}
	m, err := e.cluster.GetServingMap(ctx)
	if err != nil {
		return err
	}
	e.collectHints(ctx, m, sources)
	s, err := openSnapshot(ctx, e.cluster, sources)
	if err != nil {
		return err
	}
	defer s.close()
	e.file = rdb.NewFileWriter(sink)
	e.file.OnCaveat = e.reportCaveat
	e.file.WriteProperty("ctime", strconv.FormatInt(time.Now().Unix(), 10))
	e.file.WriteProperty(rdb.PropertyUsedMemory, strconv.FormatInt(e.memory, 10))
	for _, code := range s.layout.Settings.WithPrefix(slot.LibraryCodePrefix) {
		e.file.WriteFunction(code)
	}
	if err := e.copyKeys(ctx, s); err != nil {
		return err
	}
	return e.file.Close()
}

// copyKeys reads from the shards in turn, so that none has to keep old values for long.
func (e *export) copyKeys(ctx context.Context, s *snapshot) error {
	progress := admin.NewProgress(e.cluster.Out, "Exporting", "keys", e.memory)
	defer progress.Close()
	var receivedSize int64
	for queue := slices.Clone(s.downloads); len(queue) > 0; queue = queue[1:] {
		d := queue[0]
		message, err := d.receive(ctx)
		if err != nil {
			return err
		}
		if message.Type != stream.TransferPiece || len(message.Body) == 0 {
			continue
		}
		if err := errors.Join(e.writePiece(d, store.PieceKind(message.Body[0]), message.Body[1:]), e.file.Err()); err != nil {
			return err
		}
		receivedSize += int64(len(message.Body))
		progress.Show(receivedSize)
		queue = append(queue, d)
	}
	return nil
}

func (e *export) writePiece(d *download, kind store.PieceKind, piece []byte) error {
	isLive := func(expires int64) bool { return expires == 0 || expires >= d.report.Time }
	if kind == store.PieceKeys {
		return store.VisitKeys(piece, func(id slot.ID, key []byte, item *store.Item) {
			if isLive(item.Expires) {
				e.beginKey(id)
				e.file.WriteKey(key, item)
			}
		})
	}
	var record store.ChunkRecord
	if reader := store.NewChunkReader(piece); !reader.Next(&record) || !isLive(record.Expires) {
		return reader.Err()
	}
	if d.assembler == nil {
		spool, err := os.CreateTemp(e.directory, ".sluice-spool")
		if err != nil {
			return err
		}
		e.spools, d.assembler = append(e.spools, spool), rdb.NewAssembler(spool)
		if err := os.Remove(spool.Name()); err != nil {
			return err
		}
	}
	if err := d.assembler.AddChunk(record.Kind, record.Data); err != nil || kind != store.PieceLastPart {
		return err
	}
	e.beginKey(record.Slot)
	return d.assembler.WriteKey(e.file, record.Key, record.Expires)
}

func (e *export) beginKey(id slot.ID) {
	source := id.Database()
	if e.keyCounts[source]++; source != e.source {
		e.source = source
		target, _ := e.databases.Lookup(source)
		e.file.SelectDatabase(target, e.hints[source])
	}
}

func (e *export) reportCaveat(key []byte, caveat rdb.Caveat) {
	if e.caveatCounts[caveat]++; e.caveatCounts[caveat] == 1 {
		fmt.Fprintf(e.cluster.Out, "Warning: stream %.100q of database %d %s.\n", key, e.source, caveat)
	}
}

func (e *export) printSummary() {
	const defaultRedisDatabaseCount = 16
	out, lastTarget := e.cluster.Out, 0
	for _, caveat := range slices.Sorted(maps.Keys(e.caveatCounts)) {
		if count := e.caveatCounts[caveat]; count > 1 {
			fmt.Fprintf(out, "Warning: each of %s %s.\n", formatCount(count, "stream"), caveat)
		}
	}
	for source, count := range e.keyCounts {
		target, isCopied := e.databases.Lookup(source)
		if count > 0 {
			printCopied(out, count, source, target)
			lastTarget = max(lastTarget, target)
		} else if isCopied && len(e.databases) > 0 {
			fmt.Fprintf(out, "Warning: the source has no keys in database %d.\n", source)
		}
	}
	if lastTarget >= defaultRedisDatabaseCount {
		fmt.Fprintf(out, "Redis loads this file only with `databases %d` or more.\n", lastTarget+1)
	}
}

func printCopied(out io.Writer, keyCount int64, source, target int) {
	fmt.Fprintf(out, "Copied %s from database %d to database %d.\n", formatCount(keyCount, "key"), source, target)
}
