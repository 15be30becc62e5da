//go:build external

package clients

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"

	"sluice/e2e/harness"
)

// runTool runs redis-cli or redis-benchmark to its end, and returns what it printed.
func runTool(t *testing.T, c *harness.Cluster, input, program string, args ...string) string {
	t.Helper()
	cmd := harness.Command(nil, program, append([]string{"-u", "redis://" + c.Addr}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return harness.Output(t, cmd)
}

func TestRedisCLIModes(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	for _, db := range []string{"0", "1"} {
		t.Run("db"+db, func(t *testing.T) {
			cli := func(input string, args ...string) string {
				return runTool(t, c, input, "redis-cli", append([]string{"-n", db}, args...)...)
			}
			keys := []string{"jobs", "due", "tags", "user", "log"}
			var input strings.Builder
			input.WriteString("RPUSH jobs a b c\r\nZADD due 1 a 2 b\r\nSADD tags a\r\nHSET user a 1\r\nXADD log * a 1\r\n")
			for i := range 2000 {
				key := "key" + strconv.Itoa(i)
				keys = append(keys, key)
				fmt.Fprintf(&input, "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$1\r\nx\r\n", len(key), key)
			}
			harness.ExpectIn(t, cli(input.String(), "--pipe"), "errors: 0, replies: 2005")

			scanned := strings.Fields(cli("", "--scan"))
			slices.Sort(scanned)
			slices.Sort(keys)
			if !slices.Equal(scanned, keys) {
				t.Errorf("--scan gave %d keys, want the %d that were written", len(scanned), len(keys))
			}
			harness.ExpectIn(t, cli("", "--bigkeys"), "Sampled 2005 keys", `list found "jobs" has 3 items`, `zset found "due" has 2 members`, "1 streams with 1 entries")
			harness.ExpectIn(t, cli("", "--memkeys"), "Sampled 2005 keys", `list found "jobs" has `, "2000 strings with ")
		})
	}
}

func TestInteractiveRedisCLI(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	dir := harness.TempDir(t)
	cmd := harness.Command([]string{"TERM=xterm", "HOME=" + dir}, "redis-cli", "-u", "redis://"+c.Addr)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	screen, err := os.Create(filepath.Join(dir, "screen"))
	if err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(screen, terminal) }() // ends with the terminal
	var unread string
	t.Cleanup(func() {
		terminal.Close() // hangs up on redis-cli
		_ = cmd.Wait()
		screen.Close()
		if t.Failed() {
			t.Logf("on the screen: %q", unread)
		}
	})

	// redis-cli drops what is typed before its prompt, so each step waits for what it should show.
	read := 0
	step := func(keys string, shows ...string) {
		t.Helper()
		if _, err := terminal.WriteString(keys); err != nil {
			t.Fatal(err)
		}
		for _, want := range shows {
			harness.WaitUntil(t, strconv.Quote(want), func() bool {
				all, _ := os.ReadFile(screen.Name())
				unread = string(all[read:])
				return strings.Contains(unread, want)
			})
			read += strings.Index(unread, want) + len(want)
		}
	}
	prompt := c.Addr + "> "
	step("", prompt)
	step("blmove ", "source destination LEFT|RIGHT LEFT|RIGHT timeout")
	step("\x15help blpop\r", "BLPOP", "key [key ...] timeout", "summary:", "head of the first list", prompt)
	step("bzpopmi\t", "BZPOPMIN")
	step("\x15blpop jobs 0\r")
	other := c.Dial()
	other.AwaitBlocked(1)
	other.Do("RPUSH", "jobs", "mail")
	step("", `1) "jobs"`, `2) "mail"`, prompt)
	step("select 1\r", "OK", "[1]> ")
	step("multi\r", "OK", "(TX)> ")
	step("incr n\r", "QUEUED", "(TX)> ")
	step("exec\r", "1) (integer) 1", "[1]> ")
	step("subscribe news\r", "(integer) 1")
	other.Do("PUBLISH", "news", "hello")
	step("", `3) "hello"`)
}

func TestRedisBenchmark(t *testing.T) {
	t.Parallel()
	c := harness.Up(t)
	output := runTool(t, c, "", "redis-benchmark", "-n", "200", "--csv")
	harness.ExpectIn(t, output, `"PING_INLINE"`, `"SET"`, `"LPOP"`, `"SPOP"`, `"ZPOPMIN"`, `"LRANGE_600`, `"MSET`, `"XADD"`)
	if strings.Contains(output, "WARNING") || strings.Contains(output, "rror") {
		t.Errorf("redis-benchmark complains:\n%s", output)
	}
}
