// Package command is the one command table: what each command does, which keys
// it names and how it is routed. Proxy and shard share it, so they cannot disagree.
package command

import "strings"

// A Command is one row of the command table. Rows are never modified.
type Command struct {
	Name  string // in lower case; a subcommand is "xgroup|create"
	ID    int    // its index in Commands
	Arity int    // the number of arguments, the name included; -n means at least n
	Flags Flags
	Route Route

	Group   string // the family, as COMMAND DOCS names it
	Syntax  string // the arguments, in the usual notation
	Summary string

	Parent      *Command   // of a subcommand
	Subcommands []*Command // of a container such as XGROUP

	keys       []keySpec
	soleKey    int // the position of the key, if there is always exactly one
	categories []string
}

// Flags say what a command does and where it may run.
type Flags uint32

// The flags that proxy and shard act on.
const (
	Write           Flags = 1 << iota // may change data
	ReadOnly                          // reads data and changes none
	DenyOOM                           // adds data, so it is refused when memory is full
	Blocking                          // may wait; see Command.Blocks
	NoScript                          // refused in a script
	NoMulti                           // refused in a transaction
	NoAuth                            // allowed before AUTH
	WhileSubscribed                   // allowed to a subscribed RESP2 client
	Publishes                         // sends a message to subscribers
	Script                            // runs a script
	LoadsLibraries                    // may run the top-level code of function libraries
	Fast                              // takes about constant time
	Redis8                            // is not in Redis 7.4, and follows Redis 8.8

	// The rest only shape COMMAND's reply.
	moves // Redis would refuse it when memory is full, but consumers need it
	admin
	pubsub
	loading
	stale
	skipSlowlog
	noAsyncLoading
	allowBusy
	asking
	dangerous
	anyType // works on keys of every type
	sorts
	waitsForCopies // it blocks in the proxy, not on a key
	adminCategory  // without the admin flag
)

// A Route says how the proxy finds the shards for a command.
type Route uint8

// The routes. They differ on database 0; a numbered database is one slot.
const (
	ByKey    Route = iota // to the one slot of its keys
	Split                 // each slot gets its own keys, and the replies are merged
	InOrder               // its keys are tried in turn until one has data
	AllSlots              // to every shard, and the replies are merged
	ByCursor              // to the slot in its cursor
	Local                 // the proxy answers or arranges it
)

// Is reports whether the command has any of the flags.
func (c *Command) Is(flags Flags) bool { return c.Flags&flags != 0 }

// Title returns the name as it is typed, such as "XGROUP CREATE".
func (c *Command) Title() string { return strings.ToUpper(strings.ReplaceAll(c.Name, "|", " ")) }

// word returns the name without its container's.
func (c *Command) word() string { return c.Name[strings.IndexByte(c.Name, '|')+1:] }

func (c *Command) takes(args int) bool { return args == c.Arity || (c.Arity < 0 && args >= -c.Arity) }

// A row is how a Command is written down. A container's row comes before its subcommands'.
type row struct {
	name    string
	arity   int
	route   Route
	flags   Flags
	keys    []keySpec
	syntax  string
	summary string
}

// A family is the rows of one group.
type family struct {
	group    string
	category string // the ACL category that its commands share
	rows     []row
}

var commands, byName = buildTable([]family{
	{"list", "list", listRows},
	{"sorted-set", "sortedset", sortedSetRows},
	{"stream", "stream", streamRows},
	{"string", "string", stringRows},
	{"bitmap", "bitmap", bitmapRows},
	{"hash", "hash", hashRows},
	{"set", "set", setRows},
	{"hyperloglog", "hyperloglog", hyperLogLogRows},
	{"geo", "geo", geoRows},
	{"generic", "", keyRows},
	{"transactions", "transaction", transactionRows},
	{"scripting", "scripting", scriptRows},
	{"pubsub", "", pubsubRows},
	{"connection", "connection", connectionRows},
	{"server", "", aclRows},
	{"server", "", serverRows},
})

// Commands returns every command and subcommand, by ID. The caller must not modify the slice.
func Commands() []*Command { return commands }

// Named returns the command with exactly this Name, or nil.
func Named(name string) *Command { return byName[name] }

func buildTable(families []family) ([]*Command, map[string]*Command) {
	var table []*Command
	named := map[string]*Command{}
	for _, f := range families {
		for _, r := range f.rows {
			c := &Command{
				Name: r.name, ID: len(table), Arity: r.arity, Flags: r.flags, Route: r.route,
				Group: f.group, Syntax: r.syntax, Summary: r.summary, keys: r.keys, soleKey: soleKey(r.keys),
			}
			if container, _, ok := strings.Cut(r.name, "|"); ok {
				c.Parent = named[container]
				c.Parent.Subcommands = append(c.Parent.Subcommands, c)
			}
			c.categories = categories(c, f.category)
			table, named[c.Name] = append(table, c), c
		}
	}
	return table, named
}

// categories lists a command's ACL categories in the order that Redis does.
func categories(c *Command, own string) []string {
	if c.Syntax == subcommands {
		return []string{"slow"}
	}
	if c.Is(waitsForCopies) || c.Name == "command" || strings.HasPrefix(c.Name, "command|") {
		own = "connection"
	}
	var list []string
	add := func(applies bool, names ...string) {
		if applies {
			list = append(list, names...)
		}
	}
	last := own == "connection" || own == "transaction" || own == "scripting"
	add(c.Is(anyType), "keyspace")
	add(c.Is(ReadOnly) && !c.Is(Script), "read")
	add(c.Is(Write), "write")
	add(c.Is(sorts), "set", "sortedset", "list")
	add(own != "" && !last, own)
	add(c.Is(pubsub), "pubsub")
	add(c.Is(admin|adminCategory), "admin")
	add(c.Is(Fast), "fast")
	add(!c.Is(Fast), "slow")
	add(c.Is(Blocking|waitsForCopies), "blocking")
	add(c.Is(admin|dangerous), "dangerous")
	add(last, own)
	return list
}

// GetName returns the Name of the command with an ID.
func GetName(id int) string { return commands[id].Name }
