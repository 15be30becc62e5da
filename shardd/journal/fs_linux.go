package journal

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync skips the file's timestamps, which would cost a second disk write.
func (f diskFile) Sync() error {
	for {
		err := syscall.Fdatasync(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
		}
	}
}

// GetSpace does not count the blocks that are reserved for root.
func (Disk) GetSpace(dir string) (available, total int64, err error) {
	var stat syscall.Statfs_t
	err = syscall.Statfs(dir, &stat)
	return int64(stat.Bavail) * stat.Frsize, int64(stat.Blocks) * stat.Frsize, err
}
