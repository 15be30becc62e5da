package command

import (
	"reflect"
	"slices"
	"strings"
)

// An Argument is a node of a command's syntax, in the terms of COMMAND DOCS.
type Argument struct {
	Name     string
	Type     string // "pure-token", "oneof", "block", or a type of value such as "key" or "integer"
	Token    string // the keyword that comes first, if any
	Optional bool
	Multiple bool
	// MultipleToken means that the keyword is repeated with each value.
	MultipleToken bool
	Arguments     []Argument // a oneof's choices, or a block's parts
}

// Arguments parses the command's Syntax. Words in capitals and signs are keywords,
// [a | b] is optional, <a | b> is required, and "..." repeats.
func (c *Command) Arguments() []Argument {
	p := syntaxParser{words: strings.Fields(spaceBrackets.Replace(c.Syntax))}
	return attachKeywords(p.sequence())
}

var spaceBrackets = strings.NewReplacer("[", "[ ", "]", " ]", "<", "< ", ">", " >")

type syntaxParser struct{ words []string }

func (p *syntaxParser) take(word string) bool {
	if len(p.words) == 0 || p.words[0] != word {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *syntaxParser) sequence() (items []Argument) {
	for len(p.words) > 0 && !slices.Contains([]string{"|", "]", ">", "..."}, p.words[0]) {
		switch {
		case p.take("["):
			items = p.group(items, "]")
		case p.take("<"):
			items = p.group(items, ">")
		default:
			items = append(items, wordArgument(p.words[0]))
			p.words = p.words[1:]
		}
	}
	return items
}

// group parses up to a closing bracket, and adds what it found to the items before it.
func (p *syntaxParser) group(before []Argument, closing string) []Argument {
	items := p.sequence()
	choices := []Argument{block(items)}
	for p.take("|") {
		choices = append(choices, block(p.sequence()))
	}
	arg := choices[0]
	if len(choices) > 1 {
		arg = Argument{Name: joinNames(choices), Type: "oneof", Arguments: choices}
	}
	repeats := p.take("...")
	p.take(closing)

	if start := len(before) - len(items); repeats && start >= 0 && reflect.DeepEqual(before[start:], items) {
		// "a b [a b ...]" is one argument, given once or more.
		arg.Multiple, arg.MultipleToken = true, arg.Token != ""
		return append(before[:start], arg)
	}
	arg.Optional, arg.Multiple = closing == "]", arg.Multiple || repeats
	return append(before, arg)
}

func block(items []Argument) Argument {
	if items = attachKeywords(items); len(items) == 1 {
		return items[0]
	}
	return Argument{Name: joinNames(items), Type: "block", Arguments: items}
}

// attachKeywords makes one argument of a keyword and the value after it.
func attachKeywords(items []Argument) (joined []Argument) {
	for _, item := range items {
		last := len(joined) - 1
		if last >= 0 && joined[last].Type == "pure-token" && !joined[last].Optional && item.Token == "" && !item.Optional {
			item.Token, joined = joined[last].Token, joined[:last]
		}
		joined = append(joined, item)
	}
	return joined
}

func joinNames(args []Argument) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return strings.Join(names, "-")
}

func wordArgument(word string) Argument {
	if word == strings.ToUpper(word) {
		return Argument{Name: strings.ToLower(word), Type: "pure-token", Token: word}
	}
	return Argument{Name: word, Type: valueType(word)}
}

func valueType(name string) string {
	switch name {
	case "key", "source", "destination":
		return "key"
	case "pattern":
		return "pattern"
	case "unix-time-seconds", "unix-time-milliseconds":
		return "unix-time"
	case "timeout", "score", "increment", "weight", "longitude", "latitude", "radius", "width", "height":
		return "double"
	case "amount", "bit", "client-id", "count", "cursor", "db", "end", "entries-added", "entries-read", "index", "length",
		"limit", "milliseconds", "min-idle-time", "numfields", "numids", "numkeys", "retention-seconds", "frequency",
		"offset", "protocol", "rank", "seconds", "start", "stop":
		return "integer"
	}
	return "string"
}
