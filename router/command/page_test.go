package command

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/commands.md")

func TestCommandsPage(t *testing.T) {
	const (
		path   = "../../docs/commands.md"
		marker = "<!-- The rest is written from the command table by `make docs`. -->\n"
	)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, generated, _ := strings.Cut(string(page), marker)
	want := refusalSection() + commandSections()
	if *update {
		if err := os.WriteFile(path, []byte(head+marker+want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if generated != want {
		t.Error("docs/commands.md is stale: run make docs")
	}
}

func refusalSection() string {
	text := "\n## Refused commands\n\nThese get an error, and the connection stays open.\n\n| Commands | Why, or what to do |\n|---|---|\n"
	for _, r := range Refusals() {
		text += fmt.Sprintf("| %s | %s%s. |\n", r.Commands, strings.ToUpper(r.Reason[:1]), r.Reason[1:])
	}
	return text
}

var groupTitles = map[string]string{
	"list": "Lists", "sorted-set": "Sorted sets", "stream": "Streams", "string": "Strings", "bitmap": "Bitmaps",
	"hash": "Hashes", "set": "Sets", "hyperloglog": "HyperLogLog", "geo": "Geospatial indexes", "generic": "Keys", "transactions": "Transactions", "scripting": "Scripts",
	"pubsub": "Pub/sub", "connection": "Connection", "server": "Server",
}

func commandSections() string {
	var text strings.Builder
	group := ""
	for _, c := range Commands() {
		if c.Group != group {
			group = c.Group
			fmt.Fprintf(&text, "\n## %s\n\n| Command | What it does | Slots |\n|---|---|---|\n", groupTitles[group])
		}
		if c.Syntax != subcommands {
			usage := strings.TrimSpace(c.Title() + " " + strings.ReplaceAll(c.Syntax, "|", `\|`))
			fmt.Fprintf(&text, "| `%s` | %s | %s |\n", usage, c.Summary, slotRule(c))
		}
	}
	return text.String()
}

func slotRule(c *Command) string {
	if len(c.keys) > 0 && c.keys[0].use != channel && c.soleKey == 0 && (c.Route == ByKey || c.Route == Local) {
		return "one"
	}
	return map[Route]string{Split: "split", InOrder: "in order", AllSlots: "all", ByCursor: "all"}[c.Route]
}
