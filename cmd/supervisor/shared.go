package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"sluice/cmd/options"
	"sluice/wire/auth"
)

const restartsFileEnv = "SLUICE_RESTARTS_FILE"

// SharedState is what the supervisor tells its running children: the password, and how often
// each was restarted. They inherit it as memory files, which no path or full disk affects.
type SharedState struct {
	password                   *auth.Password
	passwordFile, restartsFile *os.File

	mu            sync.Mutex
	processes     map[string]*os.Process // the latest of each child, by its name
	restartCounts map[string]int
}

// NewSharedState returns the state of a supervisor without children.
func NewSharedState(password *auth.Password) (*SharedState, error) {
	s := &SharedState{password: password, processes: map[string]*os.Process{}, restartCounts: map[string]int{}}
	for _, file := range []**os.File{&s.passwordFile, &s.restartsFile} {
		fd, err := unix.MemfdCreate("sluice", unix.MFD_CLOEXEC)
		if err != nil {
			return nil, os.NewSyscallError("memfd_create", err)
		}
		*file = os.NewFile(uintptr(fd), "memfd")
	}
	return s, s.ReloadChildren()
}

// ReloadChildren publishes the password's current values, and sends SIGHUP to every child.
func (s *SharedState) ReloadChildren() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// One write of a fixed size replaces the content, so a child never reads a truncated file.
	text := bytes.Repeat([]byte("\n"), options.MaxPasswordFileSize)
	copy(text, strings.Join(s.password.Values(), "\n"))
	if _, err := s.passwordFile.WriteAt(text, 0); err != nil {
		return err
	}
	for _, process := range s.processes {
		_ = process.Signal(syscall.SIGHUP) // if it has ended, its successor reads the files
	}
	return nil
}

// runProcess is cmd.Run for a child that gets the shared state.
func (s *SharedState) runProcess(name string, cmd *exec.Cmd) error {
	passFile := func(variable string, file *os.File) {
		const firstExtraDescriptor = 3
		cmd.Env = append(cmd.Env, fmt.Sprintf("%s=/proc/self/fd/%d", variable, firstExtraDescriptor+len(cmd.ExtraFiles)))
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}
	if passFile(restartsFileEnv, s.restartsFile); s.password != nil {
		passFile(options.Env("password-file")[0], s.passwordFile)
	}
	s.mu.Lock()
	err := cmd.Start()
	if err == nil {
		s.processes[name] = cmd.Process
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return cmd.Wait()
}

// addRestarts adds count, which may be 0, to a child's restarts.
func (s *SharedState) addRestarts(name string, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restartCounts[strings.TrimPrefix(name, "the ")] += count
	text, _ := json.Marshal(s.restartCounts) // it always encodes, and never gets shorter
	_, _ = s.restartsFile.WriteAt(text, 0)   // on failure the metric is stale
}

// ReadRestartCounts returns how often this process's supervisor has restarted each child.
func ReadRestartCounts() (counts map[string]int, err error) {
	path := os.Getenv(restartsFileEnv)
	if path == "" {
		return nil, errors.New("this process is not a child of `sluice up`")
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &counts)
	return counts, err
}
