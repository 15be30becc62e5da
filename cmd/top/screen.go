package top

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"
)

const (
	hint         = "   (q quits)"
	mostProblems = 3
)

// show runs the live view on the terminal.
func show(ctx context.Context, s *sampler, interval time.Duration) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	d := newDisplay()
	app := tview.NewApplication().SetRoot(d, true).SetFocus(d.shards.rows)
	app.SetInputCapture(func(key *tcell.EventKey) *tcell.EventKey {
		if key.Key() == tcell.KeyEscape || key.Rune() == 'q' || key.Rune() == 'Q' {
			app.Stop()
		}
		return key
	})
	go func() {
		tick := time.Tick(interval)
		for v := (view{}); ctx.Err() == nil; {
			v = s.next(ctx, v)
			d.view.Store(new(v))
			app.Draw()
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
		app.Stop()
	}()
	if err := app.Run(); err != nil {
		return fmt.Errorf("cannot use this terminal (`sluice top | cat` prints one frame): %w", err)
	}
	return nil
}

// A display lays the newest view out whenever it is drawn, so it follows the
// window's size. Its text views read no style tags, so a key cannot hold one.
type display struct {
	*tview.Flex
	view atomic.Pointer[view]

	title, problems          *tview.TextView
	shards, backlogs, states panel
}

type panel struct{ head, rows *tview.TextView }

func newDisplay() *display {
	d := &display{
		Flex:  tview.NewFlex().SetDirection(tview.FlexRow),
		title: newText(tcell.StyleDefault.Bold(true)), problems: newText(tcell.StyleDefault.Foreground(tcell.ColorRed)),
	}
	d.view.Store(&view{})
	d.AddItem(d.title, 1, 0, false).AddItem(d.problems, 1, 0, false)
	for _, p := range []*panel{&d.shards, &d.backlogs, &d.states} {
		*p = panel{newText(tcell.StyleDefault.Reverse(true)), newText(tcell.StyleDefault)}
		d.AddItem(p.head, 1, 0, false).AddItem(p.rows, 0, 1, false)
	}
	return d
}

// newText keeps the terminal's own colours.
func newText(style tcell.Style) *tview.TextView {
	text := tview.NewTextView().SetWrap(false)
	text.SetBackgroundColor(tcell.ColorDefault)
	return text.SetTextStyle(style)
}

func (d *display) Draw(screen tcell.Screen) {
	_, _, width, height := d.GetRect()
	f := layOut(*d.view.Load(), width)
	d.title.SetText(f.title + hint)
	d.problems.SetText(strings.Join(f.problems, "\n"))
	d.shards.fill(f.shards, width)
	d.backlogs.fill(f.backlogs, width)
	d.states.fill(f.states, width)

	problems := min(max(len(f.problems), 1), mostProblems)
	free := max(height-problems-4, 0) // after the title and three heads
	shards := min(len(f.shards.rows)+1, max(free/2, 1))
	queues := max(free-shards, 0)
	d.ResizeItem(d.problems, problems, 0).ResizeItem(d.shards.rows, shards, 0)
	states := min(len(f.states.rows), max(queues/3, queues-len(f.backlogs.rows)-1))
	d.ResizeItem(d.backlogs.rows, min(queues-states, len(f.backlogs.rows)+1), 0).ResizeItem(d.states.rows, states, 0)
	d.Flex.Draw(screen)
}

func (p panel) fill(t table, width int) {
	p.head.SetText(fmt.Sprintf("%-*s", width, t.head))
	p.rows.SetText(strings.Join(t.rows, "\n"))
}
