package command

import "sluice/wire/resp"

// writeDocs answers COMMAND DOCS, from which redis-cli takes its help and hints.
func writeDocs(w *resp.Writer, list []*Command) {
	w.Map(len(list))
	for _, c := range list {
		w.BulkString(c.Name)
		mark := w.Mark()
		fields := writeField(w, "summary", c.Summary) + writeField(w, "group", c.Group)
		if c.Subcommands != nil {
			w.BulkString("subcommands")
			writeDocs(w, c.Subcommands)
			fields++
		} else {
			d := argumentWriter{Writer: w, command: c}
			fields += d.list(c.Arguments())
		}
		w.MapAt(mark, fields)
	}
}

// An argumentWriter writes one command's arguments, pairing its keys with its key specs.
type argumentWriter struct {
	*resp.Writer
	command *Command
	keys    int // written so far
}

// list writes the "arguments" field if there are any, and returns how many fields it wrote.
func (w *argumentWriter) list(args []Argument) int {
	if len(args) == 0 {
		return 0
	}
	w.BulkString("arguments")
	w.Array(len(args))
	for _, arg := range args {
		w.argument(arg)
	}
	return 1
}

func (w *argumentWriter) argument(arg Argument) {
	mark := w.Mark()
	fields := writeField(w.Writer, "name", arg.Name) + writeField(w.Writer, "type", arg.Type)
	if arg.Arguments == nil {
		fields += writeField(w.Writer, "display_text", arg.Name)
	}
	if arg.Type == "key" {
		w.BulkString("key_spec_index")
		w.Len(w.nextKeySpec())
		fields++
	}
	fields += writeField(w.Writer, "token", arg.Token)
	if flags := arg.flagNames(); flags != nil {
		w.BulkString("flags")
		writeWords(w.Writer, "", flags)
		fields++
	}
	fields += w.list(arg.Arguments)
	w.MapAt(mark, fields)
}

func (w *argumentWriter) nextKeySpec() int {
	specs := w.command.keys
	at := min(w.keys, len(specs)-1)
	w.keys++
	if specs[at].finder == byPattern {
		return at + 1
	}
	return at
}

func (a Argument) flagNames() (names []string) {
	if a.Optional {
		names = append(names, "optional")
	}
	if a.Multiple {
		names = append(names, "multiple")
	}
	if a.MultipleToken {
		names = append(names, "multiple_token")
	}
	return names
}
