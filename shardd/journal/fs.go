package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// FS is the file layer, which tests replace to cut the power. A file's
// contents are durable after its Sync, and its name after SyncDir.
type FS interface {
	// Lock makes the directory if need be, and keeps other processes out.
	Lock(dir string) (io.Closer, error)
	List(dir string) ([]string, error)
	// Open takes the flags of os.OpenFile.
	Open(path string, flag int) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncDir(dir string) error
	// GetSpace returns the available and the total bytes of the file system that holds dir.
	GetSpace(dir string) (available, total int64, err error)
}

// File is an open file of an FS.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Name() string
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}

// Disk is the operating system's file layer.
type Disk struct{}

// Lock locks the directory itself, so there is no lock file to delete by mistake.
func (d Disk) Lock(dir string) (io.Closer, error) {
	if err := d.makeDir(filepath.Clean(dir)); err != nil {
		return nil, fmt.Errorf("cannot make the data directory %s: %w", dir, err)
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the data directory %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("the data directory %s is locked: another process is using it", dir)
	}
	return lock, nil
}

// makeDir is os.MkdirAll, made durable.
func (d Disk) makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := d.makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return d.SyncDir(parent)
}

// List returns the names in dir.
func (Disk) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Open makes new files private to their owner.
func (Disk) Open(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return diskFile{file}, nil
}

// Rename replaces to with from.
func (Disk) Rename(from, to string) error { return os.Rename(from, to) }

// SyncDir makes the names in dir durable.
func (Disk) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

type diskFile struct{ *os.File }

func (f diskFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// writeAt adds the offset to the error of a failed write.
func writeAt(file File, data []byte, offset int64) error {
	if _, err := file.WriteAt(data, offset); err != nil {
		return fmt.Errorf("%w, at offset %d", err, offset)
	}
	return nil
}

// readAt fills data, or fails.
func readAt(file File, data []byte, offset int64) error {
	if n, err := file.ReadAt(data, offset); n < len(data) {
		return fmt.Errorf("cannot read %s at offset %d: %w", file.Name(), offset+int64(n), err)
	}
	return nil
}

// copyBackwards copies a range of src to dst at offset, last block first.
func copyBackwards(dst File, offset int64, src File, from, to int64) error {
	buffer := make([]byte, min(blockSize, to-from))
	for to > from {
		data := buffer[:min(blockSize, to-from)]
		to -= int64(len(data))
		if err := readAt(src, data, to); err != nil {
			return err
		}
		if err := writeAt(dst, data, offset+to-from); err != nil {
			return err
		}
	}
	return nil
}

func isNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// explain says what to do about a full disk.
func explain(err error) error {
	if isNoSpace(err) {
		return fmt.Errorf("the disk is full: %w; free some space and try again", err)
	}
	return err
}
