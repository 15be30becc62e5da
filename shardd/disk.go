package shardd

import (
	"sync"
	"sync/atomic"

	"sluice/shardd/journal"
	"sluice/shardd/node"
	"sluice/shardd/record"
)

// A disk is an open journal as one node sees it: whatever waits runs beside the loop.
type disk struct {
	*journal.Journal
	server *Server
	node   *node.Node

	durableIndex, syncedIndex atomic.Uint64
	snapshot                  *journal.Snapshot // the latest
	snapshotCalls             sync.WaitGroup
}

func (s *Server) openDisk() (*disk, error) {
	d := &disk{server: s}
	report := func() { d.node.OnJournalProgress(d.durableIndex.Load(), d.syncedIndex.Load()) } // made once, so that progress allocates nothing
	var err error
	d.Journal, err = journal.Open(journal.Options{
		Dir: s.config.Dir, Shard: s.config.ShardID, Node: s.config.ID, Mode: s.mode, Log: s.config.Log,
		OnFailure: func(err error) { s.fail(err) },
		OnProgress: func(durableIndex, syncedIndex uint64) {
			d.durableIndex.Store(durableIndex)
			d.syncedIndex.Store(syncedIndex)
			s.loop.Post(report)
		},
	})
	return d, err
}

// close aborts an unfinished snapshot, and closes the journal. The node must have been closed.
func (d *disk) close() error {
	if d.snapshotCalls.Wait(); d.snapshot != nil {
		d.snapshot.Abort()
	}
	return d.Close()
}

// BeginSnapshot implements node.Journal.
func (d *disk) BeginSnapshot() node.SnapshotWriter {
	d.snapshot = d.Snapshot()
	return snapshotWriter{d, d.snapshot}
}

// BeginInstall implements node.Journal.
func (d *disk) BeginInstall(history record.History) node.SnapshotWriter {
	d.snapshot = d.Install(history)
	return snapshotWriter{d, d.snapshot}
}

type snapshotWriter struct {
	disk *disk
	file *journal.Snapshot
}

func (w snapshotWriter) Write(chunk []byte, done func(error)) {
	w.start(func() error { return w.file.Write(chunk) }, done)
}

func (w snapshotWriter) Commit(done func(error)) { w.start(w.file.Commit, done) }

func (w snapshotWriter) start(call func() error, done func(error)) {
	w.disk.snapshotCalls.Go(func() {
		err := call()
		w.disk.server.loop.Post(func() { done(err) })
	})
}
