package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
)

// backupAttempts covers a running shard that rotates or prunes at a bad moment.
const backupAttempts = 5

// Backup copies a data directory, which may be in use, into a new or empty one,
// and checks the copy. The copy holds everything written before the call.
//
// A plain copy of a directory in use can pick up a later batch without an earlier
// one, which reads as damage. So Backup reads the journal from its end to its
// start, and gets what a power loss at that moment might have left.
func Backup(from, to string) error {
	return explain(backup(&directory{fs: Disk{}, dir: from}, &directory{fs: Disk{}, dir: to}))
}

func backup(src, dst *directory) error {
	if err := src.requireIdentity(); err != nil {
		return err
	}
	lock, err := dst.fs.Lock(dst.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if files, err := dst.list(); err != nil {
		return err
	} else if !files.empty() {
		return fmt.Errorf("%s already holds a journal: back up into a new directory", dst.dir)
	}
	for range backupAttempts {
		if err = src.copyTo(dst); err == nil {
			if err = dst.settle(); err == nil {
				return nil
			}
		}
		if cleanup := dst.clear(); cleanup != nil {
			return errors.Join(err, cleanup)
		}
	}
	return fmt.Errorf("cannot make a sound copy of %s: %w", src.dir, err)
}

// copyTo writes the identity last, so that an unfinished copy is refused.
func (d *directory) copyTo(dst *directory) error {
	if err := d.readIdentity(); err != nil {
		return err
	}
	files, err := d.list()
	if err != nil {
		return err
	}
	// Open them all first: an open file outlives its pruning.
	names := files.needed()
	sources := make([]File, len(names))
	for i, name := range names {
		if sources[i], err = d.fs.Open(d.path(name), os.O_RDONLY); err != nil {
			return err
		}
		defer sources[i].Close()
	}
	for i, source := range slices.Backward(sources) {
		size, err := source.Size()
		if err != nil {
			return err
		}
		if err := dst.put(names[i], func(file File) error { return copyBackwards(file, 0, source, 0, size) }); err != nil {
			return err
		}
	}
	return dst.update(func(file *identityFile) {
		*file = d.identity
		file.Backup = true
	})
}

// needed names the newest snapshot and the segments after it, oldest first.
func (l listing) needed() (names []string) {
	if len(l.snapshots) > 0 {
		names = append(names, fileName{snapshotFile, l.first()}.String())
	}
	for _, number := range l.segments {
		if number >= l.first() {
			names = append(names, fileName{segmentFile, number}.String())
		}
	}
	return names
}

// settle checks a copy and turns it into a cleanly stopped directory. The copy
// keeps its format, so that the release that wrote the original can open it.
func (d *directory) settle() error {
	j := newJournal(Options{Log: slog.New(slog.DiscardHandler)}, d)
	if err := errors.Join(j.replay(func([]byte) error { return nil }, d.current().Format), j.Close()); err != nil {
		return err
	}
	files, err := d.list()
	return errors.Join(err, d.remove(files.torn))
}

// clear removes a failed copy.
func (d *directory) clear() error {
	files, err := d.list()
	names := slices.Concat(files.needed(), files.torn)
	if d.identity.Format != 0 {
		names, d.identity = slices.Insert(names, 0, identityName), identityFile{}
	}
	return errors.Join(err, d.remove(names))
}
