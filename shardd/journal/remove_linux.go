package journal

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Freeing a file's blocks holds up every sync on the disk, most of all where they
// are discarded: 500 MB at once can take 200 ms. So it is done in steps.
const (
	freeStep  = segmentSize
	freePause = 2 * time.Millisecond
)

// Remove deletes a file. Its name is gone before any of its content.
func (Disk) Remove(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return os.Remove(path)
	}
	defer file.Close()
	if err := os.Remove(path); err != nil {
		return err
	}
	for size := unsharedSize(file); size >= freeStep; size -= freeStep {
		time.Sleep(freePause)
		if size > freeStep && file.Truncate(size-freeStep) != nil {
			break // closing frees the rest
		}
	}
	return nil
}

// unsharedSize returns the size of a removed file, or 0 if it has another name or
// a backup may have it open. Linux grants a write lease only to a file's one user.
func unsharedSize(file *os.File) int64 {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink > 0 {
		return 0
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return 0
	}
	return stat.Size
}
