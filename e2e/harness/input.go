package harness

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// BeginWithInput is Begin for a subcommand that asks a question. writeLine types a line on its standard input.
func (c *Cluster) BeginWithInput(subcommand string, args ...string) (p *Process, writeLine func(string)) {
	c.t.Helper()
	fifo := filepath.Join(TempDir(c.t), "input")
	Must(c.t, syscall.Mkfifo(fifo, 0o600))
	input, err := os.OpenFile(fifo, os.O_RDWR, 0)
	Must(c.t, err)
	c.t.Cleanup(func() { _ = input.Close() })
	redirection := []string{"-c", `exec "$@" <"$0"`, fifo, c.findBinary("sluice")}
	return Start(c.t, c.Env, "sh", slices.Concat(redirection, c.buildArgs(subcommand, args))...), func(line string) {
		_, err := input.WriteString(line + "\n")
		Must(c.t, err)
	}
}
