// Package harness starts the real binaries, and Redis, for black-box tests and
// benchmarks. Whatever it starts listens on loopback only and ends with the test.
//
// SLUICE_BIN names a directory of binaries to use in place of building them.
// SLUICE_RACE=1 builds them with the race detector.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// T is the part of testing.TB that the harness needs, so that a benchmark program can stand in.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Timeout bounds every wait. It is long, so that only a hang reaches it.
const Timeout = 60 * time.Second

// WaitUntil polls until done returns true, and fails the test if it never does.
func WaitUntil(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Timeout)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// TempDir returns a directory that is removed after the test. Unlike
// testing's, its path is short enough for a Unix socket.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sluice")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

// FreeAddr reserves a loopback address until the test ends, for a program that
// cannot choose its own port. A socket that never listens holds it: a server may
// still bind it by name, but the kernel hands it to nobody else, even during a restart.
func FreeAddr(t T) string {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	Must(t, err)
	t.Cleanup(func() { Must(t, syscall.Close(fd)) })
	Must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	Must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	Must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

const anyPort = "127.0.0.1:0"

// Binary returns the path of "sluice" or "shardd", building both on first use.
func Binary(t T, name string) string {
	t.Helper()
	dir, err := binaries()
	Must(t, err)
	return filepath.Join(dir, name)
}

var binaries = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("SLUICE_BIN"); dir != "" {
		return filepath.Abs(dir)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	return build(filepath.Dir(strings.TrimSpace(string(module))))
})

// Race reports whether the binaries have the race detector.
func Race() bool { return os.Getenv("SLUICE_RACE") == "1" }

// build keeps its output between runs, so that go build can skip the linking.
func build(root string) (string, error) {
	// The flags are the Makefile's, so that no package is compiled once more.
	dir, cgo, flag := filepath.Join(root, ".cache", "bin"), "0", "-trimpath"
	if Race() {
		dir, cgo, flag = dir+"-race", "1", "-race"
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock") // test packages run side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	cmd := exec.Command("go", "build", "-buildvcs=false", flag, "-o", dir, "./cmd/sluice", "./cmd/shardd")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building: %w\n%s", err, out)
	}
	return dir, noticeSources(root)
}

// noticeSources lists the sources, which tells go test's cache that results depend on them.
func noticeSources(root string) error {
	for _, source := range []string{"go.mod", "cmd", "proxy", "router", "shardd", "wire"} {
		err := filepath.WalkDir(filepath.Join(root, source), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}
