package command

import (
	"iter"
	"slices"
	"strings"
)

var aclRows = []row{
	{"acl", -2, Local, 0, nil, subcommands, "Manages users."},
	{"acl|cat", -2, Local, session, nil, "[category]", "Lists the categories, or the commands of one."},
	{"acl|deluser", -3, Local, session | admin, nil, "username [username ...]", "Deletes users, and closes their connections."},
	{"acl|dryrun", -4, Local, session | admin, nil, "username name [arg [arg ...]]", "Checks whether a user may run a command."},
	{"acl|genpass", -2, Local, session, nil, "[bits]", "Generates a random password."},
	{"acl|getuser", 3, Local, session | admin, nil, "username", "Describes a user."},
	{"acl|help", 2, Local, always, nil, "", helpSummary},
	{"acl|list", 2, Local, session | admin, nil, "", "Lists the users with their rules."},
	{"acl|log", -2, Local, session | admin, nil, "[count | RESET]", "Lists the latest denials."},
	{"acl|setuser", -3, Local, session | admin, nil, "username [rule [rule ...]]", "Creates or changes a user, for the whole cluster."},
	{"acl|users", 2, Local, session | admin, nil, "", "Lists the names of the users."},
	{"acl|whoami", 2, Local, session, nil, "", "Returns this connection's user."},
}

// ListCategories returns the names of the ACL categories, in Redis's order.
func ListCategories() []string {
	return strings.Fields("keyspace read write set sortedset list hash string bitmap hyperloglog geo stream " +
		"pubsub admin fast slow blocking dangerous connection transaction scripting")
}

// HasCategory reports whether the command is in the ACL category with a lower-case name.
func (c *Command) HasCategory(name string) bool { return slices.Contains(c.categories, name) }

// IsRefused reports whether a lower-case name such as "config|rewrite" is of a Redis command that Sluice refuses.
func IsRefused(name string) bool {
	container, _, _ := strings.Cut(name, "|")
	return refusalErrors[container] != nil || refusalErrors[strings.Replace(name, "|", " ", 1)] != nil
}

// A Scope says what a command can show or change, and so which databases its user needs.
type Scope uint8

// The scopes.
const (
	ScopeConnection Scope = iota // no database
	ScopeDatabase                // the selected database
	ScopeTenant                  // what belongs to the user's tenant; for a user of all databases, everything
	ScopeCluster                 // what all tenants share
)

// Scope returns the command's scope. An administrative command has ScopeCluster unless it is listed here.
func (c *Command) Scope() Scope {
	switch c.Name {
	case "config|get":
		return ScopeConnection
	case "acl|log", "client|kill", "client|list", "client|unblock", "function|kill", "monitor", "script|flush", "script|kill",
		"slowlog|get", "slowlog|len", "slowlog|reset":
		return ScopeTenant
	case "flushall", "memory|doctor", "memory|malloc-stats", "memory|purge":
		return ScopeCluster
	}
	switch {
	case c.word() == "help":
		return ScopeConnection
	case c.Is(admin) || strings.HasPrefix(c.Name, "function|"):
		return ScopeCluster
	case c.Is(Write|ReadOnly|Script) || len(c.keys) > 0 && c.keys[0].use != channel:
		return ScopeDatabase
	}
	return ScopeConnection
}

// Access is a set of permissions on a key. A command that only reads metadata, such as EXISTS, needs neither.
type Access uint8

// The permissions.
const (
	ReadAccess Access = 1 << iota
	WriteAccess
)

func (u keyUse) getAccess() (access Access) {
	for flag := range strings.SplitSeq(string(u), " ") {
		switch flag {
		case "access":
			access |= ReadAccess
		case "insert", "update", "delete":
			access |= WriteAccess
		}
	}
	return access
}

// specAccesses is indexed by command ID, and then by key spec.
var specAccesses = func() [][]Access {
	accesses := make([][]Access, len(commands))
	for id, c := range commands {
		for _, spec := range c.keys {
			accesses[id] = append(accesses[id], spec.use.getAccess())
		}
	}
	return accesses
}()

// ListKeyAccesses yields the index of each key in args, and the permissions that the request
// needs on it. Like Redis, it also finds the keys of some requests that their handlers refuse.
func (c *Command) ListKeyAccesses(args [][]byte) iter.Seq2[int, Access] {
	return func(yield func(int, Access) bool) {
		if !c.takes(len(args)) || !c.hasValidKeyCounts(args) {
			return
		}
		for i := range c.keys {
			spec, access := &c.keys[i], specAccesses[c.ID][i]
			if spec.use == mayEdit {
				switch spec.useIn(c, args) {
				case replaces:
					access = WriteAccess
				case reads:
					access = ReadAccess
				}
			}
			for index, end, _ := spec.locate(args); index > 0 && index < end; index += spec.step {
				if !yield(index, access) {
					return
				}
			}
		}
	}
}

// hasValidKeyCounts reports whether args has as many keys as each numkeys announces.
func (c *Command) hasValidKeyCounts(args [][]byte) bool {
	for i := range c.keys {
		if c.keys[i].finder == counted {
			spec := c.keys[i]
			spec.spare = 0
			if _, _, ok := spec.locate(args); !ok {
				return false
			}
		}
	}
	return true
}

// ListChannels returns the channels that a request publishes or subscribes to, and whether they are patterns.
func (c *Command) ListChannels(args [][]byte) (names [][]byte, arePatterns bool) {
	switch {
	case !c.Is(pubsub) || !c.takes(len(args)):
	case c.Is(Publishes):
		return args[1:2], false
	case c.Name == "subscribe" || c.Name == "ssubscribe" || c.Name == "psubscribe":
		return args[1:], c.Name == "psubscribe"
	}
	return nil, false
}
