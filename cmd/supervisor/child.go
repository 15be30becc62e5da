package supervisor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"sluice/cmd/service"
)

const (
	// A child that dies sooner than steadyLife, again and again, is restarted ever more slowly.
	steadyLife   = 500 * time.Millisecond
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = 5 * time.Second
	stopTimeout  = 30 * time.Second
)

// A child is a proxy, a shard or etcd, through all its restarts. The supervisor keeps
// its socket open, so it comes back at the same address and refuses nobody meanwhile.
type child struct {
	name    string // for messages
	program string
	args    []string
	shared  *SharedState
	socket  *os.File // nil for etcd
	log     *slog.Logger

	ready chan struct{} // closed when it has first printed its banner
	done  chan struct{} // closed when it has ended for good
	err   error         // why, if not by a clean stop
	quit  context.CancelFunc
}

// start runs the child on the listener, which it takes over, until stop.
func (c *child) start(listener *net.TCPListener) (err error) {
	defer listener.Close()
	if c.socket, err = listener.File(); err != nil {
		return err
	}
	c.args = append(slices.Clone(c.args), "--listen="+service.InheritedAddr)
	c.run()
	return nil
}

// run runs the child in the background, until stop.
func (c *child) run() {
	c.shared.addRestarts(c.name, 0)
	var ctx context.Context
	ctx, c.quit = context.WithCancel(context.Background())
	c.ready, c.done = make(chan struct{}), make(chan struct{})
	go func() {
		// The kernel kills a child when the thread that started it ends.
		runtime.LockOSThread()
		defer close(c.done)
		defer c.socket.Close()
		c.err = c.keepRunning(ctx)
	}()
}

// await returns once the child is ready, or why it never will be.
func (c *child) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return nil
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stop ends the child, and tells whether it ended cleanly.
func (c *child) stop() error {
	c.quit()
	<-c.done
	return c.err
}

func (c *child) keepRunning(ctx context.Context) error {
	var wasReady bool
	var backoff time.Duration
	for {
		var readyAt time.Time
		refusal, err := c.runOnce(ctx, func() {
			if readyAt = time.Now(); !wasReady {
				wasReady = true
				close(c.ready)
			}
		})
		switch {
		case ctx.Err() != nil && refusal == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%s did not stop cleanly: %w", c.name, refusal)
		case !wasReady && refusal != nil:
			return fmt.Errorf("%s cannot start: %w", c.name, refusal)
		case !readyAt.IsZero() && time.Since(readyAt) > steadyLife:
			backoff = 0
		}
		c.shared.addRestarts(c.name, 1)
		c.log.Warn(c.name+" ended, and is started again", "cause", errors.Join(refusal, err), "after", backoff)
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil
		}
		backoff = min(max(2*backoff, firstBackoff), maxBackoff)
	}
}

// runOnce runs the program to its end. It returns a refusal if the program gave
// up by itself, and otherwise whatever ended it.
func (c *child) runOnce(ctx context.Context, onReady func()) (refusal, err error) {
	cmd := exec.CommandContext(ctx, c.program, c.args...)
	cmd.Env = c.environment()
	if c.socket != nil {
		cmd.ExtraFiles = []*os.File{c.socket}
	}
	// In a group of its own it misses the terminal's Ctrl-C, so that the proxy can be stopped first.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error {
		return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Process.Signal(syscall.SIGCONT))
	}
	cmd.WaitDelay = stopTimeout
	cmd.Stdout = writerFunc(sync.OnceFunc(onReady))
	logs, stderr := io.Pipe()
	cmd.Stderr = stderr
	lastWords := make(chan string)
	go func() { lastWords <- relay(logs) }()

	err = c.shared.runProcess(c.name, cmd)
	_ = stderr.Close() // never fails
	switch words := <-lastWords; {
	case words != "":
		return errors.New(words), nil
	case cmd.ProcessState == nil && ctx.Err() == nil, cmd.ProcessState.ExitCode() > 0:
		return err, nil
	}
	return nil, err
}

// environment leaves out settings, which come as arguments, and what systemd told the parent.
func (c *child) environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"SLUICE_", "SHARDD_", "NOTIFY_SOCKET=", "WATCHDOG_", "LISTEN_"}, func(prefix string) bool {
			return strings.HasPrefix(variable, prefix)
		})
	})
}

// relay copies a child's log to ours, except for the line it fails with, which it returns.
func relay(logs io.Reader) (lastWords string) {
	for lines := bufio.NewReader(logs); ; {
		line, err := lines.ReadString('\n')
		if program, message, _ := strings.Cut(line, ": "); program == "sluice" || program == "shardd" {
			lastWords = strings.TrimSpace(message)
		} else {
			fmt.Fprint(os.Stderr, line)
		}
		if err != nil {
			return lastWords
		}
	}
}

// A writerFunc is called for every write, whose bytes are dropped.
type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
