package admin

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

const lineInterval = time.Second

// A Progress shows a long transfer: as a bar on a terminal, and elsewhere as a line a second.
type Progress struct {
	out      io.Writer
	action   string
	what     string
	total    int64 // 0 if unknown, and an estimate: data is not the same size in memory as on the way
	bar      *progressbar.ProgressBar
	lastLine time.Time
}

// NewProgress takes a verb such as "Moving", its object, and the total in bytes.
func NewProgress(out io.Writer, action, what string, total int64) *Progress {
	p := &Progress{out: out, action: action, what: what, total: total, lastLine: time.Now()}
	if file, ok := out.(*os.File); ok && total > 0 && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions64(p.total, progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(action),
			progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionShowCount(),
			progressbar.OptionFullWidth())
	}
	return p
}

// Show never reaches the end, because the total is an estimate. Errors of the terminal are ignored.
func (p *Progress) Show(sent int64) {
	if sent = max(sent, 0); p.total > 0 {
		sent = min(sent, p.total*99/100)
	}
	if p.bar != nil {
		_ = p.bar.Set64(sent)
		return
	}
	if time.Since(p.lastLine) < lineInterval {
		return
	}
	p.lastLine = time.Now()
	if p.total > 0 {
		fmt.Fprintf(p.out, "%s %s: %d%% of %s.\n", p.action, p.what, sent*100/p.total, size(p.total))
	} else {
		fmt.Fprintf(p.out, "%s %s: %s so far.\n", p.action, p.what, size(sent))
	}
}

// Close removes the bar.
func (p *Progress) Close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
