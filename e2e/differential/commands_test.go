//go:build external

package differential

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/random"
	"sluice/router/command"
)

const (
	rounds     = 60
	roundSize  = 25
	maxReports = 5
)

func TestRandomCommands(t *testing.T) {
	compareFamilies(t, harness.Redis(t, "--hz", "500"), random.Redis7, random.Families)
}

func TestRandomRedis8Commands(t *testing.T) {
	compareFamilies(t, harness.Redis8(t, "--hz", "500"), random.Redis8, []string{"string", "hash", "stream"})
}

func compareFamilies(t *testing.T, redis *harness.Server, reference random.Reference, families []string) {
	sluice := harness.Up(t)
	for _, family := range families {
		t.Run(family, func(t *testing.T) {
			tally := newTally()
			for _, seed := range seeds(t) {
				for i, db := range []int{0, 0, 3, 3} {
					proto := 2 + i%2
					t.Run(fmt.Sprintf("seed%d-db%d-resp%d", seed, db, proto), func(t *testing.T) {
						p := &pair{T: t, tally: tally, sluice: harness.Dial(t, sluice.Addr), redis: harness.Dial(t, redis.Addr), proto: proto}
						g := random.New(4*seed+uint64(i), family, db)
						g.Reference = reference
						p.run(g, db)
					})
				}
			}
			for _, c := range random.Commands(family) {
				if !tally.succeeded[c.Name] && c.Is(command.Redis8) == (reference == random.Redis8) && family != "all" && !t.Failed() {
					t.Errorf("%s got nothing but errors, so it is hardly tested", c.Name)
				}
			}
		})
	}
}

// seeds reads SLUICE_SEEDS, a number or a range such as 1-20.
func seeds(t *testing.T) (list []uint64) {
	from, to, _ := strings.Cut(cmp.Or(os.Getenv("SLUICE_SEEDS"), "1"), "-")
	first, err1 := strconv.ParseUint(from, 10, 64)
	last, err2 := strconv.ParseUint(cmp.Or(to, from), 10, 64)
	if err := cmp.Or(err1, err2); err != nil {
		t.Fatalf("SLUICE_SEEDS: %v", err)
	}
	for seed := first; seed <= last; seed++ {
		list = append(list, seed)
	}
	return list
}

// A tally is what the runs of one family have seen, by command.
type tally struct{ succeeded, reported map[string]bool }

func newTally() *tally { return &tally{succeeded: map[string]bool{}, reported: map[string]bool{}} }

// A pair sends the same commands to both servers.
type pair struct {
	*testing.T
	*tally
	sluice, redis *harness.Client
	proto         int
	history       [][]string
	diverged      bool
}

func (p *pair) run(g *random.Generator, db int) {
	p.both([][]string{{"HELLO", strconv.Itoa(p.proto)}, {"SELECT", strconv.Itoa(db)}})
	p.reset()
	ways := []func(*random.Generator){p.oneByOne, p.pipelined, p.inTransaction, p.pipelined, p.fromScripts}
	for round := 1; round <= rounds && len(p.reported) < maxReports; round++ {
		ways[round%len(ways)](g)
		if round%20 == 0 {
			p.compareAll("an inspection", random.Inspection())
			p.compareScans()
		}
		if p.diverged {
			p.reset() // so that one difference is not reported as many
		}
	}
}

func (p *pair) reset() {
	p.both([][]string{{"FLUSHALL"}, {"SCRIPT", "FLUSH"}, {"FUNCTION", "LOAD", "REPLACE", random.Library}})
	// A proxy also learns a script from an EVAL that never runs, so both start by knowing them.
	for _, script := range random.Scripts {
		p.both([][]string{{"SCRIPT", "LOAD", script}})
	}
	p.history, p.diverged = nil, false
}

func (p *pair) both(commands [][]string) (got, want []harness.Reply) {
	return p.sluice.Pipeline(commands), p.redis.Pipeline(commands)
}

func (p *pair) oneByOne(g *random.Generator) {
	for _, args := range g.Batch(roundSize) {
		p.compareAll("alone", [][]string{args})
	}
}

func (p *pair) pipelined(g *random.Generator) { p.compareAll("a pipeline", g.Batch(roundSize)) }

func (p *pair) compareAll(how string, commands [][]string) {
	got, want := p.both(commands)
	for i, args := range commands {
		p.compare(how, args, got[i], want[i])
	}
}

