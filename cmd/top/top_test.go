package top

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"sluice/cmd/admin"
	"sluice/router/slot"
	"sluice/wire/link"
)

var down = admin.Answer[report]{Err: errors.New("shard 1 is not running")}

func answer(uptime time.Duration, calls int64, queues ...link.QueueStats) admin.Answer[report] {
	stats := link.ShardStats{Uptime: uptime, Memory: 1 << 20, MaxMemory: 4 << 20, Commands: map[string]link.CommandStats{"lpush": {Calls: calls}}}
	list, _ := admin.ScanQueues(context.Background(), "1", admin.QueueFilter{Limit: maxQueueCount},
		func(context.Context, *link.QueueQuery) (link.QueuePage, error) {
			return link.QueuePage{Queues: queues}, nil
		})
	return admin.Answer[report]{Value: report{stats, list}}
}

// after returns the view of one shard that gave these answers in turn.
func after(answers ...admin.Answer[report]) (v view) {
	for i := range answers {
		v = v.advance([]slot.Shard{{ID: "1"}}, answers[i:i+1])
	}
	return v
}

func draw(t *testing.T, v view, width, height int) string {
	screen := tcell.NewSimulationScreen("UTF-8")
	if err := screen.Init(); err != nil {
		t.Fatal(err)
	}
	defer screen.Fini()
	screen.SetSize(width, height)
	d := newDisplay()
	d.view.Store(&v)
	d.SetRect(0, 0, width, height)
	d.Draw(screen)
	screen.Show()
	var text strings.Builder
	cells, _, _ := screen.GetContents()
	for _, cell := range cells {
		text.Write(cell.Bytes)
	}
	return text.String()
}

func TestRateSkipsOutagesAndRestarts(t *testing.T) {
	const s = time.Second
	v := after(answer(s, 50), answer(3*s, 250), down, answer(9*s, 900), answer(10*s, 950), answer(s, 7), answer(2*s, 7))
	want := history{unknown, 100, unknown, unknown, 50, unknown, 0}
	if got := v.shards[0].rate; !slices.Equal(got, want) {
		t.Fatalf("got rates %v, want %v", got, want)
	}
	if got := sparkline(want, 8); got != "  █  ▅ ▁" {
		t.Fatalf("got the sparkline %q", got)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	if got := len(after(slices.Repeat([]admin.Answer[report]{down}, 3*longestHistory)...).shards[0].rate); got != longestHistory {
		t.Fatalf("kept %d samples", got)
	}
}

func TestFrame(t *testing.T) {
	v := after(answer(time.Second, 0), answer(2*time.Second, 1500,
		link.QueueStats{Key: []byte("bull:mail:wait"), OldestAge: 3700 * time.Second, QueueFigures: link.QueueFigures{
			Waiting: 797, Overdue: 3, Retrying: 4, Dead: 5, Completed: 90000, IsPaused: true, PushRate: 0.4,
		}},
		link.QueueStats{Key: []byte("idle"), Database: 2, QueueFigures: link.QueueFigures{Consumers: 4}},
		link.QueueStats{Key: []byte("日本語のとても長いキューの名前です"), Group: []byte("audit"), OldestAge: 61400 * time.Millisecond, QueueFigures: link.QueueFigures{
			Waiting: 12000, Active: 2, Consumers: 1, PushRate: 1200, PopRate: 35,
		}}))
	const want = `Sluice: 1 shard, 1,500 commands/s, 0 keys, 0 waiters

SHARD        KEYS  COMMANDS/S            MEMORY  FULL          WAITERS
1               0       1,500       █   1.0 MiB   25%      ██        0      ▁▁

QUEUE                               DB    DEPTH  OLDEST   IN/S  OUT/S  CONSUMERS
日本語のとても長いキュー… [audit]    0   12,000   1m01s  1,200     35          1
bull:mail:wait (paused)              0      800   1h01m    0.4      0          0
idle                                 2        0       -      0      0          4

JOBS BY STATE                    DB  ACTIVE  OVERDUE  SCHEDULED  RETRYING   DEAD
日本語のとても長いキュ… [audit]   0       2        0          0         0      0
bull:mail:wait (paused)           0       0        3          0         4      5
`
	if got := layOut(v, 80).plain(10); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func TestKeysAreShownAsText(t *testing.T) {
	for key, want := range map[string]string{
		"[red]a[-]":          "[red]a[-]",
		"[:::http://a/b]c":   "[:::http://a/b]c",
		`["region"]a[]b[x[]`: `["region"]a[]b[x[]`,
		"\x1b[2J\r\n\xff":    `\x1b[2J\r\n\xff`,
		"a\u202eb\u009b":     `a\u202eb\u009b`,
		"":                   `""`,
	} {
		v := after(answer(1, 0, link.QueueStats{Key: []byte(key), QueueFigures: link.QueueFigures{Waiting: 1}}))
		if got := draw(t, v, 100, 12); !strings.Contains(got, want) {
			t.Errorf("%q is not shown as %s in %q", key, want, got)
		}
	}
}

func TestAnyKeyKeepsToItsColumn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		width := rapid.IntRange(1, 30).Draw(t, "width")
		got := shorten(admin.EscapeText(key), width)
		if uniseg.StringWidth(got) > width || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestAnyWindowShowsWhatFits(t *testing.T) {
	v := after(answer(1, 0), down)
	for _, width := range []int{0, 1, 8, 40, 80, 300} {
		for height := range 10 {
			got := draw(t, v, width, height)
			shown := strings.Contains(got, "DOWN") && strings.Contains(got, "is not running")
			if width >= 40 && height >= 4 && !shown {
				t.Errorf("a window of %d by %d hides the outage: %q", width, height, got)
			}
		}
	}
}
