package command

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/allocs"
	"sluice/router/slot"
	"sluice/wire/resp"
)

func words(line string) [][]byte { return bytes.Fields([]byte(line)) }

func TestLookupFindsEveryCommandInAnyCase(t *testing.T) {
	for id, c := range Commands() {
		if c.ID != id || Named(c.Name) != c {
			t.Errorf("%s is filed wrongly", c.Name)
		}
		for _, name := range []string{c.Title(), strings.ToLower(c.Title())} {
			if got, _ := Lookup(words(name)); got != c {
				t.Errorf("%s finds %v", name, got)
			}
		}
	}
}

func TestLookupErrors(t *testing.T) {
	long := strings.Repeat("x", 200)
	for line, want := range map[string]string{
		"get":               "ERR wrong number of arguments for 'get' command",
		"xgroup":            "ERR wrong number of arguments for 'xgroup' command",
		"XGROUP destroy k":  "ERR wrong number of arguments for 'xgroup|destroy' command",
		"xgroup nope":       "ERR unknown subcommand 'nope'. Try XGROUP HELP.",
		"xgroup|help":       "ERR unknown command 'xgroup|help', with args beginning with: ",
		"\x00get k":         "ERR unknown command '', with args beginning with: 'k' ",
		"zrangebyscorx a b": "ERR unknown command 'zrangebyscorx', with args beginning with: 'a' 'b' ",
		"sort\x7fro":        "ERR unknown command 'sort\x7fro', with args beginning with: ",
		long + " a " + long: "ERR unknown command '" + long[:128] + "', with args beginning with: 'a' '" + long[:124] + "' ",
		"SwapDb 0 1":        "ERR SWAPDB is not supported by Sluice: nothing crosses databases",
		"config Rewrite":    "ERR CONFIG REWRITE is not supported by Sluice: CONFIG SET stores its changes itself; other settings are flags or environment variables",
		"cluster slots":     "ERR This instance has cluster support disabled",
	} {
		var got resp.Error
		if _, err := Lookup(words(line)); !errors.As(err, &got) || string(got) != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestKeysAndSpread(t *testing.T) {
	for _, test := range []struct {
		line, keys string
		spread     Spread
		blocks     bool
	}{
		{"get a", "a", OneSlot, false},
		{"ping a", "", NoKeys, false},
		{"spublish a b", "", NoKeys, false},
		{"blpop {a}1 {a}2 0", "{a}1 {a}2", OneSlot, true},
		{"blmove a b left left 0", "a b", CrossSlot, true},
		{"mset a 1 b 2", "a b", CrossSlot, false},
		{"mset a 1 b", "", NoKeys, false},
		{"bitop and a a a", "a a a", OneSlot, false},
		{"zunionstore a 2 b c weights 1 2", "a b c", CrossSlot, false},
		{"zunionstore a 3 b c", "", NoKeys, false},
		{"zmpop 2 a b", "", NoKeys, false},
		{"bzmpop 0 9223372036854775807 a min", "", NoKeys, true},
		{"eval script 0 a", "", NoKeys, false},
		{"eval script 1 a b", "a", OneSlot, false},
		{"xread streams block b 0 0", "block b", CrossSlot, false},
		{"xread block 0 streams a b 0", "", NoKeys, true},
		{"xreadgroup group streams block streams a >", "a", OneSlot, false},
		{"xreadgroup noack block 1 group g c streams a >", "a", OneSlot, true},
		{"xinfo stream a full", "a", OneSlot, false},
		{"sort a get store limit 0 1", "a", OneSlot, false},
		{"sort a store b store c", "a c", CrossSlot, false},
	} {
		args := words(test.line)
		c, err := Lookup(args)
		if err != nil {
			t.Fatalf("%s: %v", test.line, err)
		}
		var keys []string
		for _, at := range c.Keys(args, nil) {
			keys = append(keys, string(args[at]))
		}
		_, spread := c.Slot(args)
		if strings.Join(keys, " ") != test.keys || spread != test.spread || c.Blocks(args) != test.blocks {
			t.Errorf("%s: keys %q, spread %d, blocks %t", test.line, keys, spread, c.Blocks(args))
		}
	}
}

func TestRoutingAllocatesNothing(t *testing.T) {
	for _, line := range []string{"GET a", "BLPOP a b 0", "XREADGROUP GROUP g c BLOCK 0 STREAMS a >", "XGROUP SETID a g 0"} {
		args := words(line)
		allocations := allocs.PerRun(t, 10, func() {
			c, _ := Lookup(args)
			c.Slot(args)
			c.Blocks(args)
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", line, allocations)
		}
	}
}

// FuzzRouting checks that Slot and Keys agree, and that COMMAND's replies are well formed.
func FuzzRouting(f *testing.F) {
	for _, c := range Commands() {
		f.Add(c.Title() + " 1 2 streams a b store c")
		f.Add("command getkeysandflags " + c.Title() + " 1 2 streams a b store c")
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := words(line)
		if len(args) == 0 {
			return
		}
		c, err := Lookup(args)
		if err != nil {
			return
		}
		var slots []slot.ID
		for _, at := range c.Keys(args, nil) {
			slots = append(slots, slot.ForKey(args[at]))
		}
		slot, spread := c.Slot(args)
		if want := Spread(min(len(slices.Compact(slots)), 2)); spread != want || (spread != NoKeys && slot != slots[0]) {
			t.Errorf("slot %d and spread %d for keys in %v", slot, spread, slots)
		}
		if w := (resp.Writer{}); strings.HasPrefix(c.Name, "command") && WriteCommandReply(&w, c, args) == nil {
			requireOneReply(t, w.Buf)
		}
	})
}

func BenchmarkLookup(b *testing.B) {
	args := words("LPUSH jobs x")
	for b.Loop() {
		if _, err := Lookup(args); err != nil {
			b.Fatal(err)
		}
	}
}

func TestOnlyLetterCaseIsIgnoredInAName(t *testing.T) {
	for _, c := range Commands() {
		if c.Parent != nil {
			continue
		}
		for i := range c.Name {
			for b := range 256 {
				name := []byte(c.Name)
				name[i] = byte(b)
				same := name[i] == c.Name[i] || name[i] == strings.ToUpper(c.Name)[i]
				if found := index.find(name) == c; found != same {
					t.Fatalf("%q finds %s: %v", name, c.Name, found)
				}
			}
		}
	}
}
