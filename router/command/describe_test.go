package command

import (
	"strings"
	"testing"

	"sluice/wire/resp"
)

func requireOneReply(t *testing.T, buf []byte) {
	t.Helper()
	if _, rest, ok := resp.CutReply(buf); !ok || len(rest) > 0 {
		t.Fatalf("not one reply: %.200q", buf)
	}
}

func TestDescriptionsAreWellFormed(t *testing.T) {
	for _, line := range []string{"command", "command docs", "command docs nosuch get", "command info nosuch", "command list", "command help"} {
		for _, proto := range []resp.Proto{resp.RESP2, resp.RESP3} {
			w, args := resp.Writer{Proto: proto}, words(line)
			c, _ := Lookup(args)
			if err := WriteCommandReply(&w, c, args); err != nil {
				t.Fatal(err)
			}
			requireOneReply(t, w.Buf)
		}
	}
}

// hint writes arguments back in the notation that they were parsed from.
func hint(args []Argument, separator string) string {
	var parts []string
	for _, arg := range args {
		value := arg.Name
		switch arg.Type {
		case "pure-token":
			value = ""
		case "block":
			value = hint(arg.Arguments, " ")
		case "oneof":
			if value = hint(arg.Arguments, " | "); arg.Multiple {
				value += " ..."
			}
			if !arg.Optional || arg.Token != "" {
				value = "<" + value + ">"
			}
		}
		text := strings.TrimSpace(arg.Token + " " + value)
		if arg.MultipleToken {
			value = text
		}
		if arg.Multiple && arg.Type != "oneof" {
			text += " [" + value + " ...]"
		}
		if arg.Optional {
			text = "[" + text + "]"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, separator)
}

func TestParsingLosesNothingOfTheSyntax(t *testing.T) {
	for _, c := range Commands() {
		if got := hint(c.Arguments(), " "); got != c.Syntax {
			t.Errorf("%s:\n got %s\nwant %s", c.Name, got, c.Syntax)
		}
	}
}

func leastWords(args []Argument) (n int) {
	for _, arg := range args {
		switch {
		case arg.Optional:
			continue
		case arg.Type == "block":
			n += leastWords(arg.Arguments)
		case arg.Type == "oneof":
			n += leastWords(arg.Arguments[:1])
		case arg.Type != "pure-token":
			n++
		}
		if arg.Token != "" {
			n++
		}
	}
	return n
}

func TestSyntaxAgreesWithArity(t *testing.T) {
	for _, c := range Commands() {
		if least := len(words(c.Title())) + leastWords(c.Arguments()); least != max(c.Arity, -c.Arity) {
			t.Errorf("%s has arity %d, but its syntax needs %d words", c.Name, c.Arity, least)
		}
	}
}
