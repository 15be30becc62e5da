package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/embed"
)

// A DamageError says that etcd's files cannot be read. The shards hold all that is needed to rebuild them.
type DamageError struct {
	Directory string
	Cause     error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("etcd's data in %s is damaged (%v): delete that directory, start again, and run `sluice init --recover`", e.Directory, e.Cause)
}

// SetAside renames the damaged directory, so that the next start makes an empty one.
func (e *DamageError) SetAside() (path string, err error) {
	path = e.Directory + ".damaged-" + time.Now().UTC().Format("20060102T150405.000")
	return path, os.Rename(e.Directory, path)
}

// isDamage tells bad content from a system error, such as a full disk, which leaves the data intact.
func isDamage(err error) bool {
	errno, isSystemError := errors.AsType[syscall.Errno](err)
	return err != nil && !isDiskFull(err) && (!isSystemError || errno == syscall.ENOENT)
}

// isDiskFull compares text, because etcd and bbolt do not wrap every error.
func isDiskFull(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error())
}

// open starts etcd, which reports most damage by a panic.
func (s *Server) open(data string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // a truncated database is mapped past its end
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if err := readDatabase(filepath.Join(data, "member", "snap", "db")); err != nil {
		return err
	}
	s.etcd, err = embed.StartEtcd(config(data, &s.hook))
	return err
}

// readDatabase visits every page first, because etcd opens the database on a goroutine whose panic ends the process.
func readDatabase(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil // its creation was interrupted, and bbolt would initialize it
	}
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}
