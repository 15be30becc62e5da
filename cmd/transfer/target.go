// Package transfer copies data between Redis's RDB format and a cluster.
//
// A Target loads keys in bulk. It encodes them as chunks in the store's capture format, and sends
// each to the shard that owns its slot. The shard journals the chunks into a stage, which no client
// sees, and drops that if the connection ends. Commit makes the stages visible, at no cost for each key.
//
// To load keys from another source, such as a backup, call LoadItem for each,
// and then Commit. With MayReplace set, Commit swaps a database's former
// keys for the new ones, atomically on each shard.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"sluice/cmd/admin"
	"sluice/shardd/rdb"
	"sluice/shardd/store"
)

// A Target is a cluster that keys are loaded into. It is for one goroutine. After an error, call Clear or Close.
type Target struct {
	// Databases maps the source databases, which all methods take, to the cluster's.
	Databases DatabaseMap
	// MayReplace lets Commit replace the keys of a database that is not empty.
	MayReplace bool
	// KeepsExpired also loads the keys that have expired, since a replication stream may extend them.
	KeepsExpired bool

	cluster  *admin.Cluster
	load     *load // nil before the first key, and after Commit or Clear
	payloads rdb.PayloadCodec
	warned   map[string]bool // by queue library

	// What Clear deletes.
	committed      map[int]bool // by target database
	addedFunctions []string
}

// OpenTarget returns a Target once it has checked that the databases that are named exist.
func OpenTarget(cluster *admin.Cluster, databases DatabaseMap) (*Target, error) {
	for _, source := range databases.ListSources() {
		if err := checkDatabase(databases[source]); err != nil {
			return nil, err
		}
	}
	return &Target{Databases: databases, cluster: cluster, warned: map[string]bool{}, committed: map[int]bool{}}, nil
}

// openLoad returns the current load, which uses ctx until the next call.
func (t *Target) openLoad(ctx context.Context) (*load, error) {
	if t.load == nil {
		m, err := t.cluster.GetServingMap(ctx)
		if err != nil {
			return nil, err
		}
		t.load = newLoad(t, m)
		for _, source := range t.Databases.ListSources() {
			t.load.databases[t.Databases[source]] = false
		}
	}
	t.load.ctx = ctx
	return t.load, nil
}

// LoadRDB stages the keys and functions of an RDB stream, and shows its progress. size is the stream's
// length, or 0 if unknown. It returns once the stream's checksum has been verified.
func (t *Target) LoadRDB(ctx context.Context, source io.Reader, size int64) (*Summary, error) {
	l, err := t.openLoad(ctx)
	if err != nil {
		return nil, err
	}
	progress := admin.NewProgress(t.cluster.Out, "Loading", "keys", size)
	defer progress.Close()
	summary, err := encodeFile(&progressReader{ctx: ctx, source: source, progress: progress}, size, t.Databases, t.getExpiryCutoff(), l)
	if err != nil {
		return nil, err
	}
	for _, code := range summary.Functions {
		if err := l.addFunction(code); err != nil {
			return nil, err
		}
	}
	return summary, nil
}

// LoadPayload stages one key from the reply to DUMP. expires is in Unix milliseconds, or 0 for never.
// A key may be loaded again. One of a database that is not copied is ignored.
func (t *Target) LoadPayload(ctx context.Context, source int, key, payload []byte, expires int64) error {
	return t.LoadValue(ctx, source, key, expires, func(visitor rdb.Visitor) error { return t.payloads.VisitPayload(payload, visitor) })
}

// LoadValue is LoadPayload for a value that readValue passes to a visitor. It holds only a part of a large one.
func (t *Target) LoadValue(ctx context.Context, source int, key []byte, expires int64, readValue func(rdb.Visitor) error) error {
	l, database, err := t.enterDatabase(ctx, source)
	if l == nil {
		return err
	}
	e := l.payloadEncoder
	e.database = database
	e.beginKey(key, expires)
	if err := readValue(&e.builder); err != nil {
		return e.describeFailure(source, err)
	}
	return e.endKey()
}

// LoadItem is LoadPayload for a stored value.
func (t *Target) LoadItem(ctx context.Context, source int, key []byte, item *store.Item) error {
	l, database, err := t.enterDatabase(ctx, source)
	if l == nil {
		return err
	}
	return l.writeKey(store.Destination{Slot: findSlot(database, key)}, key, item, false)
}

// enterDatabase returns a nil load after an error, and for a database that is not copied.
func (t *Target) enterDatabase(ctx context.Context, source int) (l *load, database int, err error) {
	database, isCopied := t.Databases.Lookup(source)
	if !isCopied {
		return nil, 0, nil
	}
	if l, err = t.openLoad(ctx); err == nil {
		err = l.beginDatabase(database)
	}
	if err != nil {
		return nil, 0, err
	}
	return l, database, nil
}

// LoadFunction stages the source code of a function library.
func (t *Target) LoadFunction(ctx context.Context, code string) error {
	l, err := t.openLoad(ctx)
	if err != nil {
		return err
	}
	return l.addFunction(code)
}

// Commit makes what was staged visible, and returns once it is synced on every node in sync. If it
// fails between two shards, it deletes what the others have committed. The Target can then load again.
func (t *Target) Commit(ctx context.Context) error {
	l, err := t.openLoad(ctx)
	if err != nil {
		return err
	}
	defer t.Close()
	if err := l.check(); err != nil {
		return err
	}
	// From here on an interrupt would only leave the outcome unknown.
	ctx = context.WithoutCancel(ctx)
	formerCount := len(t.addedFunctions)
	if err = t.addFunctions(ctx, l.functions); err == nil {
		l.ctx = ctx
		err = l.commit()
	}
	if err != nil {
		return errors.Join(err, t.removeFunctions(ctx, formerCount))
	}
	for database := range l.databases {
		t.committed[database] = true
	}
	return nil
}

// Clear drops what is staged, and deletes the functions and all keys of the databases that were committed.
// It goes on if ctx has ended.
func (t *Target) Clear(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	t.Close()
	databases := slices.Sorted(maps.Keys(t.committed))
	if err := t.flushDatabases(ctx, databases, func(string) bool { return true }); err != nil {
		return err
	}
	clear(t.committed)
	return t.removeFunctions(ctx, 0)
}

// Close drops what is staged.
func (t *Target) Close() {
	if t.load != nil {
		t.load.close()
		t.load = nil
	}
}

func (t *Target) warnOfQueueLibrary(key []byte) {
	if library := DetectQueueLibrary(key); library != "" && !t.warned[library] {
		t.warned[library] = true
		fmt.Fprintf(t.cluster.Out, "Warning: %.100q looks like a key of %s, which gets CROSSSLOT errors on database 0. "+
			"Import into a numbered database instead, as with --map 0:3.\n", key, library)
	}
}

// A progressReader also stops reading once its context has ended.
type progressReader struct {
	ctx      context.Context
	source   io.Reader
	progress *admin.Progress
	offset   int64
}

func (r *progressReader) Read(buffer []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	count, err := r.source.Read(buffer)
	r.offset += int64(count)
	r.progress.Show(r.offset)
	return count, err
}
