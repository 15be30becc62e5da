package command

import (
	"slices"
	"strings"

	"sluice/wire/resp"
)

// WriteCommandReply answers COMMAND or one of its subcommands.
func WriteCommandReply(w *resp.Writer, cmd *Command, args [][]byte) error {
	switch cmd.word() {
	case "command":
		writeInfos(w, topLevel)
	case "count":
		w.Len(len(topLevel))
	case "info":
		writeInfos(w, selected(args[2:]))
	case "docs":
		writeDocs(w, slices.DeleteFunc(selected(args[2:]), func(c *Command) bool { return c == nil }))
	case "list":
		return writeNames(w, args[2:])
	case "getkeys", "getkeysandflags":
		return writeKeys(w, args[2:], cmd.word() == "getkeysandflags")
	default:
		WriteHelp(w, cmd)
	}
	return nil
}

// WriteHelp answers a HELP subcommand.
func WriteHelp(w *resp.Writer, help *Command) {
	subs := help.Parent.Subcommands
	w.Array(1 + 2*len(subs))
	w.Status(help.Parent.Title() + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range subs {
		w.Status(strings.TrimSpace(strings.ToUpper(sub.word()) + " " + sub.Syntax))
		w.Status("    " + sub.Summary)
	}
}

var topLevel = slices.DeleteFunc(slices.Clone(commands), func(c *Command) bool { return c.Parent != nil })

// selected returns the named commands, with nil for an unknown one, or else all of them.
func selected(names [][]byte) []*Command {
	if len(names) == 0 {
		return slices.Clone(topLevel)
	}
	list := make([]*Command, len(names))
	for i, name := range names {
		list[i] = Named(strings.ToLower(string(name)))
	}
	return list
}

func writeNames(w *resp.Writer, filter [][]byte) error {
	wanted, err := nameFilter(filter)
	if err != nil {
		return err
	}
	mark, n := w.Mark(), 0
	for _, c := range commands {
		if wanted(c) {
			w.BulkString(c.Name)
			n++
		}
	}
	w.ArrayAt(mark, n)
	return nil
}

func nameFilter(args [][]byte) (func(*Command) bool, error) {
	if len(args) == 0 {
		return func(*Command) bool { return true }, nil
	}
	if len(args) == 3 && resp.Is(args[0], "filterby") {
		value := strings.ToLower(string(args[2]))
		switch {
		case resp.Is(args[1], "module"):
			return func(*Command) bool { return false }, nil
		case resp.Is(args[1], "aclcat"):
			return func(c *Command) bool { return slices.Contains(c.categories, value) }, nil
		case resp.Is(args[1], "pattern"):
			pattern := []byte(value)
			return func(c *Command) bool { return resp.Match(pattern, []byte(c.Name)) }, nil
		}
	}
	return nil, resp.ErrSyntax
}

func writeKeys(w *resp.Writer, args [][]byte, withUse bool) error {
	c, err := Lookup(args)
	switch {
	case c == nil:
		return resp.Error("ERR Invalid command specified")
	case len(c.keys) == 0 || c.keys[0].use == channel:
		return resp.Error("ERR The command has no key arguments")
	case err != nil:
		return resp.Error("ERR Invalid number of arguments specified for command")
	}
	keys := c.Keys(args, nil)
	if len(keys) == 0 && !c.Is(Script) {
		return resp.Error("ERR Invalid arguments specified for command")
	}
	w.Array(len(keys))
	for i := 0; i < len(c.keys) && len(keys) > 0; i++ {
		spec := &c.keys[i]
		use := spec.useIn(c, args)
		for from, to, _ := spec.locate(args); from < to; from += spec.step {
			if !withUse {
				w.Bulk(args[from])
				continue
			}
			w.Array(2)
			w.Bulk(args[from])
			writeWords(w, "", strings.Fields(string(use)))
		}
	}
	return nil
}

// useIn settles what SET, DELEX or BITFIELD does to its key, which depends on its options.
func (k *keySpec) useIn(c *Command, args [][]byte) keyUse {
	has := func(from int, word string) bool {
		return slices.ContainsFunc(args[from:], func(arg []byte) bool { return resp.Is(arg, word) })
	}
	switch {
	case k.use == mayCompare && slices.ContainsFunc([]string{"ifeq", "ifne", "ifdeq", "ifdne"}, func(word string) bool { return has(2, word) }):
		return deletes
	case k.use == mayCompare:
		return removes
	case k.use != mayEdit:
		return k.use
	case c.Name == "set" && !has(3, "get"):
		return replaces
	case c.Name == "bitfield" && hasOnlyBitfieldReads(args[2:]):
		return reads
	}
	return edits
}

// hasOnlyBitfieldReads counts a malformed operation as a write, as Redis does.
func hasOnlyBitfieldReads(operations [][]byte) bool {
	for {
		switch {
		case len(operations) >= 3 && resp.Is(operations[0], "get"):
			operations = operations[3:]
		case len(operations) >= 2 && resp.Is(operations[0], "overflow"):
			operations = operations[2:]
		default:
			return len(operations) == 0
		}
	}
}

func writeInfos(w *resp.Writer, list []*Command) {
	w.Array(len(list))
	for _, c := range list {
		writeInfo(w, c)
	}
}

func writeInfo(w *resp.Writer, c *Command) {
	if c == nil {
		w.Null()
		return
	}
	w.Array(10)
	w.BulkString(c.Name)
	w.Len(c.Arity)
	writeWords(w, "", c.flagNames())
	for _, n := range c.fixedKeys() {
		w.Len(n)
	}
	writeWords(w, "@", c.categories)
	w.Set(0) // tips, which are for cluster clients
	w.Set(len(c.keys))
	for i := range c.keys {
		c.keys[i].write(w)
	}
	if c.Subcommands == nil {
		w.Set(0)
	} else {
		writeInfos(w, c.Subcommands)
	}
}

func writeWords(w *resp.Writer, prefix string, words []string) {
	w.Set(len(words))
	for _, word := range words {
		w.Status(prefix + word)
	}
}

var flagNames = []struct {
	flags Flags
	name  string
}{
	{Write, "write"}, {ReadOnly, "readonly"}, {DenyOOM | moves, "denyoom"}, {admin, "admin"}, {pubsub, "pubsub"},
	{NoScript, "noscript"}, {Blocking | waitsForCopies, "blocking"}, {loading, "loading"}, {stale, "stale"}, {Script, "skip_monitor"},
	{skipSlowlog, "skip_slowlog"}, {asking, "asking"}, {Fast, "fast"}, {NoAuth, "no_auth"}, {Script, "no_mandatory_keys"},
	{noAsyncLoading, "no_async_loading"}, {NoMulti, "no_multi"}, {allowBusy, "allow_busy"},
}

func (c *Command) flagNames() (names []string) {
	for _, f := range flagNames {
		if c.Is(f.flags) {
			names = append(names, f.name)
		}
	}
	if slices.ContainsFunc(c.keys, func(k keySpec) bool { return k.finder != inRange }) {
		names = append(names, "movablekeys")
	}
	return names
}

// fixedKeys returns the first key's position, the last one's and the step, for
// the keys that can be found without parsing.
func (c *Command) fixedKeys() (positions [3]int) {
	for _, k := range c.keys {
		if k.finder != inRange {
			break
		}
		if positions[0] == 0 {
			positions[0] = k.at
		}
		positions[1], positions[2] = k.last, k.step
		if k.last >= 0 {
			positions[1] += k.at
		}
	}
	return positions
}

func (k *keySpec) write(w *resp.Writer) {
	w.Map(3)
	w.BulkString("flags")
	writeWords(w, "", strings.Fields(string(k.use)))
	switch k.finder {
	case inRange:
		writeSearch(w, "begin_search", "index", "index", k.at)
		writeSearch(w, "find_keys", "range", "lastkey", k.last, "keystep", k.step, "limit", 0)
	case counted:
		writeSearch(w, "begin_search", "index", "index", k.at)
		writeSearch(w, "find_keys", "keynum", "keynumidx", 0, "firstkey", 1, "keystep", 1)
	case afterStreams:
		writeSearch(w, "begin_search", "keyword", "keyword", "STREAMS", "startfrom", k.at)
		writeSearch(w, "find_keys", "range", "lastkey", -1, "keystep", 1, "limit", 2)
	case byKeyword:
		writeSearch(w, "begin_search", "keyword", "keyword", k.keyword, "startfrom", k.at)
		writeSearch(w, "find_keys", "range", "lastkey", 0, "keystep", 1, "limit", 0)
	case afterStore, byPattern:
		writeSearch(w, "begin_search", "unknown")
		writeSearch(w, "find_keys", "unknown")
	}
}

// writeSearch writes one step of a key spec. Its details are names and values in turn.
func writeSearch(w *resp.Writer, step, kind string, details ...any) {
	w.BulkString(step)
	w.Map(2)
	writeField(w, "type", kind)
	w.BulkString("spec")
	w.Map(len(details) / 2)
	for _, detail := range details {
		switch detail := detail.(type) {
		case string:
			w.BulkString(detail)
		case int:
			w.Len(detail)
		}
	}
}

// writeField writes a pair of a map unless the value is empty, and returns how many it wrote.
func writeField(w *resp.Writer, name, value string) int {
	if value == "" {
		return 0
	}
	w.BulkString(name)
	w.BulkString(value)
	return 1
}