func (p *pair) inTransaction(g *random.Generator) {
	for range roundSize / 5 {
		commands, _ := g.AtomicBatch(5)
		sent := slices.Concat([][]string{{"MULTI"}}, commands, [][]string{{"EXEC"}})
		got, want := p.both(sent)
		last := len(sent) - 1
		if len(want[last].Elems) != len(commands) || len(got[last].Elems) != len(commands) {
			for i, args := range sent {
				p.report("an aborted transaction", args, got[i], want[i])
			}
			continue
		}
		for i, args := range commands {
			p.compare("a transaction", args, got[last].Elems[i], want[last].Elems[i])
		}
	}
}

func (p *pair) fromScripts(g *random.Generator) {
	commands, key := g.AtomicBatch(roundSize)
	script := fmt.Sprintf("redis.setresp(%d) return redis.pcall(unpack(ARGV))", p.proto)
	sent := make([][]string, len(commands))
	for i, args := range commands {
		sent[i] = append([]string{"EVAL", script, "1", key}, args...)
	}
	got, want := p.both(sent)
	for i, args := range commands {
		// Maps and sets have been through Lua's tables, which have no order.
		p.compare("a script", args, sortMaps(got[i]), sortMaps(want[i]))
	}
}

func (p *pair) compare(how string, args []string, got, want harness.Reply) {
	if strings.HasPrefix(got.Text, "ERR idle time is tracked only") && want.Type == ':' {
		got = want // OBJECT IDLETIME needs an eviction policy in Sluice
	}
	if c := random.Lookup(args); c != nil && !want.IsError() && !got.IsError() {
		p.succeeded[c.Name] = true
		got, want = allowFreedoms(c.Name, args, got, want)
	}
	p.report(how, args, got, want)
	if how != "an inspection" {
		p.history = append(p.history, args)
	}
}

// report fails the test if the replies differ, but only once for each command.
func (p *pair) report(how string, args []string, got, want harness.Reply) {
	g, w := got.String(), want.String()
	if g == w || p.diverged {
		return
	}
	p.diverged = true
	if name := strings.ToLower(args[0]); !p.reported[name] {
		p.reported[name] = true
		g, w = aroundDifference(g, w)
		p.Errorf("%s (%s)\nsluice: %s\n redis: %s\nbefore, on its keys:\n%s", show(args), how, g, w, p.lastWrites(args))
	}
}

func (p *pair) lastWrites(args []string) string {
	keys := random.Keys(args)
	var lines []string
	for _, earlier := range p.history {
		c := random.Lookup(earlier)
		if c != nil && c.Is(command.Write) && slices.ContainsFunc(earlier, func(arg string) bool { return slices.Contains(keys, arg) }) {
			lines = append(lines, "  "+show(earlier))
		}
	}
	return strings.Join(lines[max(0, len(lines)-6):], "\n")
}

func show(args []string) string { return fmt.Sprintf("%.200s", fmt.Sprintf("%.44q", args)) }

func aroundDifference(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	from := max(0, same-150)
	return fmt.Sprintf("%.300s", a[from:]), fmt.Sprintf("%.300s", b[from:])
}

// compareScans follows every kind of cursor to its end.
func (p *pair) compareScans() {
	scans := [][]string{{"SCAN"}}
	for _, key := range p.redis.Do("KEYS", "*").Texts() {
		if name, ok := map[string]string{"set": "SSCAN", "hash": "HSCAN", "zset": "ZSCAN"}[p.redis.Do("TYPE", key).Text]; ok {
			scans = append(scans, []string{name, key})
		}
	}
	for _, scan := range scans {
		p.report("a whole scan", scan, scanAll(p.sluice, scan), scanAll(p.redis, scan))
	}
}

func scanAll(c *harness.Client, scan []string) harness.Reply {
	all := harness.Reply{Type: '*'}
	for cursor := "0"; ; {
		reply := c.Do(append(slices.Clip(scan), cursor, "COUNT", "25")...)
		if len(reply.Elems) != 2 {
			return reply
		}
		all.Elems = append(all.Elems, reply.Elems[1].Elems...)
		if cursor = reply.Elems[0].Text; cursor == "0" {
			if scan[0] == "ZSCAN" {
				all = unsignedZeros(shortestScores(all))
			}
			return sorted(all, scanWidth(scan))
		}
	}
}
