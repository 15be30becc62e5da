package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Process is a program that runs until the test ends. The test fails if it
// reports a panic or a data race, and shows its output if it fails.
type Process struct {
	t       T
	program string
	args    []string
	env     []string
	log     string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// Start runs a program. Of the variables that configure Sluice, it gets only those in env.
func Start(t T, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, program: program, args: args, env: env, log: filepath.Join(TempDir(t), "output")}
	p.start()
	t.Cleanup(p.finish)
	return p
}

// Command prepares a program like Start, for a caller that runs it itself.
func Command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	// A developer's own settings must not point a test at a real cluster.
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SLUICE_") || strings.HasPrefix(v, "SHARDD_")
	})
	cmd.Env = slices.Concat(inherited, []string{"SLUICE_SETTINGS=", "GORACE=atexit_sleep_ms=0"}, env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (p *Process) start() {
	p.t.Helper()
	output, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Must(p.t, err)
	defer output.Close()
	cmd, exited := Command(p.env, p.program, p.args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = output, output
	Must(p.t, cmd.Start())
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Wait reads the exit code
		close(exited)
	}()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the program has printed, over all its restarts.
func (p *Process) Output() string {
	p.t.Helper()
	text, err := os.ReadFile(p.log)
	Must(p.t, err)
	return string(text)
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Wait waits for the process to exit, and returns its code, or -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		p.Signal(syscall.SIGQUIT) // has a Go program print where it hangs
		p.t.Fatalf("%s did not exit:\n%s", p, p.Output())
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait()
}

// Kill sends SIGKILL and waits for the process to be gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Restart kills the process if it still runs, and starts it again. It does not wait until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.start()
}

func (p *Process) String() string {
	return filepath.Base(p.program) + " " + strings.Join(p.args, " ")
}

// Await is WaitUntil, but fails at once if the process exits.
func (p *Process) Await(what string, done func() bool) {
	p.t.Helper()
	WaitUntil(p.t, what, func() bool {
		if !p.Running() {
			p.t.Fatalf("%s exited before %s", p, what)
		}
		return done()
	})
}

func (p *Process) finish() {
	p.Stop()
	output := p.Output()
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if strings.Contains("\n"+output, sign) {
			p.t.Errorf("%s printed %q", p, strings.TrimSpace(sign))
		}
	}
	const shown = 16 << 10
	if len(output) > shown {
		output = output[:shown/2] + "\n[...]\n" + output[len(output)-shown/2:]
	}
	if p.t.Failed() && output != "" {
		p.t.Logf("output of %s:\n%s", p, output)
	}
}
