//go:build external

package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
	"sluice/wire/resp"
)

// A suiteCase is a case of tair-opensource's compatibility suite. One with the tag "cluster" is a variant for Redis Cluster.
type suiteCase struct {
	Name      string   `json:"name"`
	Commands  []string `json:"command"`
	Results   []any    `json:"result"`
	Tags      string   `json:"tags"`
	Skipped   bool     `json:"skipped"`
	IsEscaped bool     `json:"command_binary"`
	AnyOrder  bool     `json:"sort_result"`
}

func TestCompatibilitySuite(t *testing.T) {
	cases := readSuite(t)
	sluice := harness.Up(t)
	for _, sc := range cases {
		if sc.Skipped || sc.Tags == "cluster" || slices.ContainsFunc(sc.Commands, crossesDatabases) {
			continue
		}
		t.Run(sc.Name, func(t *testing.T) { sc.run(t, harness.Dial(t, sluice.Addr)) })
	}
}

func readSuite(t *testing.T) (cases []suiteCase) {
	shared := os.Getenv("SLUICE_SHARED")
	if shared == "" {
		t.Skip("SLUICE_SHARED does not name a directory with compat/cts.json")
	}
	text, err := os.ReadFile(filepath.Join(shared, "compat", "cts.json"))
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	return cases
}

func crossesDatabases(commandLine string) bool {
	name, _, _ := strings.Cut(strings.ToUpper(commandLine), " ")
	return name == "MOVE" || name == "SWAPDB"
}

func (sc suiteCase) run(t *testing.T, c *harness.Client) {
	c.Expect("+OK", "SELECT", "3")
	c.Expect("+OK", "FLUSHALL")
	harness.WaitUntil(t, "earlier subscribers to leave", func() bool {
		return fmt.Sprint(c.Pipeline([][]string{{"PUBSUB", "CHANNELS"}, {"PUBSUB", "SHARDCHANNELS"}, {"PUBSUB", "NUMPAT"}})) == "[[] [] 0]"
	})
	for i, command := range sc.Commands {
		if sc.IsEscaped && !strings.Contains(command, `"`) { // an inline command takes escapes only within quotes
			command = `"` + strings.ReplaceAll(command, " ", `" "`) + `"`
		}
		var req resp.Request
		if _, ok := req.Parse([]byte(strings.ReplaceAll(command, "\n", `\n`) + "\n")); !ok {
			t.Fatalf("cannot split %q", command)
		}
		if err := c.TryWrite(req.Raw); err != nil {
			t.Fatal(err)
		}
		if got, want := sc.format(plain(c.Receive())), sc.format(sc.Results[i]); got != want {
			t.Fatalf("%s: got %s, want %s", command, got, want)
		}
	}
}

// plain turns a reply into the values that the suite's JSON has.
func plain(r harness.Reply) any {
	switch {
	case r.Nil:
		return nil
	case r.IsError():
		return resp.Error(r.Text)
	case r.Type == ':':
		return json.Number(r.Text)
	case r.Type != '*':
		return r.Text
	}
	list := make([]any, len(r.Elems))
	for i, elem := range r.Elems {
		list[i] = plain(elem)
	}
	return list
}

func (sc suiteCase) format(value any) string {
	list, ok := value.([]any)
	if !ok {
		return fmt.Sprintf("%T(%v)", value, value)
	}
	texts := make([]string, len(list))
	for i, elem := range list {
		texts[i] = sc.format(elem)
	}
	if sc.AnyOrder {
		slices.Sort(texts)
	}
	return fmt.Sprint(texts)
}
