package topology

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

const (
	socketName = "etcd.sock"
	// maxSocketPath is what fits a socket address on every Unix.
	maxSocketPath = 103
)

// withSocketPath calls use with a path to the directory's socket that fits a socket address.
func withSocketPath(dir string, use func(path string) error) error {
	path := filepath.Join(dir, socketName)
	if len(path) <= maxSocketPath {
		return use(path)
	}
	directory, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer directory.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", directory.Fd(), socketName))
}

func dialSocket(ctx context.Context, dir string) (conn net.Conn, err error) {
	err = withSocketPath(dir, func(path string) error {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	return conn, err
}

// Serving reports why no embedded etcd takes connections in dir, or nil if one does.
func Serving(ctx context.Context, dir string) error {
	conn, err := dialSocket(ctx, dir)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Listen opens the socket on which clients look for the etcd embedded in dir, for
// this user alone. The caller must hold the directory's lock: an old socket is replaced.
func Listen(dir string) (listener *net.UnixListener, err error) {
	err = withSocketPath(dir, func(path string) error {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path}); err != nil {
			return err
		}
		listener.SetUnlinkOnClose(false) // the path may name another directory by then
		return os.Chmod(path, 0o600)
	})
	return listener, err
}
