package live

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
	"golang.org/x/time/rate"
)

const eraseLine = "\r\x1b[K"

// A console prints messages from any goroutine, and a status, which on a terminal overwrites itself.
type console struct {
	out        io.Writer
	isTerminal bool

	mutex  sync.Mutex
	status string // the latest, if no message has followed it
}

func newConsole(out io.Writer) *console {
	file, isFile := out.(*os.File)
	return &console{out: out, isTerminal: isFile && term.IsTerminal(int(file.Fd()))}
}

func (c *console) printLine(format string, args ...any) { c.printText(format+"\n", args...) }

func (c *console) printText(format string, args ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isTerminal && c.status != "" {
		fmt.Fprint(c.out, eraseLine)
	}
	c.status = ""
	fmt.Fprintf(c.out, format, args...)
}

func (c *console) showStatus(format string, args ...any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch status := fmt.Sprintf(format, args...); {
	case status == c.status:
	case c.isTerminal:
		c.status = status
		fmt.Fprint(c.out, eraseLine, status)
	default:
		c.status = status
		fmt.Fprintln(c.out, status)
	}
}

// newProgressLimiter returns a limiter that first fires after statusInterval, so that a short task shows no progress.
func newProgressLimiter() *rate.Sometimes {
	limiter := &rate.Sometimes{Interval: statusInterval}
	limiter.Do(func() {})
	return limiter
}
