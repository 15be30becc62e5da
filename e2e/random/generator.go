// Package random draws random commands, valid and not, from the syntax in the
// command table. The same seed gives the same commands. None of them blocks for
// long or takes much memory, and nothing expires while a test runs.
package random

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"sluice/router/command"
)

// Families are the groups of the command table that a Generator can keep to, and "all".
var Families = []string{"string", "bitmap", "list", "set", "hash", "sorted-set", "stream", "hyperloglog", "geo", "generic", "other", "all"}

// stateless are the commands that the proxy answers and that leave a connection as it was.
var stateless = []string{
	"ping", "echo", "time", "unwatch", "publish", "spublish", "pubsub|channels", "pubsub|numpat", "pubsub|numsub",
	"pubsub|shardchannels", "pubsub|shardnumsub", "script|exists", "script|load", "client|setname", "client|getname",
}

// Commands returns the rows of the table that a family draws from.
func Commands(family string) (list []*command.Command) {
	for _, c := range command.Commands() {
		drawn := c.Subcommands == nil && (c.Route != command.Local || slices.Contains(stateless, c.Name))
		if drawn && (family == "all" || family == familyOf(c)) {
			list = append(list, c)
		}
	}
	return list
}

func familyOf(c *command.Command) string {
	if slices.Contains(Families, c.Group) {
		return c.Group
	}
	return "other"
}

// A Generator draws commands for one database.
type Generator struct {
	// Chancy lets a command's outcome depend on chance or the time and stay in
	// the data, as with SPOP or XADD *. Without it, two servers keep the same data.
	Chancy bool
	// Reference limits the commands to those that can be compared with one version of Redis.
	Reference Reference

	rand     *rand.Rand
	family   string
	db       int
	commands []*command.Command
	syntax   map[*command.Command][]command.Argument
	clock    int    // the time part of the newest stream id
	tag      string // the hash tag of the keys that must share a slot
	atomic   bool
}

// New returns a generator of one family's commands.
func New(seed uint64, family string, db int) *Generator {
	g := &Generator{
		rand: rand.New(rand.NewPCG(seed, 0)), family: family, db: db,
		commands: Commands(family), syntax: map[*command.Command][]command.Argument{},
	}
	for _, c := range g.commands {
		g.syntax[c] = c.Arguments()
	}
	return g
}

// Batch returns n or more commands, none of which gets CROSSSLOT.
func (g *Generator) Batch(n int) [][]string {
	g.atomic = false
	return g.batch(n)
}

// AtomicBatch is Batch for one transaction, or for scripts that declare the key that it returns.
func (g *Generator) AtomicBatch(n int) (commands [][]string, key string) {
	g.atomic, g.tag = true, g.anyTag()
	return g.batch(n), g.tag
}

func (g *Generator) batch(n int) (commands [][]string) {
	for len(commands) < n {
		if !g.atomic {
			g.tag = g.anyTag()
		}
		if g.oneIn(8) {
			commands = append(commands, g.fill()...)
			continue
		}
		c := pick(g, g.commands)
		if g.Reference == Redis8 && !hasRedis8Syntax(c) && !g.oneIn(4) {
			continue
		}
		if strings.HasPrefix(c.Name, "flush") && !g.oneIn(10) {
			continue
		}
		if args := g.draw(c); g.allowed(args) {
			commands = append(append(commands, args), g.cleanUp(args)...)
		}
	}
	return commands
}

// cleanUp deletes what a command has left to chance.
func (g *Generator) cleanUp(args []string) (commands [][]string) {
	if c := Lookup(args); !g.Chancy && c != nil && c.Is(command.Write) && LeftToChance(args) {
		for _, key := range Keys(args) {
			commands = append(commands, []string{"DEL", key})
		}
	}
	return commands
}

// Inspection returns commands that read all the data that a Generator's commands can leave.
func Inspection() [][]string {
	commands := [][]string{{"DBSIZE"}}
	for _, tag := range tags {
		for _, name := range allKeyNames() {
			key := tag + name
			commands = append(commands,
				[]string{"TYPE", key}, []string{"PEXPIRETIME", key}, []string{"GET", key},
				[]string{"LRANGE", key, "0", "-1"}, []string{"SMEMBERS", key}, []string{"HGETALL", key},
				strings.Fields("HPEXPIRETIME "+key+" FIELDS 15 a b c d e aa ab -1 0 1 2 3 4 5 6"),
				[]string{"ZRANGE", key, "0", "-1", "WITHSCORES"}, []string{"XINFO", "STREAM", key, "FULL", "COUNT", "0"})
		}
	}
	return commands
}

// Lookup returns the row for a command, or nil if it is unknown or has the wrong number of arguments.
func Lookup(args []string) *command.Command {
	c, err := command.Lookup(asBytes(args))
	if err != nil {
		return nil
	}
	return c
}

// Keys returns the keys that a command names.
func Keys(args []string) (keys []string) {
	if c := Lookup(args); c != nil {
		for _, at := range c.Keys(asBytes(args), nil) {
			keys = append(keys, args[at])
		}
	}
	return keys
}

func asBytes(args []string) [][]byte {
	list := make([][]byte, len(args))
	for i, arg := range args {
		list[i] = []byte(arg)
	}
	return list
}

func (g *Generator) oneIn(n int) bool { return g.rand.IntN(n) == 0 }

func (g *Generator) number(low, high int) string { return strconv.Itoa(low + g.rand.IntN(high-low+1)) }

func pick[T any](g *Generator, from []T) T { return from[g.rand.IntN(len(from))] }

// word picks one of several words that are separated by spaces.
func (g *Generator) word(words string) string { return pick(g, strings.Fields(words)) }
