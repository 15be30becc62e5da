//go:build external

package live

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/workload"
)

var (
	disklessFlags = []string{"--repl-diskless-sync", "yes", "--repl-diskless-sync-delay", "0"}
	diskFlags     = []string{"--repl-diskless-sync", "no"}
)

// An importProcess is `sluice import`, with a standard input that the test writes.
type importProcess struct {
	*harness.Process
	t      *testing.T
	answer func(line string)
}

func startImport(t *testing.T, c *harness.Cluster, addr string, flags ...string) *importProcess {
	t.Helper()
	p, answer := c.BeginWithInput("import", append(flags, "--from", "redis://"+addr)...)
	return &importProcess{p, t, answer}
}

// startFollowing returns once a cutover's question has been asked.
func startFollowing(t *testing.T, c *harness.Cluster, addr string, flags ...string) *importProcess {
	t.Helper()
	p := startImport(t, c, addr, append(flags, "--cutover")...)
	p.AwaitOutput("Cut over now?")
	return p
}

func (p *importProcess) expectExit(expectedCode int, outputParts ...string) {
	p.t.Helper()
	if code := p.Wait(); code != expectedCode {
		p.t.Fatalf("the import exited with %d, expected %d", code, expectedCode)
	}
	harness.ExpectIn(p.t, p.Output(), outputParts...)
}

func (p *importProcess) cutOver() {
	p.t.Helper()
	p.answer("yes")
	p.expectExit(0, "both sides are equal")
}

// awaitApplied returns once the source's earlier writes are in the slot of the key "marker".
func (p *importProcess) awaitApplied(source, target *harness.Client) {
	p.t.Helper()
	for range 2 { // a later batch also proves that the other slots are done
		marker := rand.Text()
		source.Expect("+OK", "SET", "marker", marker)
		p.Await("the marker is applied", func() bool { return target.Do("GET", "marker").Text == marker })
	}
}

// runCommands sends commands whose arguments are separated by spaces, and fails the test on an error.
func runCommands(t *testing.T, client *harness.Client, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if reply := client.Do(strings.Fields(line)...); reply.IsError() || slices.ContainsFunc(reply.Elems, harness.Reply.IsError) {
			t.Fatalf("%s: %s", line, reply)
		}
	}
}

// expectEqual compares two databases without the import's own comparison. Of a stream it
// compares the entries, since Redis does not replicate all its counters.
func expectEqual(t *testing.T, source *harness.Server, sourceDB int, c *harness.Cluster, targetDB int) {
	t.Helper()
	hasExpireTime := !source.Dial().Do("PEXPIRETIME", "key").IsError()
	takeDump := func(server *harness.Server, db int) workload.Dump {
		dump, client := workload.Dump{}, server.DialDatabase(db)
		for name, entry := range workload.TakeDump(t, server.Addr, db) {
			_, quoted, _ := strings.Cut(name, " ")
			if key, _ := strconv.Unquote(quoted); strings.HasPrefix(entry.Value, "stream ") {
				entry.Value = client.Do("XRANGE", key, "-", "+").String()
			}
			if !hasExpireTime {
				entry.Expires = -1
			}
			dump[quoted] = entry
		}
		return dump
	}
	takeDump(source, sourceDB).Expect(t, takeDump(c.Server, targetDB))
}
