package random

import (
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
)

// A draft is a command in the making, with the choices that its arguments must agree on.
type draft struct {
	*Generator
	command *command.Command
	args    []string
	keys    int    // how many keys, fields or ids, if it counts them
	bounds  string // what a range of a sorted set goes by: "", "BYSCORE" or "BYLEX"
}

// draw follows a command's syntax, and then sometimes spoils the result.
func (g *Generator) draw(c *command.Command) []string {
	d := &draft{Generator: g, command: c, args: strings.Fields(c.Title()), keys: 1 + g.rand.IntN(3)}
	switch {
	case c.Name == "zrange" || c.Name == "zrangestore":
		d.bounds = pick(g, []string{"", "BYSCORE", "BYLEX"})
	case strings.Contains(c.Name, "lex"):
		d.bounds = "BYLEX"
	default:
		d.bounds = "BYSCORE"
	}
	d.sequence(g.syntax[c])
	// Redis 8 changed some errors of older commands.
	for g.oneIn(5) && (g.Reference != Redis8 || NeedsRedis8(d.args)) {
		d.spoil()
	}
	return d.args
}

func (d *draft) sequence(args []command.Argument) {
	for _, arg := range args {
		if arg.Name == "byscore-bylex" {
			d.args = append(d.args, strings.Fields(d.bounds)...)
			continue
		}
		if arg.Optional && d.Reference == Redis7 && arg.Type == "oneof" && NeedsRedis8([]string{d.args[0], arg.Arguments[0].Token}) {
			continue
		}
		for i := range d.repeats(arg) {
			if arg.Token != "" && (i == 0 || arg.MultipleToken) {
				d.args = append(d.args, arg.Token)
			}
			d.argument(arg)
		}
	}
}

func (d *draft) repeats(arg command.Argument) int {
	perKey := arg.Type == "key" || arg.Name == "weight" || (arg.Name == "id" && d.command.Is(command.Blocking)) ||
		strings.Contains(d.command.Syntax, "numfields") || strings.Contains(d.command.Syntax, "numids")
	switch {
	case arg.Multiple && arg.Type == "key":
		return d.keys
	case arg.Optional && d.rand.IntN(5) < 3:
		return 0
	case !arg.Multiple:
		return 1
	case perKey:
		return d.keys
	}
	return 1 + d.rand.IntN(3)
}

func (d *draft) argument(arg command.Argument) {
	switch {
	case arg.Type == "pure-token":
	case arg.Type == "block":
		d.sequence(arg.Arguments)
	case arg.Type == "oneof":
		choice := pick(d.Generator, arg.Arguments)
		d.sequence([]command.Argument{choice})
	case arg.Type == "key":
		d.args = append(d.args, d.key(arg.Name))
	case arg.Name == "numkeys" || arg.Name == "numfields" || arg.Name == "numids":
		d.args = append(d.args, strconv.Itoa(d.keys))
	default:
		d.args = append(d.args, d.value(arg.Name))
	}
}

// spoil makes one of the mistakes that tell whether errors come in Redis's order.
func (d *draft) spoil() {
	at, other := 1+d.rand.IntN(len(d.args)), d.rand.IntN(len(d.args))
	switch kind := d.rand.IntN(10); {
	case kind == 0:
		d.args[other] = strings.ToLower(d.args[other])
	case kind == 1:
		d.args = slices.Insert(d.args, at, pick(d.Generator, oddValues))
	case kind <= 3 && len(d.syntax[d.command]) > 0:
		// Give an argument again, which also puts options out of their order.
		arg := pick(d.Generator, d.syntax[d.command])
		arg.Optional = false
		d.sequence([]command.Argument{arg})
	case at == len(d.args):
	case kind == 4:
		d.args = slices.Delete(d.args, at, at+1)
	case kind == 5 && other > 0:
		d.args[at], d.args[other] = d.args[other], d.args[at]
	default:
		d.args[at] = pick(d.Generator, oddValues)
	}
}

// fill adds data of the kind that the family works on, at times enough to leave the small encodings.
func (g *Generator) fill() [][]string {
	kind := g.family
	if keyNames[kind] == nil || g.oneIn(6) {
		kind = g.word("string list set hash sorted-set stream")
	}
	n, key := 1+g.rand.IntN(8), g.tag+pick(g, keyNames[kind])
	if g.oneIn(10) {
		n = 130 + g.rand.IntN(500)
	}
	member := g.member
	if g.oneIn(3) || n > 100 {
		prefix := pick(g, []string{"", "m"})
		member = func() string { return prefix + g.number(0, 2*n) }
	}
	switch {
	case kind == "list":
		return repeat([]string{"RPUSH", key}, n, member)
	case kind == "set":
		return repeat([]string{"SADD", key}, n, member)
	case kind == "hash":
		return repeat([]string{"HSET", key}, n, member, g.text)
	case kind == "sorted-set" && g.oneIn(3):
		return repeat([]string{"ZADD", g.tag + lexKey}, n, func() string { return "0" }, member)
	case kind == "sorted-set":
		return repeat([]string{"ZADD", key}, n, g.score, member)
	case kind == "hyperloglog":
		return g.fillHyperLogLog(key, n)
	case kind == "geo":
		return repeat([]string{"GEOADD", key}, n, g.drawLongitude, g.drawLatitude, member)
	case kind == "stream":
		return g.fillStream(key, min(n, 150))
	}
	return [][]string{{"SET", key, g.text()}, {"SET", g.tag + plainKey, "x"}}
}

func repeat(args []string, n int, values ...func() string) [][]string {
	for range n {
		for _, value := range values {
			args = append(args, value())
		}
	}
	return [][]string{args}
}

// fillHyperLogLog adds elements, at times enough for the dense encoding, or corrupts the value. GET compares its bytes.
func (g *Generator) fillHyperLogLog(key string, n int) (commands [][]string) {
	if g.oneIn(8) {
		commands = [][]string{{"SETRANGE", key, g.number(3, 24), g.word("\x00 \x01 \x7f \x80 \xff\xff")}}
	} else {
		commands = repeat([]string{"PFADD", key}, 4*n, func() string { return g.number(0, 1<<40) })
	}
	return append(commands, []string{"GET", key})
}

func (g *Generator) fillStream(key string, n int) (commands [][]string) {
	group := g.word(groups)
	commands = append(commands, []string{"XGROUP", "CREATE", key, group, "0", "MKSTREAM"})
	for range n {
		commands = append(commands, []string{"XADD", key, g.newID(), g.word("f f f g"), g.member()})
	}
	return append(commands, []string{"XREADGROUP", "GROUP", group, g.word(consumers), "COUNT", g.number(1, n), "STREAMS", key, ">"})
}
